/* Pools and locks for which threads queue, while all who hold them wait for something else. That is
 * no deadlock, and a busy server looks the same for an instant. So it counts only if it has lasted;
 * or, where the dump has no clock, if it hangs on a wait outside the VM. */
#include "core/base/progress.h"
#include "ddr/analysis/findings/examination.h"

/* In a pool that is merely busy, the last loan is milliseconds old. */
#define POOL_SECONDS 0.5
#define REQUEST_SECONDS 1.0
#define SURE_SECONDS 5.0

enum {
    /* Behind a lock, where the dump does not tell for how long. */
    FEWEST_UNTIMED_WAITERS = 3
};

struct queue {
    const struct wait *first;
    size_t length;
    struct age oldest_request;
};

struct stall_search {
    struct examination *examination;
    struct address_map *explained; /* threads */
    struct address_map waits;      /* by thread */
};

/* Some holders, those that they wait for, and so on. */
struct blockage {
    VECTOR(const struct wait *) waits;
    const struct wait *root; /* the most telling of those that wait for no thread; or null */
    bool moves;              /* one of them runs, or is about to */
    bool is_explained;       /* one of them is in an earlier finding */
};

static bool waits_outside(const struct wait *wait) {
    return wait != NULL && (wait->kind == WAIT_SOCKET || wait->kind == WAIT_PROCESS);
}

/* A lock with no holder has just been released. A file's read or write ends by itself. */
static bool is_at_rest(const struct wait *wait) {
    return waits_outside(wait) || wait->kind == WAIT_SLEEP || wait->kind == WAIT_FUTURE ||
           (wait->kind >= WAIT_LATCH && wait->kind <= WAIT_PARK);
}

static int weight_as_root(const struct wait *wait) {
    return wait == NULL
               ? -1
               : 4 * waits_outside(wait) + 2 * (wait->limit != LIMIT_IS_SET) + (wait->url != NULL);
}

static void add_threads(const struct stall_search *search, const struct thread_list *threads,
                        struct address_map *seen, struct blockage *blockage) {
    for (size_t index = 0; index < threads->count; index++) {
        const uintptr_t key = (uintptr_t)threads->items[index];
        const struct wait *wait = address_map_get(&search->waits, key);
        if (wait != NULL && address_map_get(seen, key) == NULL) {
            address_map_put(seen, key, wait);
            VECTOR_PUSH(&blockage->waits, wait);
            blockage->is_explained |= address_map_get(search->explained, key) != NULL;
        }
    }
}

static struct blockage follow(const struct stall_search *search,
                              const struct thread_list *holders) {
    struct blockage blockage = {0};
    struct address_map seen = {0};
    add_threads(search, holders, &seen, &blockage);
    for (size_t index = 0; index < blockage.waits.count && !blockage.moves; index++) {
        const struct wait *wait = blockage.waits.items[index];
        if (wait->holders != NULL && wait->holders->threads.count > 0) {
            if (address_map_get(&seen, (uintptr_t)wait->holders) == NULL) {
                address_map_put(&seen, (uintptr_t)wait->holders, wait);
                add_threads(search, &wait->holders->threads, &seen, &blockage);
            }
        } else if (address_map_get(search->explained, (uintptr_t)wait->thread) == NULL) {
            blockage.moves = !is_at_rest(wait);
            blockage.root =
                weight_as_root(wait) > weight_as_root(blockage.root) ? wait : blockage.root;
        }
    }
    address_map_free(&seen);
    return blockage;
}

static struct age youngest_request(const struct stall_search *search,
                                   const struct thread_list *threads) {
    struct age youngest = {0};
    for (size_t index = 0; index < threads->count; index++) {
        const struct wait *wait = address_map_get(&search->waits, (uintptr_t)threads->items[index]);
        const struct age age = wait != NULL ? wait->request_age : (struct age){0};
        youngest = index == 0 ? age : age_younger(age, youngest);
    }
    return youngest;
}

static bool waits_alike(const struct wait *first, const struct wait *second) {
    return first->kind == second->kind && first->on != NULL && second->on != NULL &&
           strcmp(first->on, second->on) == 0;
}

