/* Walking the objects of an HPROF file in address order, by the runs of its index. */
#include "ddr/hprof/reader.h"
#include "ddr/model/batch_builder.h"

enum {
    SPAN_OBJECTS = 1 << 16,
    SPAN_GAP = 1 << 20, /* no span holds a wider stretch in which no object starts */
};

struct hprof_spans {
    struct span_list spans;
    VECTOR(size_t) first_runs; /* of each span, and then the count of runs */
};

static struct error *build_spans(void *owner, void *product, struct notes *notes) {
    struct hprof *hprof = owner;
    struct hprof_spans *result = product;
    TRY(hprof_need_classes(hprof, notes));
    const struct run_list *runs = &hprof->index->runs;
    for (size_t index = 0; index < runs->count;) {
        VECTOR_PUSH(&result->first_runs, index);
        struct heap_span span = {.start = runs->items[index].address,
                                 .end = runs->items[index].address};
        for (size_t objects = 0; index < runs->count && objects < SPAN_OBJECTS &&
                                 runs->items[index].address - span.end < SPAN_GAP;
             index++) {
            objects += runs->items[index].count;
            span.end = runs->items[index].address + runs->items[index].extent + 4;
        }
        VECTOR_PUSH(&result->spans, span);
    }
    VECTOR_PUSH(&result->first_runs, runs->count);
    notes_warn(notes, "an HPROF file has no object sizes, so these follow the model %s",
               hprof->classes->model_origin);
    return NULL;
}

static void release_spans(void *product) {
    struct hprof_spans *result = product;
    VECTOR_FREE(&result->spans);
    VECTOR_FREE(&result->first_runs);
}

static const struct lazy_recipe spans_recipe = {sizeof(struct hprof_spans), build_spans,
                                                release_spans};

static struct error *get_spans(struct vm *vm, struct notes *notes, const struct span_list **spans) {
    struct hprof_spans *result = NULL;
    TRY(lazy_get(&vm->lazies, &spans_recipe, vm, notes, &result));
    *spans = &result->spans;
    return NULL;
}

static void add_targets(struct hprof *hprof, const struct hprof_class *type,
                        const struct hprof_item *item, struct batch_builder *batch) {
    if (item->tag == ITEM_CLASS) {
        const struct java_object mirror = {.address = item->address, .type = &type->type};
        error_free(
            hprof->operations.each_reference(&hprof->vm, &mirror, batch_add_reference, batch));
        return;
    }
    if (!type->type.permanent) {
        batch_add_target(batch, type->type.mirror);
    }
    if (item->tag == ITEM_INSTANCE) {
        for (const struct hprof_class *owner = type; owner != NULL;
             owner = owner->super_with_references) {
            const uint64_t own = type->value_bytes - owner->value_bytes;
            for (size_t index = 0; index < owner->references.count; index++) {
                const uint64_t place = own + owner->references.items[index];
                if (place != type->weak_place) {
                    batch_add_target(batch, hprof_load_address(hprof, item->values + place));
                }
            }
        }
    } else if (item->tag == ITEM_OBJECT_ARRAY) {
        for (size_t index = 0; index < item->length; index++) {
            batch_add_target(batch,
                             hprof_load_address(hprof, item->values + index * hprof->id_bytes));
        }
    }
}

static inline void walk_run(struct hprof *hprof, const struct hprof_run *run, bool with_targets,
                            struct batch_builder *batch, struct notes *notes) {
    const struct hprof_classes *classes = hprof->classes;
    const uint8_t *start = run->start;
    for (uint32_t left = run->count; left > 0; left--) {
        struct hprof_item item;
        const uint8_t *next = hprof_decode_indexed(hprof, start, &item);
        if (next == NULL || item.address - run->address > run->extent) {
            return; /* the file has changed under us, which dump_file_check reports */
        }
        const struct hprof_class *type = hprof_class_of(classes, &item);
        if (type == NULL) {
            notes_gap(notes,
                      "the object at offset %" PRIu64 " has no class that fits it, and is left out",
                      hprof_offset(hprof, start));
        } else {
            batch_add_object(batch, item.address, hprof_object_bytes(hprof, classes, type, &item),
                             type->type.index);
            if (with_targets) {
                add_targets(hprof, type, &item, batch);
            }
        }
        start = next;
    }
}

static struct error *walk_span(struct vm *vm, size_t span, enum walk_detail detail,
                               batch_visitor *visit, void *context, struct notes *notes) {
    struct batch_builder batch = {.visit = visit, .context = context};
    struct hprof *hprof = (struct hprof *)vm;
    const struct hprof_spans *result = lazy_peek(&vm->lazies, &spans_recipe);
    for (size_t index = result->first_runs.items[span];
         index < result->first_runs.items[span + 1] && batch.error == NULL; index++) {
        walk_run(hprof, &hprof->index->runs.items[index], detail == WALK_WITH_TARGETS, &batch,
                 notes);
    }
    return batch_finish(&batch);
}

void hprof_offer_heap(struct hprof *hprof) {
    static const struct heap_operations operations = {.spans = get_spans, .walk = walk_span};
    hprof->operations.heap = &operations;
}
