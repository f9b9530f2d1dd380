#include "gpu/device/resident.h"

#include "core/base/bitmap.h"
#include "core/base/large.h"
#include "core/base/progress.h"

enum {
    /* A level of fewer pieces leaves most of a device idle. */
    THIN_PIECES = 1 << 14,
    /* By then the thin levels have cost about as much as a jump does. */
    THIN_LEVELS = 512,
};

bool resident_note(struct resident *resident, struct error *error) {
    if (resident->failure == NULL) {
        resident->failure = error;
    } else {
        error_free(error);
    }
    return resident->failure == NULL;
}

static bool should_run(struct resident *resident, uint64_t count) {
    return count > 0 && resident_note(resident, progress_check());
}

void *resident_allocate(struct resident *resident, uint64_t bytes) {
    struct device *device = resident->device;
    void *memory = NULL;
    if (resident->failure == NULL &&
        resident_note(resident, device->allocate(device, larger(bytes, 1), &memory))) {
        VECTOR_PUSH(&resident->blocks, memory);
    }
    return memory;
}

void *resident_zeroed(struct resident *resident, uint64_t bytes) {
    void *memory = resident_allocate(resident, bytes);
    resident_fill(resident, memory, 0, bytes);
    return memory;
}

void *resident_copy(struct resident *resident, const void *host, uint64_t bytes) {
    if (host == NULL) {
        return NULL;
    }
    void *memory = resident_allocate(resident, bytes);
    resident_upload(resident, memory, host, bytes);
    return memory;
}

void resident_release(struct resident *resident, void *memory) {
    for (size_t index = resident->lasting_blocks; index < resident->blocks.count; index++) {
        if (resident->blocks.items[index] == memory) {
            resident->device->release(resident->device, memory);
            resident->blocks.items[index] = resident->blocks.items[--resident->blocks.count];
            return;
        }
    }
}

void resident_upload(struct resident *resident, void *to, const void *host, uint64_t bytes) {
    if (should_run(resident, bytes)) {
        resident->failure = resident->device->upload(resident->device, to, host, bytes);
    }
}

void resident_download(struct resident *resident, void *host, const void *from, uint64_t bytes) {
    if (should_run(resident, bytes)) {
        resident->failure = resident->device->download(resident->device, host, from, bytes);
    }
}

uint64_t resident_read(struct resident *resident, const uint64_t *array, uint64_t index) {
    uint64_t word = 0;
    if (resident->failure == NULL) {
        resident_download(resident, &word, array + index, sizeof(word));
    }
    return resident->failure == NULL ? word : 0;
}

void resident_fill(struct resident *resident, void *to, uint8_t byte, uint64_t bytes) {
    if (should_run(resident, bytes)) {
        resident->failure = resident->device->fill(resident->device, to, byte, bytes);
    }
}

void resident_prefix_sums(struct resident *resident, uint64_t *values, uint64_t count) {
    if (should_run(resident, count)) {
        resident->failure = resident->device->prefix_sums(resident->device, values, count);
    }
}

uint64_t resident_set_bytes(const struct resident *resident) {
    return bitmap_words(resident->host_graph->node_count) * sizeof(uint64_t);
}

static void launch(struct resident *resident, struct launch launch) {
    launch.frontier = resident->frontier;
    if (should_run(resident, launch.count)) {
        resident->failure = resident->device->launch(resident->device, &launch);
    }
}

void resident_launch(struct resident *resident, enum kernel kernel, const void *job,
                     uint64_t count) {
    launch(resident, (struct launch){.kernel = kernel, .job = job, .count = count});
}

/* Returns how many levels the launch went on. */
static uint32_t fill_level(struct resident *resident, struct launch filling) {
    struct frontier_report report = {0};
    resident_fill(resident, resident->frontier.report, 0, sizeof(report));
    launch(resident, filling);
    resident_download(resident, &report, resident->frontier.report, sizeof(report));
    const uint32_t levels = filling.narrow_levels > 0 ? (uint32_t)report.levels : 1;
    frontier_advance(&resident->frontier, resident->failure == NULL ? report.count : 0, levels);
    return levels;
}

