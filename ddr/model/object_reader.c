#include "ddr/model/object_reader.h"

#include "core/base/limits.h"
#include "ddr/model/java_text.h"

void object_reader_fail(struct object_reader *reader, struct error *error) {
    if (reader->error == NULL) {
        reader->error = error;
    } else {
        error_free(error);
    }
}

bool object_has_field(struct java_object object, const char *name) {
    return object.type != NULL && class_instance_field(object.type, name) != NULL;
}

static const struct java_field *first_declared(const struct java_class *type, const char *name) {
    const struct java_field *found = NULL;
    for (size_t depth = 0; type != NULL && depth < LIMIT_CLASS_DEPTH; depth++) {
        const struct java_field *field = class_instance_field(type, name);
        if (field == NULL) {
            break;
        }
        found = field;
        type = field->owner->super;
    }
    return found;
}

static struct java_value read_value(struct object_reader *reader, struct java_object object,
                                    const char *name) {
    struct java_value value = {0};
    if (reader->error == NULL) {
        const struct java_field *field = first_declared(object.type, name);
        reader->error = field != NULL ? vm_read_field(reader->vm, &object, field, &value)
                                      : vm_read_named(reader->vm, &object, name, &value);
    }
    return reader->error == NULL ? value : (struct java_value){0};
}

int64_t object_read_number(struct object_reader *reader, struct java_object object,
                           const char *name) {
    const struct java_value value = read_value(reader, object, name);
    const uint32_t bytes = primitive_bytes(value.type);
    return bytes != 0 ? sign_extend(value.bits, bytes) : (int64_t)value.bits;
}

static struct java_object open_value(struct object_reader *reader, struct java_value value) {
    struct java_object target = {0};
    if (reader->error == NULL && value.type == 'L' && value.bits != 0) {
        reader->error = vm_object_at(reader->vm, value.bits, &target);
    }
    return reader->error == NULL ? target : (struct java_object){0};
}

struct java_object object_read_object(struct object_reader *reader, struct java_object object,
                                      const char *name) {
    return open_value(reader, read_value(reader, object, name));
}

struct java_object object_read_element(struct object_reader *reader, struct java_object array,
                                       uint32_t index) {
    struct java_value value = {0};
    if (reader->error == NULL) {
        reader->error = array.type != NULL ? vm_read_element(reader->vm, &array, index, &value)
                                           : error_create(ERROR_NOT_FOUND, "null has no elements");
    }
    return open_value(reader, value);
}

const char *object_read_text(struct object_reader *reader, struct java_object object,
                             const char *name, struct arena *arena) {
    const struct java_object string = object_read_object(reader, object, name);
    if (string.type == NULL) {
        return NULL;
    }
    struct text text = {0};
    uint32_t length = 0;
    reader->error =
        java_is_string(&string)
            ? java_append_string(reader->vm, &string, LIMIT_C_STRING_BYTES, &text, &length)
            : error_at(ERROR_DAMAGED, object.address, "the %s of a %s is no String", name,
                       object.type->name);
    if (length > LIMIT_C_STRING_BYTES) {
        text_format(&text, "... (%" PRIu32 " characters)", length);
    }
    const char *copy = reader->error == NULL ? arena_string(arena, text_string(&text)) : NULL;
    text_free(&text);
    return copy;
}
