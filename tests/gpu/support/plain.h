/* The engine's jobs done straight from their definitions, on one thread and sharing no code with
 * the engines. Results are the caller's to free. */
#ifndef TESTS_GPU_SUPPORT_PLAIN_H
#define TESTS_GPU_SUPPORT_PLAIN_H

#include "gpu/engine.h"

uint64_t *plain_trace(const struct graph *graph, const struct trace_request *request);

struct total *plain_class_totals(const struct graph *graph, const uint64_t *included,
                                 const uint64_t *excluded);

/* One search for the group. */
struct total plain_retained_group(const struct graph *graph, const uint64_t *live,
                                  const uint32_t *class_groups, uint32_t group);

/* The live nodes that are lost when `node` is removed, itself included. */
uint64_t *plain_dominated(const struct graph *graph, const uint64_t *live, uint32_t node);

/* The objects in a set, and their bytes. */
struct total plain_total(const struct graph *graph, const uint64_t *set);

uint32_t *plain_shortest_paths(const struct graph *graph);

#endif
