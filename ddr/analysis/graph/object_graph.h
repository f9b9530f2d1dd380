/* The heap as a graph for the trace engine, and the way between addresses and nodes.
 *
 * Its edges are what a full collection follows: strong, soft and finalizer references, statics
 * from their Class object, and the holdings of ddr/model/roots.h. Names are not stored: they are
 * worked out again from an object when a path is printed. */
#ifndef DDR_ANALYSIS_GRAPH_OBJECT_GRAPH_H
#define DDR_ANALYSIS_GRAPH_OBJECT_GRAPH_H

#include "ddr/model/roots.h"
#include "ddr/target.h"

struct object_graph;

/* Builds it on first use. It belongs to the target. */
MUST_USE struct error *target_graph(struct target *target, struct notes *notes,
                                    struct object_graph **graph);

/* Whether it has been built, or the saved index has it. */
bool target_graph_is_at_hand(struct target *target);

/* The engine that holds the graph, opened on first use. */
MUST_USE struct error *target_engine(struct target *target, struct notes *notes,
                                     struct engine **engine);

/* The bitmap of reachable nodes, traced on first use. It belongs to the target. */
MUST_USE struct error *target_live_nodes(struct target *target, struct notes *notes,
                                         const uint64_t **live);

/* Its shapes' class indexes are those of vm_classes. */
const struct graph *object_graph_rows(const struct object_graph *graph);

/* GRAPH_NO_NODE unless an object starts at exactly this address. */
uint32_t object_graph_node(const struct object_graph *graph, uint64_t address);
uint64_t object_graph_address(const struct object_graph *graph, uint32_t node);

/* The same, with an ERROR_NOT_FOUND for the user. */
MUST_USE struct error *object_graph_require_node(const struct object_graph *graph, uint64_t address,
                                                 uint32_t *node);

/* The first node at or after `address`; the node count if there is none. */
uint32_t object_graph_node_from(const struct object_graph *graph, uint64_t address);

/* Of all objects together. */
uint64_t object_graph_bytes(const struct object_graph *graph);

/* The bitmap of nodes with a reference that leads to no object; null if there are none. In the
 * rows, such a reference is an edge from the node to itself. */
const uint64_t *object_graph_broken_nodes(const struct object_graph *graph);

/* The roots that are objects, with lasting details: edge i of node 0 is root i. */
const struct root *object_graph_roots(const struct object_graph *graph, size_t *count);

/* Visits every reference out of `node`, weak ones and holdings included. */
MUST_USE struct error *object_graph_each_reference(struct object_graph *graph, uint32_t node,
                                                   reference_visitor *visit, void *context);

#endif
