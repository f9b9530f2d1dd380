/* HotSpot's runtime/safepoint.hpp and runtime/vmThread.hpp. vmStructs exports neither the state of
 * the safepoint nor the VM operation, so both take libjvm's symbols. */
#include "ddr/hotspot/threads/safepoint.h"

#include "ddr/hotspot/history/history.h"
#include "ddr/hotspot/threads/threads.h"

enum {
    STATE_SYNCHRONIZING = 1
};

struct pending_safepoint {
    struct safepoint safepoint;
    struct arena arena;
};

/* An operation is told by its C++ class: "vtable for VM_G1CollectFull". */
static const char *operation_name(const struct hotspot *hotspot, const struct module *library,
                                  struct arena *arena) {
    uint64_t variable = 0;
    uint64_t operation = 0;
    uint64_t vtable = 0;
    struct native_location location;
    if (!module_private_symbol(library, "_ZN8VMThread17_cur_vm_operationE", &variable) ||
        !memory_peek(hotspot->memory, variable, 8, &operation) ||
        !memory_peek(hotspot->memory, operation, 8, &vtable) ||
        !native_symbol(hotspot->process, vtable, &location) || location.symbol == NULL) {
        return NULL;
    }
    const char *name = strstr(location.symbol, "VM_");
    return name != NULL ? arena_string(arena, name + strlen("VM_")) : NULL;
}

/* A thread in native code or blocked is safe as it is. One that Java calls RUNNABLE and the VM
 * calls blocked has stopped for the safepoint. */
static void sort_threads(const struct thread_list *threads, struct safepoint *safepoint) {
    for (size_t index = 0; index < threads->count; index++) {
        const struct java_thread *thread = threads->items[index];
        const struct java_thread *actor = thread->mounted != NULL ? thread->mounted : thread;
        const enum thread_activity activity = hotspot_thread_of(thread)->activity;
        if (activity == ACTIVITY_JAVA || activity == ACTIVITY_VM) {
            VECTOR_PUSH(&safepoint->late, actor);
        } else if (activity == ACTIVITY_BLOCKED && actor->state != NULL &&
                   strcmp(actor->state, "RUNNABLE") == 0) {
            VECTOR_PUSH(&safepoint->stopped, actor);
        }
    }
}

static struct error *read_safepoint(void *owner, void *product, struct notes *notes) {
    struct hotspot *hotspot = owner;
    struct pending_safepoint *pending = product;
    const struct module *library = module_named(hotspot->process, "libjvm.so");
    uint64_t variable = 0;
    uint64_t state = 0;
    if (library == NULL ||
        !module_private_symbol(library, "_ZN20SafepointSynchronize6_stateE", &variable)) {
        return error_create(ERROR_UNSUPPORTED, "libjvm.so is absent or has no symbols");
    }
    TRY(memory_read_unsigned(hotspot->memory, variable, 4, &state));
    if (state != STATE_SYNCHRONIZING) {
        return NULL;
    }
    const struct thread_list *threads = NULL;
    TRY(hotspot_platform_threads(&hotspot->vm, notes, &threads));
    pending->safepoint.is_pending = true;
    pending->safepoint.operation = operation_name(hotspot, library, &pending->arena);
    pending->safepoint.began =
        hotspot_timer_value(hotspot, "_ZN16SafepointTracing29_last_safepoint_begin_time_nsE");
    sort_threads(threads, &pending->safepoint);
    return NULL;
}

static void release_safepoint(void *product) {
    struct pending_safepoint *pending = product;
    VECTOR_FREE(&pending->safepoint.late);
    VECTOR_FREE(&pending->safepoint.stopped);
    arena_free(&pending->arena);
}

struct error *hotspot_safepoint(struct vm *vm, struct notes *notes,
                                const struct safepoint **safepoint) {
    static const struct lazy_recipe recipe = {sizeof(struct pending_safepoint), read_safepoint,
                                              release_safepoint};
    const struct pending_safepoint *pending = NULL;
    TRY(lazy_get(&vm->lazies, &recipe, vm, notes, &pending));
    *safepoint = &pending->safepoint;
    return NULL;
}
