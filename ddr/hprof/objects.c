/* Single objects of an HPROF file: finding one by its address, and reading its values. */
#include "ddr/hprof/reader.h"

static const uint8_t *search_runs(const struct hprof *hprof, uint64_t address) {
    const struct run_list *runs = &hprof->index->runs;
    size_t low = 0;
    size_t high = runs->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (runs->items[middle].address <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (low == 0) {
        return NULL;
    }
    const uint8_t *start = runs->items[low - 1].start;
    for (uint32_t left = runs->items[low - 1].count; left > 0 && start != NULL; left--) {
        struct hprof_item item;
        const uint8_t *next = hprof_decode_indexed(hprof, start, &item);
        if (next != NULL && item.address == address) {
            return start;
        }
        start = next;
    }
    return NULL;
}

/* Returns the object's class; or null, and then explain_absence says why. */
static const struct hprof_class *find_item(struct hprof *hprof, uint64_t address,
                                           struct hprof_item *item) {
    if (hprof->classes == NULL) {
        error_free(hprof_need_classes(hprof, NULL));
    }
    if (hprof->classes == NULL) {
        return NULL;
    }
    const uint8_t **recent = &hprof->recent_items[address / 8 % COUNT_OF(hprof->recent_items)];
    const uint8_t *start = __atomic_load_n(recent, __ATOMIC_RELAXED);
    if (start == NULL || hprof_load_address(hprof, start + 1) != address) {
        start = search_runs(hprof, address);
        __atomic_store_n(recent, start, __ATOMIC_RELAXED);
    }
    return start != NULL && hprof_decode_indexed(hprof, start, item) != NULL
               ? hprof_class_of(hprof->classes, item)
               : NULL;
}

static struct error *explain_absence(struct hprof *hprof, uint64_t address) {
    TRY(hprof->classes == NULL ? hprof_need_classes(hprof, NULL) : NULL);
    const uint8_t *start = search_runs(hprof, address);
    if (start == NULL) {
        return error_at(ERROR_NOT_FOUND, address, "the heap dump has no object at " ADDRESS_FORMAT,
                        address);
    }
    return error_at(ERROR_DAMAGED, address,
                    "the object " ADDRESS_FORMAT ", at offset %" PRIu64
                    ", has no class that fits it",
                    address, hprof_offset(hprof, start));
}

static struct error *object_at(struct vm *vm, uint64_t address, struct java_object *object) {
    struct hprof *hprof = (struct hprof *)vm;
    struct hprof_item item;
    const struct hprof_class *type = find_item(hprof, address, &item);
    if (type == NULL) {
        return explain_absence(hprof, address);
    }
    *object = (struct java_object){
        .address = address,
        .type = &type->type,
        .bytes = hprof_object_bytes(hprof, hprof->classes, type, &item),
        .length = item.tag == ITEM_INSTANCE ? 0 : item.length,
    };
    return NULL;
}

static const struct java_class *class_of_mirror(struct vm *vm, uint64_t mirror) {
    const struct hprof *hprof = (const struct hprof *)vm;
    return hprof->classes != NULL ? address_map_get(&hprof->classes->by_id, mirror) : NULL;
}

static uint32_t bytes_in_file(const struct hprof *hprof, char type) {
    return type == 'L' ? hprof->id_bytes : primitive_bytes(type);
}

static struct java_value load_value(const struct hprof *hprof, char type, const uint8_t *bytes) {
    const uint64_t raw = load_big(bytes, bytes_in_file(hprof, type));
    return (struct java_value){type, type == 'L' ? hprof_address_of(hprof, raw) : raw, raw};
}

static uint64_t data_of(const struct java_field *field) {
    const struct hprof_class *owner = (const struct hprof_class *)field->owner;
    return owner->field_data[field - owner->fields];
}

static struct error *read_field(struct vm *vm, const struct java_object *object,
                                const struct java_field *field, struct java_value *value) {
    struct hprof *hprof = (struct hprof *)vm;
    struct hprof_item item;
    const struct hprof_class *type = find_item(hprof, object->address, &item);
    if (type == NULL) {
        return explain_absence(hprof, object->address);
    }
    if (item.tag == ITEM_CLASS && strcmp(field->name, "classLoader") == 0) {
        const uint64_t loader = class_of_mirror(vm, object->address)->loader;
        *value = (struct java_value){'L', loader, loader};
        return NULL;
    }
    const uint64_t inherited = ((const struct hprof_class *)field->owner)->value_bytes;
    if (item.tag != ITEM_INSTANCE || field_is_static(field) || inherited > item.length) {
        return vm_lacks(vm, item.tag == ITEM_CLASS ? "fields of Class objects" : "such field");
    }
    *value = load_value(hprof, field_type(field),
                        item.values + item.length - inherited + data_of(field));
    return NULL;
}

static struct error *read_static(struct vm *vm, const struct java_field *field,
                                 struct java_value *value) {
    const uint64_t bits = data_of(field);
    const char type = field_type(field);
    *value = (struct java_value){type, bits,
                                 type == 'L' ? bits >> ((struct hprof *)vm)->id_shift : bits};
    return NULL;
}

/* Null unless the array has these elements, which ddr/model/vm.c has checked against its length. */
static const uint8_t *find_elements(struct hprof *hprof, const struct java_object *array,
                                    uint32_t first, uint32_t count) {
    struct hprof_item item;
    const struct hprof_class *type = find_item(hprof, array->address, &item);
    return type != NULL && type->type.kind != CLASS_INSTANCE &&
                   (uint64_t)first + count <= item.length
               ? item.values + (size_t)first * bytes_in_file(hprof, type->type.element_type)
               : NULL;
}

static struct error *read_element(struct vm *vm, const struct java_object *array, uint32_t index,
                                  struct java_value *value) {
    struct hprof *hprof = (struct hprof *)vm;
    const uint8_t *element = find_elements(hprof, array, index, 1);
    if (element == NULL) {
        return explain_absence(hprof, array->address);
    }
    *value = load_value(hprof, array->type->element_type, element);
    return NULL;
}

static struct error *read_primitives(struct vm *vm, const struct java_object *array, uint32_t first,
                                     uint32_t count, void *elements) {
    struct hprof *hprof = (struct hprof *)vm;
    const uint8_t *stored = find_elements(hprof, array, first, count);
    if (stored == NULL) {
        return explain_absence(hprof, array->address);
    }
    copy_big_endian(elements, stored, count, primitive_bytes(array->type->element_type));
    return NULL;
}

struct visit {
    const struct hprof *hprof;
    reference_visitor *visit;
    void *context;
};

static struct error *offer(const struct visit *visit, struct java_reference reference) {
    return reference.target != 0 ? visit->visit(visit->context, &reference) : NULL;
}

static struct error *visit_class(const struct visit *visit, const struct hprof_class *type) {
    for (uint32_t index = 0; index < type->type.field_count; index++) {
        const struct java_field *field = &type->fields[index];
        if (field_is_static(field) && field_type(field) == 'L') {
            TRY(offer(visit, (struct java_reference){.target = data_of(field), .field = field}));
        }
    }
    for (size_t index = 0; index < type->links.count; index++) {
        const struct class_link *link = &type->links.items[index];
        TRY(offer(visit, (struct java_reference){.target = link->target, .label = link->label}));
    }
    return NULL;
}

static struct error *visit_fields(const struct visit *visit, const struct hprof_class *type,
                                  const uint8_t *values) {
    for (const struct hprof_class *owner = type; owner != NULL;
         owner = owner->super_with_references) {
        const uint8_t *own = values + type->value_bytes - owner->value_bytes;
        for (uint32_t index = 0; index < owner->type.field_count; index++) {
            struct java_reference reference = {.field = &owner->fields[index]};
            if (field_is_static(reference.field) || field_type(reference.field) != 'L') {
                continue;
            }
            reference.strength = field_strength(&type->type, reference.field);
            reference.target = hprof_load_address(visit->hprof, own + owner->field_data[index]);
            TRY(offer(visit, reference));
        }
    }
    return NULL;
}

static struct error *each_reference(struct vm *vm, const struct java_object *object,
                                    reference_visitor *visitor, void *context) {
    struct hprof *hprof = (struct hprof *)vm;
    const struct visit visit = {hprof, visitor, context};
    struct hprof_item item;
    const struct hprof_class *type = find_item(hprof, object->address, &item);
    if (type == NULL) {
        return explain_absence(hprof, object->address);
    }
    if (item.tag == ITEM_CLASS) {
        return visit_class(&visit, address_map_get(&hprof->classes->by_id, item.address));
    }
    const uint64_t mirror = type->type.permanent ? 0 : type->type.mirror;
    TRY(offer(&visit, (struct java_reference){.target = mirror, .label = "<class>"}));
    if (item.tag == ITEM_INSTANCE) {
        TRY(visit_fields(&visit, type, item.values));
    }
    for (uint32_t index = 0; item.tag == ITEM_OBJECT_ARRAY && index < item.length; index++) {
        const uint8_t *element = item.values + (size_t)index * hprof->id_bytes;
        const uint64_t target = hprof_load_address(hprof, element);
        TRY(offer(&visit, (struct java_reference){.target = target, .index = index}));
    }
    return NULL;
}

void hprof_offer_objects(struct hprof *hprof) {
    struct vm_operations *operations = &hprof->operations;
    operations->object_at = object_at;
    operations->read_field = read_field;
    operations->read_static = read_static;
    operations->read_element = read_element;
    operations->read_primitives = read_primitives;
    operations->class_of_mirror = class_of_mirror;
    operations->each_reference = each_reference;
}