static void explain_root(struct examination *examination, struct finding *finding,
                         const struct blockage *blockage) {
    const struct wait *root = blockage->root;
    size_t alike = 0;
    for (size_t index = 0; index < blockage->waits.count; index++) {
        alike += waits_alike(blockage->waits.items[index], root);
    }
    explain(examination, finding, "At the root of it, %s wait%s for %s%s%s%s.",
            count_words(examination, larger(alike, 1), "thread"), alike > 1 ? "" : "s",
            root->on != NULL ? root->on : wait_kind_name(root->kind),
            root->limit == LIMIT_IS_ABSENT ? ", with no timeout" : "",
            root->place != NULL ? ", at " : "", root->place != NULL ? root->place : "");
    cite_wait(examination, finding, root);
    /* One example of each other wait. */
    const struct wait *cited[MOST_ALIKE] = {root};
    size_t count = 1;
    for (size_t index = 0; index < blockage->waits.count && count < COUNT_OF(cited); index++) {
        const struct wait *wait = blockage->waits.items[index];
        bool is_new = true;
        for (size_t earlier = 0; earlier < count; earlier++) {
            is_new &= wait->kind != cited[earlier]->kind;
        }
        if (is_new) {
            cite_wait(examination, finding, cited[count++] = wait);
        }
    }
    suggest_stack(examination, finding, root->thread);
}

static void explain_age(struct examination *examination, struct finding *finding, struct age age,
                        double least, const char *what) {
    if (age.seconds >= least) {
        explain(examination, finding, "%s for %s%.1f s%s.", what, age.is_exact ? "" : "at least ",
                age.seconds, age.seconds < SURE_SECONDS ? ", so it may only be slow" : "");
    } else if (!age.is_exact) {
        explain(examination, finding,
                "The dump does not tell for how long: a second one would show if it lasts.");
    }
}

static bool says_something(struct age age) {
    return age.is_exact || age.seconds > 0;
}

static void mark_explained(struct stall_search *search, const struct blockage *blockage,
                           const struct finding *finding) {
    for (size_t index = 0; index < blockage->waits.count; index++) {
        address_map_put(search->explained, (uintptr_t)blockage->waits.items[index]->thread,
                        finding);
    }
}

static void add_exhausted_pool(struct stall_search *search, const struct queue *queue,
                               const struct blockage *blockage) {
    struct examination *examination = search->examination;
    const struct pool *pool = queue->first->holders->pool;
    struct finding *finding = add_finding(
        examination, CAUSE_EXHAUSTED_POOL,
        "A %s connection pool is exhausted: %" PRId64 " of %s in use, and %s waiting.",
        pool->library, pool->busy, count_words(examination, (uint64_t)pool->limit, "connection"),
        count_words(examination, queue->length, "thread"));
    suggest(examination, finding, "!waits | !where idle == false");
    if (blockage->root != NULL) {
        explain_root(examination, finding, blockage);
    }
    if (pool->unheld > 0) {
        explain(examination, finding, "No thread's frames hold %s: probably never closed.",
                count_words(examination, (uint64_t)pool->unheld, "connection"));
    }
    if (says_something(pool->last_loan)) {
        explain_age(examination, finding, pool->last_loan, POOL_SECONDS,
                    "The pool has lent nothing");
    } else {
        explain_age(examination, finding, pool->last_return, POOL_SECONDS,
                    "No connection has come back");
    }
    cite_wait(examination, finding, queue->first);
    suggest(examination, finding, "!pools");
    finding->object = pool->object;
    mark_explained(search, blockage, finding);
}

static bool is_recent(struct age age) {
    return age.is_exact && age.seconds < POOL_SECONDS;
}

static void judge_connections(struct stall_search *search, const struct queue *queue,
                              const struct blockage *blockage) {
    const struct pool *pool = queue->first->holders->pool;
    const struct wait *root = blockage->root;
    /* A loan is no older than its borrower's request, nor than its connection's last return. */
    const struct age request = youngest_request(search, &pool->threads);
    const bool flows =
        is_recent(pool->last_loan) || is_recent(pool->last_return) || is_recent(request);
    const bool has_lasted =
        pool->last_loan.seconds >= POOL_SECONDS ||
        (pool->last_return.seconds >= POOL_SECONDS && request.seconds >= POOL_SECONDS);
    /* To keep a connection through a call with no timeout is a fault, however briefly it shows. */
    const bool calls_out = waits_outside(root) && root->url != NULL && root->limit != LIMIT_IS_SET;
    const bool may_have_lasted = !flows && (waits_outside(root) || pool->unheld == pool->busy);
    if (pool->limit != COUNT_UNKNOWN && pool->busy >= pool->limit &&
        (root != NULL || pool->unheld > 0) && (has_lasted || calls_out || may_have_lasted)) {
        add_exhausted_pool(search, queue, blockage);
    }
}

