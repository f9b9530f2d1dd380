/* Traces the blocks in passes, from the surest roots to the least sure. A block belongs to the
 * first pass that reaches it, so a stale word cannot take a block from its real owner. */
#include "core/base/large.h"
#include "core/base/workers.h"
#include "ddr/analysis/native/native_graph_state.h"
#include "gpu/node_sets.h"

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
    uint64_t *claimed;    /* all of Java's */
    uint64_t *vm_blocks;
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
        FOR_EACH_MEMBER(node, tracer, tracer->claimed) {
            if ((graph->states[node] & pass->claimed) == pass->claimed) {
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

struct settlement {
    struct tracer *tracer;
    const struct pass *pass;
    bool has_one_owner;
    uint32_t owner;
};

/* Leaves marked only what the seeds led to. */
static struct error *settle_words(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct settlement settlement = *(const struct settlement *)context;
    const struct tracer *tracer = settlement.tracer;
    const uint8_t held = (uint8_t)settlement.pass->held;
    uint8_t *states = tracer->graph->states;
    uint32_t *owners = tracer->graph->owners;
    for (uint64_t word = begin; word < end; word++) {
        for (uint64_t bits = tracer->marks[word]; bits != 0; bits &= bits - 1) {
            states[lowest_node(word, bits)] = held;
            if (settlement.has_one_owner) {
                owners[lowest_node(word, bits)] = settlement.owner;
            }
        }
        tracer->vm_blocks[word] |= settlement.pass->from == FROM_VM ? tracer->marks[word] : 0;
        tracer->open[word] &= ~tracer->marks[word];
        tracer->marks[word] &= ~tracer->seeds[word];
    }
    return NULL;
}

/* Uses up the marks. */
static struct error *settle_marks(struct tracer *tracer, const struct pass *pass,
                                  const uint32_t *starts, size_t start_count) {
    struct native_graph *graph = tracer->graph;
    bool has_one_owner = true;
    for (size_t index = 0; index < start_count; index++) {
        has_one_owner &= graph->owners[starts[index]] == graph->owners[starts[0]];
    }
    struct settlement settlement = {tracer, pass, has_one_owner, graph->owners[starts[0]]};
    TRY(workers_for(tracer->words, NODE_GRAIN / 64, settle_words, &settlement));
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

static struct error *fill_sets(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct tracer *tracer = context;
    const struct native_heap *heap = tracer->graph->heap;
    const uint8_t *states = tracer->graph->states;
    for (uint64_t first = begin; first < end; first += 64) {
        uint64_t open = 0;
        for (uint32_t node = (uint32_t)larger(first, 1); node < smaller(first + 64, end); node++) {
            const bool is_open =
                node > heap->block_count || block_state_of(heap, node - 1) == BLOCK_USED;
            open |= (uint64_t)is_open << node % 64;
            if (states[node] == 0) {
                continue;
            }
            bitmap_set(tracer->claimed, node);
            if ((states[node] & RANK_EXACT) != 0 &&
                (states[node] & (RANK_LIVE | RANK_PENDING)) != 0) {
                bitmap_set(tracer->spoken_for, node);
            }
        }
        tracer->open[first / 64] = open;
    }
    return NULL;
}

static struct error *run_passes(struct tracer *tracer) {
    struct native_graph *graph = tracer->graph;
    uint64_t **sets[] = {&tracer->open,  &tracer->spoken_for, &tracer->claimed, &tracer->vm_blocks,
                         &tracer->seeds, &tracer->cut,        &tracer->marks};
    for (size_t index = 0; index < COUNT_OF(sets); index++) {
        TRY(LARGE_ALLOCATE(*sets[index], tracer->words, PURPOSE));
    }
    TRY(workers_for(graph->node_count, NODE_GRAIN, fill_sets, tracer));
    TRY(engine_open(&tracer->tracing->rows, graph->target->options.engine, tracer->tracing->notes,
                    &tracer->engine));
    for (size_t index = 0; index < COUNT_OF(passes); index++) {
        TRY(run_pass(tracer, &passes[index]));
        if (passes[index].held == HELD_JAVA && !passes[index].is_loose) {
            TRY(settle_contested_blocks(tracer->tracing, tracer->vm_blocks));
        }
    }
    graph->totals.engine = engine_name(tracer->engine);
    return find_lost_leaders(tracer);
}

struct error *trace_blocks(struct native_tracing *tracing) {
    struct tracer tracer = {.tracing = tracing,
                            .graph = tracing->graph,
                            .words = bitmap_words(tracing->graph->node_count)};
    struct error *error = run_passes(&tracer);
    engine_close(tracer.engine);
    large_free(tracer.open);
    large_free(tracer.spoken_for);
    large_free(tracer.vm_blocks);
    large_free(tracer.claimed);
    large_free(tracer.seeds);
    large_free(tracer.cut);
    large_free(tracer.marks);
    return error;
}
