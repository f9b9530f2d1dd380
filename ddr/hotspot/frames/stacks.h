/* One stack for a thread: C, trap, stub, interpreted, compiled and inlined frames together.
 * Main thread only. */
#ifndef DDR_HOTSPOT_FRAMES_STACKS_H
#define DDR_HOTSPOT_FRAMES_STACKS_H

#include "ddr/hotspot/hotspot.h"
#include "ddr/model/threads.h"

/* The thread_operations `stack`, `stack_from` and `each_local`.
 *
 * A platform thread is walked from its `tid`, and its `address` if it `is_java`. A carrier's stack
 * is all that lies on it, the mounted frames included. A virtual thread is walked from its `object`
 * and its `carrier`: the mounted frames, then those in its stack chunks. */
struct error *hotspot_stack(struct vm *vm, const struct java_thread *thread, struct notes *notes,
                            struct stack *stack);
struct error *hotspot_stack_from(struct vm *vm, const struct java_thread *thread,
                                 const struct registers *registers, struct notes *notes,
                                 struct stack *stack);
struct error *hotspot_each_local(struct vm *vm, const struct stack *stack, size_t frame,
                                 local_visitor *visit, void *context, struct notes *notes);

/* The stack of a platform thread for roots and locks: where the VM recorded the last Java frame,
 * the C frames are skipped and no symbol is looked up, which is much quicker. */
MUST_USE struct error *hotspot_java_stack(struct hotspot *hotspot, const struct java_thread *thread,
                                          struct notes *notes, struct stack *stack);

/* The frames in one jdk.internal.vm.StackChunk, without those of its parent. */
MUST_USE struct error *hotspot_chunk_stack(struct hotspot *hotspot, uint64_t chunk,
                                           struct notes *notes, struct stack *stack);

#endif
