#include "ddr/hotspot/objects.h"

#include "core/base/progress.h"
#include "ddr/hotspot/gc/collector.h"

static struct error *not_an_object(uint64_t address, const char *reason) {
    return error_at(ERROR_NOT_FOUND, address, "there is no object at " ADDRESS_FORMAT ": %s",
                    address, reason);
}

struct error *hotspot_object_at(struct vm *vm, uint64_t address, struct java_object *object) {
    struct hotspot *hotspot = hotspot_of(vm);
    const struct object_format *format = &hotspot->format;
    const struct hotspot_classes *classes = NULL;
    TRY(hotspot_classes(hotspot, NULL, &classes));
    if (address % format->alignment != 0) {
        return not_an_object(address, "it is not aligned as objects are");
    }
    struct reader reader = hotspot_reader(hotspot);
    const uint8_t *bytes = reader_view(&reader, address, format->length_offset);
    TRY(reader.error);
    const struct hotspot_class *type = hotspot_class_at(classes, header_klass(format, bytes));
    if (type == NULL) {
        return not_an_object(address, "the header names no loaded class");
    }
    bytes = reader_view(&reader, address, type->java.instance_bytes);
    TRY(reader.error);
    *object = (struct java_object){
        .address = address,
        .type = &type->java,
        .bytes = object_bytes(format, classes, type, bytes),
        .length = type->java.kind != CLASS_INSTANCE ? load_u32(bytes + format->length_offset) : 0,
    };
    hotspot_restore_length(hotspot, object);
    return object->bytes != 0 ? NULL : not_an_object(address, "its length is impossible");
}

static struct error *read_value(const struct hotspot *hotspot, uint64_t address, char type,
                                struct java_value *value) {
    const size_t width = type == 'L' ? hotspot->format.reference_bytes : primitive_bytes(type);
    *value = (struct java_value){.type = type};
    TRY(memory_read_unsigned(hotspot->memory, address, width, &value->raw));
    value->bits = type == 'L' ? hotspot_decode(hotspot, value->raw) : value->raw;
    return NULL;
}

struct error *hotspot_read_field(struct vm *vm, const struct java_object *object,
                                 const struct java_field *field, struct java_value *value) {
    return read_value(hotspot_of(vm), object->address + field->offset, field_type(field), value);
}

struct error *hotspot_read_static(struct vm *vm, const struct java_field *field,
                                  struct java_value *value) {
    if (field->owner->mirror == 0) {
        return error_create(ERROR_NOT_FOUND, "%s has no statics: %s", field->owner->name,
                            field->owner->dormant ? "it is not loaded"
                                                  : "its Class object is lost");
    }
    return read_value(hotspot_of(vm), field->owner->mirror + field->offset, field_type(field),
                      value);
}

static uint64_t element_address(const struct java_object *array, uint32_t index) {
    return array->address + array->type->instance_bytes +
           ((uint64_t)index << hotspot_class_of(array->type)->element_shift);
}

struct error *hotspot_read_element(struct vm *vm, const struct java_object *array, uint32_t index,
                                   struct java_value *value) {
    return read_value(hotspot_of(vm), element_address(array, index), array->type->element_type,
                      value);
}

struct error *hotspot_read_primitives(struct vm *vm, const struct java_object *array,
                                      uint32_t first, uint32_t count, void *elements) {
    return memory_read(hotspot_of(vm)->memory, element_address(array, first), elements,
                       (size_t)count << hotspot_class_of(array->type)->element_shift);
}

struct error *hotspot_read_field_values(struct vm *vm, const struct java_object *object,
                                        const struct field_list *fields, uint64_t *bits) {
    const struct hotspot *hotspot = hotspot_of(vm);
    const uint64_t size = object->type->instance_bytes;
    const uint8_t *bytes = memory_view(hotspot->memory, object->address, size);
    for (size_t index = 0; index < fields->count; index++) {
        const struct java_field *field = fields->items[index];
        const char type = field_type(field);
        const size_t width = type == 'L' ? hotspot->format.reference_bytes : primitive_bytes(type);
        if (bytes != NULL && field->offset + width <= size) {
            bits[index] = load_little(bytes + field->offset, width);
        } else {
            TRY(memory_read_unsigned(hotspot->memory, object->address + field->offset, width,
                                     &bits[index]));
        }
        bits[index] = type == 'L' ? hotspot_decode(hotspot, bits[index]) : bits[index];
    }
    return NULL;
}

