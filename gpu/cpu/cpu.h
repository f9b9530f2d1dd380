/* The CPU engine. It keeps no state; the contracts of its jobs are those of gpu/engine.h. */
#ifndef GPU_CPU_CPU_H
#define GPU_CPU_CPU_H

#include "gpu/engine.h"

/* Nodes in one piece of a parallel pass: a multiple of 64, so that no two share a bitmap word. */
#define CPU_GRAIN (UINT64_C(1) << 15)

MUST_USE struct error *cpu_trace(const struct graph *graph, const struct trace_request *request,
                                 uint64_t *marks);

/* Finishes a trace that has its barriers (gpu/barriers.h) in `marks`, and has followed the edges
 * of every other marked node but those in `frontier`. */
MUST_USE struct error *cpu_finish_trace(const struct graph *graph,
                                        const struct trace_request *request,
                                        const uint32_t *frontier, size_t frontier_count,
                                        uint64_t *marks);

MUST_USE struct error *cpu_class_totals(const struct graph *graph, const uint64_t *included,
                                        const uint64_t *excluded, struct total *totals);

MUST_USE struct error *cpu_shortest_paths(const struct graph *graph, uint32_t *previous);

#endif
