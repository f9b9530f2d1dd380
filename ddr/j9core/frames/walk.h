/* Walking a Java stack, which OpenJ9 keeps apart from the C stack. runtime/vm/swalk.c and
 * runtime/codert_vm/jswalk.c are the VM's own walkers. */
#ifndef DDR_J9CORE_FRAMES_WALK_H
#define DDR_J9CORE_FRAMES_WALK_H

#include "ddr/j9core/frames/jit_code.h"

/* Offsets in a J9CInterpreterStackFrame, the C frame in which Java code runs. The blob leaves it
 * out, so each use checks the second against the J9VMEntryLocalStorage. */
enum {
    C_FRAME_BP = 8,
    C_FRAME_REGISTERS = 16,
};

/* A J9VMEntryLocalStorage: there is one for each call from C into Java. */
struct entry_storage {
    uint64_t older;     /* the address of the one before, or 0 */
    uint64_t registers; /* where compiled code's are saved while it calls the VM */
    uint64_t i2j;       /* the J9I2JState of the interpreted frame that last called compiled code */
    uint64_t machine_sp; /* of the C frame in which Java code runs, or 0 */
};

/* Where a walk starts or has got to. */
struct stack_position {
    struct address_range stack;
    bool is_compiled;
    bool is_interrupted; /* compiled code, at any instruction */
    uint64_t pc, sp;
    uint64_t literals, arg0;           /* of the interpreter */
    uint64_t pc_slot;                  /* where compiled code's pc was found, or 0 */
    uint64_t registers[JIT_REGISTERS]; /* and each of its registers */
    uint64_t j2i_frame;      /* the bp of the next interpreted frame that compiled code called */
    uint64_t decompilation;  /* the next J9JITDecompilationInfo */
    uint64_t monitor_record; /* the next J9MonitorEnterRecord */
    struct entry_storage entry;
};

enum j9_frame_kind {
    J9_BYTECODE_FRAME,
    J9_METHOD_FRAME,   /* of a native method, or of one that has not begun; or it has no method */
    J9_CALL_OUT_FRAME, /* compiled code calls a JNI function directly */
    J9_CALL_IN_FRAME,
    J9_RESOLVE_FRAME, /* compiled code calls a helper of the VM */
    J9_SPECIAL_FRAME,
    J9_COMPILED_FRAME,
};

struct j9_frame {
    enum j9_frame_kind kind;
    bool is_hidden;   /* it is shown as a part of the frame that follows it */
    bool is_entering; /* its method has not begun, so it has only arguments */
    bool is_interrupted;
    bool is_doubtful; /* it may have returned since */
    bool is_in_continuation;
    bool is_jni;
    const struct j9_method *method; /* or null */
    int32_t bytecode_index;         /* or -1 */
    uint64_t pc, sp, bp;
    uint64_t header; /* its first word: operands and pushed objects lie below */
    uint64_t arg0;   /* the address of its first argument; the rest lie below */
    uint64_t flags;
    uint64_t pushed_bytes;
    uint64_t monitor_record; /* the newest of its own */
    uint64_t monitor_count;
    /* Of a compiled frame. */
    const struct jit_site *site;
    const uint64_t *registers; /* where each lies, or 0 */
    uint64_t decompilation;    /* its J9JITDecompilationInfo, or 0 */
    /* Of a resolve frame: the arguments of a call whose target it is finding. */
    struct address_range spilled_arguments;
    struct address_range stacked_arguments;
    /* Of a call-in frame: the entry that it made, and that of its caller. */
    uint64_t machine_sp, older_machine_sp;
    const struct j9_frame *hidden; /* the nearest of the hidden frames that lie just inside it */
};

struct j9_frame_list VECTOR_OF(struct j9_frame *);

/* Where the J9VMThread or the J9VMContinuation last saved its state. */
struct stack_position j9_thread_position(const struct j9 *j9, struct reader *reader,
                                         uint64_t thread);
struct stack_position j9_continuation_position(const struct j9 *j9, struct reader *reader,
                                               uint64_t continuation);

/* Each moves the position: to the interpreted frame that last called compiled code, and to the
 * compiled frame that last called the interpreter. */
void j9_return_to_interpreter(const struct frame_layout *layout, struct reader *reader,
                              struct stack_position *position);
void j9_return_to_compiled(const struct frame_layout *layout, struct reader *reader,
                           struct stack_position *position);

/* Appends the frames, which are in `arena`, innermost first. An error leaves those before it, and
 * the position at which it was met. */
MUST_USE struct error *j9_walk_frames(struct j9 *j9, struct stack_position *position,
                                      struct arena *arena, struct j9_frame_list *frames);

#endif
