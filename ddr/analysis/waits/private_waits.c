/* A latch, or a CompletableFuture that is completed by hand, does not record who is to release it.
 * But only a thread that can reach it can. So if nothing leads to it except the frames of a pool's
 * workers and the tasks in that pool's queue, it is up to the pool. Showing that takes the object
 * graph, and so is tried only when every worker of a pool with a backlog waits. */
#include "core/base/bitmap.h"
#include "core/base/progress.h"
#include "ddr/analysis/graph/object_graph.h"
#include "ddr/analysis/waits/survey.h"

enum {
    /* A task reaches its latch in about five steps, and each costs a pass over the graph. */
    MOST_STEPS = 12
};

struct reach {
    const struct object_graph *graph;
    const struct graph *rows;
    uint64_t *leads;   /* the nodes from which an awaited object is reached */
    uint64_t *newest;  /* those of the latest step */
    uint64_t *in_pool; /* the queued tasks and the workers' Threads, at which the search stops */
    uint64_t *queued;
    bool meets_task;
};

static bool is_unexplained(const struct wait *wait) {
    return wait->holders == NULL && wait->object != 0 &&
           (wait->kind == WAIT_LATCH || wait->kind == WAIT_FUTURE || wait->kind == WAIT_SEMAPHORE ||
            wait->kind == WAIT_BARRIER || wait->kind == WAIT_QUEUE);
}

static struct wait *wait_of(const struct survey *survey, const struct pool *pool, size_t worker) {
    return address_map_get(&survey->by_thread, (uintptr_t)pool->threads.items[worker]);
}

static bool is_suspect(const struct survey *survey, const struct pool *pool) {
    size_t unexplained = 0;
    for (size_t index = 0; index < pool->threads.count; index++) {
        const struct wait *wait = wait_of(survey, pool, index);
        if (wait->is_idle || (wait->holders == NULL && !is_unexplained(wait))) {
            return false;
        }
        unexplained += is_unexplained(wait);
    }
    return pool->backlog > 0 && !pool->is_scheduled && unexplained > 0;
}

static void mark(const struct reach *reach, uint64_t *bitmap, uint64_t address) {
    const uint32_t node = object_graph_node(reach->graph, address);
    if (node != GRAPH_NO_NODE) {
        bitmap_set(bitmap, node);
    }
}

static bool refers_to_newest(const struct reach *reach, uint32_t node) {
    const uint32_t *edges = &reach->rows->edges[graph_row_start(reach->rows, node)];
    for (uint64_t edge = graph_degree(reach->rows, node); edge-- > 0;) {
        if (bitmap_test(reach->newest, edges[edge])) {
            return true;
        }
    }
    return false;
}

/* Returns whether it found a referrer outside the pool. Node 0 stands for the roots. */
static bool step_back(struct reach *reach) {
    const size_t words = bitmap_words(reach->rows->node_count);
    uint64_t *found = allocate(words, sizeof(*found));
    bool grew = false;
    for (uint32_t node = 1; node < reach->rows->node_count; node++) {
        if (bitmap_test(reach->leads, node) || !refers_to_newest(reach, node)) {
            continue;
        }
        reach->meets_task |= bitmap_test(reach->queued, node);
        if (!bitmap_test(reach->in_pool, node)) {
            bitmap_set(reach->leads, node);
            bitmap_set(found, node);
            grew = true;
        }
    }
    free(reach->newest);
    reach->newest = found;
    return grew;
}

static bool has_outside_root(const struct survey *survey, const struct reach *reach,
                             const struct pool *pool) {
    size_t count = 0;
    const struct root *roots = object_graph_roots(reach->graph, &count);
    const uint32_t *nodes = &reach->rows->edges[graph_row_start(reach->rows, 0)];
    for (size_t index = 0; index < count; index++) {
        if (bitmap_test(reach->leads, nodes[index])) {
            const struct wait *wait =
                address_map_get(&survey->by_thread, (uintptr_t)roots[index].thread);
            if (wait == NULL || wait->pool != pool) {
                return true;
            }
        }
    }
    return false;
}

static bool is_private(const struct survey *survey, const struct object_graph *graph,
                       const struct pool_state *state) {
    const struct pool *pool = &state->pool;
    struct reach reach = {.graph = graph, .rows = object_graph_rows(graph)};
    uint64_t **const bitmaps[] = {&reach.leads, &reach.newest, &reach.in_pool, &reach.queued};
    for (size_t index = 0; index < COUNT_OF(bitmaps); index++) {
        *bitmaps[index] = allocate(bitmap_words(reach.rows->node_count), sizeof(uint64_t));
    }
    struct address_list tasks = {0};
    pool_queued_tasks(&survey->probe, state, &tasks);
    for (size_t index = 0; index < tasks.count; index++) {
        mark(&reach, reach.in_pool, tasks.items[index]);
        mark(&reach, reach.queued, tasks.items[index]);
    }
    VECTOR_FREE(&tasks);
    for (size_t index = 0; index < pool->threads.count; index++) {
        const struct wait *wait = wait_of(survey, pool, index);
        mark(&reach, reach.in_pool, wait->thread->object);
        mark(&reach, reach.leads, is_unexplained(wait) ? wait->object : 0);
        mark(&reach, reach.newest, is_unexplained(wait) ? wait->object : 0);
    }
    bool grew = true;
    bool escapes = false;
    for (size_t step = 0; step < MOST_STEPS && grew && !escapes; step++) {
        grew = step_back(&reach);
        escapes = has_outside_root(survey, &reach, pool);
    }
    for (size_t index = 0; index < COUNT_OF(bitmaps); index++) {
        free(*bitmaps[index]);
    }
    return !grew && !escapes && reach.meets_task;
}

static struct error *examine_pool(struct survey *survey, struct pool_state *state) {
    /* With a root or an object missing, anything may reach the latch. */
    struct notes notes = {0};
    struct object_graph *graph = NULL;
    struct error *error =
        notes_absorb(&notes, target_graph(survey->target, &notes, &graph), "heap");
    const bool is_whole = error == NULL && !notes.partial && !survey->lacks_threads;
    notes_free(&notes);
    if (!is_whole || !is_private(survey, graph, state)) {
        return error;
    }
    for (size_t index = 0; index < state->pool.threads.count; index++) {
        struct wait *wait = wait_of(survey, &state->pool, index);
        if (is_unexplained(wait)) {
            wait->holders = pool_workers(survey, state, HOLDERS_WORKERS);
            wait->on = arena_format(&survey->arena, "%s, left to tasks that are queued in its pool",
                                    wait->on);
        }
    }
    return progress_check();
}

struct error *find_private_waits(struct survey *survey) {
    for (size_t index = 0; index < survey->pools.list.count; index++) {
        struct pool *pool = survey->pools.list.items[index];
        if (!pool->of_connections && is_suspect(survey, pool)) {
            TRY(examine_pool(survey, (struct pool_state *)pool));
        }
    }
    return NULL;
}
