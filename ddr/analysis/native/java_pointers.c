/* The `long` fields, statics and array elements of Java objects that point at native memory. */
#include <pthread.h>

#include "core/base/progress.h"
#include "core/base/workers.h"
#include "ddr/analysis/native/native_graph_state.h"

enum {
    NODES_AT_ONCE = 1 << 14,
    VALUES_AT_ONCE = 512,
};

struct pointer_search {
    const struct native_graph *graph;
    struct traced_heap *heap;
    struct field_list *longs; /* by class index: its instance fields of that type */
    java_pointer_visitor *visit;
    void *context;
    pthread_mutex_t lock;
};

struct pointer_batch {
    struct pointer_search *search;
    struct link_finder finder;
    struct java_pointer pointers[VALUES_AT_ONCE];
    size_t count;
};

static void flush(struct pointer_batch *batch) {
    pthread_mutex_lock(&batch->search->lock);
    for (size_t index = 0; index < batch->count; index++) {
        batch->search->visit(batch->search->context, &batch->pointers[index]);
    }
    pthread_mutex_unlock(&batch->search->lock);
    batch->count = 0;
}

static int compare_with_mapping(const void *key, const void *item) {
    const uint64_t address = *(const uint64_t *)key;
    const struct java_mapping *mapping = item;
    return address < mapping->range.start ? -1 : address >= mapping->range.end;
}

/* Anonymous memory is mostly the VM's, so only a pointer to the very start of it counts. */
static uint32_t find_mapping_link(const struct native_graph *graph, uint64_t word) {
    const struct java_mapping *mappings = graph->mappings.items;
    const struct java_mapping *mapping = graph->mappings.count > 0 && word >= mappings->range.start
                                             ? bsearch(&word, mappings, graph->mappings.count,
                                                       sizeof(*mappings), compare_with_mapping)
                                             : NULL;
    if (mapping == NULL) {
        return 0;
    }
    const uint32_t node = graph->heap->block_count + 1 + (uint32_t)(mapping - mappings);
    return word == mapping->range.start ? node : mapping->path != NULL ? node | LINK_LOOSE : 0;
}

static void consider(struct pointer_batch *batch, uint32_t holder, uint64_t word,
                     bool is_internal) {
    uint32_t link = find_link(&batch->finder, word);
    link = link != 0 || is_internal ? link : find_mapping_link(batch->search->graph, word);
    if (link != 0) {
        batch->pointers[batch->count++] = (struct java_pointer){holder, link, is_internal};
        if (batch->count == VALUES_AT_ONCE) {
            flush(batch);
        }
    }
}

static bool is_field(const struct java_field *field, const char *owner, const char *name) {
    return strcmp(field->name, name) == 0 && strcmp(field->owner->name, owner) == 0;
}

/* On OpenJ9, a loader's vmRef is its J9ClassLoader, and NEXT_TID_OFFSET lies in the J9JavaVM. */
static bool is_internal(const struct java_field *field) {
    return field->injected || is_field(field, "java.lang.Thread", "eetop") ||
           is_field(field, "java.lang.ClassLoader", "vmRef") ||
           is_field(field, "java.lang.Thread$ThreadIdentifiers", "NEXT_TID_OFFSET");
}

static struct error *search_array(struct pointer_batch *batch, uint32_t node,
                                  const struct java_object *array) {
    uint64_t values[VALUES_AT_ONCE];
    for (uint64_t first = 0; first < array->length; first += VALUES_AT_ONCE) {
        const uint32_t count = (uint32_t)smaller(array->length - first, VALUES_AT_ONCE);
        TRY(vm_read_primitives(batch->search->heap->vm, array, (uint32_t)first, count, values));
        for (uint32_t index = 0; index < count; index++) {
            consider(batch, node, values[index], false);
        }
    }
    return NULL;
}

static struct error *search_object(struct pointer_batch *batch, uint32_t node,
                                   const struct field_list *longs) {
    const struct traced_heap *heap = batch->search->heap;
    struct java_object object;
    TRY(vm_object_at(heap->vm, node_address(heap, node), &object));
    if (object.type->kind == CLASS_PRIMITIVE_ARRAY) {
        return search_array(batch, node, &object);
    }
    for (size_t index = 0; index < longs->count; index++) {
        struct java_value value;
        TRY(vm_read_field(heap->vm, &object, longs->items[index], &value));
        consider(batch, node, value.bits, is_internal(longs->items[index]));
    }
    return NULL;
}

static struct error *search_nodes(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    struct pointer_search *search = context;
    struct pointer_batch batch = {.search = search, .finder = link_finder_for(search->graph)};
    for (uint32_t node = (uint32_t)larger(begin, 1); node < end; node++) {
        const struct java_class *type = node_class(search->heap, node);
        const struct field_list *longs = &search->longs[type->index];
        if (longs->count > 0 ||
            (type->kind == CLASS_PRIMITIVE_ARRAY && type->element_type == 'J')) {
            TRY(notes_absorb(search->heap->notes, search_object(&batch, node, longs),
                             "an object's native pointers are left out"));
        }
    }
    flush(&batch);
    progress_advance(end - begin);
    return NULL;
}

static void search_statics(struct pointer_batch *batch, const struct java_class *type) {
    const struct traced_heap *heap = batch->search->heap;
    const uint32_t node =
        type->dormant ? GRAPH_NO_NODE : object_graph_node(heap->graph, type->mirror);
    for (uint32_t index = 0; node != GRAPH_NO_NODE && index < type->field_count; index++) {
        const struct java_field *field = &type->fields[index];
        struct java_value value;
        if (field_is_static(field) && field_type(field) == 'J' &&
            succeeded(vm_read_static(heap->vm, field, &value))) {
            consider(batch, node, value.bits, is_internal(field));
        }
    }
}

static void list_longs(const struct java_class *type, struct field_list *longs) {
    class_instance_fields(type, longs);
    size_t kept = 0;
    for (size_t index = 0; index < longs->count; index++) {
        if (field_type(longs->items[index]) == 'J') {
            longs->items[kept++] = longs->items[index];
        }
    }
    longs->count = kept;
}

struct error *each_java_pointer(const struct native_graph *graph, struct traced_heap *heap,
                                java_pointer_visitor *visit, void *context) {
    const struct class_list *classes = heap->classes;
    struct pointer_search search = {graph, heap,    allocate(classes->count, sizeof(*search.longs)),
                                    visit, context, PTHREAD_MUTEX_INITIALIZER};
    struct pointer_batch statics = {.search = &search, .finder = link_finder_for(graph)};
    for (size_t index = 0; index < classes->count; index++) {
        list_longs(classes->items[index], &search.longs[index]);
        search_statics(&statics, classes->items[index]);
    }
    flush(&statics);
    progress_begin("finding Java's native pointers", heap->rows->node_count);
    struct error *error = workers_for(heap->rows->node_count, NODES_AT_ONCE, search_nodes, &search);
    progress_end();
    for (size_t index = 0; index < classes->count; index++) {
        VECTOR_FREE(&search.longs[index]);
    }
    free(search.longs);
    return error;
}
