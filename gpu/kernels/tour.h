/* Numbering a spanning tree in preorder with no search, however deep it is.
 *
 * Each edge is two arcs, and an arc into a node is followed by the next arc out of it. That is an
 * Euler tour: a list, which is cut at scattered arcs, walked a segment to a thread, and ranked by
 * doubling. An edge's earlier arc leads down, and between its two arcs lies the subtree. */
#ifndef GPU_KERNELS_TOUR_H
#define GPU_KERNELS_TOUR_H

#include "gpu/kernels/trace.h"

/* Arcs are numbered in 32 bits: node k's edge has 2k, from `from` to `to`, and 2k + 1. The root's
 * two begin and end the tour. */
#define MOST_TOURED_NODES (UINT32_MAX / 2 - SEGMENT_ARCS)
#define SEGMENT_ARCS 64
#define NO_ARC UINT32_MAX
#define END_OF_TOUR (UINT32_MAX - 1)

/* A node in the tree. Outside it, `size` is 0 and `parent` is GRAPH_NO_NODE. */
struct vertex {
    union {
        uint32_t entry;  /* the place in the tour of the arc down to it */
        uint32_t number; /* then, its place in preorder */
    };
    union {
        uint32_t heavy_child; /* the one with over half of the subtree, which is numbered first */
        uint32_t label;       /* then, as gpu/kernels/labels.h says */
    };
    uint32_t parent;
    uint32_t size; /* of its subtree */
};

struct touring {
    struct spanning_tree tree;
    uint32_t node_count;
    uint32_t *last_arcs; /* by node, the arc out of it that was linked last */
    /* By arc: the next one, and then its segment and its place in that. At last by place in the
     * tour: steps, whose prefix sums are the numbers. */
    uint64_t *arcs;
    uint64_t *segments; /* a later segment, and how many arcs there are until that one */
    struct vertex *vertices;
};

KERNEL bool is_spanned(const struct spanning_tree *tree, uint64_t node) {
    return node == GRAPH_ROOT || tree->from[node] != GRAPH_NO_NODE;
}

KERNEL uint32_t choose_spanned(const struct spanning_tree *tree, uint64_t node) {
    return is_spanned(tree, node) ? (uint32_t)node : GRAPH_NO_NODE;
}

KERNEL uint32_t arc_target(const struct touring *job, uint32_t arc) {
    if (arc % 2 == 1) {
        return job->tree.from[arc / 2];
    }
    return job->tree.to[arc / 2] == GRAPH_NO_NODE ? arc / 2 : job->tree.to[arc / 2];
}

KERNEL void link_arcs(const struct touring *job, uint64_t node) {
    if (is_spanned(&job->tree, node)) {
        const uint32_t arc = 2 * (uint32_t)node;
        job->arcs[arc] = swap(&job->last_arcs[arc_target(job, arc)], arc + 1);
        job->arcs[arc + 1] =
            node == GRAPH_ROOT ? END_OF_TOUR : swap(&job->last_arcs[arc_target(job, arc + 1)], arc);
    }
}

KERNEL void close_rings(const struct touring *job, uint64_t arc) {
    if (is_spanned(&job->tree, arc / 2) && job->arcs[arc] == NO_ARC) {
        job->arcs[arc] = job->last_arcs[arc_target(job, (uint32_t)arc)];
    }
}

/* One arc of every SEGMENT_ARCS, scattered so that no regular shape avoids them all. */
KERNEL uint32_t segment_start(uint32_t segment) {
    const uint32_t scrambled = segment * UINT32_C(2654435761);
    return segment * SEGMENT_ARCS +
           ((scrambled ^ scrambled >> 15) * UINT32_C(2246822519) >> 16) % SEGMENT_ARCS;
}

KERNEL void walk_segment(const struct touring *job, uint64_t segment) {
    uint32_t arc = segment_start((uint32_t)segment);
    uint32_t length = 0;
    if (arc / 2 >= job->node_count || !is_spanned(&job->tree, arc / 2)) {
        arc = END_OF_TOUR;
    }
    while (arc != END_OF_TOUR && (length == 0 || arc != segment_start(arc / SEGMENT_ARCS))) {
        const uint32_t next = (uint32_t)job->arcs[arc];
        job->arcs[arc] = pair((uint32_t)segment, length++);
        arc = next;
    }
    job->segments[segment] = pair(arc == END_OF_TOUR ? END_OF_TOUR : arc / SEGMENT_ARCS, length);
}

/* Each launch at least doubles how far ahead a segment looks. */
KERNEL void rank_segment(const struct touring *job, uint64_t segment) {
    const uint64_t own = peek_wide(&job->segments[segment]);
    if (first_of(own) != END_OF_TOUR) {
        poke_wide(&job->segments[segment],
                  peek_wide(&job->segments[first_of(own)]) + second_of(own));
    }
}

KERNEL uint32_t place_in_tour(const struct touring *job, uint32_t arc) {
    const uint64_t place = job->arcs[arc];
    return second_of(job->segments[0]) - second_of(job->segments[first_of(place)]) +
           second_of(place);
}

KERNEL void orient_edge(const struct touring *job, uint64_t node) {
    struct vertex vertex = {{0}, {GRAPH_NO_NODE}, GRAPH_NO_NODE, 0};
    if (is_spanned(&job->tree, node)) {
        const uint32_t arc = 2 * (uint32_t)node;
        const uint32_t forward = place_in_tour(job, arc);
        const uint32_t backward = place_in_tour(job, arc + 1);
        const uint32_t down = arc + (backward < forward);
        vertex.entry = least(forward, backward);
        vertex.size = ((forward ^ backward ^ vertex.entry) - vertex.entry + 1) / 2;
        vertex.parent = arc_target(job, down ^ 1);
        node = arc_target(job, down);
    }
    job->vertices[node] = vertex;
}

KERNEL void choose_heavy_child(const struct touring *job, uint64_t node) {
    const uint32_t parent = job->vertices[node].parent;
    if (parent != GRAPH_NO_NODE && job->vertices[node].size > job->vertices[parent].size / 2) {
        job->vertices[parent].heavy_child = (uint32_t)node;
    }
}

/* How far a node's number is above its parent's. Siblings keep the tour's order, but for the heavy
 * one. So a way up the tree leaves a run of first children at most 31 times. */
KERNEL uint32_t offset_from_parent(const struct touring *job, uint64_t node) {
    const struct vertex *vertex = &job->vertices[node];
    const struct vertex *parent = &job->vertices[vertex->parent];
    if (parent->heavy_child == node) {
        return 1;
    }
    const uint32_t offset = (vertex->entry - parent->entry + 1) / 2;
    if (parent->heavy_child == GRAPH_NO_NODE) {
        return offset;
    }
    const struct vertex *heavy = &job->vertices[parent->heavy_child];
    return vertex->entry < heavy->entry ? offset + heavy->size : offset;
}

KERNEL void place_offset(const struct touring *job, uint64_t node) {
    const struct vertex *vertex = &job->vertices[node];
    if (vertex->size > 0) {
        const uint64_t offset = node == GRAPH_ROOT ? 0 : offset_from_parent(job, node);
        job->arcs[vertex->entry] = offset;
        job->arcs[vertex->entry + 2 * vertex->size - 1] = 0 - offset;
    }
}

KERNEL void take_number(const struct touring *job, uint64_t node) {
    struct vertex *vertex = &job->vertices[node];
    if (vertex->size > 0) {
        vertex->number = (uint32_t)job->arcs[vertex->entry + 1];
    }
}

#endif
