/* More edges never give a node more dominators. So what only the root dominates in a sample of the
 * graph, only the root dominates in the whole. */
#include "gpu/cpu/outermost.h"

#include "core/base/large.h"
#include "core/base/progress.h"
#include "gpu/cpu/core.h"
#include "gpu/cpu/cpu.h"
#include "gpu/cpu/subset.h"

enum {
    /* On javac's heap, a sample four times as large spares only a tenth more edges. */
    NODES_PER_SAMPLE = 64,
    FEWEST_SAMPLES = 24,
    /* One big array would otherwise fill the sample by itself. */
    EDGES_PER_ROW = 16,
};

static const char purpose[] = "folding the graph";

/* Breadth first, with `queue` as the list of what is taken. */
static struct error *take_sample(const struct graph *graph, struct outermost *queue,
                                 uint64_t *sampled) {
    const uint32_t room = graph->node_count / NODES_PER_SAMPLE + FEWEST_SAMPLES;
    TRY(LARGE_ALLOCATE(queue->nodes, room, purpose));
    queue->nodes[queue->count++] = GRAPH_ROOT;
    bitmap_set(sampled, GRAPH_ROOT);
    for (uint32_t next = 0; next < queue->count && queue->count < room; next++) {
        const uint32_t node = queue->nodes[next];
        const uint32_t *edges = graph->edges + graph_row_start(graph, node);
        const uint64_t taken =
            smaller(graph_degree(graph, node), node == GRAPH_ROOT ? room : EDGES_PER_ROW);
        for (uint32_t index = 0; index < taken && queue->count < room; index++) {
            if (bitmap_claim(sampled, edges[index])) {
                queue->nodes[queue->count++] = edges[index];
            }
        }
    }
    return NULL;
}

static struct error *find_dominators_within(const struct graph *graph, const uint64_t *sampled,
                                            uint32_t *parents) {
    struct subset members = {0};
    struct graph sample = {0};
    struct error *error = subset_create(sampled, graph->node_count, &members);
    if (error == NULL) {
        error = subset_graph(&members, graph, sampled, NULL, 0, &sample);
    }
    subset_free(&members);
    if (error == NULL) {
        progress_hold(true);
        error = core_dominators(&sample, sampled, graph->node_count, parents);
        progress_hold(false);
    }
    graph_free(&sample);
    return error;
}

static void keep_children_of_root(struct outermost *outermost, uint32_t *parents) {
    uint32_t kept = 1;
    for (uint32_t index = 1; index < outermost->count; index++) {
        const uint32_t node = outermost->nodes[index];
        if (parents[node] == GRAPH_ROOT) {
            outermost->nodes[kept++] = node;
        } else {
            parents[node] = GRAPH_NO_NODE;
        }
    }
    outermost->count = kept;
}

struct error *find_outermost(const struct graph *graph, uint32_t *parents,
                             struct outermost *outermost) {
    *outermost = (struct outermost){0};
    uint64_t *sampled = NULL;
    TRY(LARGE_ALLOCATE(sampled, bitmap_words(graph->node_count), purpose));
    struct error *error = take_sample(graph, outermost, sampled);
    if (error == NULL) {
        error = find_dominators_within(graph, sampled, parents);
    }
    if (error == NULL) {
        keep_children_of_root(outermost, parents);
    }
    large_free(sampled);
    return error;
}
