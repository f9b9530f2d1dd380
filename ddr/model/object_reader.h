/* For a run of field reads that depend on one another, as `struct reader` is for memory. After the
 * first failure every read gives 0 or null, and `error` keeps the cause: return it before anything
 * read is believed.
 *
 * It is for classes that we know, so a superclass's field wins over a subclass's of that name. */
#ifndef DDR_MODEL_OBJECT_READER_H
#define DDR_MODEL_OBJECT_READER_H

#include "ddr/model/vm.h"

struct object_reader {
    struct vm *vm;
    struct error *error;
};

/* False for null. */
bool object_has_field(struct java_object object, const char *name);

/* An integer field, sign-extended; or the address in a reference field. */
int64_t object_read_number(struct object_reader *reader, struct java_object object,
                           const char *name);

/* Null is a zeroed object. */
struct java_object object_read_object(struct object_reader *reader, struct java_object object,
                                      const char *name);
struct java_object object_read_element(struct object_reader *reader, struct java_object array,
                                       uint32_t index);

/* The text of a String field, in `arena`, or null if the field is. A long one is cut, and then
 * ends with how long it was. */
const char *object_read_text(struct object_reader *reader, struct java_object object,
                             const char *name, struct arena *arena);

/* Records a failure of the caller's own, unless one came earlier. Null is ignored. */
void object_reader_fail(struct object_reader *reader, struct error *error);

#endif
