/* Virtual threads. The VM keeps no list of them: one that is not mounted is only an object. */
#include "core/base/address_map.h"
#include "ddr/hotspot/threads/threads.h"
#include "ddr/model/instances.h"
#include "ddr/model/thread_objects.h"

struct virtual_threads {
    struct thread_list list;
    struct arena arena;
};

struct error *hotspot_read_virtual_thread(struct hotspot *hotspot, struct arena *arena,
                                          struct hotspot_thread *thread) {
    struct vm *vm = &hotspot->vm;
    thread->java.is_java = true;
    TRY(thread_read_object(vm, arena, &thread->java));
    struct java_object object;
    struct java_object continuation;
    TRY(vm_object_at(vm, thread->java.object, &object));
    TRY(vm_follow(vm, &object, "cont", &continuation));
    if (continuation.address != 0) {
        struct java_value tail;
        TRY(vm_read_named(vm, &continuation, "tail", &tail));
        thread->chunk = tail.bits;
    }
    return NULL;
}

struct owner_search {
    struct vm *vm;
    uint64_t continuation;
    uint64_t *owner;
};

static struct error *try_as_owner(void *context, const struct java_reference *reference) {
    const struct owner_search *search = context;
    struct java_object object;
    struct java_value continuation = {0};
    TRY(vm_object_at(search->vm, reference->target, &object));
    if (object.type == virtual_thread_class(search->vm)) {
        TRY(vm_read_named(search->vm, &object, "cont", &continuation));
    }
    *search->owner = continuation.bits == search->continuation ? object.address : *search->owner;
    return NULL;
}

struct error *hotspot_entered_thread(struct hotspot *hotspot, uint64_t carrier, uint64_t *entered) {
    struct vm *vm = &hotspot->vm;
    struct java_object thread, continuation, task;
    *entered = 0;
    if (virtual_thread_class(vm) == NULL) {
        return NULL;
    }
    TRY(vm_object_at(vm, carrier, &thread));
    /* A subclass may have a `cont` of its own. */
    while (strcmp(thread.type->name, "java.lang.Thread") != 0 && thread.type->super != NULL) {
        thread.type = thread.type->super;
    }
    TRY(vm_follow(vm, &thread, "cont", &continuation));
    if (continuation.address == 0) {
        return NULL;
    }
    /* The task has captured its thread, in a field that the compiler has named. */
    TRY(vm_follow(vm, &continuation, "target", &task));
    struct owner_search search = {vm, continuation.address, entered};
    return task.address != 0 ? vm_each_reference(vm, &task, try_as_owner, &search) : NULL;
}

static struct error *add_unmounted(struct hotspot *hotspot, struct virtual_threads *threads,
                                   uint64_t object) {
    struct hotspot_thread thread = {.java.object = object};
    TRY(hotspot_read_virtual_thread(hotspot, &threads->arena, &thread));
    if (strcmp(thread.java.state, "NEW") != 0 && strcmp(thread.java.state, "TERMINATED") != 0) {
        VECTOR_PUSH(&threads->list, arena_copy(&threads->arena, &thread, sizeof(thread)));
    }
    return NULL;
}

static struct error *read_virtual_threads(void *owner, void *product, struct notes *notes) {
    struct hotspot *hotspot = owner;
    struct virtual_threads *threads = product;
    const struct thread_list *platform = NULL;
    TRY(hotspot_platform_threads(&hotspot->vm, notes, &platform));
    const struct java_class *type = virtual_thread_class(&hotspot->vm);
    if (type == NULL) {
        return NULL;
    }
    struct address_map mounted = {0};
    for (size_t index = 0; index < platform->count; index++) {
        const struct hotspot_thread *thread = hotspot_thread_of(platform->items[index])->mounted;
        if (thread != NULL) {
            address_map_put(&mounted, thread->java.object, thread);
            VECTOR_PUSH(&threads->list, &thread->java);
        }
    }
    struct address_list objects = {0};
    struct error *error = notes_absorb(
        notes, vm_instances_of(&hotspot->vm, type->name, notes, &objects), "virtual threads");
    for (size_t index = 0; index < objects.count && error == NULL; index++) {
        const uint64_t object = objects.items[index];
        if (address_map_get(&mounted, object) == NULL) {
            error = notes_absorb(notes, add_unmounted(hotspot, threads, object),
                                 "the virtual thread " ADDRESS_FORMAT, object);
        }
    }
    VECTOR_FREE(&objects);
    address_map_free(&mounted);
    thread_list_sort_by_id(&threads->list);
    return error;
}

static void release_virtual_threads(void *product) {
    struct virtual_threads *threads = product;
    VECTOR_FREE(&threads->list);
    arena_free(&threads->arena);
}

struct error *hotspot_virtual_threads(struct vm *vm, struct notes *notes,
                                      const struct thread_list **threads) {
    static const struct lazy_recipe recipe = {sizeof(struct virtual_threads), read_virtual_threads,
                                              release_virtual_threads};
    const struct virtual_threads *product = NULL;
    TRY(lazy_get(&vm->lazies, &recipe, vm, notes, &product));
    *threads = &product->list;
    return NULL;
}
