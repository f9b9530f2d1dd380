#include "ddr/analysis/objects/histogram.h"

#include <string.h>

#include "core/base/bitmap.h"
#include "core/base/progress.h"
#include "core/base/workers.h"
#include "ddr/analysis/graph/live_census.h"
#include "ddr/model/instances.h"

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
    const struct live_census *census = NULL;
    TRY(liveness == LIVENESS_LIVE ? target_live_census(target, notes, &census) : NULL);
    if (census != NULL) {
        const struct class_list *classes = NULL;
        TRY(vm_classes(vm, notes, &classes));
        memcpy(totals, census->classes, classes->count * sizeof(*totals));
        return NULL;
    }
    struct engine *engine = NULL;
    const uint64_t *alive = NULL;
    TRY(target_engine(target, notes, &engine));
    TRY(target_nodes_alive(target, liveness, notes, &alive));
    return engine_class_totals(engine, alive, NULL, totals, notes);
}

struct instance_search {
    struct vm *vm;
    const struct class_list *all;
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

static struct error *visit_if_alive(void *context, const struct heap_entry *entry) {
    const struct instance_search *search = context;
    if (!is_alive(search, entry->address)) {
        return NULL;
    }
    struct java_object object = {entry->address, search->all->items[entry->class_index],
                                 entry->bytes, 0};
    if (object.type->kind != CLASS_INSTANCE) {
        TRY(vm_object_at(search->vm, entry->address, &object));
    }
    return search->visit(search->context, &object);
}

struct error *target_each_instance(struct target *target, const struct class_list *classes,
                                   enum liveness liveness, instance_visitor *visit, void *context,
                                   struct notes *notes) {
    struct instance_search search = {.visit = visit, .context = context};
    TRY(target_vm(target, &search.vm));
    TRY(vm_classes(search.vm, notes, &search.all));
    if (liveness != LIVENESS_ANY) {
        TRY(target_graph(target, notes, &search.graph));
        TRY(target_nodes_alive(target, liveness, notes, &search.alive));
    } else {
        heap_warn_of_unseen_garbage(search.vm, notes);
    }
    return vm_each_instance(search.vm, classes, visit_if_alive, &search, notes);
}
