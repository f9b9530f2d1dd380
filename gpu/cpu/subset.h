/* A set of nodes, renumbered densely in their order: for making a smaller graph out of a graph. */
#ifndef GPU_CPU_SUBSET_H
#define GPU_CPU_SUBSET_H

#include "core/base/bitmap.h"
#include "core/base/error.h"
#include "gpu/node_sets.h"

struct subset {
    const uint64_t *members; /* the caller's bitmap */
    uint32_t *ranks;         /* for each of its words, the members before it */
    uint32_t *nodes;         /* the members, by their new numbers */
    uint32_t count;
};

MUST_USE struct error *subset_create(const uint64_t *members, uint32_t node_count,
                                     struct subset *subset);
void subset_free(struct subset *subset);

/* Writes the members to `nodes`, in their order. */
MUST_USE struct error *list_set(const uint64_t *members, uint32_t node_count, uint32_t *nodes);

/* How many members lie below `node`: for a member, its new number. */
static inline uint32_t subset_rank(const struct subset *subset, uint32_t node) {
    const uint64_t below = subset->members[node / 64] & ((UINT64_C(1) << (node % 64)) - 1);
    return subset->ranks[node / 64] + count_bits(below);
}

/* The graph of the members alone, with no shapes. An edge is dropped unless its target is in
 * `leading`. A leading node that is no member has exactly one edge to a leading node, and is
 * skipped over. The first member gains an edge to each of `entries`, which are members.
 * Release the result with graph_free. */
MUST_USE struct error *subset_graph(const struct subset *subset, const struct graph *graph,
                                    const uint64_t *leading, const uint32_t *entries,
                                    uint32_t entry_count, struct graph *result);

/* Replaces each value by the sum of those before it. An ERROR_LIMIT if that passes 32 bits. */
MUST_USE struct error *prefix_sums(uint32_t *values, uint64_t count, uint32_t *total);

#endif
