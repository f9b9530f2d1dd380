/* Traces the blocks in passes, from the surest roots to the least sure. A block belongs to the
 * first pass that reaches it, so a stale word cannot take a block from its real owner. */
#include "core/base/large.h"
#include "core/base/progress.h"
#include "ddr/analysis/native/native_graph_state.h"
#include "gpu/graph_memory.h"

#define PURPOSE "the owners of blocks"

struct pass {
    enum held held;
    enum {
        FROM_LIBRARIES,
        FROM_VM,
        FROM_UNSURE,
        FROM_CLAIMS,
    } from;
    bool is_loose;   /* it follows every link, also out of the blocks that it had before */
    uint8_t claimed; /* for FROM_CLAIMS: the bits that a rank must have */
};

/* The first two stop at a block to which a reachable Java object has an exact pointer. */
static const struct pass passes[] = {
    {HELD_NATIVE, FROM_LIBRARIES, false, 0},
    {HELD_NATIVE, FROM_VM, false, 0},
    {HELD_JAVA, FROM_CLAIMS, false, RANK_LIVE | RANK_EXACT},
    {HELD_GARBAGE, FROM_CLAIMS, false, RANK_EXACT},
    {HELD_JAVA, FROM_CLAIMS, true, RANK_LIVE},
    {HELD_NATIVE, FROM_UNSURE, true, 0},
    {HELD_GARBAGE, FROM_CLAIMS, true, RANK_CLAIMED},
};

struct tracer {
    struct native_tracing *tracing;
    struct native_graph *graph;
    struct engine *engine;
    uint64_t words;       /* of a set of nodes */
    uint64_t *open;       /* used, and not yet reached */
    uint64_t *spoken_for; /* Java's exact and reachable claims */
    uint64_t *seeds;
    uint64_t *cut;
    uint64_t *marks;
};

#define FOR_EACH_MEMBER(node, tracer, set)                                                         \
    for (uint32_t node = (uint32_t)bitmap_next(set, 0, (tracer)->graph->node_count);               \
         node < (tracer)->graph->node_count;                                                       \
         node = (uint32_t)bitmap_next(set, node + 1, (tracer)->graph->node_count))

static void add_seed(struct tracer *tracer, uint32_t node, uint32_t owner) {
    if (!bitmap_test(tracer->cut, node) && !bitmap_test(tracer->seeds, node)) {
        bitmap_set(tracer->seeds, node);
        tracer->graph->owners[node] = owner;
    }
}

/* Earlier passes followed every other link, so whatever is still open lies behind a loose one. */
static void add_loose_seeds(struct tracer *tracer, enum held held) {
    const struct graph *rows = &tracer->tracing->rows;
    const uint64_t *loose = tracer->tracing->loose_edges;
    uint32_t node = 1;
    for (uint64_t edge = bitmap_next(loose, 0, rows->edge_count); edge < rows->edge_count;
         edge = bitmap_next(loose, edge + 1, rows->edge_count)) {
        if (bitmap_test(tracer->open, rows->edges[edge])) {
            while (graph_row_start(rows, node + 1) <= edge) {
                node++;
            }
            if (node_held(tracer->graph, node) == held) {
                add_seed(tracer, rows->edges[edge],
                         held == HELD_NATIVE ? OWNER_UNSURE : tracer->graph->owners[node]);
            }
        }
    }
}

