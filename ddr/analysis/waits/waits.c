#include "ddr/analysis/waits/waits.h"

#include "core/base/progress.h"
#include "ddr/analysis/threads/locks.h"
#include "ddr/analysis/threads/target_threads.h"
#include "ddr/analysis/waits/survey.h"
#include "ddr/model/thread_objects.h"

const char *wait_kind_name(enum wait_kind kind) {
    static const char *const names[WAIT_KIND_COUNT] = {
        [WAIT_SAFEPOINT] = "safepoint",
        [WAIT_SOCKET] = "socket",
        [WAIT_FILE] = "file",
        [WAIT_PROCESS] = "process",
        [WAIT_MONITOR] = "monitor",
        [WAIT_INITIALISATION] = "initialisation",
        [WAIT_LOCK] = "lock",
        [WAIT_WRITE_LOCK] = "write_lock",
        [WAIT_READ_LOCK] = "read_lock",
        [WAIT_CONNECTION] = "connection",
        [WAIT_JOIN] = "join",
        [WAIT_FUTURE] = "future",
        [WAIT_CARRIER] = "carrier",
        [WAIT_LATCH] = "latch",
        [WAIT_SEMAPHORE] = "semaphore",
        [WAIT_BARRIER] = "barrier",
        [WAIT_QUEUE] = "queue",
        [WAIT_NOTIFICATION] = "notification",
        [WAIT_CONDITION] = "condition",
        [WAIT_PARK] = "park",
        [WAIT_RUNNING] = "running",
        [WAIT_NATIVE] = "native",
        [WAIT_SLEEP] = "sleep",
        [WAIT_MOUNTED] = "mounted",
        [WAIT_VM] = "vm",
        [WAIT_UNKNOWN] = "unknown",
    };
    return names[kind];
}

const char *holder_role_name(enum holder_role role) {
    static const char *const names[] = {
        [HOLDERS_OWNER] = "owner",     [HOLDERS_READERS] = "readers",
        [HOLDERS_AHEAD] = "ahead",     [HOLDERS_RUNNER] = "runner",
        [HOLDERS_LATE] = "late",       [HOLDERS_WORKERS] = "workers",
        [HOLDERS_CARRIED] = "carried", [HOLDERS_BORROWERS] = "borrowers",
    };
    return names[role];
}

struct holders_of_wait *survey_new_holders(struct survey *survey, enum holder_role role,
                                           const struct java_thread *thread) {
    struct holders_of_wait *holders = arena_allocate(&survey->arena, 1, sizeof(*holders));
    holders->role = role;
    if (thread != NULL) {
        VECTOR_PUSH(&holders->threads, thread);
    }
    VECTOR_PUSH(&survey->holders, holders);
    return holders;
}

const struct java_thread *survey_thread(const struct survey *survey, uint64_t object) {
    const struct wait *wait = address_map_get(&survey->by_object, object);
    return wait != NULL ? wait->thread : NULL;
}

static struct wait *add_wait(struct survey *survey, const struct java_thread *thread) {
    struct wait *wait = arena_allocate(&survey->arena, 1, sizeof(*wait));
    wait->thread = thread;
    VECTOR_PUSH(&survey->waits.list, wait);
    address_map_put(&survey->by_thread, (uintptr_t)thread, wait);
    if (thread->object != 0) {
        address_map_put(&survey->by_object, thread->object, wait);
    }
    return wait;
}

static void give_lock(struct survey *survey, const struct lock *lock, bool must_retake) {
    const struct thread_list *threads = must_retake ? &lock->waiting : &lock->blocked;
    for (size_t index = 0; index < threads->count; index++) {
        struct wait *wait = address_map_get(&survey->by_thread, (uintptr_t)threads->items[index]);
        if (wait != NULL && (wait->lock == NULL || !must_retake)) {
            wait->lock = lock;
            wait->must_retake = must_retake;
        }
    }
}

