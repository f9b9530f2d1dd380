#include "ddr/analysis/retention/path_search.h"

#include <string.h>

#include "core/base/large.h"
#include "core/base/progress.h"
#include "ddr/analysis/graph/reach.h"
#include "ddr/analysis/retention/root_path.h"

/* A search uses up the edges of one rank before it takes any of the next. */
enum edge_rank {
    RANK_ORDINARY,
    RANK_PASSING,
    RANK_DOUBTFUL,
    RANK_SOFT,
    RANK_FINAL,
};

enum {
    LOOK_AHEAD = 16, /* nodes of the queue, for each load that depends on another */
    /* Beyond one node in this many, clearing them all is quicker than clearing each. */
    SPARSE_SHARE = 16,
    ROWS_BETWEEN_CHECKS = 256,
};

bool root_is_last_resort(const struct root *root) {
    return root->conservative || root->kind == ROOT_CODE || root->kind == ROOT_FINALIZER;
}

static enum edge_rank rank_of_root(const struct root *root, enum path_preference preference) {
    const bool passes =
        root->kind == ROOT_FRAME || root->kind == ROOT_JNI_LOCAL || root->kind == ROOT_MONITOR;
    return root->kind == ROOT_FINALIZER            ? RANK_FINAL
           : root_is_last_resort(root)             ? RANK_DOUBTFUL
           : passes && preference == PATHS_LASTING ? RANK_PASSING
                                                   : RANK_ORDINARY;
}

static enum edge_rank rank_of_referent(const struct traced_heap *heap, uint32_t node) {
    const enum strength strength = node_class(heap, node)->referent_strength;
    return strength == STRENGTH_SOFT    ? RANK_SOFT
           : strength == STRENGTH_FINAL ? RANK_FINAL
                                        : RANK_ORDINARY;
}

static struct error *mark_last_resorts(struct traced_heap *heap, uint64_t *edges) {
    size_t root_count = 0;
    const struct root *roots = object_graph_roots(heap->graph, &root_count);
    for (size_t index = 0; index < root_count; index++) {
        if (root_is_last_resort(&roots[index])) {
            bitmap_set(edges, index);
        }
    }
    TRY(target_mark_referent_edges(heap->target, STRENGTH_SOFT, heap->notes, edges));
    return target_mark_referent_edges(heap->target, STRENGTH_FINAL, heap->notes, edges);
}

struct error *last_resort_edges(struct traced_heap *heap, const uint64_t **edges) {
    if (heap->last_resorts == NULL) {
        TRY(LARGE_ALLOCATE(heap->last_resorts, bitmap_words(heap->rows->edge_count), "the paths"));
        TRY(mark_last_resorts(heap, heap->last_resorts));
    }
    *edges = heap->last_resorts;
    return NULL;
}

static struct error *prepare(struct path_search *search) {
    struct traced_heap *heap = search->cut->heap;
    memset(search->previous, 0xff, heap->rows->node_count * sizeof(*search->previous));
    TRY(last_resort_edges(heap, &search->last_resorts));
    TRY(SCRATCH_SET(heap, search->visited));
    return SCRATCH_ARRAY(heap, search->queue, heap->rows->node_count, "the paths");
}

struct error *path_search_open(const struct cut *cut, enum path_preference preference,
                               struct path_search *search) {
    *search = (struct path_search){.cut = cut, .preference = preference};
    TRY(SCRATCH_ARRAY(cut->heap, search->previous, cut->heap->rows->node_count, "the paths"));
    return prepare(search);
}

static inline void follow(struct path_search *search, uint32_t holder, uint64_t edge) {
    const struct cut *cut = search->cut;
    const uint32_t node = cut->heap->rows->edges[edge];
    if (!bitmap_test(search->visited, node) &&
        (cut->edges == NULL || !bitmap_test(cut->edges, edge)) &&
        (cut->nodes == NULL || !bitmap_test(cut->nodes, node))) {
        bitmap_set(search->visited, node);
        search->previous[node] = holder;
        search->queue[search->reached++] = node;
    }
}

