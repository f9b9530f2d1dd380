/* Traces a generated graph of more objects than a signed 32-bit number can count, with its arrays
 * in files, and checks the totals against what the graph's shape says they are.
 *
 * Usage: huge-check FOLDER [OBJECTS] */
#include <stdio.h>

#include "core/base/bitmap.h"
#include "core/base/large.h"
#include "core/base/progress.h"
#include "gpu/engine.h"
#include "tests/gpu/support/recipes.h"

#define DEFAULT_OBJECTS ((UINT64_C(1) << 31) + 1000000)
#define MEMORY_BUDGET (UINT64_C(2) << 30)
#define FAN_OUT UINT64_C(8)
#define GARBAGE UINT64_C(1000)

/* A tree in level order, and after it garbage that refers into the tree. */
static uint32_t tree_degree(const struct generator *generator, uint32_t node) {
    const uint64_t last = generator->objects - GARBAGE;
    return node > last ? 1 : (uint32_t)smaller(FAN_OUT, last - smaller(last, node * FAN_OUT));
}

static uint32_t tree_target(const struct generator *generator, uint32_t node, uint32_t index) {
    return (uint32_t)(node > generator->objects - GARBAGE ? node - GARBAGE
                                                          : node * FAN_OUT + 1 + index);
}

static const struct recipe tree = {"tree", tree_degree, tree_target, NULL, NULL};

static void ignore_advance(const char *phase, uint64_t done, uint64_t total) {
    (void)phase;
    (void)done;
    (void)total;
}

static void print_phase(const char *phase, double seconds) {
    printf("%8.1f s  %s\n", seconds, phase);
    fflush(stdout);
}

static struct error *trace(const struct graph *graph, struct engine *engine, uint64_t *marks) {
    struct notes notes = {0};
    struct total totals[RECIPE_CLASSES];
    TRY(engine_trace(engine, &(struct trace_request){0}, marks, &notes));
    TRY(engine_class_totals(engine, marks, NULL, totals, &notes));
    const uint64_t live = graph->node_count - 1 - GARBAGE;
    const uint64_t bytes =
        (live - live / 3) * graph->shapes[0].bytes + live / 3 * graph->shapes[1].bytes;
    printf("%" PRIu64 " of %" PRIu32 " objects are reachable, with %" PRIu64 " bytes\n",
           totals[0].objects, graph->node_count - 1, totals[0].bytes);
    if (totals[0].objects != live || totals[0].bytes != bytes) {
        return error_create(ERROR_DAMAGED, "that should be %" PRIu64 ", with %" PRIu64 " bytes",
                            live, bytes);
    }
    return NULL;
}

static struct error *run(uint64_t objects, struct graph *graph, struct engine **engine,
                         uint64_t **marks) {
    TRY(graph_check_objects(objects));
    progress_begin("generating the graph", 0);
    TRY(generate_graph(&(struct generator){&tree, (uint32_t)objects, 0}, graph));
    TRY(LARGE_ALLOCATE(*marks, bitmap_words(graph->node_count), "the marks"));
    TRY(engine_open(graph, ENGINE_CPU, &(struct notes){0}, engine));
    return trace(graph, *engine, *marks);
}

int main(int argument_count, char **arguments) {
    const uint64_t objects =
        argument_count == 3 ? strtoull(arguments[2], NULL, 10) : DEFAULT_OBJECTS;
    if (argument_count < 2 || argument_count > 3 || objects <= 2 * GARBAGE) {
        fputs("usage: huge-check FOLDER [OBJECTS]\n", stderr);
        return 2;
    }
    static const struct progress_observer observer = {ignore_advance, print_phase};
    progress_observe(&observer);
    large_set_budget(MEMORY_BUDGET, arguments[1]);
    struct graph graph = {0};
    struct engine *engine = NULL;
    uint64_t *marks = NULL;
    struct error *error = run(objects, &graph, &engine, &marks);
    engine_close(engine);
    large_free(marks);
    graph_free(&graph);
    if (error != NULL) {
        fprintf(stderr, "huge-check: %s\n", error->message);
    }
    return succeeded(error) ? 0 : 1;
}
