/* One trace that carries a batch of cuts. */
#ifndef GPU_CPU_CUTS_H
#define GPU_CPU_CUTS_H

#include "gpu/cut_batch.h"

/* A graph, or the part of one that still matters, with what is known to be reachable in it. */
struct live_graph {
    struct graph graph;
    uint32_t *starts; /* distinct nodes, which are reached whatever is cut */
    uint32_t start_count;
    uint64_t *live;
};

/* Sets the batch's groups in `totals`. */
MUST_USE struct error *trace_cuts(const struct live_graph *part, const struct cut_batch *batch,
                                  const uint32_t *class_groups, struct total *totals);

#endif
