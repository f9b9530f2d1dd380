/* Dominators by lowering labels: the later passes, over the junctions of gpu/kernels/labels.h.
 *
 * There is one rule. For an edge to y, y's label falls to the least label on the tree path from
 * just below that label down to the edge's source. When the rule lowers nothing, the labels are the
 * immediate dominators. For take a path to v that avoids its ancestor u: where it last enters u's
 * subtree, the first pass gave a label above u, and the rule carries that along each later edge.
 *
 * A pass takes a label only one edge further. Floods and jumps apply the same rule to an edge's
 * owner alone, which is cheaper and goes far. The answer does not depend on them. */
#ifndef GPU_KERNELS_LOWERING_H
#define GPU_KERNELS_LOWERING_H

#include "gpu/kernels/bonds.h"
#include "gpu/kernels/labels.h"

/* Each tier of the pyramid holds the minimum of every so many values of the one before it. */
#define PYRAMID_FAN 16

struct tier {
    uint32_t *values; /* the next tier follows them */
    uint32_t count;
};

struct lowering {
    struct graph graph; /* of the junctions */
    const struct junction *junctions;
    struct ranked_set shared;
    uint32_t *labels; /* the pyramid's first tier; the others may be a pass out of date */
    uint64_t *lowered;
    uint64_t *lowered_before; /* in the pass before, or its flood or jump */
    uint64_t *progress;       /* set whenever something falls */
    uint64_t *covers; /* at j + 1, how many of `lowered_before` have junction j in their subtree */
    uint32_t *levels; /* the last level of a flood that the junction was put in */
    uint32_t *pools;  /* in a jump, sets of junctions whose labels will end equal */
    uint64_t *donors; /* by pool: a rank and a junction; then a junction and a label */
};

GRAPH_FUNCTION uint32_t next_tier_count(uint32_t count) {
    return (count + PYRAMID_FAN - 1) / PYRAMID_FAN;
}

KERNEL void store_minimum(const struct tier *tier, uint64_t group) {
    const uint32_t end = least((uint32_t)(group + 1) * PYRAMID_FAN, tier->count);
    uint32_t minimum = UINT32_MAX;
    for (uint64_t index = group * PYRAMID_FAN; index < end; index++) {
        minimum = least(minimum, tier->values[index]);
    }
    tier->values[tier->count + group] = minimum;
}

KERNEL uint32_t least_in_range(const struct lowering *job, uint32_t begin, uint32_t end) {
    const uint32_t *values = job->labels;
    uint32_t minimum = UINT32_MAX;
    for (uint32_t count = job->graph.node_count; begin < end; count = next_tier_count(count)) {
        while (begin < end && begin % PYRAMID_FAN != 0) {
            minimum = least(minimum, peek_cached(&values[begin++]));
        }
        while (begin < end && end % PYRAMID_FAN != 0) {
            minimum = least(minimum, peek_cached(&values[--end]));
        }
        begin /= PYRAMID_FAN;
        end /= PYRAMID_FAN;
        values += count;
    }
    return minimum;
}

KERNEL void note_progress(const struct lowering *job) {
    if (peek_wide(job->progress) == 0) {
        poke_wide(job->progress, 1);
    }
}

/* Returns whether this call lowered it. */
KERNEL bool lower_label(const struct lowering *job, uint32_t junction, uint32_t label) {
    if (label >= peek(&job->labels[junction]) ||
        label >= fetch_min(&job->labels[junction], label)) {
        return false;
    }
    claim_bit(job->lowered, junction);
    note_progress(job);
    return true;
}

KERNEL void apply_rule(const struct lowering *job, uint32_t owner, uint32_t target) {
    uint32_t label = peek(&job->labels[target]);
    const uint32_t first_below = rank_in(&job->shared, label + 1);
    while (owner >= first_below && label > 0) {
        const struct heavy_path path = job->junctions[owner].path;
        const uint32_t begin = path.head > first_below ? path.head : first_below;
        label = least(label, least_in_range(job, begin, owner + 1));
        owner = path.above;
    }
    lower_label(job, target, label);
}

/* A pass need only visit the edges whose paths have changed: those from the subtree of a junction
 * that was lowered, and that junction's tree edge, whose path has grown. */
