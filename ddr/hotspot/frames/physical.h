/* A frame as it lies in memory, which is what `source_data` of a HotSpot frame points at. Inlined
 * frames share the one of the compiled frame that follows them. For this folder only. */
#ifndef DDR_HOTSPOT_FRAMES_PHYSICAL_H
#define DDR_HOTSPOT_FRAMES_PHYSICAL_H

#include "core/native/stack_walk.h"
#include "ddr/hotspot/frames/scopes.h"
#include "ddr/model/threads.h"

/* How HotSpot uses a processor. No table has this. Registers go by their DWARF numbers, and slots
 * are counted in words from the frame pointer. */
struct convention {
    bool call_pushes_return; /* otherwise a call leaves its return address in `link_register` */
    uint32_t link_register;
    uint32_t fp_half;         /* the frame pointer, as struct place counts registers */
    const uint8_t *registers; /* each general register's DWARF number, in the VM's order */
    uint32_t register_count;
    uint32_t argument_registers; /* how many of them pass a compiled method its arguments */

    int32_t mirror_slot; /* 0 if interpreted frames have none */
    int32_t profile_slot;
    int32_t cache_slot;
    int32_t locals_slot; /* the bytecode pointer follows it, and then the monitors' top */
    uint32_t method_register;
    uint32_t bytecode_register;
    /* Where the interpreter may have these while it builds a frame or takes one down. */
    uint32_t return_registers[2];
    uint32_t sender_sp_registers[2];

    int32_t call_wrapper_slot; /* of the call stub's frame; C's registers are saved below it */
    const uint8_t *call_stub_saves;
    uint32_t call_stub_save_count;
};

enum {
    SLOT_RETURN = 1,
    SLOT_LINK = 0,
    SLOT_SENDER_SP = -1,
    SLOT_LAST_SP = -2,
    SLOT_METHOD = -3,
    MONITOR_BYTES = 16, /* a lock word, then the object */
};

const struct convention *hotspot_convention(const struct hotspot *hotspot);

static inline uint64_t slot_address(uint64_t fp, int64_t slot) {
    return fp + 8 * (uint64_t)slot;
}

enum physical_kind {
    PHYSICAL_FOREIGN, /* C, or a signal's */
    PHYSICAL_STUB,
    PHYSICAL_ENTRY, /* where C calls Java */
    PHYSICAL_INTERPRETED,
    PHYSICAL_COMPILED,
    PHYSICAL_WRAPPER, /* compiled, around a native method */
};

struct interpreter_state {
    const struct hotspot_method *method;
    int32_t bytecode_index; /* or -1 */
    uint64_t locals;        /* the address of local 0; the others lie below it */
    uint64_t monitors;      /* the newest; operands lie below, the first one pushed highest */
    uint64_t monitors_end;
    uint64_t operands_top; /* the lowest word that can be an operand */
    uint64_t sender_sp;
    bool is_calling; /* it has passed control to a Java method */
};

struct physical_frame {
    enum physical_kind kind;
    size_t first_frame; /* the index in the stack of its innermost frame */
    uint64_t pc;        /* in a deoptimised frame, the original one */
    uint64_t sp;        /* as it was before any callee extended the frame */
    uint64_t fp;
    struct address_range words; /* all that it occupies, up to and with its return address */
    uint64_t return_slot;       /* these two are 0 if they lie in no memory */
    uint64_t link_slot;
    const struct code_blob *blob;

    /* Its register map. Java code keeps only the frame pointer across a call, unless the callee is
     * a stub that saves more. A frame that was interrupted, or called C unrecorded, has all. */
    uint64_t fp_saved_at;
    const struct physical_frame *callee;
    const struct registers *registers;

    /* It stopped where the VM's records of it hold: its oop map, debug record or bytecode index. */
    bool at_safepoint;
    bool interrupted;    /* its pc is the instruction being run, and not a return address */
    bool owns_arguments; /* of the call that it is making, since no callee has taken them over */
    bool holds_result;   /* it is a stub that may have saved a result, which no oop map has */
    bool in_chunk;
    bool narrow;     /* in a chunk that the collector has visited, all references are compressed */
    uint64_t colour; /* of its references: see ddr/hotspot/gc/z_references.h */

    const struct code_site *site; /* of a compiled frame, if its scopes are the stack's frames */
    struct interpreter_state interpreter;
    uint64_t call_wrapper;              /* of an entry frame */
    const struct saved_register *saved; /* what a foreign or entry frame keeps for its caller */
    uint32_t saved_count;
    /* It stands for a frame that the VM is rebuilding, and whose values lie at these addresses. */
    bool is_rebuilt;
    const uint64_t *strays;
    size_t stray_count;
};

static inline const struct physical_frame *physical_of(const struct stack *stack, size_t frame) {
    return stack->frames.items[frame].source_data;
}

/* Its frame may hold a result or an exception that is on its way to a deoptimised frame. */
bool is_deoptimisation_stub(const struct code_blob *blob);

/* The scope of a compiled or inlined frame whose debug record holds; otherwise null. */
const struct scope *exact_scope_of(const struct stack *stack, size_t frame);

/* Reads and checks the fixed part of the interpreted frame at `fp`, above `sp`. */
MUST_USE struct error *read_interpreter_state(struct hotspot *hotspot, uint64_t sp, uint64_t fp,
                                              struct interpreter_state *state);

static inline uint64_t local_address(const struct interpreter_state *state, uint32_t slot) {
    return state->locals - 8 * (uint64_t)slot;
}

static inline uint64_t operand_address(const struct interpreter_state *state, uint32_t index) {
    return state->monitors - 8 * ((uint64_t)index + 1);
}

/* Where a compiled frame's place is in memory, or 0 for a register that is in none. */
uint64_t place_address(struct hotspot *hotspot, const struct physical_frame *frame,
                       struct place place);

/* Reads 4 or 8 bytes from there, or from the register itself. */
MUST_USE struct error *place_read(struct hotspot *hotspot, const struct physical_frame *frame,
                                  struct place place, size_t width, uint64_t *bits);

/* The object that these bits from the frame refer to, or 0. */
uint64_t frame_decode(const struct hotspot *hotspot, const struct physical_frame *frame,
                      uint64_t bits, bool narrow);

#endif
