/* Thread pools, which are found through their workers. The fields are those of
 * ThreadPoolExecutor.java and ForkJoinPool.java. */
#include <ctype.h>

#include "ddr/analysis/waits/survey.h"

enum {
    EXECUTOR_COUNT_MASK = (1 << 29) - 1, /* of its `ctl` */
    FORK_JOIN_TOTAL_SHIFT = 32,          /* likewise */
    FORK_JOIN_COUNT_MASK = 0xffff,
};

struct pool_state *pool_set_get(struct pool_set *set, const struct probe *probe, uint64_t object) {
    struct pool_state *state = address_map_get(&set->by_object, object);
    struct java_object pool;
    if (state != NULL || !probe_object(probe, object, &pool)) {
        return state;
    }
    state = arena_allocate(&set->arena, 1, sizeof(*state));
    state->pool = (struct pool){.object = object,
                                .class_name = pool.type->name,
                                .size = COUNT_UNKNOWN,
                                .limit = COUNT_UNKNOWN,
                                .busy = COUNT_UNKNOWN,
                                .backlog = COUNT_UNKNOWN,
                                .unheld = COUNT_UNKNOWN};
    address_map_put(&set->by_object, object, state);
    VECTOR_PUSH(&set->list, &state->pool);
    return state;
}

static int64_t overdue(const struct pool *pool) {
    return pool->is_scheduled || pool->backlog < 0 ? 0 : pool->backlog;
}

static int compare_pools(const void *left_item, const void *right_item) {
    const struct pool *left = *(struct pool *const *)left_item;
    const struct pool *right = *(struct pool *const *)right_item;
    int order = compare_unsigned((uint64_t)overdue(right), (uint64_t)overdue(left));
    order = order != 0 ? order : (right->busy > left->busy) - (right->busy < left->busy);
    return order != 0 ? order : compare_unsigned(left->object, right->object);
}

void pool_set_sort(struct pool_set *set) {
    VECTOR_SORT(&set->list, compare_pools);
}

void pool_set_free(struct pool_set *set) {
    for (size_t index = 0; index < set->by_object.capacity; index++) {
        struct pool *pool = (struct pool *)set->by_object.slots[index].value;
        if (pool != NULL) {
            VECTOR_FREE(&pool->threads);
        }
    }
    VECTOR_FREE(&set->list);
    address_map_free(&set->by_object);
    arena_free(&set->arena);
}

static bool read_queue(const struct probe *probe, const struct pool_state *state,
                       struct address_list *tasks) {
    if (state->rule->design != POOL_FORK_JOIN) {
        return probe_items(probe, state->pool.object, state->rule->backlog, tasks);
    }
    struct address_list queues = {0};
    const bool found = probe_elements(probe, state->pool.object, "queues|workQueues", &queues);
    for (size_t index = 0; index < queues.count; index++) {
        probe_elements(probe, queues.items[index], "array", tasks);
    }
    VECTOR_FREE(&queues);
    return found;
}

void pool_queued_tasks(const struct probe *probe, const struct pool_state *state,
                       struct address_list *tasks) {
    if (state->rule != NULL && state->pool.backlog > 0) {
        read_queue(probe, state, tasks);
    }
}

/* Until JDK 19 the parallelism shares a word with flags, and `ctl` counts from minus it. */
static void count_fork_join_workers(const struct probe *probe, struct pool *pool) {
    int64_t control = 0;
    int64_t parallelism = 0;
    const bool counts_from_zero = probe_number(probe, pool->object, "parallelism", &parallelism);
    if ((counts_from_zero || probe_number(probe, pool->object, "mode|config", &parallelism)) &&
        probe_number(probe, pool->object, "ctl", &control)) {
        pool->limit = parallelism & FORK_JOIN_COUNT_MASK;
        pool->size = sign_extend((uint64_t)control >> FORK_JOIN_TOTAL_SHIFT, 2) +
                     (counts_from_zero ? 0 : pool->limit);
    }
}