/* A source that records no monitors leaves a gap only if some thread is blocked on one. */
static struct error *read_locks(struct survey *survey, const struct lock_list **locks) {
    struct notes notes = {0};
    struct error *error = target_locks(survey->target, false, &notes, locks);
    bool matters = survey->probe.vm->operations->threads->locks != NULL;
    for (size_t index = 0; index < survey->waits.list.count; index++) {
        const char *state = survey->waits.list.items[index]->thread->state;
        matters |= state == NULL || strcmp(state, "BLOCKED") == 0;
    }
    for (size_t index = 0; index < notes.messages.count; index++) {
        struct note note = notes.messages.items[index];
        note.severity = !matters && note.kind == ERROR_UNSUPPORTED ? NOTE_WARNING : note.severity;
        notes_add(survey->probe.notes, note);
    }
    notes_free(&notes);
    TRY(error);
    for (size_t index = 0; index < (*locks)->count; index++) {
        give_lock(survey, &(*locks)->items[index], false);
        give_lock(survey, &(*locks)->items[index], true);
    }
    return NULL;
}

static struct error *read_stacks(struct survey *survey) {
    for (size_t index = 0; index < survey->waits.list.count; index++) {
        struct wait *wait = survey->waits.list.items[index];
        struct stack stack = {0};
        struct error *error =
            target_stack(survey->target, wait->thread, survey->probe.notes, &stack);
        if (error != NULL) {
            stack.stop_reason = "it cannot be read";
        }
        read_wait_from_stack(survey, wait, &stack);
        stack_free(&stack);
        TRY(notes_absorb(survey->probe.notes, error, "what a thread waits for is missing"));
        TRY(progress_check());
    }
    return NULL;
}

static void stop_for_safepoint(struct wait *wait, const char *on,
                               const struct holders_of_wait *late) {
    wait->kind = WAIT_SAFEPOINT;
    wait->on = on;
    wait->holders = late;
    wait->limit = LIMIT_IS_ABSENT;
}

static void add_safepoint(struct survey *survey, const struct safepoint *safepoint,
                          const struct thread_list *threads) {
    const char *on = arena_format(&survey->arena, "a safepoint for %s",
                                  safepoint->operation != NULL ? safepoint->operation
                                                               : "an operation that is not known");
    struct holders_of_wait *late = survey_new_holders(survey, HOLDERS_LATE, NULL);
    thread_list_append(&late->threads, &safepoint->late);
    late->has_others = true; /* they run, whatever their Java frames say */
    survey->waits.safepoint = safepoint;
    survey->waits.safepoint_age = age_of_timer_value(&survey->lifetime, safepoint->began);
    for (size_t index = 0; index < safepoint->stopped.count; index++) {
        struct wait *wait =
            address_map_get(&survey->by_thread, (uintptr_t)safepoint->stopped.items[index]);
        if (wait != NULL && (wait->kind == WAIT_RUNNING || wait->kind == WAIT_NATIVE)) {
            stop_for_safepoint(wait, on, late);
        }
    }
    for (size_t index = 0; index < threads->count; index++) {
        const struct java_thread *thread = threads->items[index];
        if (!thread->is_java && thread->name != NULL && strcmp(thread->name, "VM Thread") == 0) {
            stop_for_safepoint(add_wait(survey, thread), on, late);
        }
    }
}

static struct error *read_safepoint(struct survey *survey, const struct thread_list *threads) {
    struct vm *vm = survey->probe.vm;
    const struct safepoint *safepoint = NULL;
    if (vm->operations->threads->safepoint == NULL) {
        return NULL;
    }
    struct error *error = vm->operations->threads->safepoint(vm, survey->probe.notes, &safepoint);
    if (error != NULL && error->kind == ERROR_UNSUPPORTED) {
        survey->waits.safepoint_unknown = arena_string(&survey->arena, error->message);
        error_free(error);
        return NULL;
    }
    if (error == NULL && safepoint->is_pending && safepoint->late.count > 0) {
        add_safepoint(survey, safepoint, threads);
    }
    return notes_absorb(survey->probe.notes, error, "a pending safepoint may be missing");
}

static int compare_by_age(const void *left, const void *right) {
    return compare_unsigned((*(const struct java_thread *const *)left)->id,
                            (*(const struct java_thread *const *)right)->id);
}

