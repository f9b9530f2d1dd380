#include "ddr/analysis/graph/referrers.h"

#include "core/base/progress.h"
#include "core/base/workers.h"

struct referrer_search {
    const struct traced_heap *heap;
    const uint64_t *targets;
    uint64_t *candidates;
    uint32_t holder;
    referrer_visitor *visit;
    void *context;
};

static bool may_refer(const struct referrer_search *search, uint32_t node) {
    const uint32_t *edges = node_edges(search->heap, node);
    for (uint32_t edge = graph_degree(search->heap->rows, node); edge-- > 0;) {
        if (bitmap_test(search->targets, edges[edge])) {
            return true;
        }
    }
    /* A weak reference has no edge to its referent. */
    return node_class(search->heap, node)->referent_strength >= STRENGTH_WEAK;
}

static struct error *find_candidates(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct referrer_search *search = context;
    for (uint32_t node = (uint32_t)larger(begin, 1); node < end; node++) {
        if (may_refer(search, node)) {
            bitmap_claim(search->candidates, node);
        }
    }
    progress_advance(end - begin);
    return NULL;
}

static struct error *visit_if_wanted(void *context, const struct java_reference *reference) {
    const struct referrer_search *search = context;
    const uint32_t target = object_graph_node(search->heap->graph, reference->target);
    return target != GRAPH_NO_NODE && bitmap_test(search->targets, target)
               ? search->visit(search->context, search->holder, reference)
               : NULL;
}

struct error *each_referrer(struct traced_heap *heap, const uint64_t *targets,
                            referrer_visitor *visit, void *context) {
    struct referrer_search search = {
        .heap = heap, .targets = targets, .visit = visit, .context = context};
    TRY(SCRATCH_SET(heap, search.candidates));
    progress_begin("finding referrers", heap->rows->node_count);
    struct error *error = workers_for(heap->rows->node_count, 1 << 16, find_candidates, &search);
    progress_end();
    TRY(error);
    FOR_EACH_NODE(node, heap, search.candidates) {
        search.holder = node;
        TRY(object_graph_each_reference(heap->graph, node, visit_if_wanted, &search));
    }
    return NULL;
}
