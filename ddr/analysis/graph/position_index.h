/* Where a value stands in a long array of nodes, for 2.25 bytes an item.
 *
 * Each piece of the array has its positions sorted by a hash of their values. So building streams
 * through memory, where reversing a graph's edges would miss the cache for each. */
#ifndef DDR_ANALYSIS_GRAPH_POSITION_INDEX_H
#define DDR_ANALYSIS_GRAPH_POSITION_INDEX_H

#include "core/base/error.h"

struct position_index {
    const uint32_t *values; /* the caller's, which must not change */
    uint64_t count;
    uint16_t *offsets; /* of positions within their pieces, bucket after bucket */
    uint16_t *ends;    /* of the buckets within their pieces */
};

/* It must be freed, also after a failure. */
MUST_USE struct error *position_index_build(const uint32_t *values, uint64_t count,
                                            struct position_index *index);
void position_index_free(struct position_index *index);

typedef void position_visitor(void *context, uint64_t position);

/* Visits each position that holds `value`. */
void position_index_find(const struct position_index *index, uint32_t value,
                         position_visitor *visit, void *context);

#endif
