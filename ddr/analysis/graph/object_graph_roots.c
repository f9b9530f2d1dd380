/* The edges that come from outside objects' fields: roots, recorded or inferred, and holdings. */
#include <string.h>

#include "core/base/bitmap.h"
#include "core/base/large.h"
#include "core/base/progress.h"
#include "core/base/workers.h"
#include "ddr/analysis/graph/object_graph_state.h"

struct root_search {
    struct object_graph *graph;
    uint64_t lost_count;
    struct root first_lost;
};

static struct error *add_root(void *context, const struct root *root) {
    struct root_search *search = context;
    struct object_graph *graph = search->graph;
    if (node_index_node(&graph->index, root->object) != GRAPH_NO_NODE) {
        struct root kept = *root;
        kept.detail = root->detail != NULL ? arena_string(&graph->arena, root->detail) : NULL;
        VECTOR_PUSH(&graph->roots, kept);
    } else if (!root->conservative && search->lost_count++ == 0) {
        search->first_lost = *root;
    }
    return NULL;
}

static struct error *add_holding(void *context, uint64_t holder, uint64_t target,
                                 const char *label) {
    struct object_graph *graph = context;
    const struct holding holding = {node_index_node(&graph->index, holder),
                                    node_index_node(&graph->index, target), label};
    if (holding.holder != GRAPH_NO_NODE && holding.target != GRAPH_NO_NODE) {
        VECTOR_PUSH(&graph->holdings, holding);
    }
    return NULL;
}

static int compare_holdings(const void *left_item, const void *right_item) {
    const struct holding *left = left_item;
    const struct holding *right = right_item;
    return left->holder != right->holder ? compare_unsigned(left->holder, right->holder)
                                         : compare_unsigned(left->target, right->target);
}

struct error *object_graph_find_roots(struct object_graph *graph, struct notes *notes) {
    struct vm *vm = graph->vm;
    const struct root_operations *roots = vm->operations->roots;
    struct root_search search = {.graph = graph};
    TRY(roots->each_root(vm, add_root, &search, notes));
    if (search.lost_count > 0) {
        (vm->operations->heap->holds_every_object ? notes_gap : notes_warn)(
            notes, "%" PRIu64 " of the roots lead to no object, the first (%s) to " ADDRESS_FORMAT,
            search.lost_count, root_kind_name(search.first_lost.kind), search.first_lost.object);
    }
    if (roots->each_holding != NULL) {
        TRY(roots->each_holding(vm, add_holding, graph, notes));
    }
    VECTOR_SORT(&graph->holdings, compare_holdings);
    return NULL;
}

