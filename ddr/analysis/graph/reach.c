#include "ddr/analysis/graph/reach.h"

#include "core/base/bitmap.h"
#include "core/base/large.h"
#include "core/base/progress.h"
#include "core/base/workers.h"
#include "ddr/analysis/graph/live_census.h"

struct referent_search {
    struct object_graph *graph;
    const struct class_list *classes;
    enum strength strength;
    uint64_t *edges;
    uint32_t node;
};

/* If a strong field holds the referent too, the row names it twice, and one edge stays. */
static struct error *cut_referent(void *context, const struct java_reference *reference) {
    const struct referent_search *search = context;
    if (reference->strength == search->strength) {
        const struct graph *rows = object_graph_rows(search->graph);
        const uint32_t referent = object_graph_node(search->graph, reference->target);
        const uint64_t end = graph_row_start(rows, search->node + 1);
        uint64_t edge = graph_row_start(rows, search->node);
        while (edge < end && rows->edges[edge] != referent) {
            edge++;
        }
        if (edge < end) {
            bitmap_claim(search->edges, edge);
        }
    }
    return NULL;
}

static struct error *cut_referents(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    struct referent_search search = *(const struct referent_search *)context;
    const struct graph *rows = object_graph_rows(search.graph);
    for (search.node = (uint32_t)larger(begin, 1); search.node < end; search.node++) {
        const uint32_t class_index = graph_shape(rows, search.node)->class_index;
        if (search.classes->items[class_index]->referent_strength == search.strength) {
            TRY(object_graph_each_reference(search.graph, search.node, cut_referent, &search));
        }
    }
    return NULL;
}

struct error *target_mark_referent_edges(struct target *target, enum strength strength,
                                         struct notes *notes, uint64_t *edges) {
    struct vm *vm = NULL;
    struct referent_search search = {.strength = strength};
    search.edges = edges;
    TRY(target_vm(target, &vm));
    TRY(vm_classes(vm, notes, &search.classes));
    TRY(target_graph(target, notes, &search.graph));
    return workers_for(object_graph_rows(search.graph)->node_count, 1 << 16, cut_referents,
                       &search);
}

static struct error *find_soft_edges(void *owner, void *product, struct notes *notes) {
    uint64_t **edges = product;
    struct object_graph *graph = NULL;
    TRY(target_graph(owner, notes, &graph));
    TRY(LARGE_ALLOCATE(*edges, bitmap_words(object_graph_rows(graph)->edge_count),
                       "the soft references"));
    return target_mark_referent_edges(owner, STRENGTH_SOFT, notes, *edges);
}

static void release_bitmap(void *product) {
    large_free(*(uint64_t **)product);
}

struct error *target_soft_edges(struct target *target, struct notes *notes,
                                const uint64_t **edges) {
    static const struct lazy_recipe recipe = {sizeof(uint64_t *), find_soft_edges, release_bitmap};
    uint64_t **found = NULL;
    TRY(lazy_get(&target->lazies, &recipe, target, notes, &found));
    *edges = *found;
    return NULL;
}

static struct error *trace_strong_nodes(void *owner, void *product, struct notes *notes) {
    uint64_t **marks = product;
    struct object_graph *graph = NULL;
    struct engine *engine = NULL;
    struct trace_request request = {0};
    TRY(target_graph(owner, notes, &graph));
    TRY(target_engine(owner, notes, &engine));
    TRY(target_soft_edges(owner, notes, &request.cut_edges));
    TRY(LARGE_ALLOCATE(*marks, bitmap_words(object_graph_rows(graph)->node_count), "the marks"));
    return engine_trace(engine, &request, *marks, notes);
}

struct error *target_nodes_alive(struct target *target, enum liveness liveness, struct notes *notes,
                                 const uint64_t **nodes) {
    static const struct lazy_recipe recipe = {sizeof(uint64_t *), trace_strong_nodes,
                                              release_bitmap};
    *nodes = NULL;
    if (liveness == LIVENESS_STRONG) {
        uint64_t **strong = NULL;
        TRY(lazy_get(&target->lazies, &recipe, target, notes, &strong));
        *nodes = *strong;
    }
    return liveness == LIVENESS_LIVE ? target_live_nodes(target, notes, nodes) : NULL;
}