/* What its threads' names have in common, up to their numbers. */
static const char *name_by_threads(struct arena *arena, const struct thread_list *threads) {
    const char *name = threads->count > 0 ? threads->items[0]->name : NULL;
    if (name == NULL) {
        return NULL;
    }
    size_t length = strlen(name);
    for (size_t index = 1; index < threads->count; index++) {
        const char *other = threads->items[index]->name != NULL ? threads->items[index]->name : "";
        size_t common = 0;
        while (common < length && other[common] == name[common]) {
            common++;
        }
        length = common;
    }
    while (length > 0 && isdigit((unsigned char)name[length - 1])) {
        length--;
    }
    return length == 0 || name[length] == '\0' ? name
                                               : arena_format(arena, "%.*s*", (int)length, name);
}

static void measure_thread_pool(struct survey *survey, struct pool_state *state) {
    const struct probe *probe = &survey->probe;
    const struct thread_pool_rule *rule = state->rule;
    struct pool *pool = &state->pool;
    int64_t control = 0;
    pool->library = rule->library;
    pool->name = name_by_threads(&survey->arena, &pool->threads);
    pool->is_scheduled = probe_fits(probe, pool->object, "*.ScheduledThreadPoolExecutor");
    pool->size = (int64_t)pool->threads.count;
    if (rule->design == POOL_FORK_JOIN) {
        count_fork_join_workers(probe, pool);
    } else if (rule->design == POOL_EXECUTOR &&
               probe_number(probe, pool->object, "ctl.value", &control)) {
        pool->size = control & EXECUTOR_COUNT_MASK;
    }
    if (rule->limit != NULL && probe_number(probe, pool->object, rule->limit, &pool->limit) &&
        pool->limit == INT32_MAX) {
        pool->limit = COUNT_UNKNOWN;
    }
    struct address_list tasks = {0};
    if ((rule->backlog == NULL ||
         !probe_number(probe, pool->object, rule->backlog, &pool->backlog)) &&
        read_queue(probe, state, &tasks)) {
        pool->backlog = (int64_t)tasks.count;
    }
    VECTOR_FREE(&tasks);
    pool->busy = 0;
    for (size_t index = 0; index < pool->threads.count; index++) {
        const struct wait *wait =
            address_map_get(&survey->by_thread, (uintptr_t)pool->threads.items[index]);
        pool->busy += !wait->is_idle;
    }
}

void measure_thread_pools(struct survey *survey) {
    for (size_t index = 0; index < survey->pools.list.count; index++) {
        measure_thread_pool(survey, (struct pool_state *)survey->pools.list.items[index]);
    }
}

/* A pool counts a worker from before it runs, so one that is starting shows as a difference. */
static void judge_growth(const struct probe *probe, const struct pool_state *state,
                         struct holders_of_wait *holders) {
    const struct pool *pool = &state->pool;
    const bool is_full = pool->limit != COUNT_UNKNOWN && pool->size >= pool->limit;
    holders->has_others = pool->size != (int64_t)pool->threads.count;
    if (state->rule->design != POOL_EXECUTOR) {
        holders->has_others |= !is_full;
        return;
    }
    int64_t core = INT64_MAX;
    int64_t capacity = INT32_MAX;
    probe_number(probe, pool->object, "corePoolSize", &core);
    probe_number(probe, pool->object, "workQueue.capacity", &capacity);
    /* Tomcat's queue pretends to be full for as long as its pool can grow. */
    const bool can_fill = capacity != INT32_MAX ||
                          probe_fits(probe, probe_reference(probe, pool->object, "workQueue"),
                                     "*.ArrayBlockingQueue|org.apache.tomcat.*.TaskQueue");
    holders->has_others |= pool->size < core;
    holders->may_grow = !is_full && can_fill;
}

const struct holders_of_wait *pool_workers(struct survey *survey, struct pool_state *state,
                                           enum holder_role role) {
    if (state->holders != NULL && state->holders->role == role) {
        return state->holders;
    }
    struct holders_of_wait *holders = survey_new_holders(survey, role, NULL);
    holders->pool = &state->pool;
    for (size_t index = 0; index < state->pool.threads.count; index++) {
        const struct java_thread *worker = state->pool.threads.items[index];
        VECTOR_PUSH(&holders->threads, worker->mounted != NULL ? worker->mounted : worker);
    }
    judge_growth(&survey->probe, state, holders);
    state->holders = holders;
    return holders;
}
