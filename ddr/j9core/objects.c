#include "ddr/j9core/objects.h"

#include "core/base/progress.h"

static struct error *not_an_object(uint64_t address, const char *reason) {
    return error_at(ERROR_NOT_FOUND, address, "there is no object at " ADDRESS_FORMAT ": %s",
                    address, reason);
}

struct error *j9_object_at(struct vm *vm, uint64_t address, struct java_object *object) {
    struct j9 *j9 = j9_of(vm);
    const struct j9_format *format = &j9->format;
    const struct j9_classes *classes = NULL;
    TRY(j9_classes(j9, NULL, &classes));
    if (address % format->alignment != 0) {
        return not_an_object(address, "it is not aligned as objects are");
    }
    if (!range_holds(j9->heap, address)) {
        return not_an_object(address, "it lies outside the Java heap");
    }
    struct reader reader = j9_reader(j9);
    const uint8_t *bytes = reader_view(&reader, address, format->least_bytes);
    TRY(reader.error);
    const uint64_t header = load_little(bytes, format->reference_bytes);
    const struct j9_class *type = j9_class_at(classes, header & format->class_mask);
    if (type == NULL || (header & (format->hole_flag | format->forwarded_flag)) != 0) {
        return not_an_object(address, "the header names no loaded class");
    }
    const bool moved = (header & format->moved_flag) != 0;
    *object = (struct java_object){.address = address, .type = &type->java};
    if (type->java.kind == CLASS_INSTANCE) {
        object->bytes = type->java.instance_bytes;
        return NULL;
    }
    const struct array_size size = j9_array_size(format, bytes, type->element_shift, moved);
    object->bytes = size.bytes;
    object->length = size.length;
    return size.extent != 0 && size.extent <= j9->heap.end - address
               ? NULL
               : not_an_object(address, "its length is impossible");
}

static struct error *read_value(const struct j9 *j9, uint64_t address, char type,
                                struct java_value *value) {
    const size_t width = type == 'L' ? j9->format.reference_bytes : primitive_bytes(type);
    *value = (struct java_value){.type = type};
    TRY(memory_read_unsigned(j9->memory, address, width, &value->raw));
    value->bits = type == 'L' ? j9_decode(j9, value->raw) : value->raw;
    return NULL;
}

struct error *j9_read_field(struct vm *vm, const struct java_object *object,
                            const struct java_field *field, struct java_value *value) {
    return read_value(j9_of(vm), object->address + field->offset, field_type(field), value);
}

/* A reference in a static is never compressed. */
struct error *j9_read_static(struct vm *vm, const struct java_field *field,
                             struct java_value *value) {
    const struct j9 *j9 = j9_of(vm);
    const uint64_t address = j9_static_address(field);
    if (address == 0) {
        return error_create(ERROR_NOT_FOUND, "%s has no statics: it is not loaded",
                            field->owner->name);
    }
    if (field_type(field) != 'L') {
        return read_value(j9, address, field_type(field), value);
    }
    *value = (struct java_value){.type = 'L'};
    TRY(memory_read_unsigned(j9->memory, address, sizeof(value->raw), &value->raw));
    value->bits = j9_resolve(j9, value->raw);
    return NULL;
}

struct error *j9_read_element(struct vm *vm, const struct java_object *array, uint32_t index,
                              struct java_value *value) {
    const struct j9 *j9 = j9_of(vm);
    struct reader reader = j9_reader(j9);
    const uint64_t address = j9_array_piece(j9, &reader, array, index).start;
    TRY(reader.error);
    return read_value(j9, address, array->type->element_type, value);
}

struct error *j9_read_primitives(struct vm *vm, const struct java_object *array, uint32_t first,
                                 uint32_t count, void *elements) {
    const struct j9 *j9 = j9_of(vm);
    const uint32_t shift = j9_class_of(array->type)->element_shift;
    struct reader reader = j9_reader(j9);
    for (uint32_t done = 0; done < count && reader.error == NULL;) {
        const struct address_range piece = j9_array_piece(j9, &reader, array, first + done);
        const uint64_t taken = smaller(count - done, (piece.end - piece.start) >> shift);
        reader_fail(&reader,
                    memory_read(j9->memory, piece.start,
                                (uint8_t *)elements + ((size_t)done << shift), taken << shift));
        done += (uint32_t)taken;
    }
    return reader.error;
}

