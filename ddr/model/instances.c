#include "ddr/model/instances.h"

#include "core/base/progress.h"
#include "core/base/workers.h"
#include "ddr/model/heap.h"

struct search {
    struct vm *vm;
    struct notes *notes;
    const bool *wanted;         /* by class index */
    struct address_list *found; /* by span */
};

struct span_search {
    const bool *wanted;
    struct address_list *found;
};

static struct error *search_batch(void *context, const struct heap_batch *batch) {
    const struct span_search *search = context;
    for (size_t index = 0; index < batch->entry_count; index++) {
        if (search->wanted[batch->entries[index].class_index]) {
            VECTOR_PUSH(search->found, batch->entries[index].address);
        }
    }
    return NULL;
}

static struct error *search_spans(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct search *search = context;
    for (uint64_t span = begin; span < end; span++) {
        struct span_search part = {search->wanted, &search->found[span]};
        TRY(search->vm->operations->heap->walk(search->vm, span, WALK_OBJECTS, search_batch, &part,
                                               search->notes));
        progress_advance(1);
    }
    return NULL;
}

struct error *vm_instances_of(struct vm *vm, const char *class_name, struct notes *notes,
                              struct address_list *found) {
    if (vm->operations->heap == NULL) {
        return vm_lacks(vm, "heap");
    }
    const struct class_list *classes = NULL;
    const struct span_list *spans = NULL;
    TRY(vm_classes(vm, notes, &classes));
    TRY(vm->operations->heap->spans(vm, notes, &spans));
    bool *wanted = allocate(classes->count + 1, sizeof(*wanted));
    for (size_t index = 0; index < classes->count; index++) {
        wanted[index] = class_extends(classes->items[index], class_name);
    }
    struct search search = {vm, notes, wanted, allocate(spans->count + 1, sizeof(*search.found))};
    progress_begin("searching the heap", spans->count);
    struct error *error = workers_for(spans->count, 1, search_spans, &search);
    progress_end();
    for (size_t span = 0; span < spans->count; span++) {
        for (size_t index = 0; index < search.found[span].count; index++) {
            VECTOR_PUSH(found, search.found[span].items[index]);
        }
        VECTOR_FREE(&search.found[span]);
    }
    free(search.found);
    free(wanted);
    return error;
}
