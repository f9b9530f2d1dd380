#include "ddr/model/typed_value.h"

#include <math.h>
#include <string.h>

#include "core/base/limits.h"
#include "ddr/model/java_text.h"

/* The classes that stand for what one of their fields holds. */
static const struct wrapper {
    const char *class_name;
    const char *field_name;
    char type; /* of the content, where it is not the field's */
} wrappers[] = {
    {"java.lang.Boolean", "value", 0},
    {"java.lang.Byte", "value", 0},
    {"java.lang.Character", "value", 0},
    {"java.lang.Short", "value", 0},
    {"java.lang.Integer", "value", 0},
    {"java.lang.Long", "value", 0},
    {"java.lang.Float", "value", 0},
    {"java.lang.Double", "value", 0},
    {"java.lang.Enum", "name", 0},
    {"java.util.concurrent.atomic.AtomicInteger", "value", 0},
    {"java.util.concurrent.atomic.AtomicLong", "value", 0},
    {"java.util.concurrent.atomic.AtomicBoolean", "value", 'Z'},
};

struct typed_value typed_primitive(struct java_value value) {
    const enum typed_kind kind = value.type == 'L'   ? TYPED_NULL
                                 : value.type == 'Z' ? TYPED_BOOLEAN
                                 : value.type == 'C' ? TYPED_CHARACTER
                                                     : TYPED_NUMBER;
    return (struct typed_value){.bits = value.bits, .type = value.type, .kind = (uint8_t)kind};
}

static struct error *read_string(struct vm *vm, const struct java_object *string,
                                 struct text *buffer, struct notes *notes,
                                 struct typed_value *typed) {
    uint32_t units = 0;
    text_clear(buffer);
    TRY(java_append_string(vm, string, LIMIT_STRING_UNITS, buffer, &units));
    if (units > LIMIT_STRING_UNITS) {
        notes_gap(notes,
                  "the string at " ADDRESS_FORMAT " has %" PRIu32
                  " characters, of which the first %" PRIu32 " are shown",
                  string->address, units, LIMIT_STRING_UNITS);
    }
    *typed = (struct typed_value){.bits = string->address,
                                  .text = text_string(buffer),
                                  .length = (uint32_t)buffer->length,
                                  .type = 'L',
                                  .kind = TYPED_STRING};
    return NULL;
}

struct error *typed_value_read(struct vm *vm, struct java_value value, struct text *buffer,
                               struct notes *notes, struct typed_value *typed) {
    if (value.type != 'L' || value.bits == 0) {
        *typed = typed_primitive(value);
        return NULL;
    }
    struct java_object object = {0};
    TRY(vm_object_at(vm, value.bits, &object));
    if (java_is_string(&object) && vm->operations->read_primitives != NULL) {
        return read_string(vm, &object, buffer, notes, typed);
    }
    *typed = (struct typed_value){
        .bits = object.address, .object_class = object.type, .type = 'L', .kind = TYPED_OBJECT};
    return NULL;
}

/* The field is asked of the wrapper class itself, since an enum may declare a `name` of its own. */
static const struct wrapper *find_wrapper(const struct java_class *type,
                                          const struct java_field **field) {
    for (; type != NULL; type = type->super) {
        for (size_t index = 0; index < COUNT_OF(wrappers); index++) {
            if (strcmp(type->name, wrappers[index].class_name) == 0) {
                *field = class_instance_field(type, wrappers[index].field_name);
                return *field != NULL ? &wrappers[index] : NULL;
            }
        }
    }
    return NULL;
}

bool class_is_wrapper(const struct java_class *type) {
    const struct java_field *field = NULL;
    return find_wrapper(type, &field) != NULL;
}

struct error *typed_value_unwrap(struct vm *vm, const struct typed_value *value,
                                 struct text *buffer, struct notes *notes,
                                 struct typed_value *content) {
    const struct java_field *field = NULL;
    const struct wrapper *wrapper =
        value->kind == TYPED_OBJECT ? find_wrapper(value->object_class, &field) : NULL;
    if (wrapper == NULL) {
        *content = *value;
        return NULL;
    }
    struct java_object object = {0};
    struct java_value inner = {0};
    TRY(vm_object_at(vm, value->bits, &object));
    TRY(vm_read_field(vm, &object, field, &inner));
    if (wrapper->type != 0) {
        inner.type = wrapper->type;
    }
    return typed_value_read(vm, inner, buffer, notes, content);
}

long double typed_value_number(const struct typed_value *value) {
    return value->type == 'F' || value->type == 'D'
               ? java_real((struct java_value){.type = value->type, .bits = value->bits})
               : (long double)sign_extend(value->bits, larger(primitive_bytes(value->type), 1));
}

int compare_reals(long double left, long double right) {
    if (isnan(left) || isnan(right)) {
        return (isnan(left) != 0) - (isnan(right) != 0);
    }
    return left != right ? (left > right) - (left < right)
                         : (signbit(right) != 0) - (signbit(left) != 0);
}

int typed_value_compare(const struct typed_value *left, const struct typed_value *right) {
    if (left->kind != right->kind) {
        return compare_unsigned(left->kind, right->kind);
    }
    if (left->kind == TYPED_NUMBER) {
        return compare_reals(typed_value_number(left), typed_value_number(right));
    }
    if (left->kind == TYPED_STRING) {
        const int order = memcmp(left->text, right->text, smaller(left->length, right->length));
        return order != 0 ? order : compare_unsigned(left->length, right->length);
    }
    return compare_unsigned(left->bits, right->bits);
}

void typed_value_append(struct text *text, const struct typed_value *value) {
    if (value->kind == TYPED_NULL) {
        text_append(text, "null");
    } else if (value->kind == TYPED_STRING) {
        text_append_bytes(text, value->text, value->length);
    } else if (value->kind == TYPED_OBJECT) {
        text_format(text, "%s@" ADDRESS_FORMAT, value->object_class->name, value->bits);
    } else {
        java_append_primitive(text, (struct java_value){.type = value->type, .bits = value->bits});
    }
}

struct error *java_append_value(struct vm *vm, struct java_value value, struct text *text,
                                struct notes *notes) {
    struct text buffer = {0};
    struct typed_value typed = {0};
    struct error *error = typed_value_read(vm, value, &buffer, notes, &typed);
    if (error == NULL) {
        typed_value_append(text, &typed);
    }
    text_free(&buffer);
    return error;
}
