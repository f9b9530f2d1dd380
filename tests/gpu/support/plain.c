#include "tests/gpu/support/plain.h"

#include <string.h>

#include "core/base/bitmap.h"

static uint64_t *empty_set(const struct graph *graph) {
    return allocate(bitmap_words(graph->node_count), sizeof(uint64_t));
}

static bool may_enter(const struct trace_request *request, const uint64_t *marks, uint32_t node) {
    const bool in_range = request->end_node == 0 || node == GRAPH_ROOT ||
                          (node >= request->first_node && node < request->end_node);
    return in_range && !bitmap_test(marks, node) &&
           (request->cut_nodes == NULL || !bitmap_test(request->cut_nodes, node));
}

uint64_t *plain_trace(const struct graph *graph, const struct trace_request *request) {
    uint64_t *marks = empty_set(graph);
    uint32_t *queue = allocate(graph->node_count, sizeof(*queue));
    size_t length = 0;
    for (size_t index = 0; index < (request->starts == NULL ? 1 : request->start_count); index++) {
        const uint32_t start = request->starts == NULL ? GRAPH_ROOT : request->starts[index];
        if (may_enter(request, marks, start)) {
            bitmap_set(marks, start);
            queue[length++] = start;
        }
    }
    for (size_t next = 0; next < length; next++) {
        const uint64_t end = graph_row_start(graph, queue[next] + 1);
        for (uint64_t edge = graph_row_start(graph, queue[next]); edge < end; edge++) {
            if ((request->cut_edges == NULL || !bitmap_test(request->cut_edges, edge)) &&
                may_enter(request, marks, graph->edges[edge])) {
                bitmap_set(marks, graph->edges[edge]);
                queue[length++] = graph->edges[edge];
            }
        }
    }
    free(queue);
    return marks;
}

struct total *plain_class_totals(const struct graph *graph, const uint64_t *included,
                                 const uint64_t *excluded) {
    struct total *totals = allocate(graph->class_count, sizeof(*totals));
    for (uint32_t node = 1; node < graph->node_count; node++) {
        if ((included == NULL || bitmap_test(included, node)) &&
            (excluded == NULL || !bitmap_test(excluded, node))) {
            const struct shape *shape = graph_shape(graph, node);
            totals[shape->class_index].objects++;
            totals[shape->class_index].bytes += shape->bytes;
        }
    }
    return totals;
}

struct total plain_total(const struct graph *graph, const uint64_t *set) {
    struct total total = {0};
    for (uint32_t node = 1; node < graph->node_count; node++) {
        if (bitmap_test(set, node)) {
            total.objects++;
            total.bytes += graph_shape(graph, node)->bytes;
        }
    }
    return total;
}

/* Frees `cuts`. */
static uint64_t *lost_without(const struct graph *graph, const uint64_t *live, uint64_t *cuts) {
    uint64_t *set = plain_trace(graph, &(struct trace_request){.cut_nodes = cuts});
    for (uint64_t word = 0; word < bitmap_words(graph->node_count); word++) {
        set[word] = live[word] & ~set[word];
    }
    free(cuts);
    return set;
}

struct total plain_retained_group(const struct graph *graph, const uint64_t *live,
                                  const uint32_t *class_groups, uint32_t group) {
    uint64_t *cuts = empty_set(graph);
    for (uint32_t node = 1; node < graph->node_count; node++) {
        if (class_groups[graph_shape(graph, node)->class_index] == group) {
            bitmap_set(cuts, node);
        }
    }
    uint64_t *lost = lost_without(graph, live, cuts);
    const struct total total = plain_total(graph, lost);
    free(lost);
    return total;
}

uint64_t *plain_dominated(const struct graph *graph, const uint64_t *live, uint32_t node) {
    uint64_t *cuts = empty_set(graph);
    bitmap_set(cuts, node);
    return lost_without(graph, live, cuts);
}

uint32_t *plain_shortest_paths(const struct graph *graph) {
    uint32_t *previous = allocate(graph->node_count, sizeof(*previous));
    uint32_t *levels = allocate(graph->node_count, sizeof(*levels));
    uint32_t *queue = allocate(graph->node_count, sizeof(*queue));
    memset(previous, 0xff, graph->node_count * sizeof(*previous));
    levels[GRAPH_ROOT] = 1;
    size_t length = 1;
    for (size_t next = 0; next < length; next++) {
        const uint32_t node = queue[next];
        const uint64_t end = graph_row_start(graph, node + 1);
        for (uint64_t edge = graph_row_start(graph, node); edge < end; edge++) {
            const uint32_t target = graph->edges[edge];
            if (levels[target] == 0) {
                levels[target] = levels[node] + 1;
                queue[length++] = target;
            }
            if (levels[target] == levels[node] + 1 && node < previous[target]) {
                previous[target] = node;
            }
        }
    }
    free(levels);
    free(queue);
    return previous;
}
