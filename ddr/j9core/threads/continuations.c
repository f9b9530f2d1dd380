/* Continuations, and the virtual threads that run in them. Each has a Java stack outside the heap.
 */
#include "ddr/j9core/threads/threads.h"
#include "ddr/model/instances.h"
#include "ddr/model/thread_objects.h"

static const char continuation_class[] = "jdk.internal.vm.Continuation";

static struct error *add_continuation(struct j9 *j9, uint64_t address,
                                      const struct address_map *mounted,
                                      struct continuation_list *list) {
    struct java_object object;
    struct java_value native;
    struct java_value thread;
    TRY(vm_object_at(&j9->vm, address, &object));
    TRY(vm_read_named(&j9->vm, &object, "vmRef", &native));
    TRY(vm_read_named(&j9->vm, &object, "vthread", &thread));
    if (native.bits != 0 && address_map_get(mounted, native.bits) == NULL) {
        VECTOR_PUSH(list, (struct continuation){address, native.bits, thread.bits});
    }
    return NULL;
}

static struct error *find_continuations(void *owner, void *product, struct notes *notes) {
    struct j9 *j9 = owner;
    const struct thread_list *threads = NULL;
    TRY(j9_platform_threads(&j9->vm, notes, &threads));
    const struct java_class *type = vm_class_named(&j9->vm, continuation_class);
    if (type == NULL || (type->state != NULL && strstr(type->state, "initializ") == NULL)) {
        return NULL;
    }
    struct address_map mounted = {0};
    for (size_t index = 0; index < threads->count; index++) {
        address_map_put(&mounted, j9_thread_of(threads->items[index])->continuation,
                        threads->items[index]);
    }
    struct address_list objects = {0};
    struct error *error = vm_instances_of(&j9->vm, continuation_class, notes, &objects);
    for (size_t index = 0; index < objects.count && error == NULL; index++) {
        error = notes_absorb(notes, add_continuation(j9, objects.items[index], &mounted, product),
                             "a continuation is missing");
    }
    VECTOR_FREE(&objects);
    address_map_free(&mounted);
    return notes_absorb(notes, error, "virtual threads that are not mounted are missing");
}

static void release_continuations(void *product) {
    VECTOR_FREE((struct continuation_list *)product);
}

struct error *j9_unmounted_continuations(struct j9 *j9, struct notes *notes,
                                         const struct continuation_list **continuations) {
    static const struct lazy_recipe recipe = {sizeof(struct continuation_list), find_continuations,
                                              release_continuations};
    return lazy_get(&j9->vm.lazies, &recipe, j9, notes, continuations);
}

struct started_threads {
    struct thread_list list; /* first */
    struct arena arena;
};

static struct error *add_thread(struct j9 *j9, const struct continuation *continuation,
                                struct started_threads *started) {
    struct j9_thread thread = {.java = {.object = continuation->virtual_thread, .is_java = true},
                               .continuation = continuation->native};
    TRY(thread_read_object(&j9->vm, &started->arena, &thread.java));
    if (strcmp(thread.java.state, "NEW") != 0 && strcmp(thread.java.state, "TERMINATED") != 0) {
        VECTOR_PUSH(&started->list, arena_copy(&started->arena, &thread, sizeof(thread)));
    }
    return NULL;
}

static struct error *find_started(void *owner, void *product, struct notes *notes) {
    struct j9 *j9 = owner;
    struct started_threads *started = product;
    const struct thread_list *carriers = NULL;
    const struct continuation_list *unmounted = NULL;
    TRY(j9_platform_threads(&j9->vm, notes, &carriers));
    TRY(j9_unmounted_continuations(j9, notes, &unmounted));
    for (size_t index = 0; index < carriers->count; index++) {
        if (carriers->items[index]->mounted != NULL) {
            VECTOR_PUSH(&started->list, carriers->items[index]->mounted);
        }
    }
    for (size_t index = 0; index < unmounted->count; index++) {
        const struct continuation *continuation = &unmounted->items[index];
        if (continuation->virtual_thread != 0) {
            TRY(notes_absorb(notes, add_thread(j9, continuation, started),
                             "the virtual thread " ADDRESS_FORMAT, continuation->virtual_thread));
        }
    }
    thread_list_sort_by_id(&started->list);
    return NULL;
}

static void release_started(void *product) {
    struct started_threads *started = product;
    VECTOR_FREE(&started->list);
    arena_free(&started->arena);
}

struct error *j9_virtual_threads(struct vm *vm, struct notes *notes,
                                 const struct thread_list **threads) {
    static const struct lazy_recipe recipe = {sizeof(struct started_threads), find_started,
                                              release_started};
    return lazy_get(&vm->lazies, &recipe, vm, notes, threads);
}