struct error *j9_read_references(struct vm *vm, const struct java_object *array, uint32_t first,
                                 uint32_t count, uint64_t *addresses) {
    const struct j9 *j9 = j9_of(vm);
    const size_t width = j9->format.reference_bytes;
    TRY(j9_read_primitives(vm, array, first, count, addresses));
    /* Backwards, since compressed references are widened where they lie. */
    for (size_t index = count; index-- > 0;) {
        addresses[index] =
            j9_decode(j9, load_little((const uint8_t *)addresses + index * width, width));
    }
    return NULL;
}

const struct java_class *j9_class_of_mirror(struct vm *vm, uint64_t mirror) {
    const struct j9_classes *classes = NULL;
    return succeeded(j9_classes(j9_of(vm), NULL, &classes))
               ? address_map_get(&classes->by_mirror, mirror)
               : NULL;
}

struct reference_walk {
    struct vm *vm;
    const struct java_object *object;
    reference_visitor *visit;
    void *context;
};

static struct error *visit_declared(const struct reference_walk *walk,
                                    const struct java_class *owner, bool statics) {
    for (uint32_t index = 0; index < owner->field_count; index++) {
        const struct java_field *field = &owner->fields[index];
        if (field_type(field) != 'L' || field_is_static(field) != statics) {
            continue;
        }
        struct java_value value = {0};
        TRY(statics ? j9_read_static(walk->vm, field, &value)
                    : j9_read_field(walk->vm, walk->object, field, &value));
        const struct java_reference reference = {
            .target = value.bits,
            .strength = field_strength(walk->object->type, field),
            .field = field,
        };
        TRY(value.bits != 0 ? walk->visit(walk->context, &reference) : NULL);
    }
    return NULL;
}

/* An arraylet gets its leaves one by one, and allocating one may start a collection. */
static bool lacks_leaf(const struct reference_walk *walk, uint32_t index) {
    const struct j9 *j9 = j9_of(walk->vm);
    struct reader reader = j9_reader(j9);
    const uint64_t start = j9_array_piece(j9, &reader, walk->object, index).start;
    return succeeded(reader.error) && start == 0;
}

static struct error *visit_elements(const struct reference_walk *walk) {
    uint64_t targets[1024];
    for (uint32_t first = 0; first < walk->object->length && !lacks_leaf(walk, first);
         first += COUNT_OF(targets)) {
        const uint32_t count = (uint32_t)smaller(walk->object->length - first, COUNT_OF(targets));
        TRY(progress_check());
        TRY(j9_read_references(walk->vm, walk->object, first, count, targets));
        for (uint32_t index = 0; index < count; index++) {
            const struct java_reference reference = {.target = targets[index],
                                                     .index = first + index};
            TRY(reference.target != 0 ? walk->visit(walk->context, &reference) : NULL);
        }
    }
    return NULL;
}

struct error *j9_each_reference(struct vm *vm, const struct java_object *object,
                                reference_visitor *visit, void *context) {
    const struct reference_walk walk = {vm, object, visit, context};
    const struct java_class *type = object->type;
    TRY(type->kind == CLASS_OBJECT_ARRAY ? visit_elements(&walk) : NULL);
    for (const struct java_class *owner = type; owner != NULL; owner = owner->super) {
        TRY(visit_declared(&walk, owner, false));
    }
    const struct java_class *mirrored = j9_class_of_mirror(vm, object->address);
    TRY(mirrored != NULL ? visit_declared(&walk, mirrored, true) : NULL);
    const struct java_reference to_class = {.target = type->mirror, .label = "<class>"};
    return !type->permanent && type->mirror != 0 ? visit(context, &to_class) : NULL;
}
