#include "ddr/analysis/threads/frame_locks.h"

#include "ddr/analysis/threads/locks.h"
#include "ddr/model/lookup.h"

struct wanted_locks {
    struct address_map blocked; /* locks, by thread */
    struct address_map waiting;
};

struct lock_lines {
    struct vm *vm;
    struct frame_lock_list *locks;
    size_t frame;
    uint64_t not_yet_held; /* a monitor that the next frame lists, though it is still entering it */
};

static void map_threads(struct address_map *map, const struct thread_list *threads,
                        const struct lock *lock) {
    for (size_t index = 0; index < threads->count; index++) {
        address_map_put(map, (uintptr_t)threads->items[index], lock);
    }
}

/* What is wrong with other threads is no concern of one stack, so the notes are dropped. */
static struct error *map_wanted_locks(void *owner, void *product, struct notes *notes) {
    (void)notes;
    struct vm *vm = owner;
    struct wanted_locks *wanted = product;
    struct notes dropped = {0};
    const struct lock_list *locks = NULL;
    struct error *error = vm->operations->threads->locks(vm, false, &dropped, &locks);
    notes_free(&dropped);
    for (size_t index = 0; error == NULL && index < locks->count; index++) {
        map_threads(&wanted->blocked, &locks->items[index].blocked, &locks->items[index]);
        map_threads(&wanted->waiting, &locks->items[index].waiting, &locks->items[index]);
    }
    return error;
}

static void release_wanted_locks(void *product) {
    struct wanted_locks *wanted = product;
    address_map_free(&wanted->blocked);
    address_map_free(&wanted->waiting);
}

static void add_line(const struct lock_lines *lines, const char *how, uint64_t address,
                     const char *class_name) {
    struct java_object object;
    if (class_name == NULL && succeeded(vm_object_at(lines->vm, address, &object))) {
        class_name = object.type->name;
    }
    VECTOR_PUSH(lines->locks, (struct frame_lock){lines->frame, how, address, class_name});
}

static struct error *add_locked(void *context, uint64_t object) {
    struct lock_lines *lines = context;
    if (object != lines->not_yet_held) {
        add_line(lines, "locked", object, NULL);
    }
    lines->not_yet_held = 0;
    return NULL;
}

static struct error *add_wanted(struct lock_lines *lines, const struct java_thread *thread,
                                bool in_wait, struct notes *notes) {
    static const struct lazy_recipe recipe = {sizeof(struct wanted_locks), map_wanted_locks,
                                              release_wanted_locks};
    const struct wanted_locks *wanted = NULL;
    TRY(lazy_get(&lines->vm->lazies, &recipe, lines->vm, notes, &wanted));
    const struct lock *blocked = address_map_get(&wanted->blocked, (uintptr_t)thread);
    const struct lock *lock =
        blocked != NULL ? blocked : address_map_get(&wanted->waiting, (uintptr_t)thread);
    if (lock != NULL) {
        add_line(lines,
                 lock->is_initialisation ? "waiting for the initialisation of"
                 : !lock->is_monitor     ? "parking to wait for"
                 : blocked == NULL       ? "waiting on"
                 : in_wait               ? "waiting to re-lock"
                                         : "waiting to lock",
                 lock->object, lock->class_name);
        lines->not_yet_held = blocked != NULL && !in_wait ? lock->object : 0;
    }
    return NULL;
}

static bool is_initialising(const struct stack *stack, size_t top) {
    for (size_t index = 0; index < top; index++) {
        const char *method = stack->frames.items[index].method;
        if (method != NULL && name_matches("InstanceKlass::initialize*", method)) {
            return true;
        }
    }
    return false;
}

/* Finding a monitor's waiters means walking every stack, so that is done only for one of them. */
static struct error *add_awaited(struct lock_lines *lines, const struct java_thread *thread,
                                 const struct stack *stack, struct notes *notes) {
    struct vm *vm = lines->vm;
    const char *method = stack->frames.items[lines->frame].method;
    const char *state = thread->state != NULL ? thread->state : "";
    const bool in_wait = method != NULL && name_matches("java.lang.Object.wait*", method);
    const bool is_parked = strstr(state, "WAITING") != NULL;
    struct java_value blocker = {0};
    if (is_parked && !in_wait && thread->object != 0 && vm->operations->read_field != NULL) {
        TRY(lookup_from(vm, (struct java_value){'L', thread_parking_object(thread), 0},
                        "parkBlocker", &blocker));
    }
    if (blocker.bits != 0) {
        add_line(lines, "parking to wait for", blocker.bits, NULL);
        return NULL;
    }
    const bool may_want = in_wait || strcmp(state, "BLOCKED") == 0 ||
                          (is_parked && (thread->is_virtual || !vm->operations->read_field)) ||
                          is_initialising(stack, lines->frame);
    return may_want && vm->operations->threads->locks != NULL
               ? add_wanted(lines, thread, in_wait, notes)
               : NULL;
}

struct error *target_frame_locks(struct target *target, const struct java_thread *thread,
                                 const struct stack *stack, struct notes *notes,
                                 struct frame_lock_list *locks) {
    struct lock_lines lines = {.vm = target->vm, .locks = locks};
    bool is_top = true;
    for (; lines.frame < stack->frames.count; lines.frame++) {
        if (!frame_is_java(&stack->frames.items[lines.frame])) {
            continue;
        }
        const struct thread_operations *operations = target->vm->operations->threads;
        /* A carrier's innermost frames are those of its virtual thread. */
        struct error *error =
            is_top ? add_awaited(&lines, thread->mounted ? thread->mounted : thread, stack, notes)
                   : NULL;
        if (error == NULL && operations->each_monitor != NULL) {
            error = operations->each_monitor(target->vm, stack, lines.frame, add_locked, &lines);
        }
        TRY(notes_absorb(notes, error, "the locks of a frame are missing"));
        is_top = false;
    }
    return NULL;
}