static void find_seeds(struct tracer *tracer, const struct pass *pass) {
    const struct native_graph *graph = tracer->graph;
    const bool yields_to_java = pass->held == HELD_NATIVE && !pass->is_loose;
    for (uint64_t word = 0; word < tracer->words; word++) {
        tracer->cut[word] = ~tracer->open[word] | (yields_to_java ? tracer->spoken_for[word] : 0);
        tracer->seeds[word] = 0;
    }
    if (pass->from == FROM_LIBRARIES) {
        for (uint32_t index = 0; index < graph->variables.count; index++) {
            add_seed(tracer, graph->variables.items[index].node, index);
        }
    } else if (pass->from == FROM_CLAIMS) {
        FOR_EACH_MEMBER(node, tracer, tracer->open) {
            const uint8_t rank = graph->states[node];
            if ((rank & pass->claimed) == pass->claimed) {
                add_seed(tracer, node, graph->owners[node]);
            }
        }
    } else {
        const bool is_vm = pass->from == FROM_VM;
        const uint64_t *roots = is_vm ? tracer->tracing->vm_roots : tracer->tracing->unsure_roots;
        FOR_EACH_MEMBER(node, tracer, roots) {
            add_seed(tracer, node, is_vm ? OWNER_VM : OWNER_UNSURE);
        }
    }
    if (pass->is_loose) {
        add_loose_seeds(tracer, pass->held);
    }
}

/* Gives `first`'s owner to the nodes of `unowned` that it leads to, and takes them out of that set.
 * Each node is pushed once, which bounds the stack. */
static void spread_owner(const struct tracer *tracer, uint32_t first, bool is_loose,
                         uint64_t *unowned, uint32_t *stack) {
    const struct graph *rows = &tracer->tracing->rows;
    uint32_t *owners = tracer->graph->owners;
    uint64_t depth = 0;
    for (uint32_t node = first;; node = stack[--depth]) {
        const uint64_t start = graph_row_start(rows, node);
        for (uint64_t edge = start; edge < start + graph_degree(rows, node); edge++) {
            const uint32_t target = rows->edges[edge];
            if (bitmap_test(unowned, target) &&
                (is_loose || !bitmap_test(tracer->tracing->loose_edges, edge))) {
                bitmap_clear(unowned, target);
                owners[target] = owners[first];
                stack[depth++] = target;
            }
        }
        if (depth == 0) {
            return;
        }
    }
}

static uint64_t count_members(const struct tracer *tracer, const uint64_t *set) {
    uint64_t count = 0;
    for (uint64_t word = 0; word < tracer->words; word++) {
        count += (uint64_t)__builtin_popcountll(set[word]);
    }
    return count;
}

/* Uses up the marks. */
static struct error *settle_marks(struct tracer *tracer, const struct pass *pass,
                                  const uint32_t *starts, size_t start_count) {
    struct native_graph *graph = tracer->graph;
    bool has_one_owner = true;
    for (size_t index = 0; index < start_count; index++) {
        has_one_owner &= graph->owners[starts[index]] == graph->owners[starts[0]];
    }
    const uint32_t first_owner = graph->owners[starts[0]];
    FOR_EACH_MEMBER(node, tracer, tracer->marks) {
        graph->states[node] = (uint8_t)pass->held;
        graph->owners[node] = has_one_owner ? first_owner : graph->owners[node];
    }
    for (uint64_t word = 0; word < tracer->words; word++) {
        tracer->open[word] &= ~tracer->marks[word];
        tracer->marks[word] &= ~tracer->seeds[word];
    }
    if (has_one_owner) {
        return NULL;
    }
    uint32_t *stack = NULL;
    TRY(LARGE_ALLOCATE(stack, count_members(tracer, tracer->marks), PURPOSE));
    for (size_t index = 0; index < start_count; index++) {
        spread_owner(tracer, starts[index], pass->is_loose, tracer->marks, stack);
    }
    large_free(stack);
    return NULL;
}

static struct error *run_pass(struct tracer *tracer, const struct pass *pass) {
    find_seeds(tracer, pass);
    const uint64_t count = count_members(tracer, tracer->seeds);
    if (count == 0) {
        return NULL;
    }
    uint32_t *starts = NULL;
    TRY(LARGE_ALLOCATE(starts, count, PURPOSE));
    struct trace_request request = {.starts = starts,
                                    .cut_nodes = tracer->cut,
                                    .cut_edges =
                                        pass->is_loose ? NULL : tracer->tracing->loose_edges};
    FOR_EACH_MEMBER(node, tracer, tracer->seeds) {
        starts[request.start_count++] = node;
    }
    struct error *error =
        engine_trace(tracer->engine, &request, tracer->marks, tracer->tracing->notes);
    error = error != NULL ? error : settle_marks(tracer, pass, starts, count);
    large_free(starts);
    return error;
}

