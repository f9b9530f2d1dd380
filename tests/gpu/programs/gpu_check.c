/* Runs every job on the GPU and on all CPU cores, checks that the answers are the same, and prints
 * the times against their targets. It fails on a wrong answer or a missing device, not on a missed
 * target; after a wrong answer it goes on, to show all of them. It needs only gpu/ and core/base,
 * since GPU machines often lack the other libraries.
 *
 * Usage: gpu-check [--twin] [--objects COUNT] [GRAPH_FILE]
 *        gpu-check --count GRAPH_FILE     counts the work of its dominators, on the twin */
#include <stdio.h>
#include <string.h>

#include "core/base/progress.h"
#include "core/base/workers.h"
#include "gpu/device/device.h"
#include "gpu/graph_file.h"
#include "tests/gpu/support/comparison.h"
#include "tests/gpu/support/effort.h"
#include "tests/gpu/support/knots.h"
#include "tests/gpu/support/tiling.h"

#define FULL_OBJECTS 200000000
#define NO_TARGET 0.0
#define TARGET_EDGES_A_SECOND 10e9

struct trial {
    enum engine_choice choice;
    uint32_t objects;
    const char *graph_path;
    bool counts;
    struct graph graph;
    struct comparison comparison;
    double upload_seconds; /* with the self-test */
    uint32_t failures;
};

struct row {
    const char *name;
    enum compared_job job;
    int runs; /* each is compared, and the quickest counts */
    bool with_upload;
    bool has_rate;
};

static const struct row trace_job = {"trace", COMPARE_TRACE, 3, false, true};
static const struct row deep_trace_job = {"trace", COMPARE_TRACE, 3, false, false};
static const struct row first_trace_job = {"trace, upload and checks", COMPARE_TRACE, 1, true,
                                           false};
static const struct row what_if_job = {"what-if", COMPARE_CUT_NODES, 3, false, true};
static const struct row cut_edges_job = {"trace with cut edges", COMPARE_CUT_EDGES, 2, false,
                                         false};
static const struct row range_job = {"trace of a range, from starts", COMPARE_RANGE, 2, false,
                                     false};
static const struct row totals_job = {"class totals", COMPARE_CLASS_TOTALS, 3, false, false};
static const struct row retained_job = {"retained sets of 256 classes", COMPARE_RETAINED_SETS, 1,
                                        false, false};
static const struct row paths_job = {"shortest paths", COMPARE_PATHS, 2, false, false};
static const struct row dominators_job = {"dominators, upload included", COMPARE_DOMINATORS, 2,
                                          true, false};
static const struct row deep_dominators_job = {"dominators", COMPARE_DOMINATORS, 2, false, false};

/* Targets are for a GPU at full size, and are not shown beside any other figure. */
static void print_row(const struct trial *trial, const struct row *job, const double *seconds,
                      double target) {
    const double speed_up = seconds[0] / seconds[1];
    const bool judged = trial->choice == ENGINE_GPU && trial->objects >= FULL_OBJECTS;
    printf("  %-30s same %9.4f %9.4f %8.2fx", job->name, seconds[0], seconds[1], speed_up);
    if (judged && target != NO_TARGET) {
        printf("  target %.2fx: %s", target, speed_up >= target ? "met" : "MISSED");
    }
    if (judged && target != NO_TARGET && job->has_rate) {
        const double rate = (double)trial->graph.edge_count / seconds[1];
        printf("; %.1f billion edges a second, target %.0f: %s", rate / 1e9,
               TARGET_EDGES_A_SECOND / 1e9, rate > TARGET_EDGES_A_SECOND ? "met" : "MISSED");
    }
    puts(engine_handed_over(trial->comparison.engines[1]) ? "  (handed over to the CPU)" : "");
    fflush(stdout);
}

