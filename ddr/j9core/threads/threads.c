/* Platform threads. runtime/util/thrinfo.c defines their states. */
#include "ddr/j9core/threads/threads.h"

#include "ddr/j9core/classes.h"
#include "ddr/j9core/frames/stacks.h"
#include "ddr/j9core/operations.h"
#include "ddr/model/lookup.h"
#include "ddr/model/thread_objects.h"

struct platform_threads {
    struct thread_list list;
    struct arena arena;
};

bool j9_has_vm_access(const struct j9 *j9, struct reader *reader, uint64_t vm_thread) {
    return j9_flagged(j9, reader, j9_read(j9, reader, vm_thread, "J9VMThread.publicFlags"),
                      "J9_PUBLIC_FLAGS_VM_ACCESS") &&
           j9_read(j9, reader, vm_thread, "J9VMThread.inNative") == 0;
}

static bool world_is_stopped(const struct j9 *j9, struct reader *reader) {
    const uint64_t exclusive = j9_constant(j9, reader, "J9_XACCESS_EXCLUSIVE");
    return j9_read(j9, reader, j9->java_vm, "J9JavaVM.exclusiveAccessState") == exclusive ||
           j9_read(j9, reader, j9->java_vm, "J9JavaVM.safePointState") == exclusive;
}

/* One that was notified, or whose time is up, still counts as waiting in its J9VMThread. */
static const char *read_state(const struct j9 *j9, struct reader *reader,
                              struct j9_thread *thread) {
    const uint64_t flags = j9_read(j9, reader, thread->java.address, "J9VMThread.publicFlags");
    const uint64_t own =
        thread->os_thread != 0 ? j9_read(j9, reader, thread->os_thread, "J9Thread.flags") : 0;
    const char *waiting =
        j9_flagged(j9, reader, flags, "J9_PUBLIC_FLAGS_THREAD_TIMED") ? "TIMED_WAITING" : "WAITING";
    const bool waits = j9_flagged(j9, reader, flags, "J9_PUBLIC_FLAGS_THREAD_WAITING");
    thread->is_blocked = j9_flagged(j9, reader, flags, "J9_PUBLIC_FLAGS_THREAD_BLOCKED") ||
                         (waits && j9_flagged(j9, reader, own, "J9THREAD_FLAG_BLOCKED"));
    if (thread->is_blocked || waits) {
        thread->wanted =
            j9_read_object(j9, reader, thread->java.address, "J9VMThread.blockingEnterObject");
        return thread->is_blocked ? "BLOCKED" : waiting;
    }
    if (j9_flagged(j9, reader, flags, "J9_PUBLIC_FLAGS_THREAD_SLEEPING")) {
        return "TIMED_WAITING";
    }
    return j9_flagged(j9, reader, flags, "J9_PUBLIC_FLAGS_THREAD_PARKED") ? waiting : "RUNNABLE";
}

static void find_c_stack(const struct j9 *j9, uint64_t inside, struct java_thread *thread) {
    const struct segment *segment = memory_segment(j9->memory, inside);
    if (segment != NULL) {
        thread->stack_low = segment->start;
        thread->stack_high = segment->end;
    }
}

static struct error *read_vm_thread(const struct j9 *j9, struct arena *arena,
                                    struct j9_thread *thread) {
    struct reader reader = j9_reader(j9);
    struct java_thread *java = &thread->java;
    thread->os_thread = j9_read(j9, &reader, java->address, "J9VMThread.osThread");
    if (thread->os_thread != 0) {
        java->tid = (uint32_t)j9_read(j9, &reader, thread->os_thread, "J9Thread.tid");
        /* glibc keeps a thread's descriptor at the top of its stack. */
        find_c_stack(j9, j9_read(j9, &reader, thread->os_thread, "J9Thread.handle"), java);
    }
    thread->continuation =
        j9_read_optional(j9, &reader, java->address, "J9VMThread.currentContinuation");
    thread->is_running =
        j9_has_vm_access(j9, &reader, java->address) && !world_is_stopped(j9, &reader);
    java->object = j9_resolve(
        j9, j9_read_optional(j9, &reader, java->address, "J9VMThread.carrierThreadObject"));
    java->object = java->object != 0
                       ? java->object
                       : j9_read_object(j9, &reader, java->address, "J9VMThread.threadObject");
    java->is_java = true;
    java->state = read_state(j9, &reader, thread);
    const uint64_t own = j9_read(j9, &reader, java->address, "J9VMThread.omrVMThread");
    const uint64_t name = j9_read(j9, &reader, own, "OMR_VMThread.threadName");
    java->name = name != 0 ? arena_string(arena, reader_string(&reader, name)) : NULL;
    return reader.error;
}

