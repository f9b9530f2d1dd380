/* Dominators by lowering labels: the first pass, and the smaller graph for the later ones.
 *
 * A node's label is the number of an ancestor in a spanning tree, at first its parent. No node
 * between the two dominates it: a label falls past a node only when some path avoids that one. The
 * first pass lowers each label to the common ancestor of all the node's referrers.
 *
 * After that only a junction's label can fall: that is a node with a referrer beside its parent.
 * The root counts as one. Junctions are numbered densely, in preorder, and an edge belongs to its
 * owner: the nearest junction at or above its source.
 *
 * In a folded graph an edge stands for a chain, so it matters whether a node is dominated by its
 * tree edge, and not only by its parent. There a label begins as the node's own number, which means
 * that edge; everything else stays the same. */
#ifndef GPU_KERNELS_LABELS_H
#define GPU_KERNELS_LABELS_H

#include "gpu/kernels/tour.h"

/* A bitmap with a spare word at its end; for each word, the bits set before it. */
struct ranked_set {
    uint64_t *bits;
    uint64_t *ranks;
};

/* A run of first children, whose numbers follow one another. */
struct heavy_path {
    uint32_t head;
    uint32_t above; /* the head's parent */
};

struct junction {
    uint32_t number;
    uint32_t end;           /* the first junction past its subtree */
    struct heavy_path path; /* in junctions: the first on its path, and the nearest above that */
};

struct labelling {
    struct graph graph;
    const struct piece *pieces; /* of all the live rows */
    struct vertex *vertices;
    struct ranked_set heads; /* both sets are of numbers */
    struct ranked_set shared;
    struct heavy_path *paths;
    uint64_t *entered; /* null unless the graph is folded: the numbers whose tree edge was seen */
    uint64_t *open;    /* by piece, a bit for each edge that can still lower a label */
    uint64_t *places;  /* by junction, where the next of its edges goes */
    struct graph reduced;
    struct junction *junctions;
    uint32_t *labels;  /* by junction */
    uint32_t *nodes;   /* by number */
    uint32_t *parents; /* the answer */
};

KERNEL void count_word(const struct ranked_set *set, uint64_t word) {
    set->ranks[word] = count_bits(set->bits[word]);
}

/* How many members are less than `number`. */
KERNEL uint32_t rank_in(const struct ranked_set *set, uint32_t number) {
    const uint64_t below = set->bits[number / 64] & ((UINT64_C(1) << (number % 64)) - 1);
    return (uint32_t)set->ranks[number / 64] + count_bits(below);
}

KERNEL void start_label(const struct labelling *job, uint64_t node) {
    struct vertex *vertex = &job->vertices[node];
    if (vertex->size > 0) {
        vertex->label = node == GRAPH_ROOT ? 0 : job->vertices[vertex->parent].number;
        if (vertex->number != vertex->label + 1) {
            claim_bit(job->heads.bits, vertex->number);
        }
        if (node == GRAPH_ROOT) {
            claim_bit(job->shared.bits, 0);
        }
    }
}

KERNEL void store_path(const struct labelling *job, uint64_t node) {
    struct vertex *vertex = &job->vertices[node];
    if (vertex->size > 0 && vertex->number != vertex->label + 1) {
        struct heavy_path *path = &job->paths[rank_in(&job->heads, vertex->number)];
        path->head = vertex->number;
        path->above = vertex->label;
    }
    if (job->entered != NULL) {
        vertex->label = vertex->number;
    }
}

KERNEL struct heavy_path path_of(const struct labelling *job, uint32_t number) {
    return job->paths[rank_in(&job->heads, number + 1) - 1];
}

/* In preorder, it is the later one's nearest ancestor that is no later than the earlier one. */
KERNEL uint32_t common_ancestor(const struct labelling *job, uint32_t left, uint32_t right) {
    const uint32_t earlier = least(left, right);
    uint32_t later = left ^ right ^ earlier;
    while (later > earlier) {
        const struct heavy_path path = path_of(job, later);
        later = path.head <= earlier ? earlier : path.above;
    }
    return later;
}

