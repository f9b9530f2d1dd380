/* What happened: the kind of death, in which thread, and where. It never waits for the heap. */
#ifndef DDR_ANALYSIS_CRASH_VERDICT_H
#define DDR_ANALYSIS_CRASH_VERDICT_H

#include "ddr/model/threads.h"
#include "ddr/target.h"

struct verdict {
    const char *kind;   /* "memory_fault" and so on; "none" for a live snapshot */
    const char *signal; /* "SIGSEGV", or null */
    bool has_fault_address;
    uint64_t fault_address;
    bool has_pc;
    uint64_t pc;
    const struct java_thread *thread; /* or null */
    const char *message;              /* one plain sentence */
    /* The same for the same bug, across addresses, runs and JDK versions. */
    const char *signature;
    /* The rest is for cores, and may be null or 0. */
    const char *signal_code; /* "SEGV_MAPERR" */
    uint32_t sender;         /* the process that sent the signal */
    const char *instruction; /* the one that faulted */
    size_t top_frame;        /* the first of the thread's frames that is not the crash reporter's */
    const char *advice;      /* where to look next, in whole sentences */
};

/* For a target with a process: the thread that died, or null in a snapshot. It walks no stack. */
MUST_USE struct error *target_crashed_thread(struct target *target, struct notes *notes,
                                             const struct java_thread **thread);

/* Fills the zeroed `verdict`, with its strings in `arena`. */
MUST_USE struct error *target_verdict(struct target *target, struct arena *arena,
                                      struct notes *notes, struct verdict *verdict);

#endif
