/* Some of the nodes that only the root dominates. Which edges lead to such a node matters to no
 * dominator, and in a real heap a large share of all edges do: to singletons, empty lists and
 * interned names. */
#ifndef GPU_CPU_OUTERMOST_H
#define GPU_CPU_OUTERMOST_H

#include "core/base/error.h"
#include "gpu/graph.h"

struct outermost {
    uint32_t *nodes; /* with the root; the caller's to large_free, even after a failure */
    uint32_t count;
};

/* Finds those that lie near the roots, in a small share of the time that all dominators take.
 * `parents` is GRAPH_NO_NODE throughout; each object that is found gets GRAPH_ROOT there. */
MUST_USE struct error *find_outermost(const struct graph *graph, uint32_t *parents,
                                      struct outermost *outermost);

#endif
