/* Dominators from the resident graph: a spanning tree, its preorder, and then falling labels. */
#include "core/base/limits.h"
#include "core/base/progress.h"
#include "gpu/cpu/cpu.h"
#include "gpu/device/jobs.h"

#define ALLOCATE(resident, array, count)                                                           \
    ((array) = resident_allocate(resident, (uint64_t)(count) * sizeof(*(array))))

/* Leaves the live rows in the frontier, and releases the tree. */
static struct vertex *number_in_preorder(struct resident *resident, struct spanning_tree tree) {
    const uint32_t nodes = resident->host_graph->node_count;
    const uint64_t arcs = 2 * (uint64_t)nodes;
    const uint64_t segments = arcs / SEGMENT_ARCS + 1;
    struct touring touring = {.tree = tree, .node_count = nodes};
    ALLOCATE(resident, touring.last_arcs, nodes);
    ALLOCATE(resident, touring.arcs, arcs);
    resident_fill(resident, touring.last_arcs, UINT8_MAX, nodes * sizeof(uint32_t));
    LAUNCH(resident, link_arcs, &touring, nodes);
    LAUNCH(resident, close_rings, &touring, arcs);
    resident_release(resident, touring.last_arcs);

    ALLOCATE(resident, touring.segments, segments);
    LAUNCH(resident, walk_segment, &touring, segments);
    for (uint64_t reach = 1; reach < segments; reach *= 2) {
        LAUNCH(resident, rank_segment, &touring, segments);
    }
    ALLOCATE(resident, touring.vertices, nodes);
    LAUNCH(resident, orient_edge, &touring, nodes);

    LAUNCH(resident, choose_heavy_child, &touring, nodes);
    LAUNCH(resident, place_offset, &touring, nodes);
    resident_prefix_sums(resident, touring.arcs, arcs);
    LAUNCH(resident, take_number, &touring, nodes);
    resident_release(resident, touring.arcs);
    resident_release(resident, touring.segments);
    GATHER(resident, choose_spanned, &tree, nodes);
    resident_release(resident, tree.from);
    resident_release(resident, tree.to);
    return touring.vertices;
}

/* The last word stays empty, so its rank is the size of the set. */
static uint64_t ranked_words(const struct resident *resident) {
    return resident->host_graph->node_count / 64 + 2;
}

static struct ranked_set ranked_set_create(struct resident *resident) {
    struct ranked_set set;
    set.bits = resident_zeroed(resident, ranked_words(resident) * sizeof(uint64_t));
    ALLOCATE(resident, set.ranks, ranked_words(resident));
    return set;
}

/* Returns the size of the set. */
static uint32_t rank(struct resident *resident, const struct ranked_set *set) {
    const uint64_t words = ranked_words(resident);
    LAUNCH(resident, count_word, set, words);
    resident_prefix_sums(resident, set->ranks, words);
    return (uint32_t)resident_read(resident, set->ranks, words - 1);
}

static void first_pass(struct resident *resident, bool folded, struct labelling *labelling) {
    const uint32_t nodes = resident->host_graph->node_count;
    labelling->entered = folded ? resident_zeroed(resident, resident_set_bytes(resident)) : NULL;
    labelling->heads = ranked_set_create(resident);
    labelling->shared = ranked_set_create(resident);
    LAUNCH(resident, start_label, labelling, nodes);
    const uint32_t paths = rank(resident, &labelling->heads);
    ALLOCATE(resident, labelling->paths, paths);
    LAUNCH(resident, store_path, labelling, nodes);
    SWEEP(resident, lower_to_ancestor, labelling);
}

/* Returns false if the junctions have more edges than a reduced graph may. */
static bool reduce_to_junctions(struct resident *resident, struct labelling *labelling) {
    struct graph *reduced = &labelling->reduced;
    const uint32_t count = rank(resident, &labelling->shared);
    labelling->pieces = resident->frontier.current;
    labelling->places = resident_zeroed(resident, (count + 1) * sizeof(uint64_t));
    ALLOCATE(resident, labelling->open, resident->frontier.count);
    LAUNCH(resident, count_open_edges, labelling, resident->frontier.count);
    resident_prefix_sums(resident, labelling->places, count + 1);
    reduced->node_count = count;
    reduced->edge_count = resident_read(resident, labelling->places, count);
    if (reduced->edge_count > LIMIT_REDUCED_EDGES) {
        return false;
    }
    ALLOCATE(resident, reduced->row_starts, count + 1);
    ALLOCATE(resident, reduced->block_starts, (count >> GRAPH_BLOCK_SHIFT) + 1);
    ALLOCATE(resident, reduced->edges, reduced->edge_count);
    ALLOCATE(resident, labelling->junctions, count);
    labelling->labels = device_allocate_labels(resident, count);
    LAUNCH(resident, store_junction, labelling, resident->host_graph->node_count);
    LAUNCH(resident, store_open_edges, labelling, resident->frontier.count);
    resident_release(resident, labelling->open);
    resident_release(resident, labelling->places);
    resident_release(resident, labelling->paths);
    return true;
}

static uint32_t *name_dominators(struct resident *resident, struct labelling *labelling) {
    const uint32_t nodes = resident->host_graph->node_count;
    resident_release(resident, labelling->reduced.edges);
    resident_release(resident, labelling->reduced.row_starts);
    resident_release(resident, labelling->junctions);
    ALLOCATE(resident, labelling->nodes, nodes);
    ALLOCATE(resident, labelling->parents, nodes);
    LAUNCH(resident, name_number, labelling, nodes);
    LAUNCH(resident, store_dominator, labelling, nodes);
    resident_release(resident, labelling->nodes);
    resident_release(resident, labelling->labels);
    resident_release(resident, labelling->vertices);
    return labelling->parents;
}

uint32_t *device_lower_labels(struct resident *resident, bool folded) {
    if (resident->host_graph->node_count > MOST_TOURED_NODES) {
        return NULL;
    }
    progress_begin("finding a spanning tree", 0);
    const struct spanning_tree tree = device_spanning_tree(resident);
    progress_begin("numbering the tree", 0);
    struct labelling labelling = {.graph = resident->frontier.graph};
    labelling.vertices = number_in_preorder(resident, tree);
    progress_begin("finding junctions", 0);
    first_pass(resident, folded, &labelling);
    if (!reduce_to_junctions(resident, &labelling)) {
        return NULL;
    }
    progress_begin("lowering labels", 0);
    struct lowering lowering = {.graph = labelling.reduced,
                                .junctions = labelling.junctions,
                                .shared = labelling.shared,
                                .labels = labelling.labels};
    return device_settle_labels(resident, &lowering) ? name_dominators(resident, &labelling) : NULL;
}

void device_dominator_tree(struct resident *resident, struct dominator_tree *tree) {
    const struct graph *graph = resident->host_graph;
    uint32_t *parents = device_lower_labels(resident, false);
    if (parents != NULL) {
        resident_download(resident, tree->parents, parents, graph->node_count * sizeof(*parents));
        progress_begin("summing retained sizes", 0);
        device_sum_subtrees(resident, parents, &tree->retained);
    } else if (resident->failure == NULL) {
        resident->handed_over = true;
        resident->failure = cpu_dominator_tree(graph, false, tree);
    }
}