static inline void follow_row(struct path_search *search, uint32_t node, enum edge_rank worst) {
    const struct traced_heap *heap = search->cut->heap;
    const uint64_t start = graph_row_start(heap->rows, node);
    const uint64_t end = start + graph_degree(heap->rows, node);
    for (uint64_t edge = start; edge < end; edge++) {
        if (!bitmap_test(search->last_resorts, edge) || rank_of_referent(heap, node) <= worst) {
            follow(search, node, edge);
        }
    }
}

/* A node's row start, its row and what that leads to are each asked for a step before the next. */
static inline __attribute__((always_inline)) void look_ahead(const struct path_search *search,
                                                             const uint32_t *nodes) {
    const struct cut *cut = search->cut;
    const struct graph *rows = cut->heap->rows;
    __builtin_prefetch(&rows->row_starts[nodes[(size_t)3 * LOOK_AHEAD]]);
    const uint64_t coming = graph_row_start(rows, nodes[(size_t)2 * LOOK_AHEAD]);
    __builtin_prefetch(&rows->edges[coming]);
    __builtin_prefetch(&search->last_resorts[coming / 64]);
    __builtin_prefetch(&(cut->edges != NULL ? cut->edges : search->last_resorts)[coming / 64]);
    /* Reading into the next row is quicker than asking where this one ends. */
    const uint64_t first = graph_row_start(rows, nodes[LOOK_AHEAD]);
    for (uint64_t edge = first; edge < first + 3; edge++) {
        const uint32_t target = rows->edges[smaller(edge, rows->edge_count - 1)];
        __builtin_prefetch(&search->visited[target / 64]);
        __builtin_prefetch(&search->previous[target], 1);
    }
}

/* Takes the edges of this rank that lead out of what has been reached. */
static void admit_rank(struct path_search *search, enum edge_rank rank) {
    const struct traced_heap *heap = search->cut->heap;
    size_t root_count = 0;
    const struct root *roots = object_graph_roots(heap->graph, &root_count);
    const uint64_t reached_before = search->reached;
    for (size_t index = 0; index < root_count; index++) {
        if (rank_of_root(&roots[index], search->preference) == rank) {
            follow(search, GRAPH_ROOT, index);
        }
    }
    for (uint64_t place = 0; rank >= RANK_SOFT && place < reached_before; place++) {
        if (rank_of_referent(heap, search->queue[place]) == rank) {
            follow_row(search, search->queue[place], rank);
        }
    }
}

/* `*met` remembers how many of the goals have been reached. */
static bool goals_are_met(const struct path_search *search, const struct node_list *goals,
                          size_t *met) {
    while (goals != NULL && *met < goals->count &&
           bitmap_test(search->visited, goals->items[*met])) {
        ++*met;
    }
    return goals != NULL && *met == goals->count;
}

static void forget_paths(struct path_search *search) {
    const uint32_t node_count = search->cut->heap->rows->node_count;
    if (search->reached > node_count / SPARSE_SHARE) {
        memset(search->previous, 0xff, node_count * sizeof(*search->previous));
        memset(search->visited, 0, bitmap_words(node_count) * sizeof(*search->visited));
        search->reached = 0;
    }
    while (search->reached > 0) {
        const uint32_t node = search->queue[--search->reached];
        search->previous[node] = GRAPH_NO_NODE;
        bitmap_clear(search->visited, node);
    }
}

/* Follows the rows of the queue from `head` on, for a while. Returns the new head. */
static uint64_t advance(struct path_search *search, uint64_t head, enum edge_rank rank) {
    struct path_search local = *search; /* so that stores to its arrays do not reload it */
    for (const uint64_t stop = head + ROWS_BETWEEN_CHECKS; head < smaller(local.reached, stop);
         head++) {
        if (head + (size_t)3 * LOOK_AHEAD < local.reached) {
            look_ahead(&local, local.queue + head);
        }
        follow_row(&local, local.queue[head], rank);
    }
    search->reached = local.reached;
    return head;
}

