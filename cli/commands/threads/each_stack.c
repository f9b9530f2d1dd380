#include "cli/commands/threads/each_stack.h"

#include "ddr/analysis/threads/target_threads.h"

struct error *call_each_stack(struct call *call, stack_visitor *visit) {
    struct thread_list threads = {0};
    struct error *error =
        target_find_threads(call->target, call->arguments[0], call->notes, &threads);
    for (size_t index = 0; index < threads.count && error == NULL; index++) {
        struct stack stack = {0};
        error = target_stack(call->target, threads.items[index], call->notes, &stack);
        if (error == NULL) {
            error = visit(call, threads.items[index], &stack);
        }
        stack_free(&stack);
    }
    VECTOR_FREE(&threads);
    return error;
}
