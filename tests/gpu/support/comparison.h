/* One job on the CPU engine and on another, timed, with the answers held against each other. */
#ifndef TESTS_GPU_SUPPORT_COMPARISON_H
#define TESTS_GPU_SUPPORT_COMPARISON_H

#include "gpu/engine.h"

enum compared_job {
    COMPARE_TRACE,
    COMPARE_CUT_NODES,
    COMPARE_CUT_EDGES,
    COMPARE_RANGE, /* from many starts */
    COMPARE_CLASS_TOTALS,
    COMPARE_RETAINED_SETS,
    COMPARE_PATHS,
    COMPARE_DOMINATORS,
};

struct comparison {
    const struct graph *graph;
    struct engine *engines[2]; /* the CPU's, then one that the caller opens */
    struct notes notes;
    uint64_t *cut_nodes;
    uint64_t *cut_edges;
    uint32_t starts[100];
};

/* Jobs that total classes need a graph with RECIPE_CLASSES. Close it even after a failure. */
MUST_USE struct error *comparison_open(struct comparison *comparison, const struct graph *graph);
void comparison_close(struct comparison *comparison);

/* Gives each engine's least time. An ERROR_DEVICE if any run differs from the CPU's first. */
MUST_USE struct error *compare_engines(struct comparison *comparison, enum compared_job job,
                                       int runs, double seconds[2]);

#endif