/* A wrong answer or a failed device is counted, and is no reason to stop. */
static struct error *check(struct trial *trial, const struct row *job, double target) {
    double seconds[2] = {0, 0};
    struct error *error = compare_engines(&trial->comparison, job->job, job->runs, seconds);
    if (error == NULL) {
        seconds[1] += job->with_upload ? trial->upload_seconds : 0;
        print_row(trial, job, seconds, target);
    } else if (error->kind == ERROR_DEVICE) {
        printf("  %-30s FAILED: %s\n", job->name, error->message);
        trial->failures++;
        error_free(error);
        return NULL;
    }
    return error;
}

static void end_graph(struct trial *trial) {
    comparison_close(&trial->comparison);
    graph_free(&trial->graph);
}

static struct error *begin_graph(struct trial *trial, const char *name) {
    const struct graph *graph = &trial->graph;
    struct comparison *comparison = &trial->comparison;
    printf("\n%s: %" PRIu32 " objects, %" PRIu64 " edges\n", name, graph->node_count - 1,
           graph->edge_count);
    TRY(comparison_open(comparison, graph));
    const double started = monotonic_seconds();
    TRY(engine_open(graph, trial->choice, &comparison->notes, &comparison->engines[1]));
    trial->upload_seconds = monotonic_seconds() - started;
    return NULL;
}

static struct error *begin_recipe(struct trial *trial, const struct recipe *recipe,
                                  uint32_t objects) {
    end_graph(trial);
    TRY(generate_graph(&(struct generator){recipe, objects, 1}, &trial->graph));
    return begin_graph(trial, recipe->name);
}

static struct error *check_heap(struct trial *trial, bool has_targets) {
    TRY(check(trial, &first_trace_job, NO_TARGET));
    TRY(check(trial, &trace_job, has_targets ? 10 : NO_TARGET));
    TRY(check(trial, &what_if_job, has_targets ? 10 : NO_TARGET));
    TRY(check(trial, &cut_edges_job, NO_TARGET));
    TRY(check(trial, &range_job, NO_TARGET));
    TRY(check(trial, &totals_job, NO_TARGET));
    TRY(check(trial, &paths_job, NO_TARGET));
    TRY(check(trial, &retained_job, has_targets ? 20 : NO_TARGET));
    return check(trial, &dominators_job, has_targets ? 3 : NO_TARGET);
}

static struct error *check_all(struct trial *trial, const struct graph *tile) {
    const struct recipe *deep[] = {&singly_linked_list, &doubly_linked_list,
                                   &list_with_garbage_referrers, &ladder};
    for (size_t index = 0; index < COUNT_OF(deep); index++) {
        TRY(begin_recipe(trial, deep[index], trial->objects / 20));
        TRY(check(trial, &deep_trace_job, 1 / 1.5));
        TRY(check(trial, &cut_edges_job, NO_TARGET));
        TRY(check(trial, &range_job, NO_TARGET));
        TRY(check(trial, &deep_dominators_job, 1 / 1.5));
    }
    const struct recipe *knots[] = {&deque, &nested_loops, &grid, &deque_through_junctions};
    for (size_t index = 0; index < COUNT_OF(knots); index++) {
        TRY(begin_recipe(trial, knots[index], trial->objects / 20));
        TRY(check(trial, &deep_dominators_job, knots[index] == &deque ? 1 / 1.5 : NO_TARGET));
    }
    TRY(begin_recipe(trial, &huge_array, trial->objects / 4));
    TRY(check(trial, &trace_job, NO_TARGET));
    /* The smaller heaps show from which size on `--engine auto` should take the GPU. */
    for (uint32_t share = 100; share > 0; share /= 10) {
        TRY(begin_recipe(trial, &heap_shaped, trial->objects / share));
        TRY(check_heap(trial, share == 1));
    }
    if (trial->graph_path == NULL) {
        puts("\nNo real heap's shape was checked: give a file that !savegraph wrote.");
        return NULL;
    }
    end_graph(trial);
    TRY(tile_graph(tile, trial->objects, &trial->graph));
    TRY(begin_graph(trial, "a real heap, tiled"));
    return check_heap(trial, true);
}