KERNEL void cover_subtree(const struct lowering *job, uint64_t junction) {
    if (set_has(job->lowered_before, junction)) {
        add_together(job->covers, (uint32_t)junction, 1);
        add_together(job->covers, job->junctions[junction].end, UINT64_MAX);
    }
}

KERNEL uint32_t choose_covered(const struct lowering *job, uint64_t junction) {
    return job->covers[junction + 1] != 0 ? (uint32_t)junction : GRAPH_NO_NODE;
}

KERNEL bool lower_by_path(const struct lowering *job, struct step step) {
    apply_rule(job, step.source, step.target);
    return false;
}

KERNEL void revisit_parent(const struct lowering *job, uint64_t index) {
    const uint32_t junction = (uint32_t)index;
    if (set_has(job->lowered_before, junction)) {
        const struct heavy_path path = job->junctions[junction].path;
        apply_rule(job, path.head == junction ? path.above : junction - 1, junction);
    }
}

/* An edge that is open stays so, and its target's label may fall to its owner's. */
KERNEL bool is_open(const struct lowering *job, uint32_t owner, uint32_t target) {
    return peek(&job->labels[target]) < job->junctions[owner].number;
}

KERNEL bool offer_label(const struct lowering *job, struct step step) {
    return is_open(job, step.source, step.target) &&
           lower_label(job, step.target, peek(&job->labels[step.source])) &&
           swap(&job->levels[step.target], step.level + 1) != step.level + 1;
}

/* The jump, for a flood that stays thin. Junctions with open edges both ways are pooled. Each pool
 * picks one open edge into it, whose owner is its donor, and minima run down those by doubling. */
KERNEL void start_pool(const struct lowering *job, uint64_t junction) {
    job->pools[junction] = (uint32_t)junction;
    job->donors[junction] = UINT64_MAX;
}

KERNEL bool pool_pair(const struct lowering *job, struct step step) {
    if (step.source < step.target && is_open(job, step.source, step.target) &&
        is_open(job, step.target, step.source) && refers_back(&job->graph, NULL, step)) {
        join_sets(job->pools, step.source, step.target);
    }
    return false;
}

KERNEL void pool_label(const struct lowering *job, uint64_t junction) {
    lower_label(job, find_set(job->pools, (uint32_t)junction), peek(&job->labels[junction]));
}

/* A low label is likeliest to come from another branch of the tree, or else from a large one. */
KERNEL bool choose_donor(const struct lowering *job, struct step step) {
    const uint32_t pool = find_set(job->pools, step.target);
    if (is_open(job, step.source, step.target) && find_set(job->pools, step.source) != pool) {
        const uint32_t earlier = least(step.source, step.target);
        const bool across = job->junctions[earlier].end <= (step.source ^ step.target ^ earlier);
        const uint32_t size = job->junctions[step.source].end - step.source;
        const uint64_t offer = pair((across ? UINT32_MAX / 2 : UINT32_MAX) - size, step.source);
        if (offer < peek_wide(&job->donors[pool])) {
            fetch_min_wide(&job->donors[pool], offer);
        }
    }
    return false;
}

/* A pool's members take from its leader. One with no donor takes from itself. */
KERNEL void link_donor(const struct lowering *job, uint64_t junction) {
    const uint32_t donor = job->donors[junction] == UINT64_MAX
                               ? find_set(job->pools, (uint32_t)junction)
                               : second_of(job->donors[junction]);
    job->donors[junction] = pair(donor, job->labels[junction]);
}

/* Links may form cycles, so the doubling ends when a launch lowers no minimum. */
KERNEL void double_link(const struct lowering *job, uint64_t junction) {
    const uint64_t own = peek_wide(&job->donors[junction]);
    const uint64_t next = peek_wide(&job->donors[first_of(own)]);
    poke_wide(&job->donors[junction], pair(first_of(next), least(second_of(own), second_of(next))));
    if (second_of(next) < second_of(own)) {
        note_progress(job);
    }
}

KERNEL void take_donation(const struct lowering *job, uint64_t junction) {
    lower_label(job, (uint32_t)junction, second_of(job->donors[junction]));
}

#endif
