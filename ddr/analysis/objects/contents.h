/* What an object stands for, on one line and much as its toString would put it. */
#ifndef DDR_ANALYSIS_OBJECTS_CONTENTS_H
#define DDR_ANALYSIS_OBJECTS_CONTENTS_H

#include "ddr/target.h"

/* Appends `42` for a box or an atomic, `RED` for an enum constant, a builder's text, a byte
 * buffer's bounds and bytes, `[a, b]` for a list, set or Optional, `{k=v}` for a map, `k=v` for an
 * entry, and the values of ddr/analysis/objects/plain_values.h. A
 * collection shows its first `most_items` items and how many more there are. `known` is
 * false, with nothing appended, for any other object. What cannot be read is a gap in `notes`. */
MUST_USE struct error *contents_append(struct target *target, const struct java_object *object,
                                       uint32_t most_items, struct text *text, struct notes *notes,
                                       bool *known);

#endif
