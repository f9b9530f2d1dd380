#include "gpu/cpu/flood.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "core/base/large.h"
#include "core/base/progress.h"
#include "core/base/vector.h"
#include "core/base/workers.h"

enum {
    BATCH_NODES = 64,
    THIN_BATCH = BATCH_NODES / 4,
    LONG_ROW = FLOOD_BATCH_EDGES / 2,
    STACK_NODES = 4 * FLOOD_BATCH_EDGES,
    WORTH_SHARING = 2 * BATCH_NODES,
    REPORT_EDGES = 1 << 18,
};

/* Work that belongs to no worker yet. */
struct pool {
    const struct flood *flood;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint32_t *nodes;
    size_t node_count;
    size_t capacity;
    VECTOR(struct span) long_rows;
    uint32_t busy_workers;
    atomic_bool hungry;
    atomic_bool stocked;
    struct error *failure; /* ends the flood, once the busy workers have drained their stacks */
};

struct worker {
    struct pool *pool;
    size_t depth;
    uint64_t unreported_edges;
    uint32_t stack[STACK_NODES];
};

/* Called with the lock held. */
static bool take_stock(struct pool *pool) {
    const bool stocked = pool->node_count > 0 || pool->long_rows.count > 0;
    atomic_store_explicit(&pool->stocked, stocked, memory_order_relaxed);
    return stocked;
}

/* Called with the lock held, after adding to the pool. */
static void announce_and_unlock(struct pool *pool) {
    take_stock(pool);
    atomic_store_explicit(&pool->hungry, false, memory_order_relaxed);
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
}

/* The pool is usually tiny, so it grows on demand instead of reserving room for every node. */
static struct error *add_nodes(struct pool *pool, const uint32_t *nodes, size_t count) {
    if (pool->nodes == NULL || pool->node_count + count > pool->capacity) {
        const size_t capacity = 2 * (pool->node_count + count) + STACK_NODES;
        uint32_t *roomier = NULL;
        TRY(LARGE_ALLOCATE(roomier, capacity, "the objects waiting to be traced"));
        if (pool->nodes != NULL) {
            memcpy(roomier, pool->nodes, pool->node_count * sizeof(*nodes));
        }
        large_free(pool->nodes);
        pool->nodes = roomier;
        pool->capacity = capacity;
    }
    memcpy(pool->nodes + pool->node_count, nodes, count * sizeof(*nodes));
    pool->node_count += count;
    return NULL;
}

/* The older half goes: it lies nearer the roots, so more hangs from it. */
static void share_half(struct worker *worker) {
    struct pool *pool = worker->pool;
    const size_t given = worker->depth / 2;
    pthread_mutex_lock(&pool->lock);
    if (pool->failure == NULL) {
        pool->failure = add_nodes(pool, worker->stack, given);
    }
    announce_and_unlock(pool);
    worker->depth -= given;
    memmove(worker->stack, worker->stack + given, worker->depth * sizeof(uint32_t));
}

static void share_row(struct pool *pool, struct span row) {
    pthread_mutex_lock(&pool->lock);
    VECTOR_PUSH(&pool->long_rows, row);
    announce_and_unlock(pool);
}

static void follow(struct worker *worker, const struct span *spans, size_t count) {
    const struct flood *flood = worker->pool->flood;
    uint32_t *found = worker->stack + worker->depth;
    worker->depth += flood->follow(flood->context, spans, count, found);
}

static void stop_waiting(uint64_t *waiting, const uint32_t *nodes, size_t count) {
    for (size_t index = 0; waiting != NULL && index < count; index++) {
        const uint64_t bit = UINT64_C(1) << (nodes[index] % 64);
        __atomic_fetch_and(&waiting[nodes[index] / 64], ~bit, __ATOMIC_SEQ_CST);
    }
}

