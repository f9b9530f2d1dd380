/* Who can end a join, a wait for a future, or a virtual thread's wait for a carrier. The fields are
 * those of FutureTask.java, CompletableFuture.java and ForkJoinTask.java. */
#include "ddr/analysis/waits/survey.h"

#define JUC "java.util.concurrent."

/* What is to complete a future. */
struct producer {
    const struct holders_of_wait *holders;
    bool has_timeout; /* orTimeout or completeOnTimeout will, if nothing else does */
};

struct stage {
    uint64_t future;
    const struct producer *producer;
};

struct task_search {
    struct survey *survey;
    const struct probe *probe;
    struct address_map awaited;   /* waits, by their futures */
    struct address_map producers; /* by future */
    VECTOR(struct stage) stages;  /* still to be followed */
};

/* A CountedCompleter is completed by whichever of its subtasks ends last. */
static bool is_pending(const struct probe *probe, uint64_t future) {
    struct java_object object;
    int64_t state = 0;
    if (!probe_object(probe, future, &object)) {
        return false;
    }
    if (class_extends(object.type, JUC "CompletableFuture")) {
        return probe_reference(probe, future, "result") == 0;
    }
    if (class_extends(object.type, JUC "FutureTask")) {
        return probe_number(probe, future, "state", &state) && state == 0;
    }
    return class_extends(object.type, JUC "ForkJoinTask") &&
           !class_extends(object.type, JUC "CountedCompleter") &&
           probe_number(probe, future, "status", &state) && state >= 0;
}

/* Pushes the stages that depend on a CompletableFuture, and returns whether one is a timeout. A
 * stage that either of two futures completes does not depend on this one. */
static bool push_dependents(struct task_search *search, const struct stage *stage) {
    const struct probe *probe = search->probe;
    struct address_map seen = {0};
    bool has_timeout = false;
    for (uint64_t link = probe_reference(probe, stage->future, "stack");
         link != 0 && address_map_get(&seen, link) == NULL;
         link = probe_reference(probe, link, "next")) {
        address_map_put(&seen, link, stage);
        const uint64_t completion = probe_fits(probe, link, JUC "CompletableFuture$CoCompletion")
                                        ? probe_reference(probe, link, "base")
                                        : link;
        const uint64_t dependent = probe_reference(probe, completion, "dep");
        has_timeout |= probe_fits(probe, probe_reference(probe, completion, "fn"),
                                  JUC "CompletableFuture$Canceller");
        if (dependent != 0 &&
            !probe_fits(probe, completion,
                        JUC "CompletableFuture$Or*|" JUC "CompletableFuture$AnyOf")) {
            VECTOR_PUSH(&search->stages, (struct stage){dependent, stage->producer});
        }
    }
    address_map_free(&seen);
    return has_timeout;
}

static void add_future(struct task_search *search, uint64_t future,
                       const struct producer *producer) {
    VECTOR_PUSH(&search->stages, (struct stage){future, producer});
    while (search->stages.count > 0) {
        struct stage stage = search->stages.items[--search->stages.count];
        const bool matters = address_map_get(&search->awaited, stage.future) != NULL ||
                             probe_reference(search->probe, stage.future, "stack") != 0;
        if (!matters || address_map_get(&search->producers, stage.future) != NULL ||
            !is_pending(search->probe, stage.future)) {
            continue;
        }
        const size_t first = search->stages.count;
        if (probe_fits(search->probe, stage.future, JUC "CompletableFuture") &&
            push_dependents(search, &stage)) {
            const struct producer timed = {stage.producer->holders, true};
            stage.producer = arena_copy(&search->survey->arena, &timed, sizeof(timed));
        }
        for (size_t index = first; index < search->stages.count; index++) {
            search->stages.items[index].producer = stage.producer;
        }
        address_map_put(&search->producers, stage.future, stage.producer);
    }
}

static const struct producer *new_producer(struct survey *survey,
                                           const struct holders_of_wait *holders) {
    return arena_copy(&survey->arena, &(struct producer){holders, false}, sizeof(struct producer));
}

