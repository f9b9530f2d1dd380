/* The jobs of gpu/engine.h on a resident graph. Each leaves its failure for resident_end_job. */
#ifndef GPU_DEVICE_JOBS_H
#define GPU_DEVICE_JOBS_H

#include "gpu/device/resident.h"

/* How often a trace that stalls may jump (gpu/kernels/bonds.h) before the CPU takes over: a
 * ladder, or a list with garbage referrers, has no bonds to jump by. */
#define MOST_JUMPS 4

/* Here `request->starts` is never null. */
void device_trace(struct resident *resident, const struct trace_request *request, uint64_t *marks);

void device_class_totals(struct resident *resident, const uint64_t *included,
                         const uint64_t *excluded, struct total *totals);
void device_shortest_paths(struct resident *resident, uint32_t *previous);
void device_retained_groups(struct resident *resident, const uint32_t *class_groups,
                            uint32_t group_count, struct total *totals);
void device_dominators(struct resident *resident, uint32_t *parents);
void device_sum_subtrees(struct resident *resident, const uint32_t *parents, uint64_t **sums);

/* A bitmap on the device of what node 0 reaches; null if the graph is too deep for the device. */
uint64_t *device_live_nodes(struct resident *resident);

/* Finds the sets, in arrays that it allocates on first use. It uses up the frontier, whose targets
 * are KNOWN_LIVE if the bonds are between unmarked nodes. */
void device_bond(struct resident *resident, struct bonding *bonding);

#endif
