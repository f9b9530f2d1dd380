/* Who stands between a thread and a lock: its owner, its readers, or a thread that is ahead in its
 * queue. The fields are those of AbstractQueuedSynchronizer.java and ReentrantReadWriteLock.java.
 */
#include "core/base/limits.h"
#include "ddr/analysis/waits/survey.h"
#include "ddr/model/thread_objects.h"

/* Only the thread that took one of these can release it. */
static const char owned_locks[] = "java.util.concurrent.locks.ReentrantLock$Sync|"
                                  "java.util.concurrent.locks.ReentrantReadWriteLock$Sync";

struct read_lock {
    uint64_t sync;
    int64_t unexplained; /* the holds for which no thread has been found yet */
    struct holders_of_wait *readers;
};

struct lock_search {
    struct survey *survey;
    const struct probe *probe;
    VECTOR(struct read_lock *) read_locks;
    struct address_map by_thread_local; /* read locks, by the ThreadLocal that counts their holds */
};

static bool has_ended(const struct java_thread *thread) {
    return thread->state != NULL && strcmp(thread->state, "TERMINATED") == 0;
}

static const struct java_thread *thread_alive_or_not(struct survey *survey, uint64_t object) {
    const struct java_thread *alive = survey_thread(survey, object);
    if (alive != NULL) {
        return alive;
    }
    struct java_thread *thread = arena_allocate(&survey->arena, 1, sizeof(*thread));
    *thread = (struct java_thread){.object = object, .is_java = true};
    return succeeded(thread_read_object(survey->probe.vm, &survey->arena, thread)) ? thread : NULL;
}

/* The upper half of the state counts the holds of all readers. Null if there are none. */
static const struct holders_of_wait *begin_readers(struct lock_search *search, uint64_t sync) {
    struct java_value state;
    if (!probe_value(search->probe, sync, "state", &state)) {
        return NULL;
    }
    const int64_t holds = (int64_t)(state.bits >> (state.type == 'J' ? 32 : 16));
    if (holds == 0) {
        return NULL;
    }
    struct read_lock *lock = arena_allocate(&search->survey->arena, 1, sizeof(*lock));
    *lock =
        (struct read_lock){sync, holds, survey_new_holders(search->survey, HOLDERS_READERS, NULL)};
    const uint64_t object = probe_reference(search->probe, sync, "firstReader");
    const struct java_thread *first =
        object != 0 ? thread_alive_or_not(search->survey, object) : NULL;
    int64_t count = 0;
    if (first != NULL && probe_number(search->probe, sync, "firstReaderHoldCount", &count)) {
        VECTOR_PUSH(&lock->readers->threads, first);
        lock->readers->is_abandoned = has_ended(first);
        lock->unexplained -= count;
    }
    VECTOR_PUSH(&search->read_locks, lock);
    const uint64_t counter = probe_reference(search->probe, sync, "readHolds");
    if (lock->unexplained > 0 && counter != 0) {
        address_map_put(&search->by_thread_local, counter, lock);
    }
    return lock->readers;
}

/* Every reader but the first counts its holds in a ThreadLocal. */
static void add_reader(const struct lock_search *search, const struct java_thread *thread) {
    struct address_list entries = {0};
    probe_elements(search->probe, thread->object, "threadLocals.table", &entries);
    for (size_t index = 0; index < entries.count; index++) {
        const uint64_t key = probe_reference(search->probe, entries.items[index], "referent");
        struct read_lock *lock = address_map_get(&search->by_thread_local, key);
        int64_t count = 0;
        if (lock != NULL &&
            probe_number(search->probe, entries.items[index], "value.count", &count) && count > 0) {
            lock->unexplained -= count;
            const struct thread_list *readers = &lock->readers->threads;
            if (readers->count == 0 || readers->items[0] != thread) {
                VECTOR_PUSH(&lock->readers->threads, thread);
            }
        }
    }
    VECTOR_FREE(&entries);
}

/* A thread's ThreadLocals are cleared when it ends. Holds that no thread accounts for are therefore
 * lost, unless a thread is just taking or releasing one. The latest reader's id settles that. */
static bool holds_are_lost(const struct lock_search *search, const struct read_lock *lock) {
    const struct survey *survey = search->survey;
    if (lock->unexplained <= 0 || survey->lacks_threads || search->probe->notes->partial) {
        return false;
    }
    int64_t id = 0;
    int64_t count = 0;
    bool latest_is_gone =
        probe_number(search->probe, lock->sync, "cachedHoldCounter.tid", &id) &&
        probe_number(search->probe, lock->sync, "cachedHoldCounter.count", &count) && count > 0;
    bool any_runs = false;
    for (size_t index = 0; index < survey->waits.list.count; index++) {
        const struct wait *wait = survey->waits.list.items[index];
        latest_is_gone &= wait->thread->id != (uint64_t)id;
        any_runs |=
            wait->kind == WAIT_RUNNING || wait->kind == WAIT_NATIVE || wait->kind == WAIT_UNKNOWN;
    }
    return latest_is_gone || !any_runs;
}

