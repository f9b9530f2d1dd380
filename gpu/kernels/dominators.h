/* The parallel steps around dominators: folding a graph to its core, and summing retained sizes.
 *
 * The folding is that of gpu/cpu/dominators.c, with more nodes kept, which is always right. The
 * referrers of shared nodes stay, so that the search need not know where a chain ended. So do
 * scattered anchors and long rows, so that no thread has far to walk. */
#ifndef GPU_KERNELS_DOMINATORS_H
#define GPU_KERNELS_DOMINATORS_H

#include "gpu/kernels/bonds.h"

#define NODES_PER_ANCHOR 256

/* A bitmap with a spare word at its end; for each word, the bits set before it. */
struct ranked_set {
    uint64_t *bits;
    uint64_t *ranks;
};

struct folding {
    struct graph graph;
    uint32_t *referrers;
    uint64_t *leading;
    struct ranked_set kept_nodes;
    struct ranked_set kept_edges;
    uint32_t *core_row_starts;
    uint32_t *core_edges;
};

KERNEL void count_word(const struct ranked_set *set, uint64_t word) {
    set->ranks[word] = count_bits(set->bits[word]);
}

KERNEL uint32_t rank_in(const struct ranked_set *set, uint64_t member) {
    const uint64_t word = member / 64;
    return (uint32_t)set->ranks[word] + count_bits(set->bits[word] & bits_below(word, member));
}

KERNEL bool find_referrer(const struct folding *job, struct step step) {
    note_referrer(job->referrers, step);
    return false;
}

KERNEL void keep_shared(const struct folding *job, uint64_t node) {
    if (node == GRAPH_ROOT || job->referrers[node] == MANY_REFERRERS) {
        job->referrers[node] = MANY_REFERRERS;
        claim_bit(job->leading, node);
        claim_bit(job->kept_nodes.bits, node);
    }
}

/* The climb ends at a node that already leads somewhere, which is then a fork. */
KERNEL void keep_and_climb(const struct folding *job, uint32_t node) {
    claim_bit(job->kept_nodes.bits, node);
    while (claim_bit(job->leading, node)) {
        if (graph_degree(&job->graph, node) > PIECE_EDGES) {
            claim_bit(job->kept_nodes.bits, node);
        }
        node = job->referrers[node];
    }
    claim_bit(job->kept_nodes.bits, node);
}

KERNEL void keep_anchor(const struct folding *job, uint64_t node) {
    const uint32_t scrambled = (uint32_t)node * UINT32_C(2654435761);
    if (scrambled < UINT32_MAX / NODES_PER_ANCHOR && job->referrers[node] != GRAPH_NO_NODE &&
        graph_degree(&job->graph, (uint32_t)node) > 0) {
        keep_and_climb(job, (uint32_t)node);
    }
}

KERNEL bool keep_referrer(const struct folding *job, struct step step) {
    if (job->referrers[step.target] == MANY_REFERRERS) {
        keep_and_climb(job, step.source);
    }
    return false;
}

KERNEL bool keep_edge(const struct folding *job, struct step step) {
    if (set_has(job->leading, step.target)) {
        claim_bit(job->kept_edges.bits, step.edge);
    }
    return false;
}

KERNEL bool store_core_edge(const struct folding *job, struct step step) {
    if (set_has(job->kept_edges.bits, step.edge)) {
        const uint32_t target =
            graph_skip_chain(&job->graph, job->kept_nodes.bits, job->leading, step.target);
        job->core_edges[rank_in(&job->kept_edges, step.edge)] = rank_in(&job->kept_nodes, target);
    }
    return false;
}

/* Leaves `referrers` as the parents that gpu/cpu/core.h asks for. */
KERNEL void store_core_node(const struct folding *job, uint64_t index) {
    const uint32_t node = (uint32_t)index;
    if (set_has(job->kept_nodes.bits, node)) {
        const uint32_t rank = rank_in(&job->kept_nodes, node);
        job->core_row_starts[rank] = rank_in(&job->kept_edges, graph_row_start(&job->graph, node));
        if (job->referrers[node] == MANY_REFERRERS) {
            job->referrers[node] = GRAPH_NO_NODE;
        }
    }
}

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
