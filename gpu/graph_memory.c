#include "gpu/graph_memory.h"

#include "core/base/large.h"
#include "core/base/limits.h"

static const char purpose[] = "a graph of references";

struct error *graph_allocate_rows(struct graph *graph, uint32_t node_count, uint64_t edge_count) {
    graph->node_count = node_count;
    graph->edge_count = edge_count;
    TRY(LARGE_ALLOCATE(graph->row_starts, (uint64_t)node_count + 1, purpose));
    TRY(LARGE_ALLOCATE(graph->block_starts, (node_count >> GRAPH_BLOCK_SHIFT) + 1, purpose));
    return LARGE_ALLOCATE(graph->edges, edge_count, purpose);
}

struct error *graph_allocate_shapes(struct graph *graph, uint32_t shape_count,
                                    uint32_t class_count) {
    graph->shape_count = shape_count;
    graph->class_count = class_count;
    TRY(LARGE_ALLOCATE(graph->shapes, shape_count, purpose));
    return LARGE_ALLOCATE(graph->node_shapes, graph->node_count, purpose);
}

void graph_free(struct graph *graph) {
    large_free(graph->row_starts);
    large_free(graph->block_starts);
    large_free(graph->edges);
    large_free(graph->node_shapes);
    large_free(graph->shapes);
    *graph = (struct graph){0};
}

struct error *graph_check_objects(uint64_t objects) {
    if (objects > LIMIT_OBJECTS) {
        return error_create(ERROR_LIMIT, "%" PRIu64 " objects are more than the limit of %" PRIu64,
                            objects, LIMIT_OBJECTS);
    }
    return NULL;
}

struct error *graph_check_reduced_edges(uint64_t edge_count) {
    if (edge_count > LIMIT_REDUCED_EDGES) {
        return error_create(ERROR_LIMIT,
                            "%" PRIu64 " references lead to shared objects, and retained sizes "
                            "are limited to %" PRIu64,
                            edge_count, LIMIT_REDUCED_EDGES);
    }
    return NULL;
}
