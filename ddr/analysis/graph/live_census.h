/* What is reachable, counted by marking the heap itself: for a question that needs no graph. */
#ifndef DDR_ANALYSIS_GRAPH_LIVE_CENSUS_H
#define DDR_ANALYSIS_GRAPH_LIVE_CENSUS_H

#include "ddr/target.h"

/* The figures are those that the object graph would give. */
struct live_census {
    struct total *classes; /* the reachable instances, by class index */
    struct total live;
    struct total all;
    uint64_t edges;
    double seconds; /* of the marking alone */
};

/* The census belongs to the target. It is null, and nothing is noted, where the graph has to
 * answer: one is at hand, an engine was named, the source cannot scan single objects, or a root or
 * a reachable reference leads to no object. */
MUST_USE struct error *target_live_census(struct target *target, struct notes *notes,
                                          const struct live_census **census);

#endif
