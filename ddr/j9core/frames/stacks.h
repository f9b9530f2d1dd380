/* A thread's Java and C frames as one stack of the neutral model, and what those frames hold. */
#ifndef DDR_J9CORE_FRAMES_STACKS_H
#define DDR_J9CORE_FRAMES_STACKS_H

#include "ddr/j9core/frames/walk.h"
#include "ddr/j9core/threads/threads.h"

/* The operations of ddr/model/threads.h. A carrier's stack begins with its virtual thread's frames.
 * The `unread` words are also set for a thread whose innermost frames are not known. */
MUST_USE struct error *j9_stack(struct vm *vm, const struct java_thread *thread,
                                struct notes *notes, struct stack *stack);
MUST_USE struct error *j9_stack_from(struct vm *vm, const struct java_thread *thread,
                                     const struct registers *registers, struct notes *notes,
                                     struct stack *stack);
MUST_USE struct error *j9_each_slot(struct vm *vm, const struct stack *stack,
                                    stack_slot_visitor *visit, void *context, struct notes *notes);
bool j9_claim_value(struct vm *vm, const struct stack *stack, const struct slot_claim *claim,
                    struct java_value *value);
MUST_USE struct error *j9_each_local(struct vm *vm, const struct stack *stack, size_t frame,
                                     local_visitor *visit, void *context, struct notes *notes);
MUST_USE struct error *j9_each_monitor(struct vm *vm, const struct stack *stack, size_t frame,
                                       monitor_visitor *visit, void *context);

/* Quicker: it leaves out the C frames. */
MUST_USE struct error *j9_java_stack(struct j9 *j9, const struct j9_thread *thread,
                                     struct stack *stack);

/* Null for a C frame or a signal's. An inlined frame gives the compiled one that it is in. */
static inline const struct j9_frame *j9_frame_of(const struct frame *frame) {
    return frame->kind > FRAME_TRAP ? frame->source_data : NULL;
}

/* The name of the claim of a JNI local reference: no other has this pointer. */
extern const char j9_jni_reference[];

/* Appends the claims of a frame that is not inlined, and of those hidden in it. */
MUST_USE struct error *j9_frame_claims(struct j9 *j9, const struct stack *stack, size_t frame,
                                       struct notes *notes, struct claim_list *claims);

/* Where a compiled frame keeps the argument in this slot, if that is a reference that is in use and
 * still the method's argument; otherwise 0. */
uint64_t j9_compiled_argument(const struct j9 *j9, const struct j9_frame *frame, uint32_t slot);

#endif
