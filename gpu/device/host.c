/* The kernels on host threads: for the CPU engine, and as the twin that checks them. */
#include <string.h>

#include "core/base/large.h"
#include "core/base/workers.h"
#include "gpu/cpu/cpu.h"
#include "gpu/device/device.h"

enum {
    BLOCK_CALLS = 64,
    TWIN_GRAIN = 16, /* in blocks */
    HOST_GRAIN = 1 << 13,
    OUTBOX_NODES = 1024,
    STREAM_GRAIN = 1 << 21, /* bytes: a huge page, so that no two workers wait for the same one */
};

/* Nodes for the next level, which go there many at a time: its count is a word that all share. */
struct outbox {
    size_t count;
    uint32_t nodes[OUTBOX_NODES];
};

static void send(const struct frontier *frontier, struct outbox *outbox) {
    uint64_t pieces = 0;
    for (size_t index = 0; index < outbox->count; index++) {
        pieces += row_pieces(&frontier->graph, outbox->nodes[index]);
    }
    struct piece *next =
        frontier->next + (pieces > 0 ? fetch_add(&frontier->report->count, pieces) : 0);
    for (size_t index = 0; index < outbox->count; index++) {
        const uint32_t node = outbox->nodes[index];
        const uint32_t count = row_pieces(&frontier->graph, node);
        for (uint32_t piece = 0; piece < count; piece++) {
            *next++ = (struct piece){node, piece * PIECE_EDGES};
        }
    }
    outbox->count = 0;
}

static inline void append(const struct frontier *frontier, struct outbox *outbox, uint32_t node) {
    if (node != GRAPH_NO_NODE) {
        __builtin_prefetch(&frontier->graph.row_starts[node]);
        outbox->nodes[outbox->count++] = node;
        if (outbox->count == OUTBOX_NODES) {
            send(frontier, outbox);
        }
    }
}

/* Calls a launch's kernel for `count` indexes from `index` on, with a `stride` of 1 or -1. */
typedef void runner(const struct launch *launch, uint64_t index, uint64_t count, int64_t stride,
                    struct outbox *outbox);

/* Each copies its job, so that the compiler need not read it again after every store. */
#define RUNNER(name, call)                                                                         \
    CLONED_FOR_NEWER_PROCESSORS static void run_##name(const struct launch *launch,                \
                                                       uint64_t index, uint64_t count,             \
                                                       int64_t stride, struct outbox *outbox) {    \
        const name##_job job = *(const name##_job *)launch->job;                                   \
        (void)outbox;                                                                              \
        for (; count > 0; count--, index += (uint64_t)stride) {                                    \
            call;                                                                                  \
        }                                                                                          \
    }

#define INDEX_RUNNER(name, job_type) RUNNER(name, name(&job, index))
#define GATHER_RUNNER(name, job_type)                                                              \
    RUNNER(name, append(&launch->frontier, outbox, name(&job, index)))

static inline __attribute__((always_inline)) void
run_piece(const struct frontier *frontier, uint64_t index, struct outbox *outbox,
          bool (*kernel)(const void *job, struct step step), const void *job) {
    const struct graph *graph = &frontier->graph;
    if (index + PREFETCH_DISTANCE < frontier->count) {
        const struct piece *coming = &frontier->current[index];
        __builtin_prefetch(&graph->row_starts[coming[PREFETCH_DISTANCE].node]);
        __builtin_prefetch(graph->edges +
                           graph_row_start(graph, coming[PREFETCH_DISTANCE / 2].node));
    }
    const struct piece piece = frontier->current[index];
    const uint64_t first = graph_row_start(graph, piece.node) + piece.first;
    const uint64_t end = first + piece_edges(graph, piece);
    for (uint64_t edge = first; edge < end; edge++) {
        const struct step step = {edge, piece.node, graph->edges[edge], frontier->level};
        if (kernel(job, step)) {
            append(frontier, outbox, step.target);
        }
    }
}

