/* A depth-first numbering of a core, and its edges reversed. A "vertex" is a node's number in that
 * order; the root is vertex 0. */
#ifndef GPU_CPU_DEPTH_FIRST_H
#define GPU_CPU_DEPTH_FIRST_H

#include "core/base/progress.h"
#include "gpu/graph.h"

/* Arrays from core/base/large.h, which are the caller's to free even after a failure. */
struct numbering {
    uint32_t count;
    uint32_t *vertices;     /* by node */
    uint32_t *tree_parents; /* by vertex, as are the rest */
    uint32_t *starts;       /* count + 1 places in `predecessors` */
    uint32_t *predecessors; /* without the edges of the tree, or those into the root */
};

/* Node 0 reaches every node. Spoils the graph's edges. */
MUST_USE struct error *number_depth_first(struct graph *core, struct numbering *numbering);

/* For serial loops over vertices: reports progress, and checks for Ctrl-C, now and then. */
MUST_USE static inline struct error *report_vertex(uint32_t vertex) {
    const uint32_t interval = UINT32_C(1) << 16;
    if (vertex % interval != 0) {
        return NULL;
    }
    progress_advance(interval);
    return progress_check();
}

#endif
