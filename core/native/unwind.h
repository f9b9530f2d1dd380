/* Walking C frames by their call frame information, one step at a time and from any registers, so
 * that a caller can take over for frames that have none and hand back afterwards. */
#ifndef CORE_NATIVE_UNWIND_H
#define CORE_NATIVE_UNWIND_H

#include "core/dump/process.h"

struct native_step {
    /* The caller's pc, sp, and the callee-saved registers, each with where it was saved. */
    struct registers caller;
    bool outermost;    /* there is no caller: the thread starts here */
    bool signal_frame; /* the frame was a signal's return: `caller` is the interrupted code */
    bool guessed;      /* no call frame information: the frame pointer or the stack top served */
    bool may_skip;     /* and nothing shows that the guess leads to the very next frame */
};

/* `interrupted` says that the pc is the instruction being run (in a top frame, or one that took a
 * signal) and not a return address. */
MUST_USE struct error *native_unwind(struct process *process, const struct registers *registers,
                                     bool interrupted, struct native_step *step);

/* Whether `pc` is where OMR's signal handler, which has no unwinding rules, goes back from the C
 * stack to the runtime's own, on which the signal arrived. */
bool native_returns_to_other_stack(const struct process *process, uint64_t pc);

#endif
