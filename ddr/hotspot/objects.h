/* Reading one object of a HotSpot heap. */
#ifndef DDR_HOTSPOT_OBJECTS_H
#define DDR_HOTSPOT_OBJECTS_H

#include "ddr/hotspot/metadata/classes.h"

/* The Klass address in a header. `header` holds the mark and `class_bytes` more. */
static inline uint64_t header_klass(const struct object_format *format, const uint8_t *header) {
    const uint64_t stored = format->class_bytes == 0
                                ? load_u64(header) >> format->class_mark_shift
                                : load_little(header + sizeof(uint64_t), format->class_bytes);
    return format->class_base + (stored << format->class_shift);
}

/* The size of the object that starts at `bytes`, of which `type->java.instance_bytes` must be
 * there. 0 if its length or size field is impossible. */
static inline uint64_t object_bytes(const struct object_format *format,
                                    const struct hotspot_classes *classes,
                                    const struct hotspot_class *type, const uint8_t *bytes) {
    const uint64_t fixed = type->java.instance_bytes;
    if (type->shape == SHAPE_PLAIN) {
        return fixed;
    }
    const uint32_t count_offset = type->shape == SHAPE_MIRROR        ? classes->mirror_size_offset
                                  : type->shape == SHAPE_STACK_CHUNK ? classes->chunk_size_offset
                                                                     : format->length_offset;
    const uint64_t count = load_u32(bytes + count_offset);
    if (count > INT32_MAX) {
        return 0;
    }
    if (type->shape == SHAPE_MIRROR) {
        return 8 * count >= fixed ? align_up(8 * count, format->alignment) : 0;
    }
    if (type->shape == SHAPE_STACK_CHUNK) {
        /* The frames are followed by a bit for each place where a reference could lie. */
        const uint64_t bitmap_bytes = align_up(8 * count / format->reference_bytes, 64) / 8;
        return align_up(fixed + 8 * count + bitmap_bytes, format->alignment);
    }
    return align_up(fixed + (count << type->element_shift), format->alignment);
}

/* These are the vm_operations of the same names. */
struct error *hotspot_object_at(struct vm *vm, uint64_t address, struct java_object *object);
struct error *hotspot_read_field(struct vm *vm, const struct java_object *object,
                                 const struct java_field *field, struct java_value *value);
struct error *hotspot_read_static(struct vm *vm, const struct java_field *field,
                                  struct java_value *value);
struct error *hotspot_read_element(struct vm *vm, const struct java_object *array, uint32_t index,
                                   struct java_value *value);
struct error *hotspot_read_primitives(struct vm *vm, const struct java_object *array,
                                      uint32_t first, uint32_t count, void *elements);
struct error *hotspot_read_field_values(struct vm *vm, const struct java_object *object,
                                        const struct field_list *fields, uint64_t *bits);
struct error *hotspot_read_references(struct vm *vm, const struct java_object *array,
                                      uint32_t first, uint32_t count, uint64_t *addresses);
const struct java_class *hotspot_class_of_mirror(struct vm *vm, uint64_t mirror);
struct error *hotspot_each_reference(struct vm *vm, const struct java_object *object,
                                     reference_visitor *visit, void *context);

#endif
