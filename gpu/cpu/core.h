/* Dominators of the core: what is left of a graph when its trees and chains are folded away. */
#ifndef GPU_CPU_CORE_H
#define GPU_CPU_CORE_H

#include "core/base/error.h"
#include "gpu/graph.h"

/* `core` has the nodes of the whole graph that are in `kept`, in their order, and its node 0
 * reaches them all. An edge of it may stand for a chain of the whole graph; the node at its end
 * then has in `parents` a referrer that it does not dominate. Otherwise it may have GRAPH_NO_NODE.
 * Afterwards each kept node has there its immediate dominator in the whole graph.
 *
 * Frees `core` as early as it can, to make room. */
MUST_USE struct error *core_dominators(struct graph *core, const uint64_t *kept,
                                       uint32_t node_count, uint32_t *parents);

#endif