static void finish_readers(const struct lock_search *search) {
    const struct wait_list *waits = &search->survey->waits.list;
    for (size_t index = 0; search->by_thread_local.count > 0 && index < waits->count; index++) {
        add_reader(search, waits->items[index]->thread);
    }
    for (size_t index = 0; index < search->read_locks.count; index++) {
        const struct read_lock *lock = search->read_locks.items[index];
        if (holds_are_lost(search, lock)) {
            lock->readers->is_abandoned = true;
        } else if (lock->unexplained > 0) {
            notes_warn(search->probe->notes,
                       "the read lock " ADDRESS_FORMAT " has holds for which no thread was found",
                       lock->sync);
        }
    }
}

/* From the last in the queue to the first: only the links to predecessors are always set. */
static void read_queue(const struct lock_search *search, uint64_t sync, struct wait_list *queue) {
    struct address_map seen = {0};
    for (uint64_t node = probe_reference(search->probe, sync, "tail");
         node != 0 && seen.count < LIMIT_THREADS && address_map_get(&seen, node) == NULL;
         node = probe_reference(search->probe, node, "prev")) {
        address_map_put(&seen, node, queue);
        struct wait *wait = address_map_get(&search->survey->by_object,
                                            probe_reference(search->probe, node, "waiter|thread"));
        if (wait != NULL) {
            VECTOR_PUSH(queue, wait);
        }
    }
    address_map_free(&seen);
}

/* With no owner, a writer waits for the readers, and a reader for the writer that is ahead of it.
 * If the lock is free, all wait for the first in the queue, which alone is woken. */
static void follow_queue(struct lock_search *search, const struct lock *lock) {
    const struct holders_of_wait *readers =
        probe_fits(search->probe, lock->object, "*.ReentrantReadWriteLock$Sync")
            ? begin_readers(search, lock->object)
            : NULL;
    const struct holders_of_wait *ahead = NULL;
    struct wait_list queue = {0};
    read_queue(search, lock->object, &queue);
    for (size_t index = queue.count; index-- > 0;) {
        struct wait *wait = queue.items[index];
        if (wait->lock == lock && !wait->must_retake) {
            wait->holders = wait->kind == WAIT_WRITE_LOCK && readers != NULL ? readers : ahead;
        }
        if (ahead == NULL || (readers != NULL && wait->kind == WAIT_WRITE_LOCK)) {
            ahead = survey_new_holders(search->survey, HOLDERS_AHEAD, wait->thread);
        }
    }
    VECTOR_FREE(&queue);
}

static void give_owner(struct lock_search *search, const struct lock *lock) {
    struct survey *survey = search->survey;
    struct holders_of_wait *owner = survey_new_holders(survey, HOLDERS_OWNER, lock->owner);
    owner->is_abandoned =
        has_ended(lock->owner) && probe_fits(search->probe, lock->object, owned_locks);
    const struct thread_list *lists[] = {&lock->blocked, &lock->waiting};
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t index = 0; index < lists[list]->count; index++) {
            const struct java_thread *thread = lists[list]->items[index];
            struct wait *wait = address_map_get(&survey->by_thread, (uintptr_t)thread);
            /* Only a synchronizer that is not reentrant can block its own owner. */
            if (wait == NULL || wait->lock != lock ||
                (thread == lock->owner && (wait->must_retake || lock->is_monitor))) {
                continue;
            }
            *(wait->must_retake ? &wait->retake_from : &wait->holders) = owner;
        }
    }
}

void find_lock_holders(struct survey *survey, const struct lock_list *locks) {
    /* Notes of its own, since a hold is not called lost if anything here could not be read. */
    struct notes notes = {0};
    struct lock_search search = {.survey = survey,
                                 .probe = &(struct probe){survey->probe.vm, &notes}};
    for (size_t index = 0; index < locks->count; index++) {
        const struct lock *lock = &locks->items[index];
        if (lock->owner != NULL) {
            give_owner(&search, lock);
        } else if (lock->blocked.count > 0 && !lock->is_monitor &&
                   probe_fits(search.probe, lock->object, owned_locks)) {
            follow_queue(&search, lock);
        }
    }
    finish_readers(&search);
    notes_merge(survey->probe.notes, &notes);
    notes_free(&notes);
    VECTOR_FREE(&search.read_locks);
    address_map_free(&search.by_thread_local);
}
