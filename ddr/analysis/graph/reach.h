/* Which objects can be reached: from the roots or from given objects, by all references or only by
 * strong ones. */
#ifndef DDR_ANALYSIS_GRAPH_REACH_H
#define DDR_ANALYSIS_GRAPH_REACH_H

#include "ddr/analysis/graph/object_graph.h"

enum liveness {
    LIVENESS_ANY,    /* reachable or not */
    LIVENESS_LIVE,   /* what a full collection would keep */
    LIVENESS_STRONG, /* the same, if it also cleared the soft references */
};

/* The bitmap of such nodes, which belongs to the target. For LIVENESS_ANY it is null, and no graph
 * is built. */
MUST_USE struct error *target_nodes_alive(struct target *target, enum liveness liveness,
                                          struct notes *notes, const uint64_t **nodes);

/* The bitmap of edges from soft references to their referents: a trace's `cut_edges`. It belongs
 * to the target. */
MUST_USE struct error *target_soft_edges(struct target *target, struct notes *notes,
                                         const uint64_t **edges);

/* Sets in the bitmap `edges` those from references of this strength to their referents. */
MUST_USE struct error *target_mark_referent_edges(struct target *target, enum strength strength,
                                                  struct notes *notes, uint64_t *edges);

struct reach_request {
    const struct address_list *starts; /* null for the roots */
    bool strong;
    /* An object that starts outside [low, high) is neither counted nor followed. */
    uint64_t low;
    uint64_t high;
};

struct reach {
    struct total reached;
    struct total unreached;
    uint64_t edges; /* of the whole graph */
    const char *engine;
    double seconds; /* of the trace alone */
};

MUST_USE struct error *target_reach(struct target *target, const struct reach_request *request,
                                    struct notes *notes, struct reach *reach);

#endif
