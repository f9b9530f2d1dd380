#include "gpu/engine.h"

#include "core/base/large.h"
#include "core/base/progress.h"
#include "gpu/cpu/cpu.h"

struct engine {
    const struct graph *graph;
};

struct error *engine_open(const struct graph *graph, enum engine_choice choice, struct notes *notes,
                          struct engine **engine) {
    (void)notes;
    *engine = NULL;
    if (choice == ENGINE_GPU || choice == ENGINE_TWIN) {
        return error_create(ERROR_DEVICE, "this build has the CPU engine alone");
    }
    *engine = allocate(1, sizeof(**engine));
    (*engine)->graph = graph;
    return NULL;
}

void engine_close(struct engine *engine) {
    free(engine);
}

const char *engine_name(const struct engine *engine) {
    (void)engine;
    return "cpu";
}

struct error *engine_trace(struct engine *engine, const struct trace_request *request,
                           uint64_t *marks, struct notes *notes) {
    (void)notes;
    static const uint32_t root = GRAPH_ROOT;
    struct trace_request explicit = *request;
    if (request->starts == NULL) {
        explicit.starts = &root;
        explicit.start_count = 1;
    }
    progress_begin("tracing", engine->graph->edge_count);
    struct error *error = cpu_trace(engine->graph, &explicit, marks);
    progress_end();
    return error;
}

struct error *engine_class_totals(struct engine *engine, const uint64_t *included,
                                  const uint64_t *excluded, struct total *totals,
                                  struct notes *notes) {
    (void)notes;
    progress_begin("totalling classes", 0);
    struct error *error = cpu_class_totals(engine->graph, included, excluded, totals);
    progress_end();
    return error;
}

struct error *engine_retained_groups(struct engine *engine, const uint32_t *class_groups,
                                     uint32_t group_count, struct total *totals,
                                     struct notes *notes) {
    (void)notes;
    progress_begin("tracing cuts", 0);
    struct error *error = cpu_retained_groups(engine->graph, class_groups, group_count, totals);
    progress_end();
    return error;
}

struct error *engine_dominators(struct engine *engine, struct dominator_tree *tree,
                                struct notes *notes) {
    (void)notes;
    *tree = (struct dominator_tree){0};
    TRY(LARGE_ALLOCATE(tree->parents, engine->graph->node_count, "the dominator tree"));
    struct error *error = cpu_dominators(engine->graph, tree->parents);
    if (error == NULL) {
        progress_begin("summing retained sizes", 0);
        error = cpu_sum_subtrees(engine->graph, tree->parents, &tree->retained);
    }
    progress_end();
    if (error != NULL) {
        dominator_tree_free(tree);
    }
    return error;
}

void dominator_tree_free(struct dominator_tree *tree) {
    large_free(tree->parents);
    large_free(tree->retained);
    *tree = (struct dominator_tree){0};
}

struct error *engine_shortest_paths(struct engine *engine, uint32_t *previous,
                                    struct notes *notes) {
    (void)notes;
    progress_begin("finding shortest paths", engine->graph->node_count);
    struct error *error = cpu_shortest_paths(engine->graph, previous);
    progress_end();
    return error;
}