static struct error *read_mounted(struct j9 *j9, struct arena *arena, struct j9_thread *carrier) {
    struct java_value object;
    TRY(lookup_from(&j9->vm, (struct java_value){'L', carrier->java.object, 0}, "cont.vthread",
                    &object));
    if (object.bits == 0) {
        return NULL;
    }
    struct j9_thread *mounted = arena_allocate(arena, 1, sizeof(*mounted));
    mounted->java =
        (struct java_thread){.object = object.bits, .is_java = true, .carrier = &carrier->java};
    mounted->continuation = carrier->continuation;
    TRY(thread_read_object(&j9->vm, arena, &mounted->java));
    carrier->java.mounted = &mounted->java;
    struct reader reader = j9_reader(j9);
    mounted->java.poses_as_carrier =
        j9_read_object(j9, &reader, carrier->java.address, "J9VMThread.threadObject") ==
        carrier->java.object;
    return reader.error;
}

static struct error *read_thread(struct j9 *j9, struct arena *arena, struct j9_thread *thread) {
    TRY(read_vm_thread(j9, arena, thread));
    if (thread->java.object == 0) {
        return NULL;
    }
    /* The VM does not keep the state in the Thread object up to date. */
    const char *state = thread->java.state;
    struct error *error = thread_read_object(&j9->vm, arena, &thread->java);
    thread->java.state = state;
    TRY(error);
    return thread->continuation != 0 ? read_mounted(j9, arena, thread) : NULL;
}

static void add_unattached(const struct j9 *j9, const struct address_map *attached,
                           struct platform_threads *threads) {
    const struct process *process = j9->process;
    for (size_t index = 0; index < process->threads.count; index++) {
        const struct native_thread *native = &process->threads.items[index];
        if (address_map_get(attached, native->tid) == NULL) {
            struct j9_thread *thread = arena_allocate(&threads->arena, 1, sizeof(*thread));
            thread->java.tid = native->tid;
            VECTOR_PUSH(&threads->list, &thread->java);
        }
    }
}

static struct error *read_threads(void *owner, void *product, struct notes *notes) {
    struct j9 *j9 = owner;
    struct platform_threads *threads = product;
    const struct j9_classes *classes = NULL;
    TRY(j9_classes(j9, notes, &classes));
    struct reader reader = j9_reader(j9);
    struct address_list addresses = {0};
    struct address_map attached = {0};
    j9_list_vm_threads(j9, &reader, &addresses);
    struct error *error = notes_absorb(notes, reader.error, "threads are missing");
    for (size_t index = 0; index < addresses.count && error == NULL; index++) {
        struct j9_thread *thread = arena_allocate(&threads->arena, 1, sizeof(*thread));
        thread->java.address = addresses.items[index];
        error =
            notes_absorb(notes, read_thread(j9, &threads->arena, thread),
                         "the thread at " ADDRESS_FORMAT " is incomplete", thread->java.address);
        address_map_put(&attached, thread->java.tid, thread);
        VECTOR_PUSH(&threads->list, &thread->java);
    }
    add_unattached(j9, &attached, threads);
    address_map_free(&attached);
    VECTOR_FREE(&addresses);
    return error;
}

static void release_threads(void *product) {
    VECTOR_FREE(&((struct platform_threads *)product)->list);
    arena_free(&((struct platform_threads *)product)->arena);
}

struct error *j9_platform_threads(struct vm *vm, struct notes *notes,
                                  const struct thread_list **threads) {
    static const struct lazy_recipe recipe = {sizeof(struct platform_threads), read_threads,
                                              release_threads};
    return lazy_get(&vm->lazies, &recipe, vm, notes, threads);
}

const struct thread_operations j9_thread_operations = {
    .opener = "!J9VMThread",
    .platform_threads = j9_platform_threads,
    .virtual_threads = j9_virtual_threads,
    .stack = j9_stack,
    .stack_from = j9_stack_from,
    .each_slot = j9_each_slot,
    .claim_value = j9_claim_value,
    .each_local = j9_each_local,
    .locks = j9_locks,
    .each_monitor = j9_each_monitor,
    .safepoint = j9_safepoint,
};
