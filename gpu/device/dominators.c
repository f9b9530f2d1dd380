/* The device folds the graph and sums the tree. The search between them is serial: the CPU's. */
#include "core/base/large.h"
#include "core/base/progress.h"
#include "gpu/cpu/core.h"
#include "gpu/cpu/cpu.h"
#include "gpu/device/jobs.h"

/* The last word stays empty, so its rank is the size of the set. */
static uint64_t ranked_words(uint64_t members) {
    return members / 64 + 2;
}

static struct ranked_set ranked_set_create(struct resident *resident, uint64_t members) {
    struct ranked_set set;
    set.bits = resident_zeroed(resident, ranked_words(members) * sizeof(uint64_t));
    set.ranks = resident_allocate(resident, ranked_words(members) * sizeof(uint64_t));
    return set;
}

/* Returns the size of the set. */
static uint64_t rank(struct resident *resident, const struct ranked_set *set, uint64_t members) {
    const uint64_t words = ranked_words(members);
    uint64_t size = 0;
    LAUNCH(resident, count_word, set, words);
    resident_prefix_sums(resident, set->ranks, words);
    if (resident->failure == NULL) {
        resident_download(resident, &size, set->ranks + words - 1, sizeof(size));
    }
    return size;
}

/* Leaves the core's rows in the frontier. */
static void fold(struct resident *resident, const uint64_t *live, struct folding *folding) {
    const struct graph *graph = resident->host_graph;
    const uint32_t nodes = graph->node_count;
    folding->referrers = resident_allocate(resident, nodes * sizeof(uint32_t));
    folding->leading = resident_zeroed(resident, resident_set_bytes(resident));
    folding->kept_nodes = ranked_set_create(resident, nodes);
    folding->kept_edges = ranked_set_create(resident, graph->edge_count);
    resident_fill(resident, folding->referrers, UINT8_MAX, nodes * sizeof(uint32_t));
    const struct choosing live_rows = {live, true};
    GATHER(resident, choose_nodes, &live_rows, nodes);
    SWEEP(resident, find_referrer, folding);
    LAUNCH(resident, keep_shared, folding, nodes);
    LAUNCH(resident, keep_anchor, folding, nodes);
    SWEEP(resident, keep_referrer, folding);
    const struct choosing kept_rows = {folding->kept_nodes.bits, true};
    GATHER(resident, choose_nodes, &kept_rows, nodes);
    SWEEP(resident, keep_edge, folding);
}

static void download_core(struct resident *resident, struct folding *folding, struct graph *core) {
    const struct graph *graph = resident->host_graph;
    const uint32_t count = (uint32_t)rank(resident, &folding->kept_nodes, graph->node_count);
    const uint64_t edges = rank(resident, &folding->kept_edges, graph->edge_count);
    resident_note(resident, graph_check_reduced_edges(edges));
    folding->core_row_starts = resident_allocate(resident, count * sizeof(uint32_t));
    folding->core_edges = resident_allocate(resident, edges * sizeof(uint32_t));
    SWEEP(resident, store_core_edge, folding);
    LAUNCH(resident, store_core_node, folding, graph->node_count);
    if (resident->failure == NULL &&
        resident_note(resident, graph_allocate_rows(core, count, edges))) {
        core->row_starts[count] = (uint32_t)edges;
        resident_download(resident, core->row_starts, folding->core_row_starts,
                          count * sizeof(uint32_t));
        resident_download(resident, core->edges, folding->core_edges, edges * sizeof(uint32_t));
    }
}

void device_dominators(struct resident *resident, uint32_t *parents) {
    const struct graph *graph = resident->host_graph;
    const uint64_t *live = device_live_nodes(resident);
    if (live == NULL) {
        if (resident->failure == NULL) {
            resident->failure = cpu_dominators(graph, parents);
        }
        return;
    }
    struct folding folding = {.graph = resident->frontier.graph};
    struct graph core = {0};
    uint64_t *kept = NULL;
    progress_begin("folding trees and chains", 0);
    fold(resident, live, &folding);
    download_core(resident, &folding, &core);
    resident_note(resident,
                  large_allocate(resident_set_bytes(resident), 1, "folding the graph", &kept));
    resident_download(resident, kept, folding.kept_nodes.bits, resident_set_bytes(resident));
    resident_download(resident, parents, folding.referrers, graph->node_count * sizeof(uint32_t));
    if (resident->failure == NULL) {
        resident->failure = core_dominators(&core, kept, graph->node_count, parents);
    }
    graph_free(&core);
    large_free(kept);
}

void device_sum_subtrees(struct resident *resident, const uint32_t *parents, uint64_t **sums) {
    const uint32_t nodes = resident->host_graph->node_count;
    struct summing summing = {.graph = resident->frontier.graph};
    summing.ancestors = resident_copy(resident, parents, nodes * sizeof(uint32_t));
    summing.next_ancestors = resident_allocate(resident, nodes * sizeof(uint32_t));
    summing.sums = resident_allocate(resident, nodes * sizeof(uint64_t));
    summing.arriving = resident_allocate(resident, nodes * sizeof(uint64_t));
    summing.unfinished = resident_allocate(resident, sizeof(uint32_t));
    LAUNCH(resident, start_sum, &summing, nodes);
    for (uint32_t unfinished = 1; unfinished != 0 && resident->failure == NULL;) {
        resident_fill(resident, summing.unfinished, 0, sizeof(unfinished));
        LAUNCH(resident, send_sum, &summing, nodes);
        LAUNCH(resident, receive_sum, &summing, nodes);
        resident_download(resident, &unfinished, summing.unfinished, sizeof(unfinished));
        uint32_t *doubled = summing.next_ancestors;
        summing.next_ancestors = summing.ancestors;
        summing.ancestors = doubled;
    }
    resident_note(resident, LARGE_ALLOCATE(*sums, nodes, "retained sizes"));
    resident_download(resident, *sums, summing.sums, nodes * sizeof(uint64_t));
    if (resident->failure != NULL) {
        large_free(*sums);
        *sums = NULL;
    }
}
