/* The object graph as a part of the saved index. */
#ifndef DDR_ANALYSIS_SAVED_GRAPH_H
#define DDR_ANALYSIS_SAVED_GRAPH_H

#include "ddr/analysis/object_graph.h"
#include "ddr/analysis/saved_index.h"

/* Fills a graph that is zeroed but for `vm`, and repeats the notes of its building. False if the
 * index has none. */
bool saved_graph_load(const struct target *target, struct object_graph *graph, struct notes *notes);

/* Whether the heap is big enough for its index to be saved. */
bool saved_graph_is_worthwhile(const struct object_graph *graph);

/* Starts to save the graph, unless it is small or has been loaded or saved. */
void saved_graph_save(struct target *target, struct object_graph *graph, struct notes *notes);

/* The `basis` of parts that are worked out from this graph. */
uint64_t saved_graph_basis(const struct object_graph *graph);

/* Before object_graph_release: waits for the saving, or gives back what was loaded. */
void saved_graph_close(struct object_graph *graph);

#endif
