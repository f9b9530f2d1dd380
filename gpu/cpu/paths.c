/* Breadth-first search, a level at a time. Within a level the lowest referrer wins, so the answer
 * does not depend on the workers' timing. */
#include <string.h>

#include "core/base/bitmap.h"
#include "core/base/large.h"
#include "core/base/progress.h"
#include "core/base/workers.h"
#include "gpu/cpu/cpu.h"
#include "gpu/cpu/subset.h"
#include "gpu/path_finder.h"

enum {
    LEVEL_GRAIN = 1 << 12, /* a level of fewer nodes is not worth starting threads for */
    SORTED_SHARE = 256,    /* a level with one node in this many is worth sorting */
    LONG_ROW = 1 << 16,
    OUTBOX_NODES = 1024,
    /* Beyond one node in this many, clearing them all is quicker than clearing each. */
    SPARSE_SHARE = 16,
};

struct search {
    const struct graph *graph;
    struct path_request request;
    uint32_t *previous;
    uint64_t *settled;    /* found in a level before the one that is being filled */
    uint64_t *wide_level; /* empty, but for a level that is being sorted */
    uint64_t *noted;      /* which of the two a level goes into */
    uint32_t *queue;      /* every level, one after the other */
    uint64_t queue_length;
    uint32_t *level;
    bool has_long_rows;
    uint32_t long_node;
};

/* Newly found nodes, which go to the queue many at a time. */
struct outbox {
    size_t count;
    uint32_t nodes[OUTBOX_NODES];
};

static void send(struct search *search, struct outbox *outbox) {
    const uint64_t place =
        __atomic_fetch_add(&search->queue_length, outbox->count, __ATOMIC_RELAXED);
    for (size_t index = 0; index < outbox->count; index++) {
        search->queue[place + index] = outbox->nodes[index];
    }
    outbox->count = 0;
}

static inline bool is_cut(const struct search *search, const uint32_t *edge) {
    const struct path_request *request = &search->request;
    return (request->cut_edges != NULL &&
            bitmap_test(request->cut_edges, (uint64_t)(edge - search->graph->edges))) ||
           (request->cut_nodes != NULL && bitmap_test(request->cut_nodes, *edge));
}

