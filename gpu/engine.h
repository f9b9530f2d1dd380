/* The trace engine: whole-graph questions, answered on all CPU cores or on a GPU.
 *
 * Every engine gives the same answers. The graph stays resident for as long as the engine lives,
 * and must not change. Sets of nodes and of edges are bitmaps (core/base/bitmap.h). Results go
 * into the caller's arrays, which need not be cleared. Every job stops on Ctrl-C and leaves the
 * engine usable.
 *
 * A device has to pass a self-test when it is opened, and its first trace is certified. If it
 * fails, that is an ERROR_DEVICE; but under ENGINE_AUTO the job says so in `notes` and finishes on
 * the CPU. */
#ifndef GPU_ENGINE_H
#define GPU_ENGINE_H

#include "core/base/notes.h"
#include "gpu/graph.h"

enum engine_choice {
    ENGINE_AUTO, /* the CPU, until a GPU has been measured: see AUTO_GPU_EDGES */
    ENGINE_CPU,
    ENGINE_GPU,  /* an error, with the reason, if there is no usable device */
    ENGINE_TWIN, /* the GPU's kernels on host threads: slow, for checking */
};

struct engine;

MUST_USE struct error *engine_open(const struct graph *graph, enum engine_choice choice,
                                   struct notes *notes, struct engine **engine);
void engine_close(struct engine *engine);

/* "cpu", "gpu" or "twin". It turns to "cpu" when ENGINE_AUTO falls back. */
const char *engine_name(const struct engine *engine);

/* Whether the latest job was too deep and narrow for the device, which handed some or all of it
 * over to the CPU. That is part of how a device works, and no failure. */
bool engine_handed_over(const struct engine *engine);

/* All zero asks for what node 0 reaches. */
struct trace_request {
    const uint32_t *starts; /* where to start; null for node 0 */
    size_t start_count;
    /* Unless `end_node` is 0, an object outside [first_node, end_node) is neither marked nor
     * followed, even if it is a start. Node 0 is exempt. */
    uint32_t first_node;
    uint32_t end_node;
    const uint64_t *cut_nodes; /* neither marked nor followed; may be null */
    const uint64_t *cut_edges; /* by edge number; not followed; may be null */
};

/* Sets in `marks` exactly the nodes that are reached. */
MUST_USE struct error *engine_trace(struct engine *engine, const struct trace_request *request,
                                    uint64_t *marks, struct notes *notes);

struct total {
    uint64_t objects;
    uint64_t bytes;
};

/* For each of the graph's classes, its objects that are in `included` (null: all of them) and not
 * in `excluded` (null: none). */
MUST_USE struct error *engine_class_totals(struct engine *engine, const uint64_t *included,
                                           const uint64_t *excluded, struct total *totals,
                                           struct notes *notes);

#define ENGINE_NO_GROUP UINT32_MAX

/* For each group of classes, its exact retained set: the reachable objects that would go if every
 * instance of the group's classes went, those instances included. `class_groups` gives each class
 * a group below `group_count`, or ENGINE_NO_GROUP. */
MUST_USE struct error *engine_retained_groups(struct engine *engine, const uint32_t *class_groups,
                                              uint32_t group_count, struct total *totals,
                                              struct notes *notes);

/* Arrays from core/base/large.h, indexed by node. */
struct dominator_tree {
    uint32_t *parents;  /* immediate dominators; GRAPH_NO_NODE for node 0 and the unreachable */
    uint64_t *retained; /* bytes of a node and all that it dominates; 0 for the unreachable */
};

/* Allocates the tree's arrays itself, so that it can reuse working memory for them. */
MUST_USE struct error *engine_dominators(struct engine *engine, struct dominator_tree *tree,
                                         struct notes *notes);
void dominator_tree_free(struct dominator_tree *tree);

/* For each node, the node before it on a shortest path from node 0, the lowest if there are
 * several; GRAPH_NO_NODE for node 0 and the unreachable. */
MUST_USE struct error *engine_shortest_paths(struct engine *engine, uint32_t *previous,
                                             struct notes *notes);

#endif
