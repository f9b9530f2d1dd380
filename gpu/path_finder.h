/* A breadth-first search on all CPU cores that leaves some edges out, and can be taken further once
 * they are opened. With nothing left out, it finds the paths of engine_shortest_paths. */
#ifndef GPU_PATH_FINDER_H
#define GPU_PATH_FINDER_H

#include "core/base/error.h"
#include "gpu/graph.h"

/* The caller supplies the arrays, zeroed, with an item or a bit for each node. */
struct path_finder {
    const struct graph *graph;
    uint32_t *previous; /* the node before each; GRAPH_NO_NODE for node 0 and the unreached */
    uint64_t *reached;  /* with node 0; incomplete after a stop at goals */
    uint64_t *spare_set;
    uint32_t *queue;
    uint64_t queue_length;
};

/* Leaves only node 0 reached. It comes before the first search too. */
MUST_USE struct error *path_finder_restart(struct path_finder *finder);

struct path_request {
    uint32_t *frontier; /* reached nodes to go on from, none twice; they may be reordered */
    size_t frontier_count;
    const uint64_t *cut_edges; /* by edge number; not followed; may be null */
    const uint64_t *cut_nodes; /* never reached; may be null */
    /* If there are any, it stops once all have their paths, and cannot be taken further. */
    const uint32_t *goals;
    size_t goal_count;
};

MUST_USE struct error *path_finder_extend(struct path_finder *finder,
                                          const struct path_request *request);

#endif