/* A queued task is a future itself, or completes one, or wraps one for a CompletionService. */
static void add_queued_tasks(struct task_search *search, struct pool_state *state) {
    struct address_list tasks = {0};
    pool_queued_tasks(search->probe, state, &tasks);
    const struct producer *producer =
        tasks.count > 0
            ? new_producer(search->survey, pool_workers(search->survey, state, HOLDERS_WORKERS))
            : NULL;
    for (size_t index = 0; index < tasks.count; index++) {
        const uint64_t task = tasks.items[index];
        const uint64_t inner = probe_reference(search->probe, task, "dep|task|runnable");
        add_future(search, task, producer);
        if (inner != 0 && probe_fits(search->probe, task,
                                     JUC "CompletableFuture$*|" JUC "*$QueueingFuture|" JUC
                                         "ForkJoinTask$RunnableExecuteAction")) {
            add_future(search, inner, producer);
        }
    }
    VECTOR_FREE(&tasks);
}

static void add_running_task(struct task_search *search, uint64_t future,
                             const struct java_thread *thread) {
    struct survey *survey = search->survey;
    add_future(search, future,
               new_producer(survey, survey_new_holders(survey, HOLDERS_RUNNER, thread)));
}

/* A ForkJoinTask that runs may still be in a queue, so those that run come first. */
static void find_producers(struct task_search *search) {
    struct survey *survey = search->survey;
    for (size_t index = 0; index < survey->running_tasks.count; index++) {
        const struct running_task *task = &survey->running_tasks.items[index];
        add_running_task(search, task->future, task->thread);
    }
    for (size_t index = 0; index < survey->pools.list.count; index++) {
        add_queued_tasks(search, (struct pool_state *)survey->pools.list.items[index]);
    }
}

static void give_producer(const struct task_search *search, struct wait *wait) {
    const struct producer *producer = address_map_get(&search->producers, wait->object);
    if (producer == NULL) {
        return;
    }
    wait->holders = producer->holders;
    wait->limit = producer->has_timeout ? LIMIT_IS_SET : wait->limit;
    const struct pool *pool = wait->holders->pool;
    if (pool != NULL && pool->name != NULL) {
        wait->on = arena_format(&search->survey->arena, "%s, whose task is queued in the pool %s",
                                wait->on, pool->name);
    }
}

static void find_direct_holders(struct task_search *search, struct wait *wait) {
    struct survey *survey = search->survey;
    if (wait->kind == WAIT_JOIN && survey_thread(survey, wait->object) != NULL) {
        wait->holders =
            survey_new_holders(survey, HOLDERS_RUNNER, survey_thread(survey, wait->object));
    } else if (wait->kind == WAIT_CARRIER) {
        struct pool_state *scheduler = address_map_get(&survey->pools.by_object, wait->object);
        wait->holders = scheduler != NULL ? pool_workers(survey, scheduler, HOLDERS_CARRIED) : NULL;
    } else if (wait->kind == WAIT_FUTURE && wait->object != 0) {
        address_map_put(&search->awaited, wait->object, wait);
        const struct java_thread *runner =
            probe_fits(search->probe, wait->object, JUC "FutureTask")
                ? survey_thread(survey, probe_reference(search->probe, wait->object, "runner"))
                : NULL;
        if (runner != NULL) {
            add_running_task(search, wait->object, runner);
        }
    }
}

void find_task_holders(struct survey *survey) {
    struct task_search search = {.survey = survey, .probe = &survey->probe};
    const struct wait_list *waits = &survey->waits.list;
    for (size_t index = 0; index < waits->count; index++) {
        find_direct_holders(&search, waits->items[index]);
    }
    if (search.awaited.count > 0) {
        find_producers(&search);
    }
    for (size_t index = 0; index < waits->count; index++) {
        if (waits->items[index]->kind == WAIT_FUTURE) {
            give_producer(&search, waits->items[index]);
        }
    }
    VECTOR_FREE(&search.stages);
    address_map_free(&search.awaited);
    address_map_free(&search.producers);
}
