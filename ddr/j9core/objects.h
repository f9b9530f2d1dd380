/* Objects: their sizes, fields and elements. runtime/gc_glue_java/ObjectModel.hpp and
 * ArrayletObjectModel.hpp define them. */
#ifndef DDR_J9CORE_OBJECTS_H
#define DDR_J9CORE_OBJECTS_H

#include "ddr/j9core/classes.h"

/* Fills `j9->format`. */
MUST_USE struct error *j9_read_format(struct j9 *j9);

/* Whether a J9Class's eye-catcher lies at `address`. The class may have been unloaded. */
bool j9_is_class(const struct j9 *j9, uint64_t address);

/* The size of an instance of the J9Class at `address`, which is no array's. */
uint64_t j9_instance_bytes(const struct j9 *j9, struct reader *reader, uint64_t address,
                           bool moved);

struct array_size {
    uint32_t length;
    uint64_t extent; /* what it takes where its header lies; 0 if its length is impossible */
    /* As the VM and jdmpview count: with its arraylet leaves or off-heap elements, and without the
     * word that a stored hash code may add. */
    uint64_t bytes;
    uint64_t hash_offset; /* where it stores its hash code once it has moved */
};

/* `header` has the array's first `least_bytes`. */
struct array_size j9_array_size(const struct j9_format *format, const uint8_t *header,
                                uint32_t element_shift, bool moved);

/* Where the array's elements lie, from `index` on for as far as they are contiguous. */
struct address_range j9_array_piece(const struct j9 *j9, struct reader *reader,
                                    const struct java_object *array, uint32_t index);

/* Where a static lies, or 0. */
static inline uint64_t j9_static_address(const struct java_field *field) {
    return j9_class_of(field->owner)->static_addresses[field - field->owner->fields];
}

/* The operations of ddr/model/vm.h. */
MUST_USE struct error *j9_object_at(struct vm *vm, uint64_t address, struct java_object *object);
MUST_USE struct error *j9_read_field(struct vm *vm, const struct java_object *object,
                                     const struct java_field *field, struct java_value *value);
MUST_USE struct error *j9_read_static(struct vm *vm, const struct java_field *field,
                                      struct java_value *value);
MUST_USE struct error *j9_read_element(struct vm *vm, const struct java_object *array,
                                       uint32_t index, struct java_value *value);
MUST_USE struct error *j9_read_primitives(struct vm *vm, const struct java_object *array,
                                          uint32_t first, uint32_t count, void *elements);
MUST_USE struct error *j9_read_references(struct vm *vm, const struct java_object *array,
                                          uint32_t first, uint32_t count, uint64_t *addresses);
const struct java_class *j9_class_of_mirror(struct vm *vm, uint64_t mirror);
MUST_USE struct error *j9_each_reference(struct vm *vm, const struct java_object *object,
                                         reference_visitor *visit, void *context);

#endif
