#include "ddr/model/threads.h"

void thread_list_append(struct thread_list *list, const struct thread_list *added) {
    for (size_t index = 0; index < added->count; index++) {
        VECTOR_PUSH(list, added->items[index]);
    }
}

static int compare_by_id(const void *left, const void *right) {
    return compare_unsigned((*(const struct java_thread *const *)left)->id,
                            (*(const struct java_thread *const *)right)->id);
}

void thread_list_sort_by_id(struct thread_list *list) {
    VECTOR_SORT(list, compare_by_id);
}

void thread_append_label(struct text *text, const struct java_thread *thread) {
    if (thread->name != NULL) {
        text_format(text, "\"%s\"", thread->name);
    } else {
        text_format(text, "thread %" PRIu32, thread->tid);
    }
}

void stack_free(struct stack *stack) {
    VECTOR_FREE(&stack->frames);
    arena_free(&stack->arena);
    stack->stop_reason = NULL;
}

const char *frame_kind_name(enum frame_kind kind) {
    static const char *const names[] = {
        [FRAME_NATIVE] = "native",     [FRAME_TRAP] = "trap",
        [FRAME_STUB] = "stub",         [FRAME_INTERPRETED] = "interpreted",
        [FRAME_COMPILED] = "compiled", [FRAME_INLINED] = "inlined",
        [FRAME_JAVA] = "java",
    };
    return names[kind];
}
