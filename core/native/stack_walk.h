/* A thread's stack of C and signal frames. A runtime whose own frames lie between these walks in
 * steps instead, with native_unwind and the helpers below. */
#ifndef CORE_NATIVE_STACK_WALK_H
#define CORE_NATIVE_STACK_WALK_H

#include "core/arch/trap_frame.h"
#include "core/base/address_range.h"
#include "core/native/unwind.h"

struct saved_register {
    uint32_t number;
    uint64_t address;
};

/* Which of a frame's own words hold its caller's registers. */
struct frame_saves {
    uint64_t return_slot; /* or 0 */
    const struct saved_register *registers;
    uint32_t count;
};

enum native_frame_kind {
    NATIVE_FUNCTION,
    NATIVE_SIGNAL,
    NATIVE_GAP, /* stands for frames that are not shown; it has no pc, sp or fp */
};

struct native_frame {
    enum native_frame_kind kind;
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;      /* or 0 */
    bool interrupted; /* its pc is the instruction being run, and not a return address */
    bool guessed;     /* no call frame information led to it */
    struct address_range words;
    struct frame_saves saves;
    const struct trap_frame *trap; /* of a signal; null if the scan for those did not find it */
    const char *remark;            /* of a gap */
};

struct native_stack {
    VECTOR(struct native_frame) frames; /* innermost first */
    const char *stop_reason;            /* null if the walk reached the thread's start */
    uint64_t stop_sp;
};

/* Fills the zeroed `stack`, whose `frames` the caller frees; the rest is in `arena`. Damage is no
 * error: it gives the frames before it, and a `stop_reason`. */
MUST_USE struct error *native_stack_walk(struct process *process,
                                         const struct native_thread *thread, struct arena *arena,
                                         struct notes *notes, struct native_stack *stack);

/* A stretch of C frames between a runtime's own. */
struct native_stretch {
    struct registers registers; /* where it starts; afterwards, where it ended */
    bool interrupted;           /* likewise */
    bool (*ends_at)(void *context, const struct registers *registers); /* may be null */
    void *context;
};

/* The same for a stretch. `thread` may be null. */
MUST_USE struct error *native_stretch_walk(struct process *process,
                                           const struct native_thread *thread,
                                           struct native_stretch *stretch, struct arena *arena,
                                           struct notes *notes, struct native_stack *stack);

/* native_unwind, which also counts the signal frames and fails if they go round in a circle. */
MUST_USE struct error *native_walk_step(struct process *process, const struct registers *registers,
                                        bool interrupted, uint32_t signals_crossed,
                                        struct native_step *step);

/* The thread's first signal frame at or above `sp`, or null. `thread` may be null. */
const struct trap_frame *trap_frame_above(struct process *process,
                                          const struct native_thread *thread, uint64_t sp);

/* The signal frame at which a walk can go on after it has failed at `sp`, or null. */
const struct trap_frame *trap_frame_to_resume_at(struct process *process,
                                                 const struct native_thread *thread, uint64_t sp,
                                                 uint32_t signals_crossed);

/* The registers of `caller` that lie in `words`, but for one at `known_slot`. */
struct frame_saves find_frame_saves(const struct processor *processor, struct address_range words,
                                    const struct registers *caller, uint64_t known_slot,
                                    struct arena *arena);

/* Each adds a gap to the notes, and returns the remark for the frame that marks it: after a step
 * from `pc` that `may_skip`, and for a walk that failed and goes on further up. */
const char *note_skipped_frames(struct process *process, uint64_t pc, struct notes *notes);
const char *note_lost_frames(uint32_t tid, const char *reason, struct notes *notes);

#endif
