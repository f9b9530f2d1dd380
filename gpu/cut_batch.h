/* Up to 64 groups of classes, whose retained sets one trace finds together.
 *
 * Each node has a word with a bit for each group: set if some path reaches the node through no
 * instance of that group. A node passes its word on without its own group's bit. What a live node
 * would pass on lacks exactly the groups that retain it. */
#ifndef GPU_CUT_BATCH_H
#define GPU_CUT_BATCH_H

#include "gpu/engine.h"

#define BATCH_GROUPS 64

struct cut_batch {
    uint32_t groups[BATCH_GROUPS];
    uint32_t count;
};

/* For each of the graph's shapes, the bit of its group in the batch, or 0. */
void cut_batch_shape_bits(const struct cut_batch *batch, const struct graph *graph,
                          const uint32_t *class_groups, uint64_t *shape_bits);

GRAPH_FUNCTION uint64_t passed_on(const struct graph *graph, const uint64_t *shape_bits,
                                  uint32_t node, uint64_t word) {
    return node == GRAPH_ROOT ? word : word & ~shape_bits[graph->node_shapes[node]];
}

#endif
