/* What a trap was. A JVM faults on purpose all the time, so the signal alone does not say. */
#ifndef DDR_ANALYSIS_CRASH_TRAPS_H
#define DDR_ANALYSIS_CRASH_TRAPS_H

#include "core/arch/trap_frame.h"
#include "core/native/disassemble.h"
#include "ddr/model/threads.h"
#include "ddr/target.h"

enum trap_kind {
    TRAP_NONE,
    TRAP_INTERRUPT, /* a signal that no instruction raised */
    TRAP_WILD_ACCESS,
    TRAP_WILD_JUMP,
    TRAP_STACK_OVERFLOW,
    TRAP_ARITHMETIC,
    TRAP_ILLEGAL_INSTRUCTION,
    /* Those that the VM provokes and handles. */
    TRAP_NULL_CHECK,
    TRAP_SAFEPOINT_POLL,
    TRAP_STACK_BANG,
};

struct trap {
    enum trap_kind kind;
    uint64_t pc;
    bool decoded; /* whether there is an instruction at the pc */
    struct instruction instruction;
};

/* The target has a process. `thread` may be null. */
MUST_USE struct error *trap_classify(struct target *target, const struct java_thread *thread,
                                     const struct trap_frame *frame, struct trap *trap);

/* The same for a dump that has registers and no memory. */
struct trap trap_classify_recorded(const struct processor *processor,
                                   const struct trap_frame *frame);

/* Warns if the frame was found by searching, or holds a guess of the user's. */
void trap_note_doubts(const struct trap_frame *frame, struct notes *notes);

/* "memory_fault", "null_check" and so on. */
const char *trap_kind_name(enum trap_kind kind);

/* Appends what happened, but not where: "store to null + 0x18". `process` may be null. */
void trap_describe(const struct process *process, const struct trap_frame *frame,
                   const struct trap *trap, struct text *text);

#endif
