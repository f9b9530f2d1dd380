/* The objects that a piece of compiled code keeps alive while it runs. */
#ifndef DDR_HOTSPOT_ROOTS_CODE_H
#define DDR_HOTSPOT_ROOTS_CODE_H

#include "ddr/hotspot/frames/code.h"

struct code_constant {
    uint64_t object;
    uint64_t location;
    bool conservative; /* an instruction's operand, which may be a number that looks the same */
};

struct code_constants {
    const struct code_constant *items;
    size_t count;
};

/* Each object once. They belong to the vm. */
MUST_USE struct error *hotspot_code_constants(struct hotspot *hotspot, const struct code_blob *blob,
                                              const struct code_constants **constants);

#endif
