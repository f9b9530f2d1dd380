/* Threads and stacks of any target: the VM's where there is one, otherwise the process's own. */
#ifndef DDR_ANALYSIS_THREADS_TARGET_THREADS_H
#define DDR_ANALYSIS_THREADS_TARGET_THREADS_H

#include "ddr/model/threads.h"
#include "ddr/target.h"

/* Every thread of the process, Java or not. With `virtual_too`, which may walk the heap, the
 * virtual ones follow. The list belongs to the target. */
MUST_USE struct error *target_threads(struct target *target, bool virtual_too, struct notes *notes,
                                      const struct thread_list **threads);

/* The thread that crashed, or in a dump of a healthy VM the main one. */
MUST_USE struct error *target_default_thread(struct target *target, struct notes *notes,
                                             const struct java_thread **thread);

/* Appends the threads that `word` names: a name with any `*`, an OS id, an address, or "all". With
 * a null `word`, the default thread. ERROR_NOT_FOUND if there is none. */
MUST_USE struct error *target_find_threads(struct target *target, const char *word,
                                           struct notes *notes, struct thread_list *found);

/* Fills the zeroed `stack`, which the caller frees. A walk that stops early is a gap in `notes`. */
MUST_USE struct error *target_stack(struct target *target, const struct java_thread *thread,
                                    struct notes *notes, struct stack *stack);

/* The number in the thread's stack of the Java frame that has `java_depth` Java frames above it;
 * or NO_FRAME. Users see no other numbering. `thread` is a GC root's, and so may be the saved
 * index's copy, which the source cannot walk. */
size_t target_frame_number(struct target *target, const struct java_thread *thread,
                           size_t java_depth);

/* The thread_operations `each_slot` and `claim_value`, for a stack from target_stack. The target
 * has a process. */
MUST_USE struct error *target_each_slot(struct target *target, const struct stack *stack,
                                        stack_slot_visitor *visit, void *context,
                                        struct notes *notes);
bool target_claim_value(struct target *target, const struct stack *stack,
                        const struct slot_claim *claim, struct java_value *value);

#endif
