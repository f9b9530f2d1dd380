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

/* All but the finder's `previous`. */
static struct error *prepare(struct path_search *search) {
    struct traced_heap *heap = search->cut->heap;
    search->finder.graph = heap->rows;
    TRY(last_resort_edges(heap, &search->last_resorts));
    TRY(SCRATCH_ARRAY(heap, search->closed_edges, bitmap_words(heap->rows->edge_count),
                      "the paths"));
    TRY(SCRATCH_SET(heap, search->finder.reached));
    TRY(SCRATCH_SET(heap, search->finder.spare_set));
    return SCRATCH_ARRAY(heap, search->finder.queue, heap->rows->node_count, "the paths");
}

struct error *path_search_open(const struct cut *cut, enum path_preference preference,
                               struct path_search *search) {
    *search = (struct path_search){.cut = cut, .preference = preference};
    TRY(SCRATCH_ARRAY(cut->heap, search->finder.previous, cut->heap->rows->node_count,
                      "the paths"));
    return prepare(search);
}

/* Closes the roots, the last resorts and the cut. */
static struct error *restart(struct path_search *search) {
    const struct cut *cut = search->cut;
    for (uint64_t word = 0; word < bitmap_words(cut->heap->rows->edge_count); word++) {
        search->closed_edges[word] =
            search->last_resorts[word] | (cut->edges != NULL ? cut->edges[word] : 0);
    }
    for (uint32_t edge = 0; edge < graph_degree(cut->heap->rows, GRAPH_ROOT); edge++) {
        bitmap_set(search->closed_edges, edge);
    }
    return path_finder_restart(&search->finder);
}

static bool is_cut(const struct path_search *search, uint64_t edge) {
    return search->cut->edges != NULL && bitmap_test(search->cut->edges, edge);
}

static void open_roots(struct path_search *search, enum edge_rank rank) {
    size_t root_count = 0;
    const struct root *roots = object_graph_roots(search->cut->heap->graph, &root_count);
    for (size_t index = 0; index < root_count; index++) {
        if (rank_of_root(&roots[index], search->preference) == rank && !is_cut(search, index)) {
            bitmap_clear(search->closed_edges, index);
        }
    }
}

/* Adds to `frontier` the Reference objects of this rank that have been reached. Each has one such
 * edge. */
static void open_referents(struct path_search *search, enum edge_rank rank,
                           struct node_list *frontier) {
    const struct traced_heap *heap = search->cut->heap;
    const uint64_t end = heap->rows->edge_count;
    for (uint64_t edge =
             bitmap_next(search->last_resorts, graph_degree(heap->rows, GRAPH_ROOT), end);
         edge < end; edge = bitmap_next(search->last_resorts, edge + 1, end)) {
        const uint32_t node =
            is_cut(search, edge) ? GRAPH_ROOT : graph_edge_source(heap->rows, edge);
        if (node != GRAPH_ROOT && rank_of_referent(heap, node) == rank) {
            bitmap_clear(search->closed_edges, edge);
            if (bitmap_test(search->finder.reached, node)) {
                VECTOR_PUSH(frontier, node);
            }
        }
    }
}

static bool have_paths(const struct path_search *search, const struct node_list *goals) {
    for (size_t index = 0; index < goals->count; index++) {
        if (search->finder.previous[goals->items[index]] == GRAPH_NO_NODE) {
            return false;
        }
    }
    return goals->count > 0;
}

/* Opens the edges of one rank after another, and follows all that is open. */
static struct error *follow_ranks(struct path_search *search, enum edge_rank first,
                                  enum edge_rank last, const struct node_list *goals) {
    struct error *error = NULL;
    for (enum edge_rank rank = first; rank <= last && error == NULL && !have_paths(search, goals);
         rank++) {
        struct node_list frontier = {0};
        VECTOR_PUSH(&frontier, GRAPH_ROOT);
        open_roots(search, rank);
        if (rank >= RANK_SOFT) {
            open_referents(search, rank, &frontier);
        }
        const struct path_request request = {frontier.items,       frontier.count,
                                             search->closed_edges, search->cut->nodes,
                                             goals->items,         goals->count};
        error = path_finder_extend(&search->finder, &request);
        VECTOR_FREE(&frontier);
    }
    return error;
}

struct error *path_search_run(struct path_search *search, const struct node_list *goals) {
    TRY(restart(search));
    progress_begin("finding other paths", search->cut->heap->rows->node_count);
    struct error *error = follow_ranks(search, RANK_ORDINARY, RANK_FINAL,
                                       goals != NULL ? goals : &(struct node_list){0});
    progress_end();
    return error;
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

static struct error *follow_all_ranks(struct path_search *search, uint64_t *firmly_held) {
    const struct node_list no_goals = {0};
    TRY(restart(search));
    TRY(follow_ranks(search, RANK_ORDINARY, RANK_PASSING, &no_goals));
    memcpy(firmly_held, search->finder.reached,
           bitmap_words(search->finder.graph->node_count) * sizeof(*firmly_held));
    return follow_ranks(search, RANK_DOUBTFUL, RANK_FINAL, &no_goals);
}

static struct error *find_ranked_paths(struct traced_heap *heap, enum path_preference preference,
                                       struct ranked_paths *paths) {
    TRY(LARGE_ALLOCATE(paths->previous, heap->rows->node_count, "the paths"));
    TRY(LARGE_ALLOCATE(paths->firmly_held, bitmap_words(heap->rows->node_count), "the paths"));
    const struct cut nothing = {.heap = heap};
    struct path_search search = {
        .cut = &nothing, .preference = preference, .finder.previous = paths->previous};
    TRY(prepare(&search));
    progress_begin("finding the best paths", heap->rows->node_count);
    struct error *error = follow_all_ranks(&search, paths->firmly_held);
    progress_end();
    return error;
}

struct error *all_best_paths(struct traced_heap *heap, enum path_preference preference,
                             const struct ranked_paths **paths) {
    struct ranked_paths *kept =
        preference == PATHS_LASTING ? &heap->lasting_paths : &heap->short_paths;
    *paths = kept;
    if (kept->previous != NULL) {
        return NULL;
    }
    const size_t scratch_before = heap->scratch.count;
    struct error *error = find_ranked_paths(heap, preference, kept);
    traced_heap_release_scratch(heap, scratch_before);
    if (error != NULL) {
        ranked_paths_free(kept);
    }
    return error;
}

/* These are not saved in the index, so they are only for when the engine's paths are poor. */
static struct error *ranked_paths(struct traced_heap *heap, enum path_preference preference,
                                  const uint32_t **previous) {
    const struct ranked_paths *paths = NULL;
    TRY(all_best_paths(heap, preference, &paths));
    *previous = paths->previous;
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
    *previous = search.finder.previous;
    return path_search_run(&search, NULL);
}
