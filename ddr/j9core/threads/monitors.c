/* Monitors. A flat lock has its owner's J9VMThread in the object's lock word, and only the owner's
 * frames tell that it exists. An inflated one is a J9ObjectMonitor in one of the VM's tables, which
 * also keeps the lock word of an object that has no room for one. */
#include "ddr/j9core/frames/stacks.h"
#include "ddr/j9core/threads/threads.h"
#include "ddr/model/lock_table.h"
#include "ddr/model/lookup.h"

struct monitor_search {
    struct j9 *j9;
    struct lock_table *table;
    struct address_map threads;   /* by their J9VMThreads and their J9Threads */
    struct address_list entries;  /* the J9ObjectMonitors of the tables */
    struct address_map by_object; /* into `entries` */
};

/* A monitor belongs to the J9VMThread, and so pins the virtual thread that took it. */
static const struct java_thread *acting_thread(const struct java_thread *thread) {
    return thread != NULL && thread->mounted != NULL ? thread->mounted : thread;
}

static uint64_t owner_in_lock_word(const struct j9 *j9, struct reader *reader, uint64_t word) {
    const uint64_t inflated = j9_constant(j9, reader, "OBJECT_HEADER_LOCK_INFLATED");
    if ((word & inflated) != 0) {
        return j9_read(j9, reader, j9_read(j9, reader, word & ~inflated, "J9ObjectMonitor.monitor"),
                       "J9ThreadAbstractMonitor.owner");
    }
    /* A lock may be reserved for a thread, or be learning whether to be, without being held. */
    const bool is_learning = j9_flagged(j9, reader, word, "OBJECT_HEADER_LOCK_LEARNING");
    const bool is_counted =
        is_learning || j9_flagged(j9, reader, word, "OBJECT_HEADER_LOCK_RESERVED");
    if (is_counted && !j9_flagged(j9, reader, word,
                                  is_learning ? "OBJECT_HEADER_LOCK_LEARNING_RECURSION_MASK"
                                              : "OBJECT_HEADER_LOCK_RECURSION_MASK")) {
        return 0;
    }
    return word & ~j9_constant(j9, reader, "OBJECT_HEADER_LOCK_BITS_MASK");
}

static struct error *add_monitor(void *context, uint64_t address) {
    struct monitor_search *search = context;
    struct j9 *j9 = search->j9;
    struct java_object object;
    TRY(vm_object_at(&j9->vm, address, &object));
    struct reader reader = j9_reader(j9);
    const uint64_t offset = j9_read(j9, &reader, object.type->address, "J9Class.lockOffset");
    const uint64_t *entry = address_map_get(&search->by_object, address);
    uint64_t word = 0;
    if ((int64_t)offset >= 0) {
        word = reader_unsigned(&reader, address + offset, j9->format.reference_bytes);
    } else if (entry != NULL) {
        word = j9_read(j9, &reader, *entry, "J9ObjectMonitor.alternateLockword");
    }
    const uint64_t owner = owner_in_lock_word(j9, &reader, word);
    TRY(reader.error);
    const struct java_thread *thread = owner != 0 ? address_map_get(&search->threads, owner) : NULL;
    lock_table_get(search->table, address, true)->owner = acting_thread(thread);
    return owner == 0 || thread != NULL
               ? NULL
               : error_at(ERROR_DAMAGED, address,
                          "the owner of " ADDRESS_FORMAT " is no known thread", address);
}

/* A thread waits for another's static initialiser on a lock object that names the class. */
static struct error *add_initialisation(struct monitor_search *search,
                                        const struct java_object *lock_object,
                                        const struct java_thread *waiter) {
    struct j9 *j9 = search->j9;
    struct java_value mirror;
    TRY(vm_read_named(&j9->vm, lock_object, "theClass", &mirror));
    const struct java_class *type = vm_class_of_mirror(&j9->vm, mirror.bits);
    if (type == NULL) {
        return error_at(ERROR_DAMAGED, lock_object->address, "an initialisation lock has no class");
    }
    struct reader reader = j9_reader(j9);
    const uint64_t initialiser = j9_read(j9, &reader, type->address, "J9Class.initializeStatus") &
                                 ~j9_constant(j9, &reader, "J9ClassInitStatusMask");
    struct lock *lock = lock_table_get(search->table, mirror.bits, false);
    lock->is_initialisation = true;
    lock->class_name = type->name;
    lock->owner =
        initialiser != 0 ? acting_thread(address_map_get(&search->threads, initialiser)) : NULL;
    VECTOR_PUSH(&lock->blocked, waiter);
    return reader.error;
}

static struct error *add_wanted(struct monitor_search *search, const struct j9_thread *thread) {
    const struct java_thread *waiter = acting_thread(&thread->java);
    struct java_object object;
    TRY(vm_object_at(&search->j9->vm, thread->wanted, &object));
    if (!thread->is_blocked &&
        strcmp(object.type->name, "java.lang.J9VMInternals$ClassInitializationLock") == 0) {
        return add_initialisation(search, &object, waiter);
    }
    struct error *error = add_monitor(search, thread->wanted);
    struct lock *lock = lock_table_get(search->table, thread->wanted, true);
    /* It may have just got the monitor, or not yet have let go of it. */
    if (lock->owner != waiter) {
        VECTOR_PUSH(thread->is_blocked ? &lock->blocked : &lock->waiting, waiter);
    }
    return error;
}