struct error *path_search_run(struct path_search *search, const struct node_list *goals) {
    forget_paths(search);
    progress_begin("finding other paths", 0);
    uint64_t head = 0;
    size_t met = 0;
    for (enum edge_rank rank = RANK_ORDINARY;
         rank <= RANK_FINAL && !goals_are_met(search, goals, &met); rank++) {
        admit_rank(search, rank);
        while (head < search->reached && !goals_are_met(search, goals, &met) &&
               !progress_cancelled()) {
            head = advance(search, head, rank);
        }
    }
    progress_end();
    return progress_check();
}

/* Whether the step to `node` may be of a rank that the search would have put off. */
static bool step_is_poor(struct traced_heap *heap, enum path_preference preference, uint32_t holder,
                         uint32_t node) {
    return (holder == GRAPH_ROOT ? rank_of_root(root_of_node(heap, node), preference)
                                 : rank_of_referent(heap, holder)) != RANK_ORDINARY;
}

/* `checked` may be null. With it, paths that share steps are not walked twice. */
static bool path_is_poor(struct traced_heap *heap, enum path_preference preference,
                         const uint32_t *previous, uint32_t node, uint64_t *checked) {
    for (; previous[node] != GRAPH_NO_NODE && (checked == NULL || bitmap_claim(checked, node));
         node = previous[node]) {
        if (step_is_poor(heap, preference, previous[node], node)) {
            return true;
        }
    }
    return false;
}

/* This runs on one thread and is not saved, so it is only for when the engine's paths are poor. */
static struct error *ranked_paths(struct traced_heap *heap, enum path_preference preference,
                                  const uint32_t **previous) {
    uint32_t **kept = preference == PATHS_LASTING ? &heap->lasting_paths : &heap->short_paths;
    if (*kept == NULL) {
        const size_t scratch_before = heap->scratch.count;
        const struct cut nothing = {.heap = heap};
        TRY(LARGE_ALLOCATE(*kept, heap->rows->node_count, "the paths"));
        struct path_search search = {.cut = &nothing, .preference = preference, .previous = *kept};
        TRY(prepare(&search));
        TRY(path_search_run(&search, NULL));
        traced_heap_release_scratch(heap, scratch_before);
    }
    *previous = *kept;
    return NULL;
}

struct error *best_path(struct traced_heap *heap, enum path_preference preference, uint32_t node,
                        const uint32_t **previous) {
    TRY(traced_heap_paths(heap, previous));
    return path_is_poor(heap, preference, *previous, node, NULL)
               ? ranked_paths(heap, preference, previous)
               : NULL;
}

struct error *best_paths(struct traced_heap *heap, enum path_preference preference,
                         const uint64_t *wanted, const uint32_t **previous) {
    uint64_t *checked = NULL;
    TRY(traced_heap_paths(heap, previous));
    TRY(SCRATCH_SET(heap, checked));
    FOR_EACH_NODE(node, heap, wanted) {
        if (path_is_poor(heap, preference, *previous, node, checked)) {
            return ranked_paths(heap, preference, previous);
        }
    }
    return NULL;
}

struct error *best_paths_around(const struct cut *cut, const uint64_t *wanted,
                                const uint32_t **previous) {
    const uint32_t node_count = cut->heap->rows->node_count;
    if (cut->edges == NULL && bitmap_next(cut->nodes, 0, node_count) >= node_count) {
        return best_paths(cut->heap, PATHS_SHORT, wanted, previous);
    }
    struct path_search search;
    TRY(path_search_open(cut, PATHS_SHORT, &search));
    *previous = search.previous;
    return path_search_run(&search, NULL);
}
