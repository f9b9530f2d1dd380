/* A heap as the trace engines see it: integers only, in compressed rows.
 *
 * Node 0 is the root of roots, and its edges lead to the roots; objects are 1 and up, in address
 * order. Every edge names a valid node: damage was dealt with when the graph was built. A row may
 * name a node twice. Whoever builds a graph owns its arrays. */
#ifndef GPU_GRAPH_H
#define GPU_GRAPH_H

#include "core/base/common.h"

/* For what kernels call too. */
#ifdef __CUDACC__
#define GRAPH_FUNCTION static inline __host__ __device__
#else
#define GRAPH_FUNCTION static inline
#endif

#define GRAPH_ROOT UINT32_C(0)
#define GRAPH_NO_NODE UINT32_MAX

/* Edge numbers pass 2^32, but a node stores only the low half of its own: the rest comes from its
 * block of 2^GRAPH_BLOCK_SHIFT nodes. So one block holds fewer than 2^32 edges. */
#define GRAPH_BLOCK_SHIFT 8

/* What objects of one class and one size have in common. A heap has few of them. */
struct shape {
    uint64_t bytes;
    uint32_t class_index; /* below the graph's class_count */
};

struct graph {
    uint32_t node_count; /* with node 0 */
    uint64_t edge_count;
    uint32_t *row_starts;   /* node_count + 1 of them */
    uint64_t *block_starts; /* (node_count >> GRAPH_BLOCK_SHIFT) + 1 of them */
    uint32_t *edges;
    uint32_t *node_shapes; /* that of node 0 is never read: it has no class and no size */
    struct shape *shapes;
    uint32_t shape_count;
    uint32_t class_count;
};

/* The number of `node`'s first edge. For `node_count` it is `edge_count`. */
GRAPH_FUNCTION uint64_t graph_row_start(const struct graph *graph, uint32_t node) {
    const uint64_t block_start = graph->block_starts[node >> GRAPH_BLOCK_SHIFT];
    return block_start + (uint32_t)(graph->row_starts[node] - (uint32_t)block_start);
}

GRAPH_FUNCTION uint32_t graph_degree(const struct graph *graph, uint32_t node) {
    return graph->row_starts[node + 1] - graph->row_starts[node];
}

/* The node in whose row the edge is. */
GRAPH_FUNCTION uint32_t graph_edge_source(const struct graph *graph, uint64_t edge) {
    uint32_t low = 0;
    for (uint32_t high = graph->node_count; high - low > 1;) {
        const uint32_t middle = low + (high - low) / 2;
        if (graph_row_start(graph, middle) <= edge) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return low;
}

/* For builders: to be called for every node, and for `node_count`. */
GRAPH_FUNCTION void graph_set_row_start(struct graph *graph, uint32_t node, uint64_t edge) {
    graph->row_starts[node] = (uint32_t)edge;
    if (node % (UINT32_C(1) << GRAPH_BLOCK_SHIFT) == 0) {
        graph->block_starts[node >> GRAPH_BLOCK_SHIFT] = edge;
    }
}

GRAPH_FUNCTION const struct shape *graph_shape(const struct graph *graph, uint32_t node) {
    return &graph->shapes[graph->node_shapes[node]];
}

#endif
