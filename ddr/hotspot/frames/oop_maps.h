/* Where generated code keeps references, and its caller's registers, at a safepoint or a call. */
#ifndef DDR_HOTSPOT_FRAMES_OOP_MAPS_H
#define DDR_HOTSPOT_FRAMES_OOP_MAPS_H

#include "ddr/hotspot/frames/code.h"

/* The compilers count both registers and the stack in 32-bit halves. */
struct place {
    bool in_register;
    uint32_t half; /* of the registers in the VM's order, or up from the frame's sp */
};

enum oop_map_kind {
    MAPPED_REFERENCE,
    MAPPED_NARROW_REFERENCE,
    MAPPED_SAVED_REGISTER,
    MAPPED_DERIVED_POINTER, /* into an object that another entry holds */
};

struct oop_map_entry {
    enum oop_map_kind kind;
    struct place place;
    uint32_t saved_half; /* of a saved register: which one */
};

struct oop_map {
    const struct oop_map_entry *entries;
    uint32_t count;
};

/* The map for exactly this pc, which belongs to the vm; or null if there is none. */
MUST_USE struct error *hotspot_oop_map(struct hotspot *hotspot, const struct code_blob *blob,
                                       uint64_t pc, const struct oop_map **map);

/* The VM's name for the register that has this half: "rbx", "xmm3". Never null. */
const char *hotspot_register_name(struct hotspot *hotspot, uint32_t half);

#endif
