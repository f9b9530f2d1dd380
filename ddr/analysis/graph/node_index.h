/* The way between an object's address and its node: a bitmap of the places where objects start,
 * and for each word of it the number of objects before. A look-up costs one cache miss. */
#ifndef DDR_ANALYSIS_GRAPH_NODE_INDEX_H
#define DDR_ANALYSIS_GRAPH_NODE_INDEX_H

#include "ddr/model/heap.h"
#include "gpu/graph.h"

#define INDEX_CELL_SHIFT 5

/* 32 places where an object could start. */
struct index_cell {
    uint32_t starts;
    uint32_t first_node; /* that of the lowest bit that is set; filled only where spans lie */
};

/* Spans that lie close enough to share one run of cells. */
struct index_zone {
    uint64_t start; /* that of a cell */
    uint64_t bytes;
    uint64_t first_cell;
};

struct index_span {
    uint64_t start;
    uint64_t end;
    uint64_t first_node;
};

struct node_index {
    uint32_t granule_shift; /* log2 of the distance between two places */
    struct index_cell *cells;
    uint64_t cell_count;
    struct index_zone largest_zone; /* tried first, since most references lead there */
    VECTOR(struct index_zone) zones;
    VECTOR(struct index_span) spans; /* the source's, and then an empty one with the node count */
};

/* To build one: open it; add every span's objects; set every span's `first_node`; rank every span.
 * Different spans may be added, or ranked, side by side. */
MUST_USE struct error *node_index_open(struct node_index *index, const struct span_list *spans,
                                       uint32_t granule_shift);
void node_index_add(struct node_index *index, size_t span, const struct heap_batch *batch);
void node_index_rank(struct node_index *index, size_t span);
void node_index_free(struct node_index *index);

/* GRAPH_NO_NODE unless an object starts at exactly this address. */
uint32_t node_index_node(const struct node_index *index, uint64_t address);

/* The same for many addresses. Returns whether an object starts at every one. */
bool node_index_nodes(const struct node_index *index, const uint64_t *addresses, size_t count,
                      uint32_t *nodes);

/* The first node at or after `address`; the node count if there is none. */
uint32_t node_index_node_from(const struct node_index *index, uint64_t address);

/* `node` is an object's. */
uint64_t node_index_address(const struct node_index *index, uint32_t node);

#endif
