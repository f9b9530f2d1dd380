/* What the words of a stack are for. Main thread only. */
#ifndef DDR_HOTSPOT_FRAMES_SLOTS_H
#define DDR_HOTSPOT_FRAMES_SLOTS_H

#include "ddr/hotspot/frames/stacks.h"
#include "ddr/model/slots.h"

/* Appends the claims of the frame, and of those that are inlined into the same one. `hotspot` is
 * null for a stack from process_stack. */
MUST_USE struct error *hotspot_frame_claims(struct process *process, struct hotspot *hotspot,
                                            const struct stack *stack, size_t frame,
                                            struct notes *notes, struct claim_list *claims);

/* The primitive or the reference that a claim holds. False if it holds neither, or is unreadable.
 */
bool hotspot_claim_value(struct vm *vm, const struct stack *stack, const struct slot_claim *claim,
                         struct java_value *value);

/* Visits every word, from the innermost frame's to the outermost one's. */
MUST_USE struct error *hotspot_each_stack_slot(struct process *process, struct hotspot *hotspot,
                                               const struct stack *stack, stack_slot_visitor *visit,
                                               void *context, struct notes *notes);

#endif