static struct error *count_effort(struct trial *trial, const struct graph *graph) {
    struct comparison *comparison = &trial->comparison;
    struct effort effort = {0};
    TRY(comparison_open(comparison, graph));
    TRY(engine_open_on(graph, counting_twin_open(&effort), false, &comparison->notes,
                       &comparison->engines[1]));
    effort = (struct effort){0};
    TRY(compare_engines(comparison, COMPARE_DOMINATORS, 1, (double[2]){0}));
    const double edges = (double)larger(graph->edge_count, 1);
    printf("%" PRIu32 " objects, %" PRIu64 " edges: the same dominators as the CPU's%s\n",
           graph->node_count - 1, graph->edge_count,
           engine_handed_over(comparison->engines[1]) ? ", to which some work was handed over"
                                                      : "");
    printf("passes: %" PRIu32 "\njumps of floods: %" PRIu32 "\n", effort.passes, effort.jumps);
    printf("visits an edge: %.1f, of which %.1f after the first pass\n",
           (double)effort.visits / edges, (double)effort.later_visits / edges);
    printf("launches: %" PRIu64 "\nwaits of the host: %" PRIu64 "\n", effort.launches,
           effort.waits);
    return NULL;
}

static struct error *announce_device(const struct trial *trial) {
    const double started = monotonic_seconds();
    struct device *device = NULL;
    if (trial->choice == ENGINE_TWIN) {
        device = twin_device_open();
    } else {
        TRY(cuda_device_open(&device));
    }
    printf("%s (started in %.3f s), against %" PRIu32 " CPU threads\n\n", device->description,
           monotonic_seconds() - started, workers_count());
    printf("  %-28s answer %9s %7s s %9s\n", "job", "cpu s", device->name, "speed-up");
    device->close(device);
    return NULL;
}

static struct error *parse(char **words, struct trial *trial) {
    for (; *words != NULL; words++) {
        if (strcmp(*words, "--twin") == 0) {
            trial->choice = ENGINE_TWIN;
        } else if (strcmp(*words, "--count") == 0 && words[1] != NULL &&
                   trial->graph_path == NULL) {
            trial->counts = true;
            trial->graph_path = *++words;
        } else if (strcmp(*words, "--objects") == 0 && words[1] != NULL) {
            char *end = NULL;
            const uint64_t objects = strtoull(*++words, &end, 10);
            if (*end != '\0' || objects < 10000) {
                return error_create(ERROR_USAGE, "--objects takes a number from 10000 up");
            }
            TRY(graph_check_objects(objects));
            trial->objects = (uint32_t)objects;
        } else if (**words != '-' && trial->graph_path == NULL) {
            trial->graph_path = *words;
        } else {
            return error_create(
                ERROR_USAGE,
                "usage: gpu-check [--twin] [--objects COUNT] [GRAPH], or gpu-check --count GRAPH");
        }
    }
    return NULL;
}

static struct error *run(char **words, struct trial *trial, struct graph *tile) {
    TRY(parse(words, trial));
    if (trial->graph_path != NULL) {
        TRY(graph_load(trial->graph_path, tile));
    }
    if (trial->counts) {
        return count_effort(trial, tile);
    }
    TRY(announce_device(trial));
    TRY(check_all(trial, tile));
    if (trial->failures > 0) {
        return error_create(ERROR_DEVICE, "%" PRIu32 " rows failed", trial->failures);
    }
    return NULL;
}

int main(int argument_count, char **arguments) {
    (void)argument_count;
    struct trial trial = {.choice = ENGINE_GPU, .objects = FULL_OBJECTS};
    struct graph tile = {0};
    struct error *error = run(arguments + 1, &trial, &tile);
    end_graph(&trial);
    graph_free(&tile);
    if (error != NULL) {
        fprintf(stderr, "gpu-check: %s\n", error->message);
    }
    return succeeded(error) ? 0 : 1;
}
