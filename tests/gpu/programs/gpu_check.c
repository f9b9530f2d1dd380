/* Runs every job on the GPU and on all CPU cores, checks that the answers are the same, and prints
 * the times against their targets. It fails on a wrong answer or a missing device, not on a missed
 * target. It needs only gpu/ and core/base, since GPU machines often lack the other libraries.
 *
 * Usage: gpu-check [--twin] [--objects COUNT] [GRAPH_FILE] */
#include <stdio.h>
#include <string.h>

#include "core/base/bitmap.h"
#include "core/base/large.h"
#include "core/base/progress.h"
#include "core/base/workers.h"
#include "gpu/device/device.h"
#include "gpu/graph_file.h"
#include "tests/gpu/support/tiling.h"

#define FULL_OBJECTS 200000000
#define NO_TARGET 0.0
#define TARGET_EDGES_A_SECOND 10e9

struct trial {
    enum engine_choice choice;
    uint32_t objects;
    const char *graph_path;
    struct graph graph;
    uint64_t *cut_nodes;
    struct engine *engines[2]; /* the CPU's, then the device's */
    double upload_seconds;
    struct notes notes;
};

struct job {
    const char *name;
    /* `answer` is zeroed, and has answer_bytes. */
    struct error *(*run)(struct trial *trial, struct engine *engine, void *answer);
    int runs; /* the best is taken */
    bool with_upload;
    bool has_rate;
};

static struct error *trace(struct trial *trial, struct engine *engine, void *answer) {
    return engine_trace(engine, &(struct trace_request){0}, answer, &trial->notes);
}

static struct error *what_if(struct trial *trial, struct engine *engine, void *answer) {
    const struct trace_request request = {.cut_nodes = trial->cut_nodes};
    return engine_trace(engine, &request, answer, &trial->notes);
}

static struct error *class_totals(struct trial *trial, struct engine *engine, void *answer) {
    return engine_class_totals(engine, NULL, trial->cut_nodes, answer, &trial->notes);
}

static struct error *retained_sets(struct trial *trial, struct engine *engine, void *answer) {
    uint32_t groups[RECIPE_CLASSES];
    for (uint32_t index = 0; index < RECIPE_CLASSES; index++) {
        groups[index] = index;
    }
    return engine_retained_groups(engine, groups, RECIPE_CLASSES, answer, &trial->notes);
}

static struct error *shortest_paths(struct trial *trial, struct engine *engine, void *answer) {
    return engine_shortest_paths(engine, answer, &trial->notes);
}

static struct error *dominators(struct trial *trial, struct engine *engine, void *answer) {
    return engine_dominators(engine, answer, &trial->notes);
}

static const struct job trace_job = {"trace", trace, 3, false, true};
static const struct job deep_trace_job = {"trace", trace, 3, false, false};
static const struct job first_trace_job = {"trace, upload included", trace, 1, true, false};
static const struct job what_if_job = {"what-if", what_if, 3, false, true};
static const struct job totals_job = {"class totals", class_totals, 3, false, false};
static const struct job retained_job = {"retained sets of 256 classes", retained_sets, 1, false,
                                        false};
static const struct job paths_job = {"shortest paths", shortest_paths, 1, false, false};
static const struct job dominators_job = {"dominators, upload included", dominators, 1, true,
                                          false};

static uint64_t answer_bytes(const struct trial *trial) {
    return (uint64_t)trial->graph.node_count * sizeof(uint32_t) +
           RECIPE_CLASSES * sizeof(struct total);
}

static bool same_answers(const struct trial *trial, const struct job *job, void **answers) {
    if (job != &dominators_job) {
        return memcmp(answers[0], answers[1], answer_bytes(trial)) == 0;
    }
    const struct dominator_tree *left = answers[0];
    const struct dominator_tree *right = answers[1];
    const uint64_t nodes = trial->graph.node_count;
    return memcmp(left->parents, right->parents, nodes * sizeof(*left->parents)) == 0 &&
           memcmp(left->retained, right->retained, nodes * sizeof(*left->retained)) == 0;
}

static struct error *time_job(struct trial *trial, const struct job *job, void **answers,
                              double *seconds) {
    for (int side = 0; side < 2; side++) {
        TRY(large_allocate(answer_bytes(trial), 1, "an answer", &answers[side]));
        for (int run = 0; run < job->runs; run++) {
            const double started = monotonic_seconds();
            TRY(job->run(trial, trial->engines[side], answers[side]));
            const double taken = monotonic_seconds() - started;
            seconds[side] = run == 0 || taken < seconds[side] ? taken : seconds[side];
        }
    }
    seconds[1] += job->with_upload ? trial->upload_seconds : 0;
    if (!same_answers(trial, job, answers)) {
        return error_create(ERROR_DEVICE, "%s: the engines' answers differ", job->name);
    }
    return NULL;
}

/* Targets are for a GPU at full size, and are not shown beside any other figure. */
static void print_row(const struct trial *trial, const struct job *job, const double *seconds,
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
    puts(engine_handed_over(trial->engines[1]) ? "  (handed over to the CPU)" : "");
    fflush(stdout);
}

static struct error *check(struct trial *trial, const struct job *job, double target) {
    void *answers[2] = {NULL, NULL};
    double seconds[2] = {0, 0};
    struct error *error = time_job(trial, job, answers, seconds);
    if (error == NULL) {
        print_row(trial, job, seconds, target);
    }
    for (int side = 0; side < 2; side++) {
        if (job == &dominators_job && answers[side] != NULL) {
            dominator_tree_free(answers[side]);
        }
        large_free(answers[side]);
    }
    return error;
}

static void end_graph(struct trial *trial) {
    for (int side = 0; side < 2; side++) {
        engine_close(trial->engines[side]);
        trial->engines[side] = NULL;
    }
    graph_free(&trial->graph);
    large_free(trial->cut_nodes);
    trial->cut_nodes = NULL;
}

static struct error *begin_graph(struct trial *trial, const char *name) {
    const struct graph *graph = &trial->graph;
    printf("\n%s: %" PRIu32 " objects, %" PRIu64 " edges\n", name, graph->node_count - 1,
           graph->edge_count);
    TRY(LARGE_ALLOCATE(trial->cut_nodes, bitmap_words(graph->node_count), "the cuts"));
    for (uint32_t index = 0; index < graph->node_count / 10000; index++) {
        bitmap_set(trial->cut_nodes, 1 + mix(index, 0) % (graph->node_count - 1));
    }
    TRY(engine_open(graph, ENGINE_CPU, &trial->notes, &trial->engines[0]));
    const double started = monotonic_seconds();
    TRY(engine_open(graph, trial->choice, &trial->notes, &trial->engines[1]));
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
            return error_create(ERROR_USAGE, "usage: gpu-check [--twin] [--objects COUNT] [GRAPH]");
        }
    }
    return NULL;
}

static struct error *run(char **words, struct trial *trial, struct graph *tile) {
    TRY(parse(words, trial));
    if (trial->graph_path != NULL) {
        TRY(graph_load(trial->graph_path, tile));
    }
    TRY(announce_device(trial));
    return check_all(trial, tile);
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
