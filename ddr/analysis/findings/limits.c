/* How much memory the VM was allowed. */
#include "ddr/analysis/findings/examination.h"
#include "ddr/analysis/objects/collections.h"

static bool read_vm_static(struct vm *vm, const char *field, uint64_t *bits) {
    const struct java_class *type = vm_class_named(vm, "jdk.internal.misc.VM");
    type = type != NULL ? type : vm_class_named(vm, "sun.misc.VM");
    const struct java_field *found = type != NULL ? class_static_field(type, field) : NULL;
    struct java_value value = {0};
    const bool is_read = found != NULL && succeeded(vm_read_static(vm, found, &value));
    *bits = value.bits;
    return is_read;
}

uint64_t direct_limit_of(struct vm *vm) {
    uint64_t bytes = 0;
    return read_vm_static(vm, "directMemory", &bytes) ? bytes : 0;
}

struct property_search {
    struct probe probe;
    struct arena arena;
    bool is_set;
};

static struct error *check_property(void *context, const struct collection_item *item) {
    struct property_search *search = context;
    const char *name = probe_text(&search->probe, item->key.bits, "{}", &search->arena);
    if (name != NULL && strcmp(name, "sun.nio.MaxDirectMemorySize") == 0) {
        const char *value = probe_text(&search->probe, item->value.bits, "{}", &search->arena);
        search->is_set = value == NULL || strcmp(value, "-1") != 0;
    }
    return NULL;
}

/* Unless it is set, the limit of direct buffers is Runtime.maxMemory(): see VM.saveProperties. That
 * is how a heap dump tells the heap's limit. */
static uint64_t limit_by_direct_memory(struct vm *vm) {
    struct notes unsaid = {0};
    struct property_search search = {.probe = {vm, &unsaid}};
    struct java_object properties;
    uint64_t address = 0;
    const bool is_default =
        read_vm_static(vm, "savedProps", &address) &&
        probe_object(&search.probe, address, &properties) &&
        succeeded(collection_each_item(vm, &properties, check_property, &search)) && !search.is_set;
    arena_free(&search.arena);
    notes_free(&unsaid);
    return is_default ? direct_limit_of(vm) : 0;
}

uint64_t heap_limit_of(struct vm *vm) {
    const struct gc_history *history = NULL;
    const uint64_t limit = limit_by_direct_memory(vm);
    return limit == 0 && vm_history(vm)->collections != NULL &&
                   succeeded(vm_history(vm)->collections(vm, NULL, &history))
               ? history->limit_bytes
               : limit;
}
