#include "ddr/analysis/native/native_weights.h"

#include "ddr/analysis/native/native_graph.h"

static void add_weight(void *context, uint32_t object_node, uint64_t bytes) {
    uint64_t *weights = context;
    weights[object_node] += bytes;
}

struct error *traced_heap_include_native(struct traced_heap *heap) {
    const struct native_graph *graph = NULL;
    uint64_t *weights = NULL;
    TRY(target_native_graph(heap->target, heap->notes, &graph));
    TRY(SCRATCH_ARRAY(heap, weights, heap->rows->node_count, "the native sizes of objects"));
    native_graph_each_ownership(graph, add_weight, weights);
    heap->extra_bytes = weights;
    notes_warn(heap->notes, "sizes include the blocks and mappings that objects own, each counted "
                            "for one owner; " CONSERVATIVE_WARNING);
    return NULL;
}
