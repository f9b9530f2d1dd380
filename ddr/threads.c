#include "ddr/threads.h"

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
