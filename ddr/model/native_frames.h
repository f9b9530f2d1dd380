/* C and signal frames as frames of the neutral model: for any source that has a process, and for a
 * core in which no VM can be read. */
#ifndef DDR_MODEL_NATIVE_FRAMES_H
#define DDR_MODEL_NATIVE_FRAMES_H

#include "core/native/stack_walk.h"
#include "ddr/model/threads.h"

/* Names a C frame, of which `pc` and `interrupted` are set, by its symbol and library. */
void frame_name_native(struct process *process, struct frame *frame, struct notes *notes);

/* Names a trap frame by its signal. `trap` may be null. */
void frame_name_trap(const struct trap_frame *trap, struct arena *arena, struct frame *frame);

/* Gives a C frame its file and line, where there is debug information. A walk does not, because
 * reading that information can take longer than all the rest. */
void frame_add_source_line(struct process *process, struct frame *frame);

/* Appends the claims of frame number `frame` to its return address and its saved registers. */
void claim_frame_saves(const struct processor *processor, const struct frame_saves *saves,
                       size_t frame, struct claim_list *claims);

/* Appends the frame, whose `source_data` is a copy of `native`. */
void stack_add_native(struct process *process, const struct native_frame *native,
                      struct notes *notes, struct stack *stack);

/* The whole stack of a thread, seen as C, and its words. Each frame's `source_data` is its
 * native_frame. */
MUST_USE struct error *process_stack(struct process *process, uint32_t tid, struct notes *notes,
                                     struct stack *stack);
MUST_USE struct error *process_each_slot(struct process *process, const struct stack *stack,
                                         stack_slot_visitor *visit, void *context,
                                         struct notes *notes);

#endif
