#include "core/base/large.h"
#include "core/base/workers.h"
#include "ddr/analysis/native/native_graph_state.h"
#include "gpu/graph_memory.h"

#define PURPOSE "the owners of blocks"

static struct error *add_java(struct native_tracing *tracing) {
    struct native_graph *graph = tracing->graph;
    struct traced_heap heap;
    struct error *error = traced_heap_open(graph->target, tracing->notes, &heap);
    error = error != NULL ? error : find_java_claims(tracing, &heap);
    if (error == NULL) {
        graph->objects = heap.graph;
        graph->classes = heap.classes;
    } else {
        memset(graph->states, 0, graph->node_count);
    }
    traced_heap_close(&heap);
    return notes_absorb(tracing->notes, error, "what Java objects hold is not known");
}

static enum held shown_held(const struct native_graph *graph, uint32_t node) {
    const enum held held = node_held(graph, node);
    return held == HELD_NOTHING && graph->objects == NULL ? HELD_UNKNOWN : held;
}

static void add_total(struct total *sum, struct total part) {
    __atomic_fetch_add(&sum->objects, part.objects, __ATOMIC_RELAXED);
    __atomic_fetch_add(&sum->bytes, part.bytes, __ATOMIC_RELAXED);
}

static struct error *add_up(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    struct native_graph *graph = context;
    const struct block_run *run = block_run_of(graph->heap, (uint32_t)begin);
    struct native_totals totals = {0};
    for (uint32_t number = (uint32_t)begin; number < end; number++) {
        run += number == run->end_block;
        const struct block block = block_in_run(graph->heap, run, number);
        if (block.state != BLOCK_UNREAD) {
            struct total *total = block.state == BLOCK_USED
                                      ? &totals.used[shown_held(graph, number + 1)]
                                      : &totals.free;
            total->objects++;
            total->bytes += block.bytes;
        }
    }
    for (size_t held = 0; held < COUNT_OF(totals.used); held++) {
        add_total(&graph->totals.used[held], totals.used[held]);
    }
    add_total(&graph->totals.free, totals.free);
    return NULL;
}

static struct error *fill_graph(struct native_tracing *tracing) {
    struct native_graph *graph = tracing->graph;
    TRY(target_process(graph->target, &graph->process));
    TRY(process_native_heap(graph->process, tracing->notes, &graph->heap));
    TRY(native_heap_require_blocks(graph->heap));
    find_java_mappings(graph);
    const uint64_t node_count = 1 + (uint64_t)graph->heap->block_count + graph->mappings.count;
    if (node_count >= LINK_LOOSE) {
        return error_create(ERROR_LIMIT, "more than %" PRIu32 " blocks cannot be traced",
                            LINK_LOOSE);
    }
    graph->node_count = (uint32_t)node_count;
    TRY(LARGE_ALLOCATE(graph->states, node_count, PURPOSE));
    TRY(LARGE_ALLOCATE(graph->owners, node_count, PURPOSE));
    TRY(LARGE_ALLOCATE(tracing->vm_roots, bitmap_words(node_count), PURPOSE));
    TRY(LARGE_ALLOCATE(tracing->unsure_roots, bitmap_words(node_count), PURPOSE));
    TRY(add_java(tracing));
    TRY(find_native_roots(tracing));
    TRY(find_block_edges(tracing));
    TRY(trace_blocks(tracing));
    graph->totals.edges = tracing->rows.edge_count;
    graph->totals.knows_java = graph->objects != NULL;
    return workers_for(graph->heap->block_count, NODE_GRAIN, add_up, graph);
}

static struct error *build_graph(void *owner, void *product, struct notes *notes) {
    struct native_tracing tracing = {.graph = product, .notes = notes};
    tracing.graph->target = owner;
    struct error *error = fill_graph(&tracing);
    graph_free(&tracing.rows);
    large_free(tracing.loose_edges);
    large_free(tracing.vm_roots);
    large_free(tracing.unsure_roots);
    return error;
}

static void release_graph(void *product) {
    struct native_graph *graph = product;
    VECTOR_FREE(&graph->mappings);
    VECTOR_FREE(&graph->variables);
    large_free(graph->states);
    large_free(graph->owners);
}

struct error *target_native_graph(struct target *target, struct notes *notes,
                                  const struct native_graph **graph) {
    static const struct lazy_recipe recipe = {sizeof(struct native_graph), build_graph,
                                              release_graph};
    return lazy_get(&target->lazies, &recipe, target, notes, graph);
}

const char *held_name(enum held held) {
    static const char *const names[] = {[HELD_NOTHING] = "nothing",
                                        [HELD_NATIVE] = "native",
                                        [HELD_JAVA] = "java",
                                        [HELD_GARBAGE] = "garbage",
                                        [HELD_UNKNOWN] = NULL};
    return names[held];
}

const struct native_heap *native_graph_heap(const struct native_graph *graph) {
    return graph->heap;
}

const struct native_totals *native_graph_totals(const struct native_graph *graph) {
    return &graph->totals;
}

struct held_block native_graph_block(const struct native_graph *graph, uint32_t number) {
    struct held_block held = {.block = native_heap_block(graph->heap, number)};
    const uint32_t owner = graph->owners[number + 1];
    held.held = held.block.state == BLOCK_USED ? shown_held(graph, number + 1) : HELD_UNKNOWN;
    if (held.held == HELD_JAVA) {
        const struct shape *shape = graph_shape(object_graph_rows(graph->objects), owner);
        held.owner = object_graph_address(graph->objects, owner);
        held.owner_class = graph->classes->items[shape->class_index];
    } else if (held.held == HELD_NATIVE && owner < OWNER_UNSURE) {
        held.variable = graph->variables.items[owner].address;
    }
    return held;
}

struct address_range node_memory(const struct native_graph *graph, uint32_t node) {
    const struct java_mapping *mapping = node_mapping(graph, node);
    if (mapping != NULL) {
        return node_held(graph, node) != HELD_NOTHING ? mapping->range : (struct address_range){0};
    }
    const struct block block = native_heap_block(graph->heap, node - 1);
    return (struct address_range){block.address,
                                  block.address + (block.state == BLOCK_USED ? block.bytes : 0)};
}

void native_graph_each_ownership(const struct native_graph *graph, ownership_visitor *visit,
                                 void *context) {
    for (uint32_t node = 1; node < graph->node_count; node++) {
        if (node_held(graph, node) == HELD_JAVA || node_held(graph, node) == HELD_GARBAGE) {
            const struct address_range memory = node_memory(graph, node);
            visit(context, graph->owners[node], memory.end - memory.start);
        }
    }
}
