/* The object graph, and the trees that are worked out from it, as parts of the saved index. */
#ifndef DDR_ANALYSIS_GRAPH_SAVED_GRAPH_H
#define DDR_ANALYSIS_GRAPH_SAVED_GRAPH_H

#include "ddr/analysis/graph/object_graph.h"
#include "ddr/analysis/graph/saved_index.h"

/* Fills a graph that is zeroed but for `vm`, and repeats the notes of its building. False if the
 * index has none. */
bool saved_graph_load(const struct target *target, struct object_graph *graph, struct notes *notes);

/* Starts to save the graph, unless it is small or has been loaded or saved. */
void saved_graph_save(struct target *target, struct object_graph *graph, struct notes *notes);

#define SAVED_DOMINATORS "dominators"
#define SAVED_PATHS "paths" /* a tree that has only `parents` */

/* As index_part_load and index_part_save, for one of those two. */
struct index_part *saved_tree_load(const struct target *target, const struct object_graph *graph,
                                   const char *name, struct dominator_tree *tree);
struct index_part *saved_tree_save(const struct target *target, const struct object_graph *graph,
                                   const char *name, const struct dominator_tree *tree,
                                   struct notes *notes);

/* Sets the reachable nodes in the empty bitmap, if saved paths can spare the trace. */
bool saved_graph_find_live(const struct target *target, const struct object_graph *graph,
                           uint64_t *live);

/* Before object_graph_release: waits for the saving, or gives back what was loaded. */
void saved_graph_close(struct object_graph *graph);

#endif
