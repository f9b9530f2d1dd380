/* Folding threads that are doing the same thing. */
#ifndef DDR_ANALYSIS_THREADS_STACK_GROUPS_H
#define DDR_ANALYSIS_THREADS_STACK_GROUPS_H

#include "ddr/model/threads.h"
#include "ddr/target.h"

bool stack_has_java_frame(const struct stack *stack);

/* `stack` is that of the first of the threads. */
typedef struct error *stack_group_visitor(void *context, const struct thread_list *threads,
                                          const struct stack *stack);

/* Visits the groups, largest first. Threads are alike if their states are, and the methods and
 * lines of their Java frames, compiled or not; or, where they have none, of their other frames.
 * Only the innermost `depth` of those are compared. */
MUST_USE struct error *group_stacks(struct target *target, const struct thread_list *threads,
                                    size_t depth, stack_group_visitor *visit, void *context,
                                    struct notes *notes);

#endif
