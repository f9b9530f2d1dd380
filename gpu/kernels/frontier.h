/* The rows whose edges are followed next. Long rows are split, so that every piece is a little
 * work and one huge array fills the whole device. */
#ifndef GPU_KERNELS_FRONTIER_H
#define GPU_KERNELS_FRONTIER_H

#include "gpu/kernels/primitives.h"

#define PIECE_EDGES 64

/* A level of at most this many pieces is not worth a launch of its own. */
#define NARROW_PIECES 1024

struct piece {
    uint32_t node;
    uint32_t first; /* its first edge's place in the row */
};

/* Zeroed before a launch. */
struct frontier_report {
    uint64_t count;  /* pieces in the last level that was filled */
    uint64_t levels; /* how many a narrow launch followed */
};

/* A level holds no node twice, and none that has no edges. */
struct frontier {
    struct graph graph;
    struct piece *current;
    struct piece *next;
    uint64_t count; /* of `current` */
    uint32_t level; /* grows whenever `next` becomes `current` */
    struct frontier_report *report;
};

/* What an edge kernel is called with. */
struct step {
    uint64_t edge;
    uint32_t source;
    uint32_t target;
    uint32_t level;
};

/* Moves on by `levels`, the last of which got `count` pieces. */
GRAPH_FUNCTION void frontier_advance(struct frontier *frontier, uint64_t count, uint32_t levels) {
    if (levels % 2 == 1) {
        struct piece *filled = frontier->next;
        frontier->next = frontier->current;
        frontier->current = filled;
    }
    frontier->count = count;
    frontier->level += levels;
}

KERNEL uint32_t row_pieces(const struct graph *graph, uint32_t node) {
    if (node == GRAPH_NO_NODE) {
        return 0;
    }
    return (uint32_t)(((uint64_t)graph_degree(graph, node) + PIECE_EDGES - 1) / PIECE_EDGES);
}

KERNEL uint32_t piece_edges(const struct graph *graph, struct piece piece) {
    const uint32_t left = graph_degree(graph, piece.node) - piece.first;
    return left < PIECE_EDGES ? left : PIECE_EDGES;
}

/* Picks the nodes whose bit is `wanted`; with no set, all of them. */
struct choosing {
    const uint64_t *set;
    bool wanted;
};

KERNEL uint32_t choose_nodes(const struct choosing *job, uint64_t node) {
    return job->set == NULL || set_has(job->set, node) == job->wanted ? (uint32_t)node
                                                                      : GRAPH_NO_NODE;
}

KERNEL uint32_t choose_root(const struct choosing *job, uint64_t index) {
    (void)job;
    (void)index;
    return GRAPH_ROOT;
}

#endif
