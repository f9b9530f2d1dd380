/* The objects that frames and compiled code hold. Main thread only. */
#ifndef DDR_HOTSPOT_FRAMES_REFERENCES_H
#define DDR_HOTSPOT_FRAMES_REFERENCES_H

#include "ddr/hotspot/frames/code.h"
#include "ddr/hotspot/frames/stacks.h"

struct frame_reference {
    uint64_t object;   /* decoded, and not null */
    uint64_t location; /* where it is stored; 0 if in a register that is in no memory */
    /* The frame was stopped where it has no oop map: this word may only look like a reference. */
    bool conservative;
    size_t frame; /* an index into the stack's frames */
    /* "local order", "slot 3", "operand", "monitor", "class": lasts as long as the vm. */
    const char *role;
};

typedef struct error *frame_reference_visitor(void *context,
                                              const struct frame_reference *reference);

/* Visits what all the frames of a stack from stacks.h keep alive: exactly, by oop map or bytecode
 * dataflow, where that is possible. Conservative scanning leaves a warning in `notes`, and after a
 * `stop_reason` it takes in the rest of the thread's stack. */
MUST_USE struct error *hotspot_each_stack_reference(struct hotspot *hotspot,
                                                    const struct stack *stack,
                                                    frame_reference_visitor *visit, void *context,
                                                    struct notes *notes);

struct frame_monitor {
    uint64_t object; /* 0 if the compiler never allocated it */
    uint64_t lock;   /* the BasicLock in the frame, which a stack-locked header points at; or 0 */
    bool eliminated; /* the compiler removed the locking, since no other thread can see it */
};

typedef struct error *frame_monitor_visitor(void *context, const struct frame_monitor *monitor);

/* Visits the monitors that one frame has entered, newest first. In a thread's top Java frame the
 * first may be one that it is still trying to enter, or has released to wait on. */
MUST_USE struct error *hotspot_each_frame_monitor(struct hotspot *hotspot,
                                                  const struct stack *stack, size_t frame,
                                                  frame_monitor_visitor *visit, void *context);

/* The JavaCallWrapper of a frame in which C calls Java; otherwise 0. */
uint64_t hotspot_frame_call_wrapper(const struct stack *stack, size_t frame);

typedef struct error *code_reference_visitor(void *context, uint64_t object, uint64_t location);

/* Visits the constants of an nmethod, and nothing for any other blob. */
MUST_USE struct error *hotspot_each_code_reference(struct hotspot *hotspot,
                                                   const struct code_blob *blob,
                                                   code_reference_visitor *visit, void *context);

#endif
