/* The lines that a thread dump has under its frames: "locked", "waiting on" and so on. */
#ifndef DDR_ANALYSIS_THREADS_FRAME_LOCKS_H
#define DDR_ANALYSIS_THREADS_FRAME_LOCKS_H

#include "ddr/model/threads.h"
#include "ddr/target.h"

struct frame_lock {
    size_t frame;
    /* "locked", "waiting to lock", "waiting on", "waiting to re-lock", "parking to wait for" or
     * "waiting for the initialisation of" */
    const char *how;
    uint64_t object;
    const char *class_name; /* or null */
};

struct frame_lock_list VECTOR_OF(struct frame_lock);

/* Appends them by frame, innermost first. As in a thread dump, a monitor that the thread has
 * released in Object.wait is still "locked" in the frame that entered it. */
MUST_USE struct error *target_frame_locks(struct target *target, const struct java_thread *thread,
                                          const struct stack *stack, struct notes *notes,
                                          struct frame_lock_list *locks);

#endif