struct tracing {
    struct object_graph *graph;
    struct engine *engine;
    struct trace_request request;
    VECTOR(uint32_t) starts;
    uint64_t *marks;
};

static struct error *total_of_marks(const struct tracing *tracing, struct notes *notes,
                                    struct total *sum) {
    const uint32_t class_count = object_graph_rows(tracing->graph)->class_count;
    struct total *totals = allocate(class_count, sizeof(*totals));
    struct error *error = engine_class_totals(tracing->engine, tracing->marks, NULL, totals, notes);
    *sum = (struct total){0};
    for (uint32_t class_index = 0; class_index < class_count; class_index++) {
        sum->objects += totals[class_index].objects;
        sum->bytes += totals[class_index].bytes;
    }
    free(totals);
    return error;
}

/* Bounds the trace, and counts all that lies within the bounds. */
static struct error *apply_range(struct tracing *tracing, const struct reach_request *request,
                                 struct notes *notes, struct total *within) {
    const uint32_t node_count = object_graph_rows(tracing->graph)->node_count;
    const uint32_t first = object_graph_node_from(tracing->graph, request->low);
    const uint32_t end = object_graph_node_from(tracing->graph, request->high);
    if (first == 1 && end == node_count) {
        *within = (struct total){node_count - 1, object_graph_bytes(tracing->graph)};
        return NULL;
    }
    tracing->request.first_node = first;
    tracing->request.end_node = end;
    for (uint32_t node = first; node < end; node++) {
        bitmap_set(tracing->marks, node);
    }
    return total_of_marks(tracing, notes, within);
}

static struct error *apply_starts(struct tracing *tracing, const struct address_list *starts) {
    static const uint32_t no_starts[1];
    for (size_t number = 0; number < starts->count; number++) {
        uint32_t node = 0;
        TRY(object_graph_require_node(tracing->graph, starts->items[number], &node));
        VECTOR_PUSH(&tracing->starts, node);
    }
    tracing->request.starts = starts->count > 0 ? tracing->starts.items : no_starts;
    tracing->request.start_count = starts->count;
    return NULL;
}

static struct error *trace(struct target *target, const struct reach_request *request,
                           struct tracing *tracing, struct notes *notes, struct reach *reach) {
    TRY(target_graph(target, notes, &tracing->graph));
    TRY(target_engine(target, notes, &tracing->engine));
    TRY(LARGE_ALLOCATE(tracing->marks, bitmap_words(object_graph_rows(tracing->graph)->node_count),
                       "the marks"));
    if (request->starts != NULL) {
        TRY(apply_starts(tracing, request->starts));
    }
    if (request->strong) {
        TRY(target_soft_edges(target, notes, &tracing->request.cut_edges));
    }
    struct total within;
    TRY(apply_range(tracing, request, notes, &within));
    const double started = monotonic_seconds();
    TRY(engine_trace(tracing->engine, &tracing->request, tracing->marks, notes));
    reach->seconds = monotonic_seconds() - started;
    reach->edges = object_graph_rows(tracing->graph)->edge_count;
    reach->engine = engine_name(tracing->engine);
    TRY(total_of_marks(tracing, notes, &reach->reached));
    reach->unreached = (struct total){within.objects - reach->reached.objects,
                                      within.bytes - reach->reached.bytes};
    return NULL;
}

struct error *target_reach(struct target *target, const struct reach_request *request,
                           struct notes *notes, struct reach *reach) {
    const struct live_census *census = NULL;
    if (request->starts == NULL && !request->strong && request->low == 0 &&
        request->high == UINT64_MAX) {
        TRY(target_live_census(target, notes, &census));
    }
    if (census != NULL) {
        const struct total dead = {census->all.objects - census->live.objects,
                                   census->all.bytes - census->live.bytes};
        *reach = (struct reach){census->live, dead, census->edges, "cpu", census->seconds};
        return NULL;
    }
    struct tracing tracing = {0};
    struct error *error = trace(target, request, &tracing, notes, reach);
    VECTOR_FREE(&tracing.starts);
    large_free(tracing.marks);
    return error;
}
