/* What the kernel saved on a thread's stack when it delivered a signal. A core's own registers
 * usually show the abort that followed a crash; the crash itself is here. */
#ifndef CORE_ARCH_TRAP_FRAME_H
#define CORE_ARCH_TRAP_FRAME_H

#include "core/dump/process.h"

struct trap_frame {
    uint64_t address; /* of the signal frame */
    struct signal_info signal;
    struct registers registers; /* of the interrupted code; all known, with where they lie */
};

struct trap_frame_list VECTOR_OF(struct trap_frame);

/* The thread's live signal frames, innermost first, with the user's overrides applied. They belong
 * to the process and last until the next override. */
MUST_USE struct error *trap_frames_of(struct process *process, const struct native_thread *thread,
                                      const struct trap_frame_list **frames);

/* Where a walk of the thread's stack begins: its registers in the core, or, after
 * `!trapframe set`, the user's guess. */
struct registers trap_walk_start(struct process *process, const struct native_thread *thread);

#endif
