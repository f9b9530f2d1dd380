/* Kernels that trace a batch of cuts at once, as gpu/cut_batch.h describes. */
#ifndef GPU_KERNELS_CUTS_H
#define GPU_KERNELS_CUTS_H

#include "gpu/cut_batch.h"
#include "gpu/kernels/bonds.h"

/* Copies of the tallies, so that the whole device does not add to the same few words. */
#define TALLY_COPIES 256

struct cutting {
    struct graph graph;
    const uint64_t *live;
    const uint64_t *shape_bits;
    uint64_t *words;
    uint32_t *levels; /* the last level that the node was put in; 0 for none */
    uint32_t *sets;   /* of bonded nodes, which all pass on the same word in the end */
    uint32_t stalled_level;
    uint64_t *objects; /* TALLY_COPIES rows of BATCH_GROUPS */
    uint64_t *bytes;
};

KERNEL uint64_t word_from(const struct cutting *job, uint32_t node) {
    return passed_on(&job->graph, job->shape_bits, node, peek_wide(&job->words[node]));
}

/* Returns whether this call added a bit. */
KERNEL bool grow_word(const struct cutting *job, uint32_t node, uint64_t bits) {
    return (bits & ~peek_wide(&job->words[node])) != 0 &&
           (bits & ~fetch_or(&job->words[node], bits)) != 0;
}

KERNEL void start_word(const struct cutting *job, uint64_t node) {
    job->words[node] = node == GRAPH_ROOT ? UINT64_MAX : 0;
    job->levels[node] = 0;
}

KERNEL bool pass_word(const struct cutting *job, struct step step) {
    return grow_word(job, step.target, word_from(job, step.source)) &&
           swap(&job->levels[step.target], step.level + 1) != step.level + 1;
}

KERNEL void give_word_to_set(const struct cutting *job, uint64_t node) {
    const uint32_t leader = find_set(job->sets, (uint32_t)node);
    if (leader != node && grow_word(job, leader, word_from(job, (uint32_t)node))) {
        poke(&job->levels[leader], job->stalled_level);
    }
}

/* The level that stalled goes into the new one too. */
KERNEL uint32_t take_word_from_set(const struct cutting *job, uint64_t index) {
    const uint32_t node = (uint32_t)index;
    const uint32_t leader = find_set(job->sets, node);
    const bool grown = leader != node && grow_word(job, node, word_from(job, leader));
    return grown || job->levels[node] == job->stalled_level ? node : GRAPH_NO_NODE;
}

KERNEL void tally_cuts(const struct cutting *job, uint64_t node) {
    if (node == GRAPH_ROOT || !set_has(job->live, node)) {
        return;
    }
    const uint64_t bytes = graph_shape(&job->graph, (uint32_t)node)->bytes;
    const uint32_t row = (uint32_t)(node / 32 % TALLY_COPIES) * BATCH_GROUPS;
    for (uint64_t bits = ~word_from(job, (uint32_t)node); bits != 0; bits &= bits - 1) {
        add_together(job->objects, row + lowest_bit(bits), 1);
        add_together(job->bytes, row + lowest_bit(bits), bytes);
    }
}

#endif
