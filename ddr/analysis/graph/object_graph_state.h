/* What an object graph is made of: for the files that build, query and save one. */
#ifndef DDR_ANALYSIS_GRAPH_OBJECT_GRAPH_STATE_H
#define DDR_ANALYSIS_GRAPH_OBJECT_GRAPH_STATE_H

#include "ddr/analysis/graph/node_index.h"
#include "ddr/analysis/graph/object_graph.h"

struct holding {
    uint32_t holder;
    uint32_t target;
    const char *label;
};

/* A member that is added here, or to the node index, has to be added to saved_graph.c. */
struct object_graph {
    struct vm *vm;
    /* A node's row has its holdings first. A reference that leads to no object is an edge from its
     * holder to itself. */
    struct graph rows;
    uint64_t total_bytes;
    struct node_index index;
    uint64_t *broken_nodes; /* a bitmap of those with such a reference; null if there are none */
    VECTOR(struct root) roots;
    VECTOR(struct holding) holdings; /* by holder */
    struct arena arena;              /* the roots' details */
    struct {
        struct index_part *part;
        bool loaded; /* the arrays above lie in the part, and are read-only */
        bool attempted;
    } saved;
};

/* Fills a graph that is zeroed but for `vm`. It must be released, also after a failure. */
MUST_USE struct error *object_graph_build(struct object_graph *graph, struct notes *notes);
void object_graph_release(struct object_graph *graph);

/* Fills `roots` and `holdings` from the vm, given the index. */
MUST_USE struct error *object_graph_find_roots(struct object_graph *graph, struct notes *notes);

/* Adds a root, and an edge of node 0, for every node to which no other has an edge. */
MUST_USE struct error *object_graph_infer_roots(struct object_graph *graph, struct notes *notes);

/* The number of holdings whose holder comes before `node`. */
size_t object_graph_holdings_before(const struct object_graph *graph, uint32_t node);

#endif
