/* What the words of a stack are for. Main thread only. */
#ifndef DDR_HOTSPOT_FRAMES_SLOTS_H
#define DDR_HOTSPOT_FRAMES_SLOTS_H

#include "ddr/hotspot/frames/stacks.h"
#include "ddr/model/slots.h"

/* Appends the claims of the frame, and of those that are inlined into the same one. */
MUST_USE struct error *hotspot_frame_claims(struct hotspot *hotspot, const struct stack *stack,
                                            size_t frame, struct notes *notes,
                                            struct claim_list *claims);

/* The thread_operations `each_slot` and `claim_value`. */
struct error *hotspot_each_slot(struct vm *vm, const struct stack *stack, stack_slot_visitor *visit,
                                void *context, struct notes *notes);
bool hotspot_claim_value(struct vm *vm, const struct stack *stack, const struct slot_claim *claim,
                         struct java_value *value);

#endif
