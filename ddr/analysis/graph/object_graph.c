#include "ddr/analysis/graph/object_graph.h"

#include "core/base/bitmap.h"
#include "core/base/large.h"
#include "ddr/analysis/graph/object_graph_state.h"
#include "ddr/analysis/graph/saved_graph.h"

static struct error *build_graph(void *owner, void *product, struct notes *notes) {
    struct object_graph *graph = product;
    TRY(target_vm(owner, &graph->vm));
    return saved_graph_load(owner, graph, notes) ? NULL : object_graph_build(graph, notes);
}

static void release_graph(void *product) {
    saved_graph_close(product);
    object_graph_release(product);
}

static const struct lazy_recipe graph_recipe = {sizeof(struct object_graph), build_graph,
                                                release_graph};

bool target_graph_is_at_hand(struct target *target) {
    if (lazy_peek(&target->lazies, &graph_recipe) != NULL) {
        return true;
    }
    struct object_graph trial = {.vm = target->vm};
    struct notes unused = {0};
    const bool is_saved = saved_graph_load(target, &trial, &unused);
    release_graph(&trial);
    notes_free(&unused);
    return is_saved;
}

static struct error *open_engine(void *owner, void *product, struct notes *notes) {
    struct target *target = owner;
    struct object_graph *graph = NULL;
    TRY(lazy_get(&target->lazies, &graph_recipe, target, notes, &graph));
    return engine_open(&graph->rows, target->options.engine, notes, product);
}

static void close_engine(void *product) {
    struct engine **engine = product;
    if (*engine != NULL) {
        engine_close(*engine);
    }
}

static const struct lazy_recipe engine_recipe = {sizeof(struct engine *), open_engine,
                                                 close_engine};

static struct error *trace_live_nodes(void *owner, void *product, struct notes *notes) {
    struct target *target = owner;
    uint64_t **live = product;
    struct object_graph *graph = NULL;
    struct engine **engine = NULL;
    TRY(lazy_get(&target->lazies, &graph_recipe, target, notes, &graph));
    TRY(lazy_get(&target->lazies, &engine_recipe, target, notes, &engine));
    TRY(LARGE_ALLOCATE(*live, bitmap_words(graph->rows.node_count), "the marks"));
    if (saved_graph_find_live(target, graph, *live)) {
        return NULL;
    }
    return engine_trace(*engine, &(struct trace_request){0}, *live, notes);
}

static void release_live_nodes(void *product) {
    large_free(*(uint64_t **)product);
}

static const struct lazy_recipe live_recipe = {sizeof(uint64_t *), trace_live_nodes,
                                               release_live_nodes};

/* A dead object may refer to one that has been collected, so only the reachable ones matter. */
static struct error *note_broken_nodes(struct target *target, const struct object_graph *graph,
                                       struct notes *notes) {
    if (!graph->vm->operations->heap->holds_every_object) {
        notes_warn(notes, "some references lead to objects that the dump leaves out");
        return NULL;
    }
    uint64_t **live = NULL;
    TRY(lazy_get(&target->lazies, &live_recipe, target, notes, &live));
    uint64_t count = 0;
    for (uint64_t word = 0; word < bitmap_words(graph->rows.node_count); word++) {
        count += (uint64_t)__builtin_popcountll(graph->broken_nodes[word] & (*live)[word]);
    }
    if (count > 0) {
        notes_gap(notes,
                  "%" PRIu64 " reachable object%s to something that is no object, so more may be "
                  "reachable: !verify lists the damage",
                  count, count == 1 ? " refers" : "s refer");
    }
    return NULL;
}

struct error *target_graph(struct target *target, struct notes *notes,
                           struct object_graph **graph) {
    TRY(lazy_get(&target->lazies, &graph_recipe, target, notes, graph));
    return (*graph)->broken_nodes != NULL && notes != NULL
               ? note_broken_nodes(target, *graph, notes)
               : NULL;
}

struct error *target_engine(struct target *target, struct notes *notes, struct engine **engine) {
    struct object_graph *graph = NULL;
    struct engine **opened = NULL;
    TRY(target_graph(target, notes, &graph));
    TRY(lazy_get(&target->lazies, &engine_recipe, target, notes, &opened));
    *engine = *opened;
    return NULL;
}

struct error *target_live_nodes(struct target *target, struct notes *notes, const uint64_t **live) {
    struct object_graph *graph = NULL;
    uint64_t **traced = NULL;
    TRY(target_graph(target, notes, &graph));
    TRY(lazy_get(&target->lazies, &live_recipe, target, notes, &traced));
    *live = *traced;
    return NULL;
}

const struct graph *object_graph_rows(const struct object_graph *graph) {
    return &graph->rows;
}

uint64_t object_graph_bytes(const struct object_graph *graph) {
    return graph->total_bytes;
}

uint32_t object_graph_node(const struct object_graph *graph, uint64_t address) {
    return node_index_node(&graph->index, address);
}

struct error *object_graph_require_node(const struct object_graph *graph, uint64_t address,
                                        uint32_t *node) {
    *node = object_graph_node(graph, address);
    if (*node == GRAPH_NO_NODE) {
        return error_at(ERROR_NOT_FOUND, address,
                        "no object of the heap starts at " ADDRESS_FORMAT ": try !whatis", address);
    }
    return NULL;
}

uint32_t object_graph_node_from(const struct object_graph *graph, uint64_t address) {
    return node_index_node_from(&graph->index, address);
}

uint64_t object_graph_address(const struct object_graph *graph, uint32_t node) {
    return node != GRAPH_ROOT ? node_index_address(&graph->index, node) : 0;
}

const struct root *object_graph_roots(const struct object_graph *graph, size_t *count) {
    *count = graph->roots.count;
    return graph->roots.items;
}

const uint64_t *object_graph_broken_nodes(const struct object_graph *graph) {
    return graph->broken_nodes;
}

struct error *object_graph_each_reference(struct object_graph *graph, uint32_t node,
                                          reference_visitor *visit, void *context) {
    struct java_object object;
    TRY(vm_object_at(graph->vm, object_graph_address(graph, node), &object));
    TRY(vm_each_reference(graph->vm, &object, visit, context));
    for (size_t number = object_graph_holdings_before(graph, node);
         number < graph->holdings.count && graph->holdings.items[number].holder == node; number++) {
        const struct holding *holding = &graph->holdings.items[number];
        const struct java_reference reference = {
            .target = object_graph_address(graph, holding->target),
            .label = holding->label,
        };
        TRY(visit(context, &reference));
    }
    return NULL;
}