size_t object_graph_holdings_before(const struct object_graph *graph, uint32_t node) {
    size_t low = 0;
    size_t high = graph->holdings.count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (graph->holdings.items[middle].holder < node) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

struct referrer_search {
    const struct graph *rows;
    uint64_t *referred;
};

static struct error *mark_referred(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct referrer_search *search = context;
    for (uint32_t node = (uint32_t)begin; node < end; node++) {
        const uint32_t *row = &search->rows->edges[graph_row_start(search->rows, node)];
        const uint32_t degree = graph_degree(search->rows, node);
        for (uint32_t edge = 0; edge < degree; edge++) {
            if (row[edge] != node) {
                bitmap_claim(search->referred, row[edge]);
            }
        }
    }
    return NULL;
}

/* Node 0's row comes first, so lengthening it moves every other. */
static struct error *rewrite_root_row(struct object_graph *graph) {
    struct graph *rows = &graph->rows;
    const uint64_t recorded = graph_degree(rows, GRAPH_ROOT);
    const uint64_t added = graph->roots.count - recorded;
    uint32_t *edges = NULL;
    TRY(LARGE_ALLOCATE(edges, rows->edge_count + added, "the reference graph"));
    for (size_t root = 0; root < graph->roots.count; root++) {
        edges[root] = node_index_node(&graph->index, graph->roots.items[root].object);
    }
    memcpy(edges + recorded + added, rows->edges + recorded,
           (rows->edge_count - recorded) * sizeof(*edges));
    large_free(rows->edges);
    rows->edges = edges;
    rows->edge_count += added;
    /* Downwards, so that a block's start changes only after its rows have been read. */
    for (uint32_t node = rows->node_count; node > GRAPH_ROOT; node--) {
        graph_set_row_start(rows, node, graph_row_start(rows, node) + added);
    }
    return NULL;
}

struct flood {
    const struct graph *rows;
    uint64_t *reached;
    uint32_t *pending;
};

static void flood_from(const struct flood *flood, uint32_t start) {
    size_t count = 0;
    bitmap_set(flood->reached, start);
    flood->pending[count++] = start;
    while (count > 0) {
        const uint32_t node = flood->pending[--count];
        const uint32_t *row = &flood->rows->edges[graph_row_start(flood->rows, node)];
        for (uint32_t edge = 0; edge < graph_degree(flood->rows, node); edge++) {
            if (!bitmap_test(flood->reached, row[edge])) {
                bitmap_set(flood->reached, row[edge]);
                flood->pending[count++] = row[edge];
            }
        }
    }
}

static void add_inferred(struct object_graph *graph, uint32_t node, const char *detail) {
    VECTOR_PUSH(&graph->roots, (struct root){.object = node_index_address(&graph->index, node),
                                             .kind = ROOT_INFERRED,
                                             .detail = detail});
}

/* Whatever is still unreached hangs from cycles, as a doubly linked list in a local does. A start
 * is reached by no start before it, so going backwards keeps just one for each topmost cycle. */
static struct error *infer_cycles(struct object_graph *graph, const struct flood *flood) {
    const uint32_t node_count = graph->rows.node_count;
    struct flood trial = *flood;
    TRY(LARGE_ALLOCATE(trial.reached, 2 * bitmap_words(node_count), "inferring roots"));
    uint64_t *starts = trial.reached + bitmap_words(node_count);
    memcpy(trial.reached, flood->reached, bitmap_words(node_count) * sizeof(*trial.reached));
    for (uint32_t node = 1; node < node_count; node++) {
        if (!bitmap_test(trial.reached, node)) {
            bitmap_set(starts, node);
            flood_from(&trial, node);
        }
    }
    for (uint32_t node = node_count - 1; node > GRAPH_ROOT; node--) {
        if (bitmap_test(starts, node) && !bitmap_test(flood->reached, node)) {
            add_inferred(graph, node, "in a cycle that nothing else refers to");
            flood_from(flood, node);
        }
    }
    large_free(trial.reached);
    return NULL;
}

static struct error *infer(struct object_graph *graph, struct referrer_search *search,
                           struct flood *flood) {
    const uint32_t node_count = graph->rows.node_count;
    TRY(LARGE_ALLOCATE(search->referred, bitmap_words(node_count), "inferring roots"));
    TRY(LARGE_ALLOCATE(flood->reached, bitmap_words(node_count), "inferring roots"));
    TRY(LARGE_ALLOCATE(flood->pending, node_count, "inferring roots"));
    TRY(workers_for(node_count, 1 << 16, mark_referred, search));
    flood_from(flood, GRAPH_ROOT);
    for (uint32_t node = 1; node < node_count; node++) {
        if (!bitmap_test(search->referred, node)) {
            add_inferred(graph, node, "nothing refers to it");
            flood_from(flood, node);
        }
    }
    return infer_cycles(graph, flood);
}

struct error *object_graph_infer_roots(struct object_graph *graph, struct notes *notes) {
    struct referrer_search search = {.rows = &graph->rows};
    struct flood flood = {.rows = &graph->rows};
    progress_begin("inferring roots", 0);
    struct error *error = infer(graph, &search, &flood);
    large_free(search.referred);
    large_free(flood.reached);
    large_free(flood.pending);
    notes_warn(notes, "roots are inferred, since the dump lacks them: each object or cycle that "
                      "nothing refers to counts as one");
    return error != NULL ? error : rewrite_root_row(graph);
}
