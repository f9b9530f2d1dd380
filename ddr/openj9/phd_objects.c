/* The objects of a portable heap dump, one at a time and all together. */
#include "ddr/model/batch_builder.h"
#include "ddr/openj9/source.h"

static struct error *find_object(struct vm *vm, uint64_t address, struct phd_record *record,
                                 struct java_object *object) {
    struct openj9 *source = (struct openj9 *)vm;
    if (source->phd == NULL) {
        TRY(openj9_need_phd(source, NULL));
    }
    const struct phd *phd = source->phd;
    const size_t index = phd_search(phd, address);
    if (index == phd->object_count || phd->objects[index].address != address) {
        return error_at(ERROR_NOT_FOUND, address, "the heap dump has no object at " ADDRESS_FORMAT,
                        address);
    }
    *record = phd_record_of(phd, &phd->objects[index]);
    return phd_describe(phd, record, object)
               ? NULL
               : error_at(ERROR_DAMAGED, address,
                          "the class of " ADDRESS_FORMAT ", at offset %" PRIu64 ", is missing",
                          address, phd->objects[index].offset);
}

static struct error *object_at(struct vm *vm, uint64_t address, struct java_object *object) {
    struct phd_record record;
    return find_object(vm, address, &record, object);
}

static const struct java_class *class_of_mirror(struct vm *vm, uint64_t mirror) {
    const struct phd *phd = ((struct openj9 *)vm)->phd;
    return phd != NULL ? address_map_get(&phd->classes_by_address, mirror) : NULL;
}

static struct error *visit_references(const struct phd *phd, const struct phd_record *record,
                                      const struct java_class *type, reference_visitor *visit,
                                      void *context) {
    const bool is_array = record->kind == PHD_OBJECT_ARRAY;
    const uint32_t count = record->reference_count;
    /* Nulls are left out, so only an array that has none tells its indexes. */
    const char *label = record->kind == PHD_CLASS ? "<static>"
                        : !is_array               ? "<field>"
                        : count == record->length ? NULL
                                                  : "<element>";
    for (uint32_t index = 0; index < count; index++) {
        const uint64_t target =
            phd_reference(&phd->header, record, is_array ? count - 1 - index : index);
        /* Some releases of J9 write an object's class as its first reference. */
        if (target != 0 && !(phd->header.is_j9 && record->kind == PHD_OBJECT && index == 0 &&
                             target == record->class_address)) {
            TRY(visit(context,
                      &(struct java_reference){.target = target, .label = label, .index = index}));
        }
    }
    const struct java_reference implied =
        record->kind == PHD_CLASS
            ? (struct java_reference){.target = record->class_address, .label = "<super>"}
            : (struct java_reference){.target = type->permanent ? 0 : type->mirror,
                                      .label = "<class>"};
    return implied.target != 0 ? visit(context, &implied) : NULL;
}

static struct error *each_reference(struct vm *vm, const struct java_object *object,
                                    reference_visitor *visit, void *context) {
    struct phd_record record = {0};
    struct java_object found = *object;
    TRY(find_object(vm, object->address, &record, &found));
    return visit_references(((struct openj9 *)vm)->phd, &record, found.type, visit, context);
}

static struct error *get_spans(struct vm *vm, struct notes *notes, const struct span_list **spans) {
    struct openj9 *source = (struct openj9 *)vm;
    TRY(openj9_need_phd(source, notes));
    const struct phd *phd = source->phd;
    if (phd->header.version < 6) {
        notes_warn(notes,
                   "this heap dump has no sizes of arrays: going by the addresses, they have "
                   "%u-byte headers and %u-byte references",
                   phd->sizes.array_header, phd->sizes.reference);
    }
    *spans = &phd->spans;
    return NULL;
}

static struct error *walk_span(struct vm *vm, size_t span, enum walk_detail detail,
                               batch_visitor *visit, void *context, struct notes *notes) {
    struct batch_builder batch = {.visit = visit, .context = context};
    const struct phd *phd = ((struct openj9 *)vm)->phd;
    const size_t end = phd_search(phd, phd->spans.items[span].end);
    for (size_t index = phd_search(phd, phd->spans.items[span].start);
         index < end && batch.error == NULL; index++) {
        const struct phd_record record = phd_record_of(phd, &phd->objects[index]);
        struct java_object object;
        if (!phd_describe(phd, &record, &object)) {
            notes_gap(notes, "objects whose classes are missing are left out");
            continue;
        }
        batch_add_object(&batch, object.address, object.bytes, object.type->index);
        if (detail == WALK_WITH_TARGETS) {
            TRY(visit_references(phd, &record, object.type, batch_add_reference, &batch));
        }
    }
    return batch_finish(&batch);
}

void phd_offer(struct vm_operations *operations) {
    static const struct heap_operations heap = {.spans = get_spans, .walk = walk_span};
    operations->object_at = object_at;
    operations->class_of_mirror = class_of_mirror;
    operations->each_reference = each_reference;
    operations->heap = &heap;
}