static inline void offer(struct search *search, uint32_t source, const uint32_t *edges,
                         uint64_t count, struct outbox *outbox) {
    for (const uint32_t *edge = edges; edge < edges + count; edge++) {
        if (edge + PREFETCH_DISTANCE < edges + count) {
            __builtin_prefetch(&search->previous[edge[PREFETCH_DISTANCE]], 1);
        }
        if (bitmap_test(search->settled, *edge) || is_cut(search, edge)) {
            continue;
        }
        uint32_t *previous = &search->previous[*edge];
        uint32_t best = __atomic_load_n(previous, __ATOMIC_RELAXED);
        while (source < best && !__atomic_compare_exchange_n(previous, &best, source, false,
                                                             __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        }
        if (best == GRAPH_NO_NODE) {
            outbox->nodes[outbox->count++] = *edge;
            if (outbox->count == OUTBOX_NODES) {
                send(search, outbox);
            }
        }
    }
}

/* Three loads depend on each other, so each is asked for a step before the next. */
PREFETCHER void look_ahead(const struct search *search, const uint32_t *nodes) {
    const struct graph *graph = search->graph;
    __builtin_prefetch(&graph->row_starts[nodes[PREFETCH_DISTANCE]]);
    __builtin_prefetch(graph->edges + graph_row_start(graph, nodes[PREFETCH_DISTANCE * 2 / 3]));
    const uint32_t near = nodes[PREFETCH_DISTANCE / 3];
    const uint32_t *edges = graph->edges + graph_row_start(graph, near);
    for (uint64_t index = smaller(graph_degree(graph, near), 8); index-- > 0;) {
        __builtin_prefetch(&search->settled[edges[index] / 64]);
        __builtin_prefetch(&search->previous[edges[index]], 1);
    }
}

static struct error *expand_nodes(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    struct search *search = context;
    const struct graph *graph = search->graph;
    struct outbox outbox;
    outbox.count = 0;
    for (uint64_t index = begin; index < end; index++) {
        if (index + PREFETCH_DISTANCE < end) {
            look_ahead(search, search->level + index);
        }
        const uint32_t node = search->level[index];
        const uint32_t degree = graph_degree(graph, node);
        if (degree > LONG_ROW) {
            __atomic_store_n(&search->has_long_rows, true, __ATOMIC_RELAXED);
        } else {
            offer(search, node, graph->edges + graph_row_start(graph, node), degree, &outbox);
        }
    }
    send(search, &outbox);
    return NULL;
}

static struct error *expand_long_row(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    struct search *search = context;
    const struct graph *graph = search->graph;
    const uint32_t *edges = graph->edges + graph_row_start(graph, search->long_node);
    struct outbox outbox = {0};
    offer(search, search->long_node, edges + begin, end - begin, &outbox);
    send(search, &outbox);
    return NULL;
}

static struct error *note_level(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct search *search = context;
    for (uint64_t index = begin; index < end; index++) {
        const uint32_t coming = search->level[smaller(index + PREFETCH_DISTANCE, end - 1)];
        __builtin_prefetch(&search->noted[coming / 64], 1);
        bitmap_claim(search->noted, search->level[index]);
    }
    return NULL;
}

static struct error *settle_words(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct search *search = context;
    for (uint64_t word = begin; word < end; word++) {
        search->settled[word] |= search->wide_level[word];
        search->wide_level[word] = 0;
    }
    return NULL;
}

/* In the order of the nodes, a wide level's rows are read as a stream. */
static struct error *expand_wide_level(struct search *search, uint64_t count) {
    const uint32_t node_count = search->graph->node_count;
    const bool sorts = count > node_count / SORTED_SHARE;
    search->noted = sorts ? search->wide_level : search->settled;
    TRY(workers_for(count, CPU_GRAIN, note_level, search));
    if (sorts) {
        TRY(list_set(search->wide_level, node_count, search->level));
        TRY(workers_for(bitmap_words(node_count), CPU_GRAIN, settle_words, search));
    }
    return workers_for(count, LEVEL_GRAIN, expand_nodes, search);
}

static struct error *expand_level(struct search *search, uint64_t count) {
    if (count <= LEVEL_GRAIN) {
        for (uint64_t index = 0; index < count; index++) {
            bitmap_set(search->settled, search->level[index]);
        }
        TRY(expand_nodes(search, 0, 0, count));
    } else {
        TRY(expand_wide_level(search, count));
    }
    for (uint64_t index = 0; search->has_long_rows && index < count; index++) {
        search->long_node = search->level[index];
        const uint32_t degree = graph_degree(search->graph, search->long_node);
        if (degree > LONG_ROW) {
            TRY(workers_for(degree, LEVEL_GRAIN, expand_long_row, search));
        }
    }
    search->has_long_rows = false;
    return NULL;
}

static struct error *settle_found(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct search *search = context;
    for (uint64_t node = begin; node < end; node++) {
        if (node == GRAPH_ROOT || search->previous[node] != GRAPH_NO_NODE) {
            bitmap_set(search->settled, node);
        }
    }
    return NULL;
}

/* `*met` remembers how many of the goals have been reached. */
static bool goals_are_met(const struct search *search, size_t *met) {
    const struct path_request *request = &search->request;
    while (*met < request->goal_count && search->previous[request->goals[*met]] != GRAPH_NO_NODE) {
        ++*met;
    }
    return *met > 0 && *met == request->goal_count;
}

/* Expands the level that begins here in the queue, and those that follow from it. */
static struct error *expand_queue(struct search *search, uint64_t begin) {
    uint64_t reported = begin;
    for (size_t met = 0; begin < search->queue_length && !goals_are_met(search, &met);) {
        const uint64_t end = search->queue_length;
        search->level = search->queue + begin;
        TRY(expand_level(search, end - begin));
        begin = end;
        if (end - reported >= CPU_GRAIN) {
            progress_advance(end - reported);
            reported = end;
            TRY(progress_check());
        }
    }
    return NULL;
}

struct error *path_finder_restart(struct path_finder *finder) {
    const uint32_t node_count = finder->graph->node_count;
    if (!bitmap_test(finder->reached, GRAPH_ROOT) ||
        finder->queue_length > node_count / SPARSE_SHARE) {
        TRY(cpu_fill(finder->previous, node_count, GRAPH_NO_NODE));
        memset(finder->reached, 0, bitmap_words(node_count) * sizeof(*finder->reached));
        bitmap_set(finder->reached, GRAPH_ROOT);
        finder->queue_length = 0;
    }
    while (finder->queue_length > 0) {
        const uint32_t node = finder->queue[--finder->queue_length];
        finder->previous[node] = GRAPH_NO_NODE;
        bitmap_clear(finder->reached, node);
    }
    return NULL;
}

struct error *path_finder_extend(struct path_finder *finder, const struct path_request *request) {
    struct search search = {.graph = finder->graph,
                            .request = *request,
                            .previous = finder->previous,
                            .settled = finder->reached,
                            .wide_level = finder->spare_set,
                            .queue = finder->queue,
                            .queue_length = finder->queue_length,
                            .level = request->frontier};
    struct error *error = expand_level(&search, request->frontier_count);
    error = error != NULL ? error : expand_queue(&search, finder->queue_length);
    finder->queue_length = search.queue_length;
    return error;
}

static struct error *run(struct search *search, const uint32_t *frontier) {
    static const char purpose[] = "the search for shortest paths";
    const uint32_t node_count = search->graph->node_count;
    TRY(LARGE_ALLOCATE(search->settled, bitmap_words(node_count), purpose));
    TRY(LARGE_ALLOCATE(search->wide_level, bitmap_words(node_count), purpose));
    TRY(LARGE_ALLOCATE(search->queue, node_count, purpose));
    TRY(workers_for(node_count, CPU_GRAIN, settle_found, search));
    memcpy(search->queue, frontier, search->queue_length * sizeof(*frontier));
    return expand_queue(search, 0);
}

struct error *cpu_finish_paths(const struct graph *graph, const uint32_t *frontier,
                               size_t frontier_count, uint32_t *previous) {
    struct search search = {.graph = graph, .previous = previous, .queue_length = frontier_count};
    struct error *error = run(&search, frontier);
    large_free(search.settled);
    large_free(search.wide_level);
    large_free(search.queue);
    return error;
}

struct error *cpu_shortest_paths(const struct graph *graph, uint32_t *previous) {
    TRY(cpu_fill(previous, graph->node_count, GRAPH_NO_NODE));
    return cpu_finish_paths(graph, (const uint32_t[]){GRAPH_ROOT}, 1, previous);
}
