/* Kernels that mark, count and find shortest paths. */
#ifndef GPU_KERNELS_TRACE_H
#define GPU_KERNELS_TRACE_H

#include "gpu/kernels/frontier.h"

/* A spanning tree, as the ends of one edge for each node but the root. That is the edge by which
 * the node was marked, except after a jump: its edges are dealt to its nodes in no order, and in
 * either direction. Both arrays begin as GRAPH_NO_NODE, which in `to` means the node itself. */
struct spanning_tree {
    uint32_t *from;
    uint32_t *to;
};

struct marking {
    struct trace_request request;
    uint64_t *marks;
    uint32_t *levels; /* for gpu/cpu/certificate.h; null if the trace is not to be certified */
    struct spanning_tree tree; /* null arrays if it is not wanted */
};

/* Returns whether this call marked the node. */
KERNEL bool mark_at_level(uint64_t *marks, uint32_t *levels, uint32_t node, uint32_t level) {
    const bool claimed = claim_bit(marks, node);
    if (claimed && levels != NULL) {
        levels[node] = level;
    }
    return claimed;
}

KERNEL void raise_barrier(const struct marking *job, uint64_t word) {
    job->marks[word] = barrier_word(&job->request, word);
}

KERNEL void lower_barrier(const struct marking *job, uint64_t word) {
    job->marks[word] &= ~barrier_word(&job->request, word);
}

KERNEL uint32_t mark_start(const struct marking *job, uint64_t index) {
    const uint32_t node = job->request.starts[index];
    return mark_at_level(job->marks, job->levels, node, 0) ? node : GRAPH_NO_NODE;
}

KERNEL bool edge_is_cut(const uint64_t *cut_edges, uint64_t edge) {
    return cut_edges != NULL && set_has(cut_edges, edge);
}

KERNEL bool mark_target(const struct marking *job, struct step step) {
    const bool marked = !edge_is_cut(job->request.cut_edges, step.edge) &&
                        mark_at_level(job->marks, job->levels, step.target, step.level + 1);
    if (marked && job->tree.from != NULL) {
        job->tree.from[step.target] = step.source;
    }
    return marked;
}

struct counting {
    const uint32_t *node_shapes;
    const uint64_t *included;
    const uint64_t *excluded;
    uint64_t *counts; /* by shape */
};

KERNEL void count_shape(const struct counting *job, uint64_t node) {
    if (node != GRAPH_ROOT && (job->included == NULL || set_has(job->included, node)) &&
        (job->excluded == NULL || !set_has(job->excluded, node))) {
        add_together(job->counts, job->node_shapes[node], 1);
    }
}

struct searching {
    /* A level above a referrer, so that the least is the lowest referrer in the earliest level.
     * All ones until the node is found. */
    uint64_t *arrivals;
    uint32_t *previous;
};

KERNEL bool offer_path(const struct searching *job, struct step step) {
    uint64_t *arrival = &job->arrivals[step.target];
    const uint64_t offer = pair(step.level, step.source);
    return step.target != GRAPH_ROOT && offer < peek_wide(arrival) &&
           fetch_min_wide(arrival, offer) == UINT64_MAX;
}

KERNEL void store_previous(const struct searching *job, uint64_t node) {
    job->previous[node] = second_of(job->arrivals[node]);
}

#endif
