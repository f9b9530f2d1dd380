#include "tests/gpu/support/effort.h"

static struct device twin;
static struct effort *counted;

static uint64_t frontier_edges(const struct frontier *frontier) {
    uint64_t edges = 0;
    for (uint64_t index = 0; index < frontier->count; index++) {
        edges += piece_edges(&frontier->graph, frontier->current[index]);
    }
    return edges;
}

static uint64_t set_size(const uint64_t *set, uint64_t words) {
    uint64_t size = 0;
    for (uint64_t word = 0; word < words; word++) {
        size += count_bits(set[word]);
    }
    return size;
}

#define EDGE_CASE(name, job) case KERNEL_##name:

static uint64_t visits_of(const struct launch *launch) {
    switch (launch->kernel) {
        EACH_EDGE_KERNEL(EDGE_CASE)
    case KERNEL_count_open_edges:
        return frontier_edges(&launch->frontier);
    case KERNEL_store_open_edges:
        return ((const struct labelling *)launch->job)->reduced.edge_count;
    case KERNEL_revisit_parent:
        return set_size(((const struct lowering *)launch->job)->lowered_before,
                        (launch->count + 63) / 64);
    default:
        return 0;
    }
}

static struct error *counted_level(struct device *device, const struct launch *launch) {
    const uint64_t visits = visits_of(launch);
    counted->passes +=
        launch->kernel == KERNEL_start_label || launch->kernel == KERNEL_cover_subtree;
    counted->jumps += launch->kernel == KERNEL_start_pool;
    counted->visits += visits;
    counted->later_visits += counted->passes > 1 ? visits : 0;
    return twin.launch(device, launch);
}

/* Narrow levels share a launch, so they are given to the twin one at a time. */
static struct error *counted_launch(struct device *device, const struct launch *asked) {
    struct launch level = *asked;
    struct frontier_report *report = level.frontier.report;
    level.narrow_levels = asked->narrow_levels > 0;
    counted->launches++;
    TRY(counted_level(device, &level));
    while (asked->narrow_levels > 0 && report->levels < asked->narrow_levels && report->count > 0 &&
           report->count <= NARROW_PIECES) {
        frontier_advance(&level.frontier, report->count, 1);
        level.count = report->count;
        report->count = 0;
        TRY(counted_level(device, &level));
    }
    return NULL;
}

static struct error *counted_download(struct device *device, void *to, const void *from,
                                      uint64_t bytes) {
    counted->waits++;
    return twin.download(device, to, from, bytes);
}

struct device *counting_twin_open(struct effort *effort) {
    struct device *device = twin_device_open();
    twin = *device;
    counted = effort;
    device->launch = counted_launch;
    device->download = counted_download;
    return device;
}
