/* The jobs of gpu/engine.h on a resident graph. Each leaves its failure for resident_end_job. */
#ifndef GPU_DEVICE_JOBS_H
#define GPU_DEVICE_JOBS_H

#include "gpu/device/resident.h"

/* How often a trace that stalls may jump (gpu/kernels/bonds.h) before the CPU takes over: a
 * ladder, or a list with garbage referrers, has no bonds to jump by. */
#define MOST_JUMPS 4

/* How many passes lower labels, with the first, before the CPU's search takes over. */
#define MOST_PASSES 16

/* Here `request->starts` is never null. */
void device_trace(struct resident *resident, const struct trace_request *request, uint64_t *marks);

void device_class_totals(struct resident *resident, const uint64_t *included,
                         const uint64_t *excluded, struct total *totals);
void device_shortest_paths(struct resident *resident, uint32_t *previous);
void device_retained_groups(struct resident *resident, const uint32_t *class_groups,
                            uint32_t group_count, struct total *totals);

/* `tree->parents` is allocated already. */
void device_dominator_tree(struct resident *resident, struct dominator_tree *tree);

/* Uses up `parents`, which is on the device. Allocates the sums on the host. */
void device_sum_subtrees(struct resident *resident, uint32_t *parents, uint64_t **sums);

/* The immediate dominators, on the device. Null if the labels did not settle, or the graph is too
 * large for them: the CPU's search has to do the job then. In a `folded` graph, a node gets
 * GRAPH_NO_NODE if one edge into it lies on every path to it. */
uint32_t *device_lower_labels(struct resident *resident, bool folded);

/* Passes over the junctions' graph until no label falls. Returns false if that takes too many. */
bool device_settle_labels(struct resident *resident, struct lowering *lowering);

/* Allocates the labels of `count` junctions, with room for the minima above them. */
uint32_t *device_allocate_labels(struct resident *resident, uint32_t count);

/* Of what node 0 reaches. The CPU finishes one that is too deep. */
struct spanning_tree device_spanning_tree(struct resident *resident);

/* A bitmap on the device of what node 0 reaches; null if the graph is too deep for the device. */
uint64_t *device_live_nodes(struct resident *resident);

/* Finds the sets, in arrays that it allocates on first use. It uses up the frontier, whose targets
 * are KNOWN_LIVE if the bonds are between unmarked nodes. */
void device_bond(struct resident *resident, struct bonding *bonding);

#endif
