/* A module's call frame information, taken from the .eh_frame in the process's own memory, or else
 * from the .debug_frame of its file or of its separate debug file. */
#ifndef CORE_NATIVE_CALL_FRAMES_H
#define CORE_NATIVE_CALL_FRAMES_H

#include <elfutils/libdw.h>

#include "core/native/image.h"

/* The rules that hold at `address`, which belong to the image; or null if it has none there. */
Dwarf_Frame *call_frame_at(struct image *image, uint64_t address);

struct frame_state {
    const struct memory *memory;
    const struct registers *registers;
    uint64_t frame_address; /* the CFA, once it is known */
};

/* Runs a DWARF expression of such rules. A last DW_OP_stack_value is left to the caller. */
MUST_USE struct error *call_frame_evaluate(const struct frame_state *state, const Dwarf_Op *steps,
                                           size_t count, uint64_t *result);

#endif
