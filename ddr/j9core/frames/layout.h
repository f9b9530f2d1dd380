/* What a stack walk needs from the DDR blob, looked up once: it is used for every frame. */
#ifndef DDR_J9CORE_FRAMES_LAYOUT_H
#define DDR_J9CORE_FRAMES_LAYOUT_H

#include "ddr/j9core/j9.h"

#define SLOT_BYTES UINT64_C(8)
#define JIT_REGISTERS 16

struct bit_field {
    uint32_t shift;
    uint32_t width;
};

struct frame_layout {
    /* A frame's bp points at the last word of its header. These are added to it, and wrap round. */
    uint64_t saved_literals, saved_pc, saved_arg0, flags, method;
    uint64_t plain_start, special_start, method_start, method_type_start, call_in_start;
    uint64_t resolve_start, resolve_exception, resolve_flags, resolve_return, resolve_sp;
    uint64_t j2i_start, j2i_i2j, j2i_previous, j2i_flags, j2i_return, j2i_sp;
    uint64_t j2i_registers[JIT_REGISTERS]; /* 0 for one that it does not save */
    /* Offsets in a J9I2JState. */
    uint64_t i2j_sp, i2j_arg0, i2j_literals, i2j_pc;
    /* What stands in place of the pc of a frame that runs no bytecodes. */
    uint64_t end_type, special_type, method_type, native_type, jni_type, resolve_type;
    uint64_t call_out_type, method_type_type, last_type;
    uint64_t call_in_pc;
    /* Bits of a frame's flags, and of its saved arg0EA. */
    uint64_t from_resolve, from_call_out, from_j2i, from_native_call;
    uint64_t redirected, returns_object, method_entry, pushed_references, invisible;
    uint64_t synchronized, object_constructor, empty_method; /* of a ROM method's modifiers */
    uint64_t i2j_returns[16]; /* where compiled code returns to the interpreter */
    struct bit_field lacks_slots, has_monitors, caller_index, bytecode_index; /* TR_ByteCodeInfo */
};

MUST_USE struct error *j9_frame_layout(struct j9 *j9, const struct frame_layout **layout);

/* The JIT compiler's registers, in the order in which it numbers them. */
extern const struct jit_register {
    const char *name;
    uint8_t dwarf_number;
} jit_registers[JIT_REGISTERS];

/* The VM keeps flags in the low bits of pointers into a stack. */
static inline uint64_t untagged(uint64_t pointer) {
    return pointer & ~UINT64_C(3);
}

#endif
