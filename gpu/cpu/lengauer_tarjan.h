/* Dominators of the core: what is left of a graph when its trees and chains are folded away. */
#ifndef GPU_CPU_LENGAUER_TARJAN_H
#define GPU_CPU_LENGAUER_TARJAN_H

#include "core/base/error.h"
#include "gpu/graph.h"

/* Node 0 of `core` reaches all of it, and `nodes` gives each its number in the whole graph, by
 * which `parents` is indexed. An edge of the core may stand for a chain of the whole graph; the
 * node at its end then has in `parents` a referrer that it does not dominate. Otherwise it may
 * have GRAPH_NO_NODE. Afterwards each has its immediate dominator in the whole graph.
 *
 * Frees `core` as early as it can, to make room. */
MUST_USE struct error *lengauer_tarjan(struct graph *core, const uint32_t *nodes,
                                       uint32_t *parents);

#endif