/* A lost block that another lost one points at is part of that one's leak. Those that nothing
 * points at go first; what is left then are cycles. */
static struct error *find_lost_leaders(struct tracer *tracer) {
    const struct graph *rows = &tracer->tracing->rows;
    uint64_t *pointed_at = tracer->marks;
    uint32_t *stack = NULL;
    TRY(LARGE_ALLOCATE(stack, count_members(tracer, tracer->open), PURPOSE));
    memset(pointed_at, 0, tracer->words * sizeof(*pointed_at));
    FOR_EACH_MEMBER(node, tracer, tracer->open) {
        for (uint64_t edge = graph_row_start(rows, node); edge < graph_row_start(rows, node + 1);
             edge++) {
            bitmap_set(pointed_at, rows->edges[edge]);
        }
    }
    for (int round = 0; round < 2; round++) {
        FOR_EACH_MEMBER(node, tracer, tracer->open) {
            if (round == 1 || !bitmap_test(pointed_at, node)) {
                bitmap_clear(tracer->open, node);
                tracer->graph->owners[node] = node;
                spread_owner(tracer, node, true, tracer->open, stack);
            }
        }
    }
    large_free(stack);
    return NULL;
}

static struct error *run_passes(struct tracer *tracer) {
    struct native_graph *graph = tracer->graph;
    uint64_t **sets[] = {&tracer->open, &tracer->spoken_for, &tracer->seeds, &tracer->cut,
                         &tracer->marks};
    for (size_t index = 0; index < COUNT_OF(sets); index++) {
        TRY(LARGE_ALLOCATE(*sets[index], tracer->words, PURPOSE));
    }
    for (uint32_t node = 1; node < graph->node_count; node++) {
        const uint8_t rank = graph->states[node];
        if (node > graph->heap->block_count ||
            block_state_of(graph->heap, node - 1) == BLOCK_USED) {
            bitmap_set(tracer->open, node);
        }
        if ((rank & RANK_EXACT) != 0 && (rank & (RANK_LIVE | RANK_PENDING)) != 0) {
            bitmap_set(tracer->spoken_for, node);
        }
    }
    TRY(engine_open(&tracer->tracing->rows, graph->target->options.engine, tracer->tracing->notes,
                    &tracer->engine));
    for (size_t index = 0; index < COUNT_OF(passes); index++) {
        TRY(run_pass(tracer, &passes[index]));
    }
    graph->totals.engine = engine_name(tracer->engine);
    return find_lost_leaders(tracer);
}

static struct error *trace_blocks(struct native_tracing *tracing) {
    struct tracer tracer = {.tracing = tracing,
                            .graph = tracing->graph,
                            .words = bitmap_words(tracing->graph->node_count)};
    struct error *error = run_passes(&tracer);
    engine_close(tracer.engine);
    large_free(tracer.open);
    large_free(tracer.spoken_for);
    large_free(tracer.seeds);
    large_free(tracer.cut);
    large_free(tracer.marks);
    return error;
}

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

static void add_up(struct native_graph *graph) {
    const struct native_heap *heap = graph->heap;
    for (size_t index = 0; index < heap->runs.count; index++) {
        const struct block_run *run = &heap->runs.items[index];
        for (uint32_t number = run->first_block; number < run->end_block; number++) {
            const struct block block = block_in_run(heap, run, number);
            struct total *total = block.state == BLOCK_USED
                                      ? &graph->totals.used[shown_held(graph, number + 1)]
                                      : &graph->totals.free;
            total->objects += block.state != BLOCK_UNREAD;
            total->bytes += block.state != BLOCK_UNREAD ? block.bytes : 0;
        }
    }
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
    add_up(graph);
    return NULL;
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