struct error *hotspot_read_references(struct vm *vm, const struct java_object *array,
                                      uint32_t first, uint32_t count, uint64_t *addresses) {
    const struct hotspot *hotspot = hotspot_of(vm);
    const size_t width = hotspot->format.reference_bytes;
    TRY(memory_read(hotspot->memory, element_address(array, first), addresses, count * width));
    /* Backwards, since narrow references are widened where they lie. */
    for (size_t index = count; index-- > 0;) {
        addresses[index] =
            hotspot_decode(hotspot, load_little((const uint8_t *)addresses + index * width, width));
    }
    return NULL;
}

const struct java_class *hotspot_class_of_mirror(struct vm *vm, uint64_t mirror) {
    struct hotspot *hotspot = hotspot_of(vm);
    const struct hotspot_classes *classes = NULL;
    if (!succeeded(hotspot_classes(hotspot, NULL, &classes))) {
        return NULL;
    }
    const uint8_t *bytes =
        memory_view(hotspot->memory, mirror,
                    larger(classes->mirror_class_offset + sizeof(uint64_t), 2 * sizeof(uint64_t)));
    const struct hotspot_class *own =
        bytes != NULL ? hotspot_class_at(classes, header_klass(&hotspot->format, bytes)) : NULL;
    if (own == NULL || own->shape != SHAPE_MIRROR) {
        return NULL;
    }
    const struct hotspot_class *type =
        hotspot_class_at(classes, load_u64(bytes + classes->mirror_class_offset));
    return type != NULL ? &type->java : NULL;
}

struct reference_walk {
    const struct hotspot *hotspot;
    const struct java_object *object;
    reference_visitor *visit;
    void *context;
};

static struct error *visit_stored(const struct reference_walk *walk, uint64_t address,
                                  struct java_reference reference) {
    struct java_value value;
    TRY(read_value(walk->hotspot, address, 'L', &value));
    reference.target = value.bits;
    return reference.target != 0 ? walk->visit(walk->context, &reference) : NULL;
}

static struct error *visit_declared(const struct reference_walk *walk,
                                    const struct java_class *owner, bool statics) {
    for (uint32_t index = 0; index < owner->field_count; index++) {
        const struct java_field *field = &owner->fields[index];
        if (field_type(field) == 'L' && field_is_static(field) == statics &&
            field->offset < walk->object->bytes) {
            TRY(visit_stored(walk, walk->object->address + field->offset,
                             (struct java_reference){
                                 .strength = field_strength(walk->object->type, field),
                                 .field = field,
                             }));
        }
    }
    return NULL;
}

static struct error *visit_fields(const struct reference_walk *walk) {
    for (const struct java_class *owner = walk->object->type; owner != NULL; owner = owner->super) {
        TRY(visit_declared(walk, owner, false));
    }
    return NULL;
}

static struct error *visit_elements(const struct reference_walk *walk) {
    for (uint32_t index = 0; index < walk->object->length; index++) {
        TRY(index % (1 << 20) == 0 ? progress_check() : NULL);
        TRY(visit_stored(walk, element_address(walk->object, index),
                         (struct java_reference){.index = index}));
    }
    return NULL;
}

struct error *hotspot_each_reference(struct vm *vm, const struct java_object *object,
                                     reference_visitor *visit, void *context) {
    const struct reference_walk walk = {hotspot_of(vm), object, visit, context};
    const struct java_class *type = object->type;
    TRY(type->kind == CLASS_OBJECT_ARRAY ? visit_elements(&walk) : visit_fields(&walk));
    const struct java_class *mirrored = hotspot_class_of(type)->shape == SHAPE_MIRROR
                                            ? hotspot_class_of_mirror(vm, object->address)
                                            : NULL;
    if (mirrored != NULL) {
        TRY(visit_declared(&walk, mirrored, true));
    }
    const struct java_reference to_class = {.target = type->mirror, .label = "<class>"};
    return !type->permanent && type->mirror != 0 ? visit(context, &to_class) : NULL;
}
