/* A Java value with all that a query needs to compare or show it, without going back to the dump.
 * A `java_value` is only the bits of a field; this also knows an object's class and a String's
 * text.
 */
#ifndef DDR_MODEL_TYPED_VALUE_H
#define DDR_MODEL_TYPED_VALUE_H

#include "ddr/model/vm.h"

/* In the order of typed_value_compare. */
enum typed_kind {
    TYPED_NUMBER, /* byte, short, int, long, float or double */
    TYPED_BOOLEAN,
    TYPED_CHARACTER,
    TYPED_STRING,
    TYPED_OBJECT, /* also a String, where the dump holds no array contents */
    TYPED_NULL,
};

/* Packed, because a sort holds millions of them. */
struct typed_value {
    uint64_t bits; /* a primitive's bits, zero-extended; a reference's address */
    union {
        const struct java_class *object_class; /* of a TYPED_OBJECT */
        const char *text;                      /* of a TYPED_STRING: UTF-8, with a NUL after it */
    };
    uint32_t length; /* of the text, in bytes */
    char type;       /* one of ZBCSIJFD, or L for any reference */
    uint8_t kind;    /* an enum typed_kind */
};

/* For a primitive or null, which need no dump. */
struct typed_value typed_primitive(struct java_value value);

/* A String's text replaces what `buffer` held, and is borrowed from it. One longer than
 * LIMIT_STRING_UNITS is cut there, with a gap in `notes`. */
MUST_USE struct error *typed_value_read(struct vm *vm, struct java_value value, struct text *buffer,
                                        struct notes *notes, struct typed_value *typed);

/* Whether instances stand for one simple value: boxes such as Long, atomics, and enum constants. */
bool class_is_wrapper(const struct java_class *type);

/* Whether typed_value_unwrap would give something other than the value itself. */
static inline bool typed_value_is_wrapper(const struct typed_value *value) {
    return value->kind == TYPED_OBJECT && class_is_wrapper(value->object_class);
}

/* The primitive in a box or an atomic, or the name of an enum constant, which is borrowed from
 * `buffer`. Any other value gives itself. */
MUST_USE struct error *typed_value_unwrap(struct vm *vm, const struct typed_value *value,
                                          struct text *buffer, struct notes *notes,
                                          struct typed_value *content);

/* Of a TYPED_NUMBER, exactly: a long double holds every long and every double. It may be NaN. */
long double typed_value_number(const struct typed_value *value);

/* As Double.compare: -0.0 comes before 0.0, and NaN last. */
int compare_reals(long double left, long double right);

/* A total order, for sorting and grouping: by kind, and then numbers of any type by compare_reals,
 * Strings by code point, and objects by address. */
int typed_value_compare(const struct typed_value *left, const struct typed_value *right);

/* A primitive as String.valueOf spells it, a String's text, "null", or Class@0xADDRESS. */
void typed_value_append(struct text *text, const struct typed_value *value);

/* The two steps in one, for prose: reads `value` and appends it. */
MUST_USE struct error *java_append_value(struct vm *vm, struct java_value value, struct text *text,
                                         struct notes *notes);

#endif
