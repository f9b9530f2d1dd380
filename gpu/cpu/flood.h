/* Spreading work along a graph's edges on all cores, in no particular order.
 *
 * Each worker keeps a stack of nodes and takes them in batches, so that their cache misses overlap.
 * It gives half of the stack away when another has nothing to do. Long rows are dealt out in
 * pieces, so that one huge array keeps every core busy and no stack has to hold its elements. */
#ifndef GPU_CPU_FLOOD_H
#define GPU_CPU_FLOOD_H

#include "core/base/error.h"
#include "gpu/graph.h"

/* The most edges that one call of `follow` is given. */
#define FLOOD_BATCH_EDGES 4096

/* Some or all of one node's edges. */
struct span {
    uint64_t first_edge;
    uint32_t count;
    uint32_t node;
};

struct flood {
    const struct graph *graph;
    /* Called on any thread. Writes to `found` the nodes whose edges are to be followed in turn, at
     * most one for each edge, and returns their number. */
    size_t (*follow)(void *context, const struct span *spans, size_t count, uint32_t *found);
    void *context;
    /* For floods that visit a node again: its bit here is cleared when it stops waiting. */
    uint64_t *waiting;
};

/* `seeds` is not null, and holds no node twice. */
MUST_USE struct error *flood_run(const struct flood *flood, const uint32_t *seeds,
                                 size_t seed_count);

#endif