KERNEL bool lower_to_ancestor(const struct labelling *job, struct step step) {
    struct vertex *target = &job->vertices[step.target];
    const bool in_tree = target->parent == step.source &&
                         (job->entered == NULL || claim_bit(job->entered, target->number));
    if (!in_tree && step.target != step.source) {
        claim_bit(job->shared.bits, target->number);
        const uint32_t label = peek(&target->label);
        const uint32_t ancestor =
            label == 0 ? 0 : common_ancestor(job, job->vertices[step.source].number, label);
        if (ancestor < label) {
            fetch_min(&target->label, ancestor);
        }
    }
    return false;
}

KERNEL uint32_t owner_of(const struct labelling *job, uint32_t number) {
    for (;;) {
        const struct heavy_path path = path_of(job, number);
        const uint32_t through = rank_in(&job->shared, number + 1);
        if (through > rank_in(&job->shared, path.head)) {
            return through - 1;
        }
        number = path.above;
    }
}

KERNEL const uint32_t *piece_targets(const struct graph *graph, struct piece piece) {
    return graph->edges + graph_row_start(graph, piece.node) + piece.first;
}

/* An edge is open if its owner lies below its target's label. A closed edge could open as that
 * label falls, but would then bring nothing that the target's tree edge does not. So the open edges
 * are kept, and the tree edges. */
KERNEL void count_open_edges(const struct labelling *job, uint64_t index) {
    const struct piece piece = job->pieces[index];
    const uint32_t *targets = piece_targets(&job->graph, piece);
    const uint32_t count = piece_edges(&job->graph, piece);
    uint64_t open = 0;
    uint32_t owner = GRAPH_NO_NODE;
    for (uint32_t edge = 0; edge < count && owner != 0; edge++) {
        const struct vertex target = job->vertices[targets[edge]];
        if (target.label == 0 || !set_has(job->shared.bits, target.number)) {
            continue;
        }
        if (owner == GRAPH_NO_NODE) {
            owner = owner_of(job, job->vertices[piece.node].number);
        }
        if (owner != 0 && owner != rank_in(&job->shared, target.number) &&
            (target.parent == piece.node || owner >= rank_in(&job->shared, target.label + 1))) {
            open |= UINT64_C(1) << edge;
        }
    }
    job->open[index] = open;
    if (open != 0) {
        add_together(job->places, owner, count_bits(open));
    }
}

KERNEL void store_junction(const struct labelling *job, uint64_t node) {
    const struct vertex vertex = job->vertices[node];
    if (vertex.size == 0 || !set_has(job->shared.bits, vertex.number)) {
        return;
    }
    const uint32_t index = rank_in(&job->shared, vertex.number);
    const struct heavy_path path = path_of(job, vertex.number);
    struct junction *junction = &job->junctions[index];
    junction->number = vertex.number;
    junction->end = rank_in(&job->shared, vertex.number + vertex.size);
    junction->path.head = rank_in(&job->shared, path.head);
    junction->path.above = owner_of(job, path.above);
    job->labels[index] = vertex.label;
    struct graph reduced = job->reduced;
    graph_set_row_start(&reduced, index, job->places[index]);
    if (node == GRAPH_ROOT) {
        graph_set_row_start(&reduced, reduced.node_count, reduced.edge_count);
    }
}

KERNEL void store_open_edges(const struct labelling *job, uint64_t index) {
    uint64_t open = job->open[index];
    if (open == 0) {
        return;
    }
    const struct piece piece = job->pieces[index];
    const uint32_t *targets = piece_targets(&job->graph, piece);
    const uint32_t owner = owner_of(job, job->vertices[piece.node].number);
    for (uint64_t place = fetch_add(&job->places[owner], count_bits(open)); open != 0;
         open &= open - 1) {
        job->reduced.edges[place++] =
            rank_in(&job->shared, job->vertices[targets[lowest_bit(open)]].number);
    }
}

KERNEL void name_number(const struct labelling *job, uint64_t node) {
    if (job->vertices[node].size > 1) {
        job->nodes[job->vertices[node].number] = (uint32_t)node;
    }
}

KERNEL void store_dominator(const struct labelling *job, uint64_t node) {
    const struct vertex vertex = job->vertices[node];
    uint32_t dominator = job->entered == NULL ? vertex.parent : GRAPH_NO_NODE;
    if (vertex.size > 0 && set_has(job->shared.bits, vertex.number)) {
        const uint32_t label = job->labels[rank_in(&job->shared, vertex.number)];
        dominator = label == vertex.number ? GRAPH_NO_NODE : job->nodes[label];
    }
    job->parents[node] = dominator;
}

#endif
