/* The CPU engine. It keeps no state; the contracts of its jobs are those of gpu/engine.h. */
#ifndef GPU_CPU_CPU_H
#define GPU_CPU_CPU_H

#include "gpu/graph_memory.h"
#include "gpu/node_sets.h"

/* Items in one piece of a parallel pass: a multiple of 64, so that no two share a bitmap word. */
#define CPU_GRAIN (UINT64_C(1) << 15)

/* For a pass that is the first to touch its array: a huge page of 32-bit items, so that two
 * workers seldom wait for the same page. */
#define CPU_PAGE_GRAIN (UINT64_C(1) << 19)

/* How many items ahead a streaming loop asks for the memory that it will want. */
#define PREFETCH_DISTANCE 24

/* For a function that only prefetches: GCC finds that it has no effect, and drops its calls. */
#define PREFETCHER static inline __attribute__((always_inline))

static inline void add_shape(struct total *totals, const struct shape *shape, uint64_t objects) {
    totals[shape->class_index].objects += objects;
    totals[shape->class_index].bytes += objects * shape->bytes;
}

/* Here `request->starts` is never null. */
MUST_USE struct error *cpu_trace(const struct graph *graph, const struct trace_request *request,
                                 uint64_t *marks);

/* Finishes a trace that has its barriers (gpu/node_sets.h) in `marks`, and has followed the edges
 * of every other marked node but those in `frontier`. */
MUST_USE struct error *cpu_finish_trace(const struct graph *graph,
                                        const struct trace_request *request,
                                        const uint32_t *frontier, size_t frontier_count,
                                        uint64_t *marks);

MUST_USE struct error *cpu_class_totals(const struct graph *graph, const uint64_t *included,
                                        const uint64_t *excluded, struct total *totals);

MUST_USE struct error *cpu_retained_groups(const struct graph *graph, const uint32_t *class_groups,
                                           uint32_t group_count, struct total *totals);

MUST_USE struct error *cpu_shortest_paths(const struct graph *graph, uint32_t *previous);

/* Finishes a search whose `previous` is right up to and including the level in `frontier`, and
 * GRAPH_NO_NODE beyond. */
MUST_USE struct error *cpu_finish_paths(const struct graph *graph, const uint32_t *frontier,
                                        size_t frontier_count, uint32_t *previous);

/* `tree->parents` is allocated already. If it `lowers` labels, it searches depth first only where
 * those do not settle. */
MUST_USE struct error *cpu_dominator_tree(const struct graph *graph, bool lowers,
                                          struct dominator_tree *tree);

/* For a tree in the form of `struct dominator_tree`, allocates the bytes under each node. */
MUST_USE struct error *cpu_sum_subtrees(const struct graph *graph, const uint32_t *parents,
                                        uint64_t **sums);

MUST_USE struct error *cpu_fill(uint32_t *values, uint64_t count, uint32_t value);

#endif