static struct error *read_tables(struct monitor_search *search) {
    const struct j9 *j9 = search->j9;
    struct reader reader = j9_reader(j9);
    const uint64_t tables = j9_read(j9, &reader, j9->java_vm, "J9JavaVM.monitorTables");
    const uint64_t count =
        smaller(j9_read(j9, &reader, j9->java_vm, "J9JavaVM.monitorTableCount"), UINT16_MAX);
    for (uint64_t index = 0; index < count && reader.error == NULL; index++) {
        j9_list_hash_table(j9, &reader, reader_word(&reader, tables + index * sizeof(uint64_t)),
                           &search->entries);
    }
    for (size_t index = 0; index < search->entries.count && reader.error == NULL; index++) {
        const uint64_t monitor =
            j9_read(j9, &reader, search->entries.items[index], "J9ObjectMonitor.monitor");
        const uint64_t object =
            j9_read_object(j9, &reader, monitor, "J9ThreadAbstractMonitor.userData");
        address_map_put(&search->by_object, object, &search->entries.items[index]);
        if (object != 0 && j9_read(j9, &reader, monitor, "J9ThreadAbstractMonitor.owner") != 0) {
            reader_fail(&reader, add_monitor(search, object));
        }
    }
    return reader.error;
}

static struct error *add_held(struct monitor_search *search, const struct java_thread *thread,
                              struct notes *notes) {
    struct j9 *j9 = search->j9;
    struct reader reader = j9_reader(j9);
    struct list_guard guard = {0};
    for (uint64_t record =
             j9_read(j9, &reader, thread->address, "J9VMThread.jniMonitorEnterRecords");
         list_continues(&guard, &reader, record);
         record = j9_read(j9, &reader, record, "J9MonitorEnterRecord.next")) {
        reader_fail(&reader, add_monitor(search, j9_read_object(j9, &reader, record,
                                                                "J9MonitorEnterRecord.object")));
    }
    struct stack stack = {0};
    reader_fail(&reader, j9_java_stack(j9, j9_thread_of(thread), &stack));
    for (size_t frame = 0; frame < stack.frames.count && reader.error == NULL; frame++) {
        reader_fail(&reader, j9_each_monitor(&j9->vm, &stack, frame, add_monitor, search));
    }
    if (stack.unread_high != 0) {
        notes_gap(notes, "a thread that was running, or whose stack is damaged, may hold more "
                         "monitors that no thread wants");
    }
    stack_free(&stack);
    return reader.error;
}

static struct error *search_threads(struct monitor_search *search,
                                    const struct thread_list *threads, bool unwanted_too,
                                    struct notes *notes) {
    TRY(notes_absorb(notes, read_tables(search), "inflated monitors are missing"));
    for (size_t index = 0; index < threads->count; index++) {
        const struct j9_thread *thread = j9_thread_of(threads->items[index]);
        if (thread->wanted != 0) {
            TRY(notes_absorb(notes, add_wanted(search, thread),
                             "what a thread waits for is missing"));
        }
        if (unwanted_too && thread->java.address != 0) {
            TRY(notes_absorb(notes, add_held(search, &thread->java, notes),
                             "monitors that a thread holds are missing"));
        }
    }
    return NULL;
}

static struct error *find_monitors(struct j9 *j9, bool unwanted_too, struct lock_table *table,
                                   struct notes *notes) {
    const struct thread_list *threads = NULL;
    TRY(j9_platform_threads(&j9->vm, notes, &threads));
    struct monitor_search search = {.j9 = j9, .table = table};
    for (size_t index = 0; index < threads->count; index++) {
        address_map_put(&search.threads, threads->items[index]->address, threads->items[index]);
        address_map_put(&search.threads, j9_thread_of(threads->items[index])->os_thread,
                        threads->items[index]);
    }
    struct error *error = search_threads(&search, threads, unwanted_too, notes);
    lock_table_seal(table);
    address_map_free(&search.threads);
    address_map_free(&search.by_object);
    VECTOR_FREE(&search.entries);
    return error;
}

static struct error *find_wanted(void *owner, void *product, struct notes *notes) {
    return find_monitors(owner, false, product, notes);
}

static struct error *find_all(void *owner, void *product, struct notes *notes) {
    return find_monitors(owner, true, product, notes);
}

struct error *j9_locks(struct vm *vm, bool unwanted_too, struct notes *notes,
                       const struct lock_list **locks) {
    static const struct lazy_recipe wanted = {sizeof(struct lock_table), find_wanted,
                                              lock_table_free};
    static const struct lazy_recipe all = {sizeof(struct lock_table), find_all, lock_table_free};
    const struct lock_table *table = NULL;
    TRY(lazy_get(&vm->lazies, unwanted_too ? &all : &wanted, vm, notes, &table));
    *locks = &table->list;
    return NULL;
}
