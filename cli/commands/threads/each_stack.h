/* What the commands that take a THREAD and look at its stack share. */
#ifndef CLI_COMMANDS_THREADS_EACH_STACK_H
#define CLI_COMMANDS_THREADS_EACH_STACK_H

#include "cli/query/command.h"
#include "ddr/model/threads.h"

typedef struct error *stack_visitor(struct call *call, const struct java_thread *thread,
                                    struct stack *stack);

/* Appends the threads that the first argument or the piped records name. With neither, those that
 * `otherwise` names, or if that is null the one that crashed. */
MUST_USE struct error *call_threads(struct call *call, const char *otherwise,
                                    struct thread_list *threads);

/* Walks those threads, or with none the one that crashed. */
MUST_USE struct error *call_each_stack(struct call *call, stack_visitor *visit);

#endif
