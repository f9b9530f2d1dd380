#include "ddr/analysis/threads/locks.h"

#include <string.h>

#include "ddr/analysis/threads/target_threads.h"
#include "ddr/model/instances.h"
#include "ddr/model/lock_table.h"
#include "ddr/model/lookup.h"
#include "ddr/model/thread_objects.h"

static const char synchronizer_class[] = "java.util.concurrent.locks.AbstractOwnableSynchronizer";

struct synchronizer_search {
    struct vm *vm;
    struct notes *notes;
    struct lock_table *table;
    struct address_map threads; /* by their objects */
};

static struct error *read_owner(const struct synchronizer_search *search, uint64_t synchronizer,
                                uint64_t *owner) {
    struct java_object object;
    struct java_value value;
    TRY(vm_object_at(search->vm, synchronizer, &object));
    TRY(vm_read_named(search->vm, &object, "exclusiveOwnerThread", &value));
    *owner = value.bits;
    return NULL;
}

/* A thread that ended without unlocking stays the owner, and is worth naming. */
static struct error *find_owner(struct synchronizer_search *search, struct lock *lock) {
    uint64_t owner = 0;
    TRY(read_owner(search, lock->object, &owner));
    lock->owner = owner != 0 ? address_map_get(&search->threads, owner) : NULL;
    if (owner != 0 && lock->owner == NULL) {
        struct java_thread *ended = arena_allocate(&search->table->arena, 1, sizeof(*ended));
        *ended = (struct java_thread){.object = owner, .is_java = true};
        TRY(thread_read_object(search->vm, &search->table->arena, ended));
        address_map_put(&search->threads, owner, ended);
        lock->owner = ended;
    }
    return NULL;
}

static struct error *add_parked(struct synchronizer_search *search,
                                const struct java_thread *thread) {
    if (thread->object == 0 || thread->state == NULL || strstr(thread->state, "WAITING") == NULL) {
        return NULL;
    }
    struct java_object object;
    struct java_object blocker;
    TRY(vm_object_at(search->vm, thread->object, &object));
    TRY(vm_follow(search->vm, &object, "parkBlocker", &blocker));
    const bool awaits =
        blocker.address != 0 &&
        name_matches("java.util.concurrent.locks.*$ConditionObject", blocker.type->name);
    if (awaits) {
        object = blocker;
        TRY(vm_follow(search->vm, &object, "this$0", &blocker));
    }
    if (blocker.address == 0 || !class_extends(blocker.type, synchronizer_class)) {
        return NULL;
    }
    struct lock *lock = lock_table_get(search->table, blocker.address, false);
    VECTOR_PUSH(awaits ? &lock->waiting : &lock->blocked, thread);
    return find_owner(search, lock);
}

static struct error *add_unwanted(const struct synchronizer_search *search) {
    struct address_list found = {0};
    struct error *error = vm_instances_of(search->vm, synchronizer_class, search->notes, &found);
    for (size_t index = 0; index < found.count && error == NULL; index++) {
        uint64_t object = 0;
        error = read_owner(search, found.items[index], &object);
        const struct java_thread *owner = address_map_get(&search->threads, object);
        if (object != 0 && owner != NULL) {
            lock_table_get(search->table, found.items[index], false)->owner = owner;
        }
    }
    VECTOR_FREE(&found);
    return notes_absorb(search->notes, error, "locks that no thread wants may be missing");
}

static struct error *add_synchronizers(struct synchronizer_search *search,
                                       const struct thread_list *threads, bool unwanted_too) {
    for (size_t index = 0; index < threads->count; index++) {
        address_map_put(&search->threads, threads->items[index]->object, threads->items[index]);
    }
    for (size_t index = 0; index < threads->count; index++) {
        TRY(notes_absorb(search->notes, add_parked(search, threads->items[index]),
                         "what a thread is parked on is missing"));
    }
    return unwanted_too ? add_unwanted(search) : NULL;
}

static struct error *add_recorded(struct vm *vm, bool unwanted_too, struct notes *notes,
                                  struct lock_table *table) {
    const struct lock_list *locks = NULL;
    if (vm->operations->threads->locks == NULL) {
        return vm_lacks(vm, "monitors");
    }
    TRY(vm->operations->threads->locks(vm, unwanted_too, notes, &locks));
    for (size_t index = 0; index < locks->count; index++) {
        lock_table_add(table, &locks->items[index]);
    }
    return NULL;
}

static struct error *gather_locks(struct target *target, bool unwanted_too, struct notes *notes,
                                  struct lock_table *table) {
    struct synchronizer_search search = {.notes = notes, .table = table};
    const struct thread_list *threads = NULL;
    TRY(target_vm(target, &search.vm));
    TRY(target_threads(target, true, notes, &threads));
    struct error *error = add_recorded(search.vm, unwanted_too, notes, table);
    if (search.vm->operations->read_field != NULL) {
        TRY(notes_absorb(notes, error, "only java.util.concurrent locks are known"));
        error = add_synchronizers(&search, threads, unwanted_too);
    }
    address_map_free(&search.threads);
    lock_table_seal(table);
    return error;
}

static struct error *gather_wanted(void *owner, void *product, struct notes *notes) {
    return gather_locks(owner, false, notes, product);
}

static struct error *gather_all(void *owner, void *product, struct notes *notes) {
    return gather_locks(owner, true, notes, product);
}

struct error *target_locks(struct target *target, bool unwanted_too, struct notes *notes,
                           const struct lock_list **locks) {
    static const struct lazy_recipe recipes[] = {
        {sizeof(struct lock_table), gather_wanted, lock_table_free},
        {sizeof(struct lock_table), gather_all, lock_table_free},
    };
    const struct lock_table *table = NULL;
    TRY(lazy_get(&target->lazies, &recipes[unwanted_too], target, notes, &table));
    *locks = &table->list;
    return NULL;
}

const char *lock_class_name(struct vm *vm, const struct lock *lock) {
    struct java_object object;
    return lock->class_name == NULL && succeeded(vm_object_at(vm, lock->object, &object))
               ? object.type->name
               : lock->class_name;
}

const char *lock_kind_name(const struct lock *lock) {
    return lock->is_monitor          ? "monitor"
           : lock->is_initialisation ? "initialisation"
                                     : "synchronizer";
}