/* A long row ends the batch, and is shared only once its node has stopped waiting. */
static void follow_batch(struct worker *worker) {
    const struct flood *flood = worker->pool->flood;
    const struct graph graph = *flood->graph;
    struct span spans[BATCH_NODES];
    struct span row = {0};
    size_t count = 0;
    size_t depth = worker->depth;
    uint32_t edges = 0;
    while (depth > 0 && count < BATCH_NODES && edges < LONG_ROW) {
        const uint32_t node = worker->stack[--depth];
        row = (struct span){graph_row_start(&graph, node), graph_degree(&graph, node), node};
        if (row.count > LONG_ROW) {
            break;
        }
        __builtin_prefetch(graph.edges + row.first_edge);
        spans[count] = row;
        count += row.count > 0;
        edges += row.count;
    }
    stop_waiting(flood->waiting, worker->stack + depth, worker->depth - depth);
    if (row.count > LONG_ROW) {
        share_row(worker->pool, row);
    }
    worker->depth = depth;
    worker->unreported_edges += edges;
    follow(worker, spans, count);
}

/* Returns false if the user has asked to stop. */
static bool report(struct worker *worker) {
    if (worker->unreported_edges < REPORT_EDGES) {
        return true;
    }
    progress_advance(worker->unreported_edges);
    worker->unreported_edges = 0;
    return !progress_cancelled();
}

/* Moves nodes to the worker's almost empty stack, or else returns a piece of a long row. */
static struct span take_work(struct worker *worker) {
    struct pool *pool = worker->pool;
    if (pool->node_count > 0) {
        const size_t count = smaller(pool->node_count, FLOOD_BATCH_EDGES);
        pool->node_count -= count;
        memcpy(worker->stack + worker->depth, pool->nodes + pool->node_count,
               count * sizeof(uint32_t));
        worker->depth += count;
        return (struct span){0};
    }
    struct span *row = &pool->long_rows.items[pool->long_rows.count - 1];
    const struct span piece = {row->first_edge, (uint32_t)smaller(row->count, FLOOD_BATCH_EDGES),
                               row->node};
    row->first_edge += piece.count;
    row->count -= piece.count;
    pool->long_rows.count -= row->count == 0;
    return piece;
}

/* Called with the lock held, and lets go of it. */
static void top_up_and_unlock(struct worker *worker) {
    const struct span piece = take_stock(worker->pool) ? take_work(worker) : (struct span){0};
    take_stock(worker->pool);
    pthread_mutex_unlock(&worker->pool->lock);
    follow(worker, &piece, piece.count > 0);
    worker->unreported_edges += piece.count;
}

/* Along a list each batch would wait for its cache misses alone, so other work is taken on. */
static bool drain_stack(struct worker *worker) {
    while (report(worker)) {
        if (worker->depth == 0) {
            return true;
        }
        if (worker->depth < THIN_BATCH &&
            atomic_load_explicit(&worker->pool->stocked, memory_order_relaxed)) {
            pthread_mutex_lock(&worker->pool->lock);
            top_up_and_unlock(worker);
        }
        if (worker->depth > STACK_NODES - FLOOD_BATCH_EDGES ||
            (worker->depth >= WORTH_SHARING &&
             atomic_load_explicit(&worker->pool->hungry, memory_order_relaxed))) {
            share_half(worker);
        }
        follow_batch(worker);
    }
    return false;
}

/* Waits, with the lock held, until the pool has work (true) or the flood is over (false). */
static bool await_work(struct pool *pool) {
    while (pool->failure == NULL) {
        if (take_stock(pool)) {
            return true;
        }
        if (pool->busy_workers == 0) {
            break;
        }
        atomic_store_explicit(&pool->hungry, true, memory_order_relaxed);
        pthread_cond_wait(&pool->changed, &pool->lock);
    }
    return false;
}

static void work(void *context, uint32_t number) {
    (void)number;
    struct pool *pool = context;
    struct worker *worker = allocate(1, sizeof(*worker));
    worker->pool = pool;
    pthread_mutex_lock(&pool->lock);
    while (await_work(pool)) {
        pool->busy_workers++;
        top_up_and_unlock(worker);
        const bool drained = drain_stack(worker);
        pthread_mutex_lock(&pool->lock);
        pool->busy_workers--;
        if (!drained && pool->failure == NULL) {
            pool->failure = error_create(ERROR_CANCELLED, "interrupted");
        }
    }
    announce_and_unlock(pool);
    free(worker);
}

struct error *flood_run(const struct flood *flood, const uint32_t *seeds, size_t seed_count) {
    struct pool pool = {
        .flood = flood,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    TRY(add_nodes(&pool, seeds, seed_count));
    workers_run(work, &pool);
    large_free(pool.nodes);
    VECTOR_FREE(&pool.long_rows);
    return pool.failure;
}
