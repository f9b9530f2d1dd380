#include "tests/gpu/support/comparison.h"

#include <string.h>

#include "core/base/bitmap.h"
#include "core/base/large.h"
#include "core/base/progress.h"
#include "tests/gpu/support/recipes.h"

enum {
    MEMBERS_PER_CUT = 10000
};

struct answer {
    void *values; /* for every job but dominators */
    struct dominator_tree tree;
};

static struct error *scatter_cuts(uint64_t members, uint64_t **cuts) {
    TRY(LARGE_ALLOCATE(*cuts, bitmap_words(members), "the cuts"));
    for (uint64_t index = 0; index < members / MEMBERS_PER_CUT; index++) {
        bitmap_set(*cuts, 1 + mix(index, 0) % (members - 1));
    }
    return NULL;
}

struct error *comparison_open(struct comparison *comparison, const struct graph *graph) {
    *comparison = (struct comparison){.graph = graph};
    TRY(scatter_cuts(graph->node_count, &comparison->cut_nodes));
    TRY(scatter_cuts(graph->edge_count, &comparison->cut_edges));
    for (size_t index = 0; index < COUNT_OF(comparison->starts); index++) {
        comparison->starts[index] = (uint32_t)(mix(index, 1) % graph->node_count);
    }
    return engine_open(graph, ENGINE_CPU, &comparison->notes, &comparison->engines[0]);
}

void comparison_close(struct comparison *comparison) {
    engine_close(comparison->engines[0]);
    engine_close(comparison->engines[1]);
    notes_free(&comparison->notes);
    large_free(comparison->cut_nodes);
    large_free(comparison->cut_edges);
    *comparison = (struct comparison){0};
}

static struct trace_request request_of(const struct comparison *comparison, enum compared_job job) {
    const uint32_t nodes = comparison->graph->node_count;
    if (job == COMPARE_RANGE) {
        return (struct trace_request){.starts = comparison->starts,
                                      .start_count = COUNT_OF(comparison->starts),
                                      .first_node = nodes / 7,
                                      .end_node = nodes - nodes / 50};
    }
    return (struct trace_request){
        .cut_nodes = job == COMPARE_CUT_NODES ? comparison->cut_nodes : NULL,
        .cut_edges = job == COMPARE_CUT_EDGES ? comparison->cut_edges : NULL};
}

static struct error *run_job(struct comparison *comparison, enum compared_job job,
                             struct engine *engine, struct answer *answer) {
    struct notes *notes = &comparison->notes;
    const struct trace_request request = request_of(comparison, job);
    uint32_t groups[RECIPE_CLASSES];
    for (uint32_t index = 0; index < RECIPE_CLASSES; index++) {
        groups[index] = index;
    }
    switch (job) {
    case COMPARE_CLASS_TOTALS:
        return engine_class_totals(engine, NULL, comparison->cut_nodes, answer->values, notes);
    case COMPARE_RETAINED_SETS:
        return engine_retained_groups(engine, groups, RECIPE_CLASSES, answer->values, notes);
    case COMPARE_PATHS:
        return engine_shortest_paths(engine, answer->values, notes);
    case COMPARE_DOMINATORS:
        return engine_dominators(engine, &answer->tree, notes);
    default:
        return engine_trace(engine, &request, answer->values, notes);
    }
}

static uint64_t value_bytes(const struct graph *graph, enum compared_job job) {
    switch (job) {
    case COMPARE_CLASS_TOTALS:
    case COMPARE_RETAINED_SETS:
        return RECIPE_CLASSES * sizeof(struct total);
    case COMPARE_PATHS:
        return graph->node_count * sizeof(uint32_t);
    case COMPARE_DOMINATORS:
        return 0;
    default:
        return bitmap_words(graph->node_count) * sizeof(uint64_t);
    }
}

/* Each run gets a fresh, dirty answer, so that none can pass on what the one before it wrote. */
static struct error *time_job(struct comparison *comparison, enum compared_job job, int side,
                              struct answer *answer, double *least_seconds) {
    const uint64_t bytes = value_bytes(comparison->graph, job);
    TRY(large_allocate(bytes, 1, "an answer", &answer->values));
    memset(answer->values, 0x5a, bytes);
    const double started = monotonic_seconds();
    TRY(run_job(comparison, job, comparison->engines[side], answer));
    const double seconds = monotonic_seconds() - started;
    *least_seconds = *least_seconds == 0 || seconds < *least_seconds ? seconds : *least_seconds;
    return NULL;
}

static bool same_answers(const struct graph *graph, enum compared_job job,
                         const struct answer *left, const struct answer *right) {
    if (job != COMPARE_DOMINATORS) {
        return memcmp(left->values, right->values, value_bytes(graph, job)) == 0;
    }
    const size_t nodes = graph->node_count;
    return memcmp(left->tree.parents, right->tree.parents, nodes * sizeof(uint32_t)) == 0 &&
           memcmp(left->tree.retained, right->tree.retained, nodes * sizeof(uint64_t)) == 0;
}

static void answer_free(struct answer *answer) {
    large_free(answer->values);
    dominator_tree_free(&answer->tree);
}

struct error *compare_engines(struct comparison *comparison, enum compared_job job, int runs,
                              double seconds[2]) {
    struct answer expected = {0};
    seconds[0] = seconds[1] = 0;
    struct error *error = time_job(comparison, job, 0, &expected, &seconds[0]);
    for (int turn = 1; turn < 2 * runs && error == NULL; turn++) {
        const int side = turn / runs;
        struct answer answer = {0};
        error = time_job(comparison, job, side, &answer, &seconds[side]);
        if (error == NULL && !same_answers(comparison->graph, job, &expected, &answer)) {
            error = error_create(ERROR_DEVICE, "run %d on the %s differs from the CPU's first",
                                 turn % runs + 1, engine_name(comparison->engines[side]));
        }
        answer_free(&answer);
    }
    answer_free(&expected);
    return error;
}