#define EDGE_RUNNER(name, job_type)                                                                \
    static bool call_##name(const void *job, struct step step) {                                   \
        return name(job, step);                                                                    \
    }                                                                                              \
    RUNNER(name, run_piece(&launch->frontier, index, outbox, call_##name, &job))

EACH_INDEX_KERNEL(INDEX_RUNNER)
EACH_GATHER_KERNEL(GATHER_RUNNER)
EACH_EDGE_KERNEL(EDGE_RUNNER)

#define RUNNER_ENTRY(name, job_type) [KERNEL_##name] = run_##name,
static runner *const runners[] = {EACH_KERNEL(RUNNER_ENTRY)};

static uint64_t block_count(const struct launch *launch) {
    return (launch->count + BLOCK_CALLS - 1) / BLOCK_CALLS;
}

static struct error *run_in_order(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct launch *launch = context;
    struct outbox outbox;
    outbox.count = 0;
    runners[launch->kernel](launch, begin, end - begin, 1, &outbox);
    send(&launch->frontier, &outbox);
    return NULL;
}

/* Takes blocks in a scrambled order, and each one's calls backwards. */
static struct error *run_scrambled(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct launch *launch = context;
    struct outbox outbox;
    outbox.count = 0;
    /* A prime above any count of blocks, so that multiplying by it permutes them. */
    const uint64_t prime = UINT64_C(2654435761);
    for (uint64_t turn = begin; turn < end; turn++) {
        const uint64_t first = (turn + 1) * prime % block_count(launch) * BLOCK_CALLS;
        const uint64_t count = smaller(BLOCK_CALLS, launch->count - first);
        runners[launch->kernel](launch, first + count - 1, count, -1, &outbox);
    }
    send(&launch->frontier, &outbox);
    return NULL;
}

static struct error *run_level(const struct device *device, struct launch *launch) {
    return device->reads_host_memory
               ? workers_for(launch->count, HOST_GRAIN, run_in_order, launch)
               : workers_for(block_count(launch), TWIN_GRAIN, run_scrambled, launch);
}

static struct error *host_launch(struct device *device, const struct launch *asked) {
    struct launch launch = *asked;
    struct frontier *frontier = &launch.frontier;
    TRY(run_level(device, &launch));
    while (launch.narrow_levels > 0 && ++frontier->report->levels < launch.narrow_levels &&
           frontier->report->count > 0 && frontier->report->count <= NARROW_PIECES) {
        frontier_advance(frontier, frontier->report->count, 1);
        launch.count = frontier->count;
        frontier->report->count = 0;
        TRY(run_level(device, &launch));
    }
    return NULL;
}

struct writing {
    char *to;
    const char *from; /* null to fill */
    uint8_t byte;
};

static struct error *write_piece(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct writing *writing = context;
    if (writing->from == NULL) {
        memset(writing->to + begin, writing->byte, end - begin);
    } else {
        memcpy(writing->to + begin, writing->from + begin, end - begin);
    }
    return NULL;
}

static struct error *host_copy(struct device *device, void *to, const void *from, uint64_t bytes) {
    (void)device;
    return workers_for(bytes, STREAM_GRAIN, write_piece, &(struct writing){to, from, 0});
}

static struct error *host_fill(struct device *device, void *to, uint8_t byte, uint64_t bytes) {
    (void)device;
    return workers_for(bytes, STREAM_GRAIN, write_piece, &(struct writing){to, NULL, byte});
}

static struct error *host_allocate(struct device *device, uint64_t bytes, void **memory) {
    (void)device;
    return large_allocate(bytes, 1, "the dominator search", memory);
}

static struct error *twin_allocate(struct device *device, uint64_t bytes, void **memory) {
    (void)device;
    TRY(large_allocate(bytes, 1, "the GPU's twin", memory));
    memset(*memory, 0xa5, bytes);
    return NULL;
}

static void host_release(struct device *device, void *memory) {
    (void)device;
    large_free(memory);
}

struct scan {
    uint64_t *values;
    uint64_t *piece_sums;
};

static struct error *sum_piece(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct scan *scan = context;
    uint64_t sum = 0;
    for (uint64_t index = begin; index < end; index++) {
        sum += scan->values[index];
    }
    scan->piece_sums[begin / CPU_GRAIN] = sum;
    return NULL;
}

static void scan_from(uint64_t sum, uint64_t *values, uint64_t count) {
    for (uint64_t index = 0; index < count; index++) {
        const uint64_t value = values[index];
        values[index] = sum;
        sum += value;
    }
}

static struct error *scan_piece(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct scan *scan = context;
    scan_from(scan->piece_sums[begin / CPU_GRAIN], scan->values + begin, end - begin);
    return NULL;
}

static struct error *host_prefix_sums(struct device *device, uint64_t *values, uint64_t count) {
    (void)device;
    const uint64_t pieces = count / CPU_GRAIN + 1;
    struct scan scan = {values, allocate(pieces, sizeof(uint64_t))};
    struct error *error = workers_for(count, CPU_GRAIN, sum_piece, &scan);
    if (error == NULL) {
        scan_from(0, scan.piece_sums, pieces);
        error = workers_for(count, CPU_GRAIN, scan_piece, &scan);
    }
    free(scan.piece_sums);
    return error;
}

static void host_close(struct device *device) {
    free(device);
}

struct device *host_device_open(void) {
    struct device *device = allocate(1, sizeof(*device));
    *device = (struct device){
        .name = "cpu",
        .description = "the GPU's kernels on host threads",
        .reads_host_memory = true,
        .allocate = host_allocate,
        .release = host_release,
        .upload = host_copy,
        .download = host_copy,
        .fill = host_fill,
        .launch = host_launch,
        .prefix_sums = host_prefix_sums,
        .close = host_close,
    };
    return device;
}

struct device *twin_device_open(void) {
    struct device *device = host_device_open();
    device->name = "twin";
    device->reads_host_memory = false;
    device->allocate = twin_allocate;
    return device;
}