void resident_gather(struct resident *resident, enum kernel kernel, const void *job,
                     uint64_t count) {
    fill_level(resident, (struct launch){.kernel = kernel, .job = job, .count = count});
}

bool resident_spread(struct resident *resident, enum kernel kernel, const void *job,
                     uint64_t most_pieces) {
    uint32_t thin_levels = 0;
    uint64_t pieces = 0;
    while (resident->frontier.count > 0) {
        struct launch level = {.kernel = kernel, .job = job, .count = resident->frontier.count};
        const bool thin = level.count < THIN_PIECES;
        pieces += level.count;
        if (pieces > most_pieces || (thin && thin_levels >= resident->most_thin_levels)) {
            return false;
        }
        level.narrow_levels =
            level.count <= NARROW_PIECES ? resident->most_thin_levels - thin_levels : 0;
        const uint32_t levels = fill_level(resident, level);
        thin_levels += thin ? levels : 0;
    }
    return true;
}

uint32_t *resident_frontier_nodes(struct resident *resident, size_t *count) {
    const uint64_t piece_count = resident->frontier.count;
    struct piece *pieces = NULL;
    uint32_t *nodes = NULL;
    resident_note(resident, LARGE_ALLOCATE(pieces, piece_count, "the device's frontier"));
    resident_note(resident, LARGE_ALLOCATE(nodes, piece_count, "the device's frontier"));
    resident_download(resident, pieces, resident->frontier.current, piece_count * sizeof(*pieces));
    *count = 0;
    for (uint64_t index = 0; resident->failure == NULL && index < piece_count; index++) {
        if (pieces[index].first == 0) {
            nodes[(*count)++] = pieces[index].node;
        }
    }
    large_free(pieces);
    return nodes;
}

struct error *resident_end_job(struct resident *resident) {
    while (resident->blocks.count > resident->lasting_blocks) {
        resident->device->release(resident->device,
                                  resident->blocks.items[--resident->blocks.count]);
    }
    resident->frontier.count = 0;
    resident->frontier.level = 0;
    struct error *failure = resident->failure;
    resident->failure = NULL;
    return failure;
}

#define COPY_ARRAY(resident, array, count)                                                         \
    ((array) = resident_copy(resident, array, (count) * sizeof(*(array))))

struct error *resident_open(struct resident *resident, struct device *device,
                            const struct graph *graph) {
    *resident = (struct resident){.device = device,
                                  .host_graph = graph,
                                  .frontier.graph = *graph,
                                  .most_thin_levels = THIN_LEVELS};
    struct frontier *frontier = &resident->frontier;
    const uint64_t nodes = graph->node_count;
    const uint64_t level_bytes = (nodes + graph->edge_count / PIECE_EDGES) * sizeof(struct piece);
    frontier->current = resident_allocate(resident, level_bytes);
    frontier->next = resident_allocate(resident, level_bytes);
    frontier->report = resident_allocate(resident, sizeof(*frontier->report));
    if (!device->reads_host_memory) {
        COPY_ARRAY(resident, frontier->graph.edges, graph->edge_count);
        COPY_ARRAY(resident, frontier->graph.row_starts, nodes + 1);
        COPY_ARRAY(resident, frontier->graph.block_starts, (nodes >> GRAPH_BLOCK_SHIFT) + 1);
        COPY_ARRAY(resident, frontier->graph.node_shapes, nodes);
        COPY_ARRAY(resident, frontier->graph.shapes, graph->shape_count);
    }
    resident->lasting_blocks = resident->blocks.count;
    return resident_end_job(resident);
}

void resident_close(struct resident *resident) {
    if (resident->device != NULL) {
        resident->lasting_blocks = 0;
        error_free(resident_end_job(resident));
        VECTOR_FREE(&resident->blocks);
    }
    *resident = (struct resident){0};
}
