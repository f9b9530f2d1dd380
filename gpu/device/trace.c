#include <string.h>

#include "core/base/bitmap.h"
#include "core/base/large.h"
#include "gpu/cpu/certificate.h"
#include "gpu/cpu/cpu.h"
#include "gpu/device/jobs.h"

void device_bond(struct resident *resident, struct bonding *bonding) {
    const uint32_t nodes = resident->host_graph->node_count;
    bonding->graph = resident->frontier.graph;
    if (bonding->sets == NULL) {
        bonding->sets = resident_allocate(resident, nodes * sizeof(uint32_t));
        bonding->referrers = resident_allocate(resident, nodes * sizeof(uint32_t));
    }
    LAUNCH(resident, start_bond, bonding, nodes);
    if (!bonding->among_marked) {
        SWEEP(resident, note_live_target, bonding);
    }
    const struct choosing candidates = {bonding->marks, bonding->among_marked};
    GATHER(resident, choose_nodes, &candidates, nodes);
    SWEEP(resident, bond_pair, bonding);
    LAUNCH(resident, bond_to_referrer, bonding, nodes);
}

/* Sets all of `marking` but its tree. Returns false if the frontier that it leaves has to be
 * finished by the CPU. */
static bool mark(struct resident *resident, const struct trace_request *request,
                 struct marking *marking) {
    const struct graph *graph = resident->host_graph;
    marking->request = *request;
    marking->request.starts =
        resident_copy(resident, request->starts, request->start_count * sizeof(uint32_t));
    marking->request.cut_nodes =
        resident_copy(resident, request->cut_nodes, resident_set_bytes(resident));
    marking->request.cut_edges = resident_copy(resident, request->cut_edges,
                                               bitmap_words(graph->edge_count) * sizeof(uint64_t));
    marking->marks = resident_allocate(resident, resident_set_bytes(resident));
    marking->levels = NULL;
    if (resident->trust == TRUST_UNPROVEN) {
        marking->levels = resident_allocate(resident, graph->node_count * sizeof(uint32_t));
        resident_fill(resident, marking->levels, UINT8_MAX, graph->node_count * sizeof(uint32_t));
    }
    LAUNCH(resident, raise_barrier, marking, bitmap_words(graph->node_count));
    GATHER(resident, mark_start, marking, request->start_count);
    struct bonding bonding = {.marks = marking->marks,
                              .cut_edges = marking->request.cut_edges,
                              .levels = marking->levels,
                              .tree = marking->tree};
    for (int jumps = 0; !SPREAD(resident, mark_target, marking); jumps++) {
        if (jumps == MOST_JUMPS) {
            resident->handed_over = true;
            break;
        }
        if (jumps == 0 && marking->tree.from != NULL) {
            bonding.ends = resident_allocate(resident, graph->node_count * sizeof(uint64_t));
        }
        device_bond(resident, &bonding);
        LAUNCH(resident, note_live_set, &bonding, graph->node_count);
        bonding.level = resident->frontier.level + 1;
        GATHER(resident, mark_live_set, &bonding, graph->node_count);
    }
    resident_release(resident, bonding.sets);
    resident_release(resident, bonding.referrers);
    resident_release(resident, bonding.ends);
    if (resident->frontier.count > 0) {
        return false;
    }
    LAUNCH(resident, lower_barrier, marking, bitmap_words(graph->node_count));
    return true;
}

static void certify(struct resident *resident, const struct trace_request *request,
                    const struct marking *marking, const uint64_t *marks) {
    const struct graph *graph = resident->host_graph;
    uint32_t *levels = NULL;
    resident_note(resident, LARGE_ALLOCATE(levels, graph->node_count, "checking the trace"));
    resident_download(resident, levels, marking->levels, graph->node_count * sizeof(*levels));
    if (resident->failure == NULL) {
        resident->failure = certify_trace(graph, request, marks, levels);
        if (resident->failure == NULL) {
            resident->trust = TRUST_CERTIFIED;
        } else if (resident->failure->kind == ERROR_DEVICE) {
            resident->trust = TRUST_LOST;
        }
    }
    large_free(levels);
    resident_release(resident, marking->levels);
}

