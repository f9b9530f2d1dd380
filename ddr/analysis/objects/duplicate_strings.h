/* Strings of equal text, and what keeping one of each would save. */
#ifndef DDR_ANALYSIS_OBJECTS_DUPLICATE_STRINGS_H
#define DDR_ANALYSIS_OBJECTS_DUPLICATE_STRINGS_H

#include "ddr/analysis/retention/traced_heap.h"

struct duplicate_string {
    uint64_t digest; /* with `check`, 96 bits of a hash of its characters */
    uint32_t check;
    uint32_t first; /* a node */
    uint64_t count;
    uint64_t wasted; /* the other Strings, and those of their arrays that are not shared */
};

/* The texts that several reachable Strings have, most wasteful first, in the heap's scratch. */
MUST_USE struct error *find_duplicate_strings(struct traced_heap *heap,
                                              const struct duplicate_string **duplicates,
                                              size_t *count);

#endif
