/* Dominators of the core with no serial search: the GPU's kernels, on host threads. */
#ifndef GPU_CPU_LOWERED_CORE_H
#define GPU_CPU_LOWERED_CORE_H

#include "core/base/error.h"
#include "gpu/graph.h"

/* Whether this machine has the cores and the memory to gain by it, on a graph of this size. */
bool lowering_pays(uint32_t node_count);

/* As core_dominators, for a core whose nodes all have a referrer in `parents`; but it keeps the
 * core. If the labels have not `settled`, `parents` is as it was. */
MUST_USE struct error *lower_core(const struct graph *core, const uint64_t *kept,
                                  uint32_t node_count, uint32_t *parents, bool *settled);

#endif
