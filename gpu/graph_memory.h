/* The arrays of graphs that the engines, and their tests, make themselves. */
#ifndef GPU_GRAPH_MEMORY_H
#define GPU_GRAPH_MEMORY_H

#include "core/base/error.h"
#include "gpu/graph.h"

/* Sets the two counts, and allocates zeroed rows and edges. Call graph_free even on failure. */
MUST_USE struct error *graph_allocate_rows(struct graph *graph, uint32_t node_count,
                                           uint64_t edge_count);
MUST_USE struct error *graph_allocate_shapes(struct graph *graph, uint32_t shape_count,
                                             uint32_t class_count);
void graph_free(struct graph *graph);

/* An ERROR_LIMIT if that many objects cannot be numbered. */
MUST_USE struct error *graph_check_objects(uint64_t objects);

/* A graph that is reduced from another numbers its edges in 32 bits. */
MUST_USE struct error *graph_check_reduced_edges(uint64_t edge_count);

#endif