static void take_marks(struct resident *resident, const struct trace_request *request,
                       const struct marking *marking, bool finished, uint64_t *marks) {
    resident_download(resident, marks, marking->marks, resident_set_bytes(resident));
    if (!finished) {
        size_t count = 0;
        uint32_t *frontier = resident_frontier_nodes(resident, &count);
        if (resident->failure == NULL) {
            resident->failure =
                cpu_finish_trace(resident->host_graph, request, frontier, count, marks);
        }
        large_free(frontier);
    }
    if (marking->levels != NULL) {
        certify(resident, request, marking, marks);
    }
}

void device_trace(struct resident *resident, const struct trace_request *request, uint64_t *marks) {
    struct marking marking = {0};
    take_marks(resident, request, &marking, mark(resident, request, &marking), marks);
}

/* For a job that keeps the marks on the device, so that only a certificate needs them here. */
static bool mark_from_root(struct resident *resident, struct marking *marking) {
    const uint32_t root = GRAPH_ROOT;
    const struct trace_request request = {.starts = &root, .start_count = 1};
    const bool finished = mark(resident, &request, marking);
    if (marking->levels != NULL) {
        uint64_t *marks = NULL;
        resident_note(resident, large_allocate(resident_set_bytes(resident), 1,
                                               "checking the trace", &marks));
        take_marks(resident, &request, marking, finished, marks);
        large_free(marks);
    }
    return finished;
}

uint64_t *device_live_nodes(struct resident *resident) {
    struct marking marking = {0};
    return mark_from_root(resident, &marking) ? marking.marks : NULL;
}

/* `previous` is on the host, and has what the device found before it stalled. */
static void finish_paths(struct resident *resident, uint32_t *previous) {
    size_t count = 0;
    uint32_t *frontier = resident_frontier_nodes(resident, &count);
    if (resident->failure == NULL) {
        resident->failure = cpu_finish_paths(resident->host_graph, frontier, count, previous);
    }
    large_free(frontier);
}

struct spanning_tree device_spanning_tree(struct resident *resident) {
    const uint64_t bytes = resident->host_graph->node_count * sizeof(uint32_t);
    struct marking marking = {0};
    marking.tree.from = resident_allocate(resident, bytes);
    marking.tree.to = resident_allocate(resident, bytes);
    resident_fill(resident, marking.tree.from, UINT8_MAX, bytes);
    resident_fill(resident, marking.tree.to, UINT8_MAX, bytes);
    if (!mark_from_root(resident, &marking)) {
        uint32_t *from = NULL;
        resident_note(resident, large_allocate(bytes, 1, "a spanning tree", &from));
        resident_download(resident, from, marking.tree.from, bytes);
        finish_paths(resident, from);
        resident_upload(resident, marking.tree.from, from, bytes);
        large_free(from);
    }
    return marking.tree;
}

void device_class_totals(struct resident *resident, const uint64_t *included,
                         const uint64_t *excluded, struct total *totals) {
    const struct graph *graph = resident->host_graph;
    const uint64_t count_bytes = graph->shape_count * sizeof(uint64_t);
    struct counting counting = {.node_shapes = resident->frontier.graph.node_shapes};
    counting.included = resident_copy(resident, included, resident_set_bytes(resident));
    counting.excluded = resident_copy(resident, excluded, resident_set_bytes(resident));
    counting.counts = resident_zeroed(resident, count_bytes);
    LAUNCH(resident, count_shape, &counting, graph->node_count);
    uint64_t *counts = allocate(count_bytes, 1);
    resident_download(resident, counts, counting.counts, count_bytes);
    memset(totals, 0, graph->class_count * sizeof(*totals));
    for (uint32_t shape = 0; shape < graph->shape_count; shape++) {
        add_shape(totals, &graph->shapes[shape], counts[shape]);
    }
    free(counts);
}

/* A jump would not give the lengths of paths, so a search that stalls goes straight to the CPU. */
void device_shortest_paths(struct resident *resident, uint32_t *previous) {
    const uint32_t nodes = resident->host_graph->node_count;
    struct searching searching;
    searching.arrivals = resident_allocate(resident, nodes * sizeof(uint64_t));
    searching.previous = resident_allocate(resident, nodes * sizeof(uint32_t));
    resident_fill(resident, searching.arrivals, UINT8_MAX, nodes * sizeof(uint64_t));
    GATHER(resident, choose_root, &(struct choosing){0}, 1);
    resident->handed_over = !SPREAD(resident, offer_path, &searching);
    LAUNCH(resident, store_previous, &searching, nodes);
    resident_download(resident, previous, searching.previous, nodes * sizeof(uint32_t));
    if (resident->handed_over) {
        finish_paths(resident, previous);
    }
}
