/* Jumping over what is deep and narrow, where a level at a time would take minutes.
 *
 * Two objects that refer to each other live or die together, and so do an object and its sole
 * referrer. Union-find gathers such bonds into sets, in a few launches however long a list is, and
 * a set is then marked whole.
 *
 * A set's bonds and one edge into it span it. None of them has to be followed backwards: a bond
 * that is an edge one way only leads to nodes with a sole referrer, and so away from every way in.
 */
#ifndef GPU_KERNELS_BONDS_H
#define GPU_KERNELS_BONDS_H

#include "gpu/kernels/trace.h"

/* Beside GRAPH_NO_NODE, what an array of referrers may hold in place of a node. */
#define MANY_REFERRERS (GRAPH_NO_NODE - 1)
#define KNOWN_LIVE (GRAPH_NO_NODE - 2)

/* How far into a row to look for an edge back. A list's links have few fields. */
#define BACK_EDGE_REACH 16

struct bonding {
    struct graph graph;
    uint64_t *marks;
    bool among_marked; /* whether bonds are between the marked nodes or between the others */
    const uint64_t *cut_edges;
    const uint32_t *class_groups; /* if not null, a bond must hold whichever group is cut */
    uint32_t *referrers;
    uint32_t *sets;
    uint32_t *levels; /* as in `struct marking` */
    uint32_t level;   /* of all that the jump marks */
    struct spanning_tree tree;
    /* With a tree: the ends of the bond that ended a node's lead of a set, or of a leader's way in.
     */
    uint64_t *ends;
};

KERNEL void note_referrer(uint32_t *referrers, struct step step) {
    uint32_t known = peek(&referrers[step.target]);
    if (known == GRAPH_NO_NODE) {
        known = swap_if(&referrers[step.target], GRAPH_NO_NODE, step.source);
    }
    if (known < KNOWN_LIVE) {
        poke(&referrers[step.target], MANY_REFERRERS);
    }
}

/* Halves the path. A racing store can only put one ancestor in place of another. */
KERNEL uint32_t find_set(uint32_t *sets, uint32_t node) {
    for (uint32_t parent = peek(&sets[node]); parent != node; parent = peek(&sets[node])) {
        const uint32_t grandparent = peek(&sets[parent]);
        if (grandparent != parent) {
            poke(&sets[node], grandparent);
        }
        node = grandparent;
    }
    return node;
}

/* Links by a scrambled order of the nodes: by their own order, a list would become one path.
 * Returns the node that no longer leads a set, or GRAPH_NO_NODE if the two were in one. */
KERNEL uint32_t join_sets(uint32_t *sets, uint32_t left, uint32_t right) {
    const uint32_t scrambler = UINT32_C(2654435761);
    for (;;) {
        left = find_set(sets, left);
        right = find_set(sets, right);
        const uint32_t child = left * scrambler < right * scrambler ? left : right;
        if (left == right) {
            return GRAPH_NO_NODE;
        }
        if (swap_if(&sets[child], child, child ^ left ^ right) == child) {
            return child;
        }
    }
}

KERNEL void bond(const struct bonding *job, uint32_t source, uint32_t target) {
    const uint32_t child = join_sets(job->sets, source, target);
    if (child != GRAPH_NO_NODE && job->ends != NULL) {
        job->ends[child] = pair(source, target);
    }
}

KERNEL bool may_bond(const struct bonding *job, uint64_t node) {
    return peek_bit(job->marks, node) == job->among_marked;
}

KERNEL uint32_t bond_group(const struct bonding *job, uint32_t node) {
    if (job->class_groups == NULL || node == GRAPH_ROOT) {
        return ENGINE_NO_GROUP;
    }
    return job->class_groups[graph_shape(&job->graph, node)->class_index];
}

KERNEL void start_bond(const struct bonding *job, uint64_t node) {
    job->sets[node] = (uint32_t)node;
    job->referrers[node] = node == GRAPH_ROOT ? MANY_REFERRERS : GRAPH_NO_NODE;
}

/* Over the frontier of the trace that has stalled. */
KERNEL bool note_live_target(const struct bonding *job, struct step step) {
    if (!edge_is_cut(job->cut_edges, step.edge) && may_bond(job, step.target)) {
        poke(&job->referrers[step.target], KNOWN_LIVE);
        if (job->ends != NULL) {
            poke(&job->tree.from[step.target], step.source);
        }
    }
    return false;
}

KERNEL bool refers_back(const struct graph *graph, const uint64_t *cut_edges, struct step step) {
    const uint64_t first = graph_row_start(graph, step.target);
    const uint32_t degree = graph_degree(graph, step.target);
    for (uint32_t index = 0; index < degree && index < BACK_EDGE_REACH; index++) {
        if (graph->edges[first + index] == step.source && !edge_is_cut(cut_edges, first + index)) {
            return true;
        }
    }
    return false;
}

KERNEL bool bond_pair(const struct bonding *job, struct step step) {
    if (step.source == step.target || edge_is_cut(job->cut_edges, step.edge) ||
        !may_bond(job, step.target)) {
        return false;
    }
    note_referrer(job->referrers, step);
    if (step.source < step.target && refers_back(&job->graph, job->cut_edges, step) &&
        bond_group(job, step.source) == bond_group(job, step.target)) {
        bond(job, step.source, step.target);
    }
    return false;
}

KERNEL void bond_to_referrer(const struct bonding *job, uint64_t node) {
    const uint32_t referrer = job->referrers[node];
    if (referrer < KNOWN_LIVE) {
        const uint32_t group = bond_group(job, (uint32_t)node);
        if (group == ENGINE_NO_GROUP || group == bond_group(job, referrer)) {
            bond(job, referrer, (uint32_t)node);
        }
    }
}

KERNEL void note_live_set(const struct bonding *job, uint64_t node) {
    if (peek(&job->referrers[node]) == KNOWN_LIVE) {
        const uint32_t leader = find_set(job->sets, (uint32_t)node);
        poke(&job->referrers[leader], KNOWN_LIVE);
        if (job->ends != NULL && job->tree.from[node] != GRAPH_NO_NODE) {
            poke_wide(&job->ends[leader], pair(job->tree.from[node], (uint32_t)node));
        }
    }
}

KERNEL uint32_t mark_live_set(const struct bonding *job, uint64_t index) {
    const uint32_t node = (uint32_t)index;
    const bool marked = may_bond(job, node) &&
                        job->referrers[find_set(job->sets, node)] == KNOWN_LIVE &&
                        mark_at_level(job->marks, job->levels, node, job->level);
    if (marked && job->ends != NULL) {
        job->tree.from[node] = first_of(job->ends[node]);
        job->tree.to[node] = second_of(job->ends[node]);
    }
    return marked ? node : GRAPH_NO_NODE;
}

#endif
