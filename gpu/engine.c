#include "gpu/engine.h"

#include "core/base/large.h"
#include "core/base/progress.h"
#include "gpu/cpu/cpu.h"
#include "gpu/cpu/lowered_core.h"
#include "gpu/device/jobs.h"
#include "gpu/device/self_test.h"

/* From how many edges on ENGINE_AUTO takes a GPU. No graph has this many: it stays so until real
 * hardware has passed `make gpu-check`, which prints the figures to set it by. */
#define AUTO_GPU_EDGES UINT64_MAX

struct engine {
    const struct graph *graph;
    struct resident resident; /* with no device, for the CPU engine */
    bool falls_back;
};

static void close_device(struct engine *engine) {
    struct device *device = engine->resident.device;
    resident_close(&engine->resident);
    if (device != NULL) {
        device->close(device);
    }
}

/* Takes the outcome of a device's work. Returns true if the CPU has to do that work instead. */
static bool fall_back(struct engine *engine, struct error **error, struct notes *notes) {
    if (*error == NULL || !engine->falls_back ||
        ((*error)->kind != ERROR_DEVICE && (*error)->kind != ERROR_NO_MEMORY)) {
        return false;
    }
    notes_warn(notes, "the CPU took over from the GPU: %s", (*error)->message);
    error_free(*error);
    *error = NULL;
    close_device(engine);
    return true;
}

struct error *engine_open_on(const struct graph *graph, struct device *device, bool falls_back,
                             struct notes *notes, struct engine **engine) {
    *engine = allocate(1, sizeof(**engine));
    **engine = (struct engine){.graph = graph, .resident.device = device, .falls_back = falls_back};
    if (device == NULL) {
        return NULL;
    }
    progress_begin("testing the device", 0);
    struct error *error = device_self_test(device);
    if (error == NULL) {
        progress_begin("uploading the graph", 0);
        error = resident_open(&(*engine)->resident, device, graph);
    }
    progress_end();
    if (!fall_back(*engine, &error, notes) && error != NULL) {
        engine_close(*engine);
        *engine = NULL;
    }
    return error;
}

struct error *engine_open(const struct graph *graph, enum engine_choice choice, struct notes *notes,
                          struct engine **engine) {
    *engine = NULL;
    struct device *device = NULL;
    if (choice == ENGINE_TWIN) {
        device = twin_device_open();
    } else if (choice == ENGINE_GPU) {
        TRY(cuda_device_open(&device));
    } else if (choice == ENGINE_AUTO && graph->edge_count >= AUTO_GPU_EDGES) {
        struct error *error = cuda_device_open(&device);
        if (error != NULL && error->kind != ERROR_UNSUPPORTED) {
            notes_warn(notes, "the CPU took over from the GPU: %s", error->message);
        }
        error_free(error);
    }
    return engine_open_on(graph, device, choice == ENGINE_AUTO, notes, engine);
}

void engine_close(struct engine *engine) {
    if (engine != NULL) {
        close_device(engine);
        free(engine);
    }
}

const char *engine_name(const struct engine *engine) {
    return engine->resident.device == NULL ? "cpu" : engine->resident.device->name;
}

bool engine_handed_over(const struct engine *engine) {
    return engine->resident.handed_over;
}

/* Runs a job, which has the same arguments on both: as `device_job` if there is a device, and as
 * `cpu_job` if there is none or it has just been given up. Sets `error`. */
#define RUN_JOB(engine, notes, error, device_job, cpu_job, ...)                                    \
    do {                                                                                           \
        bool on_cpu = (engine)->resident.device == NULL;                                           \
        if (!on_cpu) {                                                                             \
            device_job(&(engine)->resident, __VA_ARGS__);                                          \
            (error) = resident_end_job(&(engine)->resident);                                       \
            on_cpu = fall_back(engine, &(error), notes);                                           \
        }                                                                                          \
        if (on_cpu) {                                                                              \
            (error) = cpu_job((engine)->graph, __VA_ARGS__);                                       \
        }                                                                                          \
        progress_end();                                                                            \
    } while (0)

static struct error *tree_on_cpu(const struct graph *graph, struct dominator_tree *tree) {
    return cpu_dominator_tree(graph, lowering_pays(graph->node_count), tree);
}

/* A job that begins its own phases gives none. */
static void begin_job(struct engine *engine, const char *phase, uint64_t total) {
    engine->resident.handed_over = false;
    if (engine->resident.trust == TRUST_LOST) {
        engine->resident.failure = error_create(
            ERROR_DEVICE, "the GPU gave a wrong answer earlier in this run; use --engine cpu");
    }
    if (phase != NULL) {
        progress_begin(phase, total);
    }
}

struct error *engine_trace(struct engine *engine, const struct trace_request *request,
                           uint64_t *marks, struct notes *notes) {
    static const uint32_t root = GRAPH_ROOT;
    struct trace_request with_starts = *request;
    if (request->starts == NULL) {
        with_starts.starts = &root;
        with_starts.start_count = 1;
    }
    struct error *error = NULL;
    begin_job(engine, "tracing", engine->graph->edge_count);
    RUN_JOB(engine, notes, error, device_trace, cpu_trace, &with_starts, marks);
    return error;
}

struct error *engine_class_totals(struct engine *engine, const uint64_t *included,
                                  const uint64_t *excluded, struct total *totals,
                                  struct notes *notes) {
    struct error *error = NULL;
    begin_job(engine, "totalling classes", 0);
    RUN_JOB(engine, notes, error, device_class_totals, cpu_class_totals, included, excluded,
            totals);
    return error;
}

struct error *engine_retained_groups(struct engine *engine, const uint32_t *class_groups,
                                     uint32_t group_count, struct total *totals,
                                     struct notes *notes) {
    struct error *error = NULL;
    begin_job(engine, "tracing cuts", 0);
    RUN_JOB(engine, notes, error, device_retained_groups, cpu_retained_groups, class_groups,
            group_count, totals);
    return error;
}

struct error *engine_dominators(struct engine *engine, struct dominator_tree *tree,
                                struct notes *notes) {
    *tree = (struct dominator_tree){0};
    TRY(LARGE_ALLOCATE(tree->parents, engine->graph->node_count, "the dominator tree"));
    struct error *error = NULL;
    begin_job(engine, NULL, 0);
    RUN_JOB(engine, notes, error, device_dominator_tree, tree_on_cpu, tree);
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
    struct error *error = NULL;
    begin_job(engine, "finding shortest paths", engine->graph->node_count);
    RUN_JOB(engine, notes, error, device_shortest_paths, cpu_shortest_paths, previous);
    return error;
}