/* Holders are shared, so their waits are counted first, and then credited to each thread. */
static void count_waiters(struct survey *survey) {
    struct address_map counts = {0};
    const struct wait_list *waits = &survey->waits.list;
    for (size_t index = 0; index < waits->count; index++) {
        const struct holders_of_wait *holders = waits->items[index]->holders;
        size_t *count = address_map_get(&counts, (uintptr_t)holders);
        if (count == NULL) {
            count = arena_allocate(&survey->arena, 1, sizeof(*count));
            address_map_put(&counts, (uintptr_t)holders, count);
        }
        ++*count;
    }
    for (size_t index = 0; index < survey->holders.count; index++) {
        const struct holders_of_wait *holders = survey->holders.items[index];
        const size_t *count = address_map_get(&counts, (uintptr_t)holders);
        for (size_t member = 0; count != NULL && member < holders->threads.count; member++) {
            struct wait *wait =
                address_map_get(&survey->by_thread, (uintptr_t)holders->threads.items[member]);
            if (wait != NULL) {
                wait->waiters += *count - (wait->holders == holders);
                /* To wait for work while holding what others need is not to be idle. */
                wait->is_idle &= holders->role == HOLDERS_WORKERS ||
                                 holders->role == HOLDERS_CARRIED ||
                                 holders->role == HOLDERS_RUNNER;
            }
        }
    }
    address_map_free(&counts);
}

static int compare_waits(const void *left_item, const void *right_item) {
    const struct wait *left = *(struct wait *const *)left_item;
    const struct wait *right = *(struct wait *const *)right_item;
    int order = compare_unsigned(left->is_idle, right->is_idle);
    order = order != 0 ? order : compare_unsigned(right->waiters, left->waiters);
    order = order != 0 ? order : compare_unsigned(right->request != NULL, left->request != NULL);
    order = order != 0 ? order : compare_unsigned(left->kind, right->kind);
    order = order != 0 ? order : compare_unsigned(left->object, right->object);
    order = order != 0 ? order : compare_unsigned(left->thread->id, right->thread->id);
    return order != 0 ? order : compare_unsigned(left->thread->tid, right->thread->tid);
}

static struct error *make_survey(void *owner, void *product, struct notes *notes) {
    struct survey *survey = product;
    const struct thread_list *threads = NULL;
    const struct lock_list *locks = NULL;
    survey->target = owner;
    survey->probe.notes = notes;
    TRY(target_vm(owner, &survey->probe.vm));
    TRY(target_threads(owner, true, notes, &threads));
    struct vm *vm = survey->probe.vm;
    if (vm->operations->threads == NULL) {
        return vm_lacks(vm, "threads");
    }
    survey->lifetime = vm_lifetime(vm);
    bool has_virtual_threads = false;
    for (size_t index = 0; index < threads->count; index++) {
        has_virtual_threads |= threads->items[index]->is_virtual;
        if (threads->items[index]->is_java) {
            add_wait(survey, threads->items[index]);
        }
    }
    survey->lacks_threads =
        notes->partial || (!has_virtual_threads && virtual_thread_class(vm) != NULL);
    TRY(read_locks(survey, &locks));
    TRY(read_stacks(survey));
    measure_thread_pools(survey);
    find_lock_holders(survey, locks);
    find_task_holders(survey);
    TRY(find_connection_holders(survey));
    TRY(find_private_waits(survey));
    TRY(read_safepoint(survey, threads));
    count_waiters(survey);
    for (size_t index = 0; index < survey->holders.count; index++) {
        VECTOR_SORT(&survey->holders.items[index]->threads, compare_by_age);
    }
    VECTOR_SORT(&survey->waits.list, compare_waits);
    pool_set_sort(&survey->pools);
    survey->waits.pools = survey->pools.list;
    return NULL;
}

static void release_survey(void *product) {
    struct survey *survey = product;
    for (size_t index = 0; index < survey->holders.count; index++) {
        VECTOR_FREE(&survey->holders.items[index]->threads);
    }
    VECTOR_FREE(&survey->holders);
    VECTOR_FREE(&survey->running_tasks);
    VECTOR_FREE(&survey->waits.list);
    address_map_free(&survey->by_thread);
    address_map_free(&survey->by_object);
    address_map_free(&survey->methods);
    pool_set_free(&survey->pools);
    arena_free(&survey->arena);
}

struct error *target_waits(struct target *target, struct notes *notes, const struct waits **waits) {
    static const struct lazy_recipe recipe = {sizeof(struct survey), make_survey, release_survey};
    const struct survey *survey = NULL;
    TRY(lazy_get(&target->lazies, &recipe, target, notes, &survey));
    *waits = &survey->waits;
    return NULL;
}
