/* The GPU's kernels on host threads, for checking them where there is no GPU. It is as unhelpful
 * as a device may be: fresh memory holds rubbish, and a launch's calls come in a scrambled order.
 */
#include <string.h>

#include "core/base/large.h"
#include "core/base/workers.h"
#include "gpu/device/device.h"

enum {
    BLOCK_CALLS = 64,
    GRAIN_BLOCKS = 16,
};

static void append(const struct frontier *frontier, uint32_t node) {
    const uint32_t pieces = row_pieces(&frontier->graph, node);
    if (pieces == 0) {
        return;
    }
    const uint64_t place = __atomic_fetch_add(&frontier->report->count, pieces, __ATOMIC_RELAXED);
    for (uint32_t index = 0; index < pieces; index++) {
        frontier->next[place + index] = (struct piece){node, index * PIECE_EDGES};
    }
}

/* Calls a launch's kernel for [begin, end), backwards. */
typedef void block_runner(const struct launch *launch, uint64_t begin, uint64_t end);

#define INDEX_RUNNER(name, job_type)                                                               \
    static void run_##name(const struct launch *launch, uint64_t begin, uint64_t end) {            \
        while (end-- > begin) {                                                                    \
            name(launch->job, end);                                                                \
        }                                                                                          \
    }

#define GATHER_RUNNER(name, job_type)                                                              \
    static void run_##name(const struct launch *launch, uint64_t begin, uint64_t end) {            \
        while (end-- > begin) {                                                                    \
            append(&launch->frontier, name(launch->job, end));                                     \
        }                                                                                          \
    }

static inline void run_piece(const struct launch *launch, struct piece piece,
                             bool (*kernel)(const void *job, struct step step)) {
    const struct frontier *frontier = &launch->frontier;
    const uint64_t first = graph_row_start(&frontier->graph, piece.node) + piece.first;
    for (uint64_t edge = first + piece_edges(&frontier->graph, piece); edge-- > first;) {
        const struct step step = {edge, piece.node, frontier->graph.edges[edge], frontier->level};
        if (kernel(launch->job, step)) {
            append(frontier, step.target);
        }
    }
}

#define EDGE_RUNNER(name, job_type)                                                                \
    static bool call_##name(const void *job, struct step step) {                                   \
        return name(job, step);                                                                    \
    }                                                                                              \
    static void run_##name(const struct launch *launch, uint64_t begin, uint64_t end) {            \
        while (end-- > begin) {                                                                    \
            run_piece(launch, launch->frontier.current[end], call_##name);                         \
        }                                                                                          \
    }

EACH_INDEX_KERNEL(INDEX_RUNNER)
EACH_GATHER_KERNEL(GATHER_RUNNER)
EACH_EDGE_KERNEL(EDGE_RUNNER)

#define RUNNER_ENTRY(name, job_type) [KERNEL_##name] = run_##name,
static block_runner *const runners[] = {EACH_KERNEL(RUNNER_ENTRY)};

static uint64_t block_count(const struct launch *launch) {
    return (launch->count + BLOCK_CALLS - 1) / BLOCK_CALLS;
}

static struct error *run_blocks(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct launch *launch = context;
    /* A prime above any count of blocks, so that multiplying by it permutes them. */
    const uint64_t prime = UINT64_C(2654435761);
    for (uint64_t turn = begin; turn < end; turn++) {
        const uint64_t first = (turn + 1) * prime % block_count(launch) * BLOCK_CALLS;
        runners[launch->kernel](launch, first, smaller(first + BLOCK_CALLS, launch->count));
    }
    return NULL;
}

static struct error *twin_launch(struct device *device, const struct launch *asked) {
    (void)device;
    struct launch launch = *asked;
    struct frontier *frontier = &launch.frontier;
    TRY(workers_for(block_count(&launch), GRAIN_BLOCKS, run_blocks, &launch));
    while (launch.narrow_levels > 0 && ++frontier->report->levels < launch.narrow_levels &&
           frontier->report->count > 0 && frontier->report->count <= NARROW_PIECES) {
        frontier_advance(frontier, frontier->report->count, 1);
        launch.count = frontier->count;
        frontier->report->count = 0;
        TRY(workers_for(block_count(&launch), GRAIN_BLOCKS, run_blocks, &launch));
    }
    return NULL;
}

static struct error *twin_allocate(struct device *device, uint64_t bytes, void **memory) {
    (void)device;
    TRY(large_allocate(bytes, 1, "the GPU's twin", memory));
    memset(*memory, 0xa5, bytes);
    return NULL;
}

static void twin_release(struct device *device, void *memory) {
    (void)device;
    large_free(memory);
}

static struct error *twin_copy(struct device *device, void *to, const void *from, uint64_t bytes) {
    (void)device;
    memcpy(to, from, bytes);
    return NULL;
}

static struct error *twin_fill(struct device *device, void *to, uint8_t byte, uint64_t bytes) {
    (void)device;
    memset(to, byte, bytes);
    return NULL;
}

static struct error *twin_prefix_sums(struct device *device, uint64_t *values, uint64_t count) {
    (void)device;
    uint64_t sum = 0;
    for (uint64_t index = 0; index < count; index++) {
        const uint64_t value = values[index];
        values[index] = sum;
        sum += value;
    }
    return NULL;
}

static void twin_close(struct device *device) {
    free(device);
}

struct device *twin_device_open(void) {
    struct device *device = allocate(1, sizeof(*device));
    *device = (struct device){
        .name = "twin",
        .description = "the GPU's kernels on host threads",
        .allocate = twin_allocate,
        .release = twin_release,
        .upload = twin_copy,
        .download = twin_copy,
        .fill = twin_fill,
        .launch = twin_launch,
        .prefix_sums = twin_prefix_sums,
        .close = twin_close,
    };
    return device;
}
