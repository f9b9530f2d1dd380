/* How a VM died, in the neutral model: the verdict, and what a source can add to it. */
#ifndef DDR_MODEL_CRASH_H
#define DDR_MODEL_CRASH_H

#include "core/arch/trap_frame.h"
#include "ddr/model/threads.h"

/* Raised whenever a bug may get another signature than before, so that merged results can say so.
 */
#define SIGNATURE_VERSION 2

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
    /* The rest may be null or 0. */
    const char *signal_code; /* "SEGV_MAPERR" */
    uint32_t sender;         /* the process that sent the signal */
    const char *instruction; /* the one that faulted */
    size_t top_frame;        /* the first of the thread's frames that is not the crash reporter's */
    const char *advice;      /* where to look next, in whole sentences */
};

/* For sources: the signature of a death of this kind at `place`, a method or symbol, or null. */
const char *recorded_signature(struct arena *arena, const char *kind, const char *place);

/* The VM's own record of an error on which it chose to stop. */
struct fatal_error {
    enum {
        FATAL_UNKNOWN, /* there was none, it was a signal, or the VM's record cannot be found */
        FATAL_INTERNAL,
        FATAL_JAVA_MEMORY,
        FATAL_NATIVE_MEMORY,
        FATAL_JNI, /* native code called FatalError, or failed a check of -Xcheck:jni */
    } kind;
    const char *reason; /* "Java heap space", "guarantee(x) failed: ..."; or null */
};

/* A JVM faults on purpose all the time, and its signal handler carries on. */
enum provoked_fault {
    PROVOKED_NOT,
    PROVOKED_NULL_CHECK,
    PROVOKED_SAFEPOINT_POLL,
};

/* The state of a thread at its fault, in a dump that is no core. */
struct recorded_trap {
    const struct java_thread *thread; /* or null */
    const struct processor *processor;
    struct trap_frame frame; /* it lies nowhere, and some registers may be unknown */
};

/* Any operation may be null. */
struct crash_operations {
    /* The whole verdict, for a dump that is no core and can only repeat what its writer recorded.
     */
    struct error *(*recorded_verdict)(struct vm *vm, struct arena *arena, struct notes *notes,
                                      struct verdict *verdict);
    /* Fills the zeroed `trap`. ERROR_NOT_FOUND if the writer recorded no registers. */
    struct error *(*recorded_trap)(struct vm *vm, struct notes *notes, struct recorded_trap *trap);

    /* The rest is for cores. */

    /* The `address` of the thread that began to report a fatal error, or 0. */
    uint64_t (*reporting_thread)(struct vm *vm);
    /* Whether the world was stopped for a garbage collection. */
    bool (*is_collecting)(struct vm *vm);
    bool any_thread_collects; /* the one whose allocation failed joins in */
    /* What made a VM that lives on write the core, in `arena`; or null. */
    const char *(*occasion)(struct vm *vm, struct arena *arena);
    /* For a SIGSEGV at `address` in generated code. `instruction` is the text of that at `pc`. */
    enum provoked_fault (*provoked_fault)(struct vm *vm, uint64_t pc, const char *instruction,
                                          uint64_t address);

    /* These three serve even where the VM cannot be read, as in a cut-off core: `vm` is then null.
     */

    const char *library;         /* that holds the VM's variables: "libjvm.so" */
    const char *reporter_symbol; /* how the name of the function that reports a crash begins */
    /* `thread` is the one that died. The reason is in `arena`. */
    struct fatal_error (*fatal_error)(struct vm *vm, struct process *process,
                                      const struct native_thread *thread, struct arena *arena);
};

#endif
