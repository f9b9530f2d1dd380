#include "ddr/analysis/objects/histogram.h"

#include <string.h>

#include "core/base/bitmap.h"
#include "core/base/progress.h"
#include "core/base/workers.h"

struct census {
    struct vm *vm;
    struct notes *notes;
    size_t class_count;
    struct total **worker_totals;
};

static struct error *count_batch(void *context, const struct heap_batch *batch) {
    struct total *totals = context;
    const struct heap_entry *end = batch->entries + batch->entry_count;
    for (const struct heap_entry *entry = batch->entries; entry < end; entry++) {
        totals[entry->class_index].objects++;
        totals[entry->class_index].bytes += entry->bytes;
    }
    return progress_check();
}

static struct error *count_span(void *context, uint32_t worker, uint64_t span, uint64_t end) {
    (void)end;
    const struct census *census = context;
    struct total **totals = &census->worker_totals[worker];
    if (*totals == NULL) {
        *totals = allocate(census->class_count, sizeof(**totals));
    }
    TRY(census->vm->operations->heap->walk(census->vm, span, WALK_OBJECTS, count_batch, *totals,
                                           census->notes));
    progress_advance(1);
    return NULL;
}

static struct error *count_all(struct vm *vm, struct notes *notes, struct total *totals) {
    const struct class_list *classes = NULL;
    const struct span_list *spans = NULL;
    TRY(vm_classes(vm, notes, &classes));
    TRY(heap_spans(vm, notes, &spans));
    struct census census = {vm, notes, classes->count,
                            allocate(workers_count(), sizeof(*census.worker_totals))};
    progress_begin("counting objects", spans->count);
    struct error *error = workers_for(spans->count, 1, count_span, &census);
    progress_end();
    memset(totals, 0, classes->count * sizeof(*totals));
    for (uint32_t worker = 0; worker < workers_count(); worker++) {
        struct total *part = census.worker_totals[worker];
        for (size_t class_index = 0; part != NULL && class_index < classes->count; class_index++) {
            totals[class_index].objects += part[class_index].objects;
            totals[class_index].bytes += part[class_index].bytes;
        }
        free(part);
    }
    free(census.worker_totals);
    return error;
}

struct error *target_histogram(struct target *target, enum liveness liveness, struct notes *notes,
                               struct total *totals) {
    struct vm *vm = NULL;
    TRY(target_vm(target, &vm));
    if (liveness == LIVENESS_ANY) {
        heap_warn_of_unseen_garbage(vm, notes);
        return count_all(vm, notes, totals);
    }
    struct engine *engine = NULL;
    const uint64_t *alive = NULL;
    TRY(target_engine(target, notes, &engine));
    TRY(target_nodes_alive(target, liveness, notes, &alive));
    return engine_class_totals(engine, alive, NULL, totals, notes);
}

struct instance_search {
    struct vm *vm;
    const struct java_class **wanted; /* by class index; null for the others */
    struct object_graph *graph;
    const uint64_t *alive;
    instance_visitor *visit;
    void *context;
};

static bool is_alive(const struct instance_search *search, uint64_t address) {
    if (search->alive == NULL) {
        return true;
    }
    const uint32_t node = object_graph_node(search->graph, address);
    return node != GRAPH_NO_NODE && bitmap_test(search->alive, node);
}

static struct error *visit_batch(void *context, const struct heap_batch *batch) {
    const struct instance_search *search = context;
    const struct heap_entry *end = batch->entries + batch->entry_count;
    for (const struct heap_entry *entry = batch->entries; entry < end; entry++) {
        const struct java_class *type = search->wanted[entry->class_index];
        if (type == NULL || !is_alive(search, entry->address)) {
            continue;
        }
        struct java_object object = {entry->address, type, entry->bytes, 0};
        if (type->kind != CLASS_INSTANCE) {
            TRY(vm_object_at(search->vm, entry->address, &object));
        }
        TRY(search->visit(search->context, &object));
    }
    return progress_check();
}

struct error *target_each_instance(struct target *target, const struct class_list *classes,
                                   enum liveness liveness, instance_visitor *visit, void *context,
                                   struct notes *notes) {
    struct instance_search search = {.visit = visit, .context = context};
    const struct class_list *all = NULL;
    const struct span_list *spans = NULL;
    TRY(target_vm(target, &search.vm));
    TRY(vm_classes(search.vm, notes, &all));
    TRY(heap_spans(search.vm, notes, &spans));
    if (liveness != LIVENESS_ANY) {
        TRY(target_graph(target, notes, &search.graph));
        TRY(target_nodes_alive(target, liveness, notes, &search.alive));
    } else {
        heap_warn_of_unseen_garbage(search.vm, notes);
    }
    search.wanted = allocate(all->count, sizeof(*search.wanted));
    for (size_t number = 0; number < classes->count; number++) {
        search.wanted[classes->items[number]->index] = classes->items[number];
    }
    struct error *error = NULL;
    for (size_t span = 0; error == NULL && span < spans->count; span++) {
        error = search.vm->operations->heap->walk(search.vm, span, WALK_OBJECTS, visit_batch,
                                                  &search, notes);
    }
    free(search.wanted);
    return error;
}
