#include "ddr/analysis/graph/referrers.h"

#include "core/base/progress.h"
#include "core/base/workers.h"
#include "ddr/analysis/graph/referrer_index.h"

enum {
    MOST_LOOKED_UP = 64 /* for more targets, a pass over the graph is as quick */
};

struct referrer_search {
    const struct traced_heap *heap;
    const uint64_t *targets;
    struct node_list few_targets; /* all of them, where there is an index */
    struct referrer_index *index; /* or null */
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

static bool list_few_targets(struct referrer_search *search) {
    FOR_EACH_NODE(node, search->heap, search->targets) {
        if (search->few_targets.count == MOST_LOOKED_UP) {
            return false;
        }
        VECTOR_PUSH(&search->few_targets, node);
    }
    return true;
}

static struct error *mark_candidates(struct referrer_search *search) {
    if (search->index != NULL) {
        for (size_t place = 0; place < search->few_targets.count; place++) {
            referrer_index_mark_holders(search->index, search->few_targets.items[place],
                                        search->candidates);
        }
        return NULL;
    }
    const uint32_t node_count = search->heap->rows->node_count;
    progress_begin("finding referrers", node_count);
    struct error *error = workers_for(node_count, 1 << 16, find_candidates, search);
    progress_end();
    return error;
}

static struct error *visit_candidates(struct referrer_search *search) {
    FOR_EACH_NODE(node, search->heap, search->candidates) {
        search->holder = node;
        TRY(search->index != NULL
                ? referrer_index_each_reference(search->index, node, &search->few_targets,
                                                visit_if_wanted, search)
                : object_graph_each_reference(search->heap->graph, node, visit_if_wanted, search));
    }
    return NULL;
}

struct error *each_referrer(struct traced_heap *heap, const uint64_t *targets,
                            referrer_visitor *visit, void *context) {
    struct referrer_search search = {
        .heap = heap, .targets = targets, .visit = visit, .context = context};
    TRY(SCRATCH_SET(heap, search.candidates));
    search.index = list_few_targets(&search) ? referrer_index_if_due(heap) : NULL;
    struct error *error = mark_candidates(&search);
    error = error != NULL ? error : visit_candidates(&search);
    VECTOR_FREE(&search.few_targets);
    return error;
}
