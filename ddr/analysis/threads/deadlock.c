/* A thread needs at most one lock, and a lock has at most one owner. So following the owners from
 * any thread either ends or runs into one cycle, and each thread has to be passed only once. */
#include "ddr/analysis/threads/deadlock.h"

#include "core/base/address_map.h"

struct need {
    struct deadlock_step step;
    struct need *next;       /* of the lock's owner, or null */
    const struct need *walk; /* where the walk began that passed it */
    struct deadlock *fate;   /* the deadlock that it leads to, or null */
    bool in_cycle;
};

struct deadlock_search {
    VECTOR(struct need *) needs;
    struct address_map by_thread;
    VECTOR(struct deadlock *) deadlocks;
    struct arena arena;
};

static void add_needs(struct deadlock_search *search, const struct lock *lock, bool waiting) {
    const struct thread_list *threads = waiting ? &lock->waiting : &lock->blocked;
    for (size_t index = 0; lock->owner != NULL && index < threads->count; index++) {
        const struct java_thread *thread = threads->items[index];
        /* Only a synchronizer that is not reentrant can block its own owner. */
        const bool passing = thread == lock->owner && (waiting || lock->is_monitor);
        if (!passing && address_map_get(&search->by_thread, (uintptr_t)thread) == NULL) {
            struct need *need = arena_allocate(&search->arena, 1, sizeof(*need));
            need->step = (struct deadlock_step){thread, lock, waiting};
            address_map_put(&search->by_thread, (uintptr_t)thread, need);
            VECTOR_PUSH(&search->needs, need);
        }
    }
}

/* It is told from its oldest thread on, so that it reads the same wherever it was entered. */
static struct deadlock *add_deadlock(struct deadlock_search *search, struct need *member) {
    struct deadlock *deadlock = arena_allocate(&search->arena, 1, sizeof(*deadlock));
    const struct need *first = member;
    for (struct need *need = member; !need->in_cycle; need = need->next) {
        need->in_cycle = true;
        deadlock->step_count++;
        first = need->step.thread->id < first->step.thread->id ? need : first;
    }
    struct deadlock_step *steps =
        arena_allocate(&search->arena, deadlock->step_count, sizeof(*steps));
    for (size_t index = 0; index < deadlock->step_count; index++, first = first->next) {
        steps[index] = first->step;
    }
    deadlock->steps = steps;
    VECTOR_PUSH(&search->deadlocks, deadlock);
    return deadlock;
}

static void walk_from(struct deadlock_search *search, struct need *start) {
    struct need *end = start;
    for (; end != NULL && end->walk == NULL; end = end->next) {
        end->walk = start;
        end->next = address_map_get(&search->by_thread, (uintptr_t)end->step.lock->owner);
    }
    struct deadlock *fate = end == NULL          ? NULL
                            : end->walk == start ? add_deadlock(search, end)
                                                 : end->fate;
    for (struct need *need = start; fate != NULL && need->fate == NULL; need = need->next) {
        need->fate = fate;
        if (!need->in_cycle) {
            VECTOR_PUSH(&fate->behind, need->step.thread);
        }
    }
}

struct error *each_deadlock(const struct lock_list *locks, deadlock_visitor *visit, void *context) {
    struct deadlock_search search = {0};
    for (size_t index = 0; index < locks->count; index++) {
        add_needs(&search, &locks->items[index], false);
    }
    for (size_t index = 0; index < locks->count; index++) {
        add_needs(&search, &locks->items[index], true);
    }
    for (size_t index = 0; index < search.needs.count; index++) {
        if (search.needs.items[index]->walk == NULL) {
            walk_from(&search, search.needs.items[index]);
        }
    }
    struct error *error = NULL;
    for (size_t index = 0; index < search.deadlocks.count; index++) {
        error = error != NULL ? error : visit(context, search.deadlocks.items[index]);
        VECTOR_FREE(&search.deadlocks.items[index]->behind);
    }
    VECTOR_FREE(&search.deadlocks);
    VECTOR_FREE(&search.needs);
    address_map_free(&search.by_thread);
    arena_free(&search.arena);
    return error;
}
