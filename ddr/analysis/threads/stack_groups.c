#include "ddr/analysis/threads/stack_groups.h"

#include <uthash.h>

#include "core/base/progress.h"
#include "ddr/analysis/threads/target_threads.h"

struct stack_group {
    char *key;
    size_t order; /* in which the groups were met */
    struct thread_list threads;
    UT_hash_handle hh;
};

struct grouping {
    size_t depth;
    struct stack_group *by_key;
    VECTOR(struct stack_group *) groups;
};

bool stack_has_java_frame(const struct stack *stack) {
    for (size_t index = 0; index < stack->frames.count; index++) {
        if (frame_is_java(&stack->frames.items[index])) {
            return true;
        }
    }
    return false;
}

static void append_key(struct text *key, const struct java_thread *thread,
                       const struct stack *stack, size_t depth) {
    const bool java_only = stack_has_java_frame(stack);
    text_append(key, thread->state != NULL ? thread->state : "");
    text_append(key, stack->stop_reason != NULL ? "?" : ".");
    for (size_t index = 0; index < stack->frames.count && depth > 0; index++) {
        const struct frame *frame = &stack->frames.items[index];
        if (frame_is_java(frame) != java_only) {
            continue;
        }
        depth--;
        const char *method = frame->method != NULL ? frame->method : "";
        const uint64_t place = java_only ? (uint64_t)frame->line : frame->pc;
        text_append_bytes(key, method, strlen(method) + 1);
        text_append_bytes(key, &place, sizeof(place));
    }
}

static void join_group(struct grouping *grouping, const struct java_thread *thread,
                       const struct stack *stack) {
    struct text key = {0};
    append_key(&key, thread, stack, grouping->depth);
    const size_t length = key.length;
    struct stack_group *group = NULL;
    HASH_FIND(hh, grouping->by_key, key.bytes, (unsigned)length, group);
    if (group == NULL) {
        group = allocate(1, sizeof(*group));
        group->key = text_release(&key);
        group->order = grouping->groups.count;
        HASH_ADD_KEYPTR(hh, grouping->by_key, group->key, (unsigned)length, group);
        VECTOR_PUSH(&grouping->groups, group);
    }
    VECTOR_PUSH(&group->threads, thread);
    text_free(&key);
}

static struct error *add_thread(struct target *target, struct grouping *grouping,
                                const struct java_thread *thread, struct notes *notes) {
    TRY(progress_check());
    struct stack stack = {0};
    struct error *error = target_stack(target, thread, notes, &stack);
    if (error == NULL) {
        join_group(grouping, thread, &stack);
    }
    stack_free(&stack);
    return error != NULL && error->kind == ERROR_UNSUPPORTED
               ? error
               : notes_absorb(notes, error, "a thread is left out");
}

static int compare_groups(const void *left_item, const void *right_item) {
    const struct stack_group *left = *(struct stack_group *const *)left_item;
    const struct stack_group *right = *(struct stack_group *const *)right_item;
    const int by_size = compare_unsigned(right->threads.count, left->threads.count);
    return by_size != 0 ? by_size : compare_unsigned(left->order, right->order);
}

struct error *group_stacks(struct target *target, const struct thread_list *threads, size_t depth,
                           stack_group_visitor *visit, void *context, struct notes *notes) {
    struct grouping grouping = {.depth = depth};
    struct error *error = NULL;
    for (size_t index = 0; index < threads->count && error == NULL; index++) {
        error = add_thread(target, &grouping, threads->items[index], notes);
    }
    HASH_CLEAR(hh, grouping.by_key);
    VECTOR_SORT(&grouping.groups, compare_groups);
    for (size_t index = 0; index < grouping.groups.count; index++) {
        struct stack_group *group = grouping.groups.items[index];
        /* Walked again, so that only one stack is ever held. */
        struct stack stack = {0};
        error =
            error != NULL ? error : target_stack(target, group->threads.items[0], notes, &stack);
        error = error != NULL ? error : visit(context, &group->threads, &stack);
        stack_free(&stack);
        VECTOR_FREE(&group->threads);
        free(group->key);
        free(group);
    }
    VECTOR_FREE(&grouping.groups);
    return error;
}
