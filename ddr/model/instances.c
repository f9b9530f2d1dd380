#include "ddr/model/instances.h"

#include "core/base/progress.h"
#include "core/base/workers.h"

struct search {
    struct vm *vm;
    struct notes *notes;
    const struct class_list *classes;
    const struct span_list *spans;
    bool *wanted; /* by class index */
    heap_entry_visitor *visit;
    void *context;
};

/* No class is wanted yet. On success, the caller frees `wanted`. */
static struct error *begin_search(struct search *search) {
    TRY(vm_classes(search->vm, search->notes, &search->classes));
    TRY(heap_spans(search->vm, search->notes, &search->spans));
    search->wanted = allocate(search->classes->count + 1, sizeof(*search->wanted));
    return NULL;
}

static struct error *search_batch(void *context, const struct heap_batch *batch) {
    const struct search *search = context;
    for (size_t index = 0; index < batch->entry_count; index++) {
        if (search->wanted[batch->entries[index].class_index]) {
            TRY(search->visit(search->context, &batch->entries[index]));
        }
    }
    return progress_check();
}

static struct error *search_span(struct search *search, uint64_t span) {
    return search->vm->operations->heap->walk(search->vm, span, WALK_OBJECTS, search_batch, search,
                                              search->notes);
}

struct error *vm_each_instance(struct vm *vm, const struct class_list *classes,
                               heap_entry_visitor *visit, void *context, struct notes *notes) {
    struct search search = {.vm = vm, .notes = notes, .visit = visit, .context = context};
    TRY(begin_search(&search));
    for (size_t index = 0; index < classes->count; index++) {
        search.wanted[classes->items[index]->index] = true;
    }
    struct error *error = NULL;
    for (size_t span = 0; error == NULL && span < search.spans->count; span++) {
        error = search_span(&search, span);
    }
    free(search.wanted);
    return error;
}

static struct error *keep_address(void *context, const struct heap_entry *entry) {
    VECTOR_PUSH((struct address_list *)context, entry->address);
    return NULL;
}

/* The search's context is a list for each span, so that the workers share none. */
static struct error *collect_spans(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct search *whole = context;
    for (uint64_t span = begin; span < end; span++) {
        struct search part = *whole;
        part.context = (struct address_list *)whole->context + span;
        TRY(search_span(&part, span));
        progress_advance(1);
    }
    return NULL;
}

struct error *vm_instances_of(struct vm *vm, const char *class_name, struct notes *notes,
                              struct address_list *found) {
    struct search search = {.vm = vm, .notes = notes, .visit = keep_address};
    TRY(begin_search(&search));
    for (size_t index = 0; index < search.classes->count; index++) {
        search.wanted[index] = class_extends(search.classes->items[index], class_name);
    }
    struct address_list *by_span = allocate(search.spans->count + 1, sizeof(*by_span));
    search.context = by_span;
    progress_begin("searching the heap", search.spans->count);
    struct error *error = workers_for(search.spans->count, 1, collect_spans, &search);
    progress_end();
    for (size_t span = 0; span < search.spans->count; span++) {
        for (size_t index = 0; index < by_span[span].count; index++) {
            VECTOR_PUSH(found, by_span[span].items[index]);
        }
        VECTOR_FREE(&by_span[span]);
    }
    free(by_span);
    free(search.wanted);
    return error;
}
