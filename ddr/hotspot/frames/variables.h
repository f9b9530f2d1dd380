/* What is known of a method's local variables at one bytecode index. For this folder only. */
#ifndef DDR_HOTSPOT_FRAMES_VARIABLES_H
#define DDR_HOTSPOT_FRAMES_VARIABLES_H

#include "ddr/hotspot/frames/physical.h"
#include "ddr/hotspot/metadata/dataflow.h"
#include "ddr/model/variables.h"

struct variables {
    const struct hotspot_method *method;
    int32_t bytecode_index;
    const struct slot_contents *contents; /* null for a native method, or if dataflow failed */
    uint32_t count;                       /* of slots */
};

/* A failed dataflow is a warning in `notes`. */
struct variables variables_at(struct hotspot *hotspot, const struct hotspot_method *method,
                              int32_t bytecode_index, struct notes *notes);
struct variable variable_in(const struct variables *variables, uint32_t slot);

/* The type that a compiled frame's value has to be read as: the declared one, where that is known
 * and fits how it is stored. 0 if they contradict one another. */
char stored_as(const struct scope_value *value, char declared);

/* Reads a SCOPE_STORED or a SCOPE_CONSTANT as that type. */
MUST_USE struct error *read_scope_value(struct hotspot *hotspot, const struct physical_frame *frame,
                                        const struct scope_value *stored, char type,
                                        struct java_value *value);

/* The reference that a compiled native method was given in this slot. ERROR_NOT_FOUND if the
 * wrapper's oop map does not say. */
MUST_USE struct error *read_wrapper_argument(struct hotspot *hotspot,
                                             const struct physical_frame *frame, uint32_t slot,
                                             struct java_value *value);

/* Follows an id or a merge to what it stands for: never SCOPE_OBJECT_ID or SCOPE_MERGE. */
MUST_USE struct error *resolve_scope_value(struct hotspot *hotspot,
                                           const struct physical_frame *frame,
                                           const struct scope_value **value);

/* Whether the next value makes a long or a double of this one. `left` counts this one too. */
static inline bool starts_pair(const struct scope_value *value, uint32_t left) {
    return left > 1 && value->span == 1 && value->type == STORED_32_BITS &&
           (value[1].kind == SCOPE_STORED || value[1].kind == SCOPE_CONSTANT) &&
           (value[1].type == STORED_LONG || value[1].type == STORED_DOUBLE);
}

#endif
