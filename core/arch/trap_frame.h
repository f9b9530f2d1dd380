/* What the kernel saved on a thread's stack when it delivered a signal. A core's own registers
 * usually show the abort that followed a crash; the crash itself is here. */
#ifndef CORE_ARCH_TRAP_FRAME_H
#define CORE_ARCH_TRAP_FRAME_H

#include "core/dump/process.h"

#define VECTOR_REGISTER_BYTES 16

struct trap_frame {
    uint64_t address; /* of the signal frame; 0 if these are the thread's registers in the core */
    struct signal_info signal;
    struct registers registers; /* of the interrupted code; all known, with where they lie */
    uint64_t save_area;         /* where the general registers begin, or 0 */
    const uint8_t *vectors;     /* the processor's `vector_count` of them, or null */
    const char *exception;      /* the processor's name for a fault, "page fault"; or null */
    enum memory_access access;  /* of a page fault, where the processor tells */
    bool inferred;              /* found by searching the stack, so it may be a stale one */
    bool overridden;
};

struct trap_frame_list VECTOR_OF(struct trap_frame);

/* The thread's live signal frames, innermost first, with the user's overrides applied. They belong
 * to the process and last until the next override. */
MUST_USE struct error *trap_frames_of(struct process *process, const struct native_thread *thread,
                                      const struct trap_frame_list **frames);

/* The state that matters. Of nested faults it is the outermost, since a crash reporter has faults
 * of its own; a fault that killed the process outright, and a thread that took no signal, give
 * the registers in the core. */
MUST_USE struct error *trap_frame_principal(struct process *process,
                                            const struct native_thread *thread,
                                            struct trap_frame *frame);

/* Where a walk of the thread's stack begins: its registers in the core, or, after
 * `!trapframe set`, the user's guess. */
struct registers trap_walk_start(struct process *process, const struct native_thread *thread);

/* Whether the registers are those of a handler that has returned to its signal frame. */
bool trap_frame_returned_to(const struct process *process, const struct registers *registers,
                            struct trap_frame *frame);

struct trap_overrides {
    struct registers registers; /* the known ones apply */
    int32_t signal;             /* or 0 */
};

/* Adds to the thread's overrides, which change its principal frame and never the dump. */
void trap_override(struct process *process, const struct native_thread *thread,
                   const struct trap_overrides *overrides);
void trap_override_reset(struct process *process);

/* How one processor lays a signal frame out. */
struct trap_accessor {
    /* False unless the bytes at `address` pass for a signal frame. */
    bool (*read)(const struct process *process, uint64_t address, struct trap_frame *frame);
    uint32_t below_sp;          /* how far the frame lies below sp once the handler has returned */
    const uint8_t *return_code; /* the instructions that a handler returns to */
    size_t return_code_size;
    size_t core_vectors; /* where they begin in NT_FPREGSET */
};

/* For accessors: fills in the registers from the area at `address`, which `bytes` are. */
void trap_frame_load_registers(const struct processor *processor, uint64_t address,
                               const uint8_t *bytes, struct trap_frame *frame);

/* Sets `exception` and `access` from a signal context's trapno and err. `signal` has been set. */
void x86_64_set_exception(struct trap_frame *frame, uint64_t trap, uint64_t error_code);

#endif