static void judge_lock(struct stall_search *search, const struct queue *queue,
                       const struct blockage *blockage) {
    struct examination *examination = search->examination;
    const struct wait *root = blockage->root;
    const struct age age = age_younger(queue->oldest_request,
                                       youngest_request(search, &queue->first->holders->threads));
    const bool may_have_lasted = !age.is_exact && queue->length >= FEWEST_UNTIMED_WAITERS &&
                                 waits_outside(root) && root->limit != LIMIT_IS_SET;
    if (root == NULL || blockage->is_explained ||
        (age.seconds < REQUEST_SECONDS && !may_have_lasted) ||
        count_findings(examination, CAUSE_BLOCKED_LOCK) == MOST_ALIKE) {
        return;
    }
    struct finding *finding = add_finding(examination, CAUSE_BLOCKED_LOCK,
                                          "A lock is held through a wait, with %s queued for it.",
                                          count_words(examination, queue->length, "thread"));
    suggest(examination, finding, "!waits | !where idle == false");
    explain_root(examination, finding, blockage);
    explain_age(examination, finding, age, REQUEST_SECONDS, "Their requests have been open");
    cite_wait(examination, finding, queue->first);
    finding->object = queue->first->object;
    mark_explained(search, blockage, finding);
}

/* A pool that works through a batch is always full, so only one that serves requests is judged. */
static void judge_workers(struct stall_search *search, const struct pool *pool) {
    struct examination *examination = search->examination;
    if (pool->of_connections || pool->is_scheduled || pool->limit <= 0 ||
        pool->size < pool->limit || pool->backlog <= 0) {
        return;
    }
    struct thread_list serving = {0};
    for (size_t index = 0; index < pool->threads.count; index++) {
        const struct wait *wait =
            address_map_get(&search->waits, (uintptr_t)pool->threads.items[index]);
        if (wait != NULL && !wait->is_idle) {
            VECTOR_PUSH(&serving, wait->thread);
        }
    }
    struct blockage blockage = follow(search, &serving);
    const struct age age = youngest_request(search, &serving);
    const struct wait *root = blockage.root;
    if (!blockage.moves && !blockage.is_explained && root != NULL && root->request != NULL &&
        (age.seconds >= REQUEST_SECONDS || (!age.is_exact && waits_outside(root)))) {
        struct finding *finding =
            add_finding(examination, CAUSE_BUSY_WORKERS,
                        "A %s thread pool is exhausted: all its %s wait, with %s queued.",
                        pool->library, count_words(examination, serving.count, "worker"),
                        count_words(examination, (uint64_t)pool->backlog, "task"));
        suggest(examination, finding, "!waits | !where idle == false");
        explain_root(examination, finding, &blockage);
        explain_age(examination, finding, age, REQUEST_SECONDS, "It has begun no request");
        suggest(examination, finding, "!pools");
        finding->object = pool->object;
    }
    VECTOR_FREE(&blockage.waits);
    VECTOR_FREE(&serving);
}

struct queue_list VECTOR_OF(struct queue *);

static void gather_queues(struct stall_search *search, struct queue_list *queues) {
    const struct wait_list *waits = &search->examination->waits->list;
    struct address_map by_holders = {0};
    for (size_t index = 0; index < waits->count; index++) {
        const struct wait *wait = waits->items[index];
        address_map_put(&search->waits, (uintptr_t)wait->thread, wait);
        if (wait->holders == NULL || wait->kind < WAIT_MONITOR || wait->kind > WAIT_CONNECTION ||
            address_map_get(search->explained, (uintptr_t)wait->thread) != NULL) {
            continue;
        }
        struct queue *queue = address_map_get(&by_holders, (uintptr_t)wait->holders);
        if (queue == NULL) {
            queue = arena_copy(search->examination->arena,
                               &(struct queue){wait, 0, wait->request_age}, sizeof(*queue));
            address_map_put(&by_holders, (uintptr_t)wait->holders, queue);
            VECTOR_PUSH(queues, queue);
        }
        queue->length++;
        queue->oldest_request = age_older(queue->oldest_request, wait->request_age);
    }
    address_map_free(&by_holders);
}

static void judge_queues(struct stall_search *search, const struct queue_list *queues,
                         bool for_connections) {
    for (size_t index = 0; index < queues->count && !progress_cancelled(); index++) {
        const struct queue *queue = queues->items[index];
        if ((queue->first->kind == WAIT_CONNECTION) != for_connections ||
            (!for_connections && queue->length < 2)) {
            continue;
        }
        struct blockage blockage = follow(search, &queue->first->holders->threads);
        if (!blockage.moves) {
            (for_connections ? judge_connections : judge_lock)(search, queue, &blockage);
        }
        VECTOR_FREE(&blockage.waits);
    }
}

struct error *examine_stalls(struct examination *examination, struct address_map *explained) {
    struct stall_search search = {examination, explained, {0}};
    struct queue_list queues = {0};
    const struct pool_list *pools = &examination->waits->pools;
    gather_queues(&search, &queues);
    judge_queues(&search, &queues, true);
    judge_queues(&search, &queues, false);
    for (size_t index = 0; index < pools->count; index++) {
        judge_workers(&search, pools->items[index]);
    }
    VECTOR_FREE(&queues);
    address_map_free(&search.waits);
    return progress_check();
}
