/* Kernels that sum retained sizes over the dominator tree. */
#ifndef GPU_KERNELS_SUMS_H
#define GPU_KERNELS_SUMS_H

#include "gpu/kernels/primitives.h"

/* By doubling: after r rounds a node's sum has its descendants less than 2^r below it, and its
 * ancestor is the one 2^r above. So a tree of any depth takes at most 32 rounds. */
struct summing {
    struct graph graph;
    uint32_t *ancestors;
    uint32_t *next_ancestors;
    uint64_t *sums;
    uint64_t *arriving;
    uint32_t *unfinished; /* set if another round is needed */
};

KERNEL void start_sum(const struct summing *job, uint64_t node) {
    const bool in_tree = job->ancestors[node] != GRAPH_NO_NODE;
    job->sums[node] = in_tree ? graph_shape(&job->graph, (uint32_t)node)->bytes : 0;
    job->arriving[node] = 0;
}

KERNEL void send_sum(const struct summing *job, uint64_t node) {
    uint32_t ancestor = job->ancestors[node];
    if (ancestor != GRAPH_NO_NODE) {
        add_together(job->arriving, ancestor, job->sums[node]);
        ancestor = job->ancestors[ancestor];
    }
    job->next_ancestors[node] = ancestor;
    if (ancestor != GRAPH_NO_NODE && peek(job->unfinished) == 0) {
        poke(job->unfinished, 1);
    }
}

KERNEL void receive_sum(const struct summing *job, uint64_t node) {
    if (job->arriving[node] != 0) {
        job->sums[node] += job->arriving[node];
        job->arriving[node] = 0;
    }
}

#endif
