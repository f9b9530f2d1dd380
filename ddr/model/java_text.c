#include "ddr/model/java_text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/base/limits.h"

enum {
    REPLACEMENT_CHARACTER = 0xfffd,
    MOST_DOUBLE_DIGITS = 17,
};

/* The number `digits` times ten to the `exponent`. */
struct decimal {
    uint64_t digits;
    int32_t exponent;
};

static struct decimal round_to_digits(double magnitude, int32_t digit_count) {
    char printed[40];
    struct decimal decimal = {0};
    (void)snprintf(printed, sizeof(printed), "%.*e", digit_count - 1, magnitude);
    const char *letter = printed;
    for (; *letter != 'e'; letter++) {
        if (*letter >= '0' && *letter <= '9') {
            decimal.digits = 10 * decimal.digits + (uint64_t)(*letter - '0');
        }
    }
    decimal.exponent = (int32_t)strtol(letter + 1, NULL, 10) - (digit_count - 1);
    return decimal;
}

static bool reads_back(struct decimal decimal, double magnitude, bool is_float) {
    char printed[40];
    (void)snprintf(printed, sizeof(printed), "%" PRIu64 "e%" PRId32, decimal.digits,
                   decimal.exponent);
    return (is_float ? (double)strtof(printed, NULL) : strtod(printed, NULL)) == magnitude;
}

/* Java never takes fewer than two digits, which is why its smallest double is 4.9E-324. */
static struct decimal shortest_decimal(double magnitude, bool is_float) {
    for (int32_t digit_count = 2; digit_count < MOST_DOUBLE_DIGITS; digit_count++) {
        struct decimal decimal = round_to_digits(magnitude, digit_count);
        if (reads_back(decimal, magnitude, is_float)) {
            return decimal;
        }
        /* A power of two has twice the room above it, so the next one up may read back. */
        decimal.digits++;
        if (reads_back(decimal, magnitude, is_float)) {
            return decimal;
        }
    }
    return round_to_digits(magnitude, MOST_DOUBLE_DIGITS);
}

static void append_decimal(struct text *text, struct decimal decimal) {
    for (; decimal.digits % 10 == 0; decimal.digits /= 10) {
        decimal.exponent++;
    }
    char digits[24];
    const int32_t count = snprintf(digits, sizeof(digits), "%" PRIu64, decimal.digits);
    const int32_t before_point = count + decimal.exponent;
    if (before_point < -2 || before_point > 7) {
        text_format(text, "%c.%sE%" PRId32, digits[0], count > 1 ? digits + 1 : "0",
                    before_point - 1);
    } else if (before_point <= 0) {
        text_format(text, "0.%.*s%s", -before_point, "00", digits);
    } else if (before_point >= count) {
        text_format(text, "%s%.*s.0", digits, decimal.exponent, "000000");
    } else {
        text_format(text, "%.*s.%s", before_point, digits, digits + before_point);
    }
}

static void append_real(struct text *text, double real, bool is_float) {
    if (isnan(real)) {
        text_append(text, "NaN");
        return;
    }
    text_append(text, signbit(real) ? "-" : "");
    if (isinf(real) || real == 0) {
        text_append(text, real == 0 ? "0.0" : "Infinity");
    } else {
        append_decimal(text, shortest_decimal(fabs(real), is_float));
    }
}

double java_real(struct java_value value) {
    const union {
        uint32_t bits;
        float real;
    } single = {(uint32_t)value.bits};
    const union {
        uint64_t bits;
        double real;
    } wide = {value.bits};
    return value.type == 'F' ? single.real : wide.real;
}

long double java_real_as_shown(struct java_value value) {
    const double real = java_real(value);
    if (!isfinite(real) || real == 0) {
        return real;
    }
    const struct decimal decimal = shortest_decimal(fabs(real), value.type == 'F');
    const long double digits = copysignl((long double)decimal.digits, real);
    const long double scale = powl(10, abs(decimal.exponent));
    return decimal.exponent < 0 ? digits / scale : digits * scale;
}

void java_append_primitive(struct text *text, struct java_value value) {
    const uint16_t unit = (uint16_t)value.bits;
    switch (value.type) {
    case 'Z':
        text_append(text, value.bits != 0 ? "true" : "false");
        break;
    case 'C':
        java_append_utf16(text, &unit, 1);
        break;
    case 'F':
    case 'D':
        append_real(text, java_real(value), value.type == 'F');
        break;
    default:
        text_format(text, "%" PRId64,
                    sign_extend(value.bits, larger(primitive_bytes(value.type), 1)));
    }
}

static void append_code_point(struct text *text, uint32_t point) {
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    const size_t trailing = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    uint8_t bytes[4];
    for (size_t index = trailing; index > 0; index--, point >>= 6) {
        bytes[index] = (uint8_t)(0x80 | (point & 0x3f));
    }
    bytes[0] = (uint8_t)(leads[trailing] | point);
    text_append_bytes(text, bytes, trailing + 1);
}

void java_append_utf16(struct text *text, const uint16_t *units, size_t count) {
    for (size_t index = 0; index < count; index++) {
        uint32_t point = units[index];
        if ((point & 0xfc00) == 0xd800 && index + 1 < count &&
            (units[index + 1] & 0xfc00) == 0xdc00) {
            point = 0x10000 + ((point & 0x3ff) << 10) + (units[++index] & 0x3ffU);
        } else if ((point & 0xf800) == 0xd800) {
            point = REPLACEMENT_CHARACTER;
        }
        append_code_point(text, point);
    }
}

/* Each group of up to three bytes stands for one UTF-16 unit. */
static uint16_t take_modified_unit(const uint8_t *bytes, size_t length, size_t *position) {
    const uint8_t lead = bytes[(*position)++];
    if (lead < 0x80) {
        return lead;
    }
    if (lead < 0xc0 || lead >= 0xf0) {
        return REPLACEMENT_CHARACTER;
    }
    uint32_t unit = lead & (lead < 0xe0 ? 0x1fU : 0x0fU);
    for (uint32_t trailing = lead < 0xe0 ? 1 : 2; trailing > 0; trailing--) {
        if (*position == length || (bytes[*position] & 0xc0) != 0x80) {
            return REPLACEMENT_CHARACTER;
        }
        unit = unit << 6 | (bytes[(*position)++] & 0x3fU);
    }
    return (uint16_t)unit;
}

void java_append_modified_utf8(struct text *text, const uint8_t *bytes, size_t length) {
    size_t position = 0;
    while (position < length && bytes[position] < 0x80) {
        position++;
    }
    text_append_bytes(text, bytes, position);
    if (position < length) {
        uint16_t *units = allocate(length - position, sizeof(*units));
        size_t count = 0;
        while (position < length) {
            units[count++] = take_modified_unit(bytes, length, &position);
        }
        java_append_utf16(text, units, count);
        free(units);
    }
}

const char *java_decode_name(struct arena *arena, const uint8_t *bytes, size_t length) {
    uint8_t all_bits = 0;
    for (size_t index = 0; index < length; index++) {
        all_bits |= bytes[index];
    }
    if (all_bits < 0x80) {
        return arena_copy(arena, bytes, length);
    }
    struct text text = {0};
    java_append_modified_utf8(&text, bytes, length);
    const char *name = arena_string(arena, text_string(&text));
    text_free(&text);
    return name;
}

/* Where the characters of a string lie: in a char[], or since JDK 9 in a byte[]. */
struct string_storage {
    struct java_object array;
    uint32_t first;
    uint32_t length;
    bool latin1;
};

static struct error *read_optional(struct vm *vm, const struct java_object *object,
                                   const char *name, uint32_t *number) {
    const struct java_field *field = class_instance_field(object->type, name);
    if (field != NULL) {
        struct java_value value = {0};
        TRY(vm_read_field(vm, object, field, &value));
        *number = (uint32_t)value.bits;
    }
    return NULL;
}

static struct error *find_storage(struct vm *vm, const struct java_object *string,
                                  struct string_storage *storage) {
    TRY(vm_follow(vm, string, "value", &storage->array));
    const struct java_class *type = storage->array.type;
    if (type == NULL) {
        return error_at(ERROR_NOT_FOUND, string->address,
                        "the string at " ADDRESS_FORMAT " is not yet constructed", string->address);
    }
    uint32_t coder = 0;
    TRY(read_optional(vm, string, "coder", &coder));
    storage->latin1 = type->element_type == 'B' && coder == 0;
    const bool paired = type->element_type == 'B' && coder != 0;
    const uint32_t capacity = paired ? storage->array.length / 2 : storage->array.length;
    storage->length = capacity;
    TRY(read_optional(vm, string, "offset", &storage->first));
    TRY(read_optional(vm, string, "count", &storage->length));
    if ((type->element_type != 'B' && type->element_type != 'C') ||
        (uint64_t)storage->first + storage->length > capacity) {
        return error_at(ERROR_DAMAGED, string->address,
                        "the string at " ADDRESS_FORMAT " does not fit its array", string->address);
    }
    return NULL;
}

static struct error *read_units(struct vm *vm, const struct string_storage *storage, uint32_t count,
                                uint16_t *units) {
    const uint32_t scale = storage->array.type->element_type == 'B' && !storage->latin1 ? 2 : 1;
    TRY(vm_read_primitives(vm, &storage->array, scale * storage->first, scale * count, units));
    for (uint32_t index = count; storage->latin1 && index > 0; index--) {
        units[index - 1] = ((const uint8_t *)units)[index - 1];
    }
    return NULL;
}

struct error *java_append_string(struct vm *vm, const struct java_object *string,
                                 uint32_t most_units, struct text *text, uint32_t *length) {
    struct string_storage storage = {0};
    TRY(find_storage(vm, string, &storage));
    if (length != NULL) {
        *length = storage.length;
    }
    const uint32_t count =
        (uint32_t)smaller(storage.length, smaller(most_units, LIMIT_STRING_UNITS));
    uint16_t *units = allocate(count + 1, sizeof(*units));
    struct error *error = read_units(vm, &storage, count, units);
    if (error == NULL) {
        java_append_utf16(text, units, count);
    }
    free(units);
    return error;
}

bool java_is_string(const struct java_object *object) {
    return object->type != NULL && strcmp(object->type->name, "java.lang.String") == 0;
}

void java_append_via(struct text *text, const struct java_reference *reference) {
    if (reference->field == NULL && reference->label == NULL) {
        text_format(text, "[%" PRIu32 "]", reference->index);
    } else {
        text_append(text, reference->field != NULL ? reference->field->name : reference->label);
    }
}

const char *java_class_name(struct arena *arena, const char *internal_name) {
    char *name = arena_string(arena, internal_name);
    /* Before a hidden class's address OpenJ9 has a slash, which stays, and HotSpot a plus. */
    for (char *slash = strchr(name, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = strncmp(slash, "/0x", 3) == 0 ? '/' : '.';
    }
    char *plus = strrchr(name, '+');
    if (plus != NULL && strncmp(plus, "+0x", 3) == 0) {
        *plus = '/';
    }
    return name;
}

const char *java_primitive_name(char type) {
    static const char letters[] = "ZBCSIJFDV";
    static const char *const names[] = {"boolean", "byte",  "char",   "short", "int",
                                        "long",    "float", "double", "void"};
    const char *letter = type != '\0' ? strchr(letters, type) : NULL;
    return letter != NULL ? names[letter - letters] : NULL;
}

void java_append_type(struct text *text, const char *signature) {
    const size_t dimensions = strspn(signature, "[");
    const char *element = signature + dimensions;
    const size_t length = strlen(element);
    if (length == 1 && java_primitive_name(element[0]) != NULL) {
        text_append(text, java_primitive_name(element[0]));
    } else if (length > 2 && element[0] == 'L' && element[length - 1] == ';') {
        for (size_t index = 1; index < length - 1; index++) {
            const bool hidden_suffix = strncmp(element + index, "/0x", 3) == 0;
            text_append_bytes(text, element[index] == '/' && !hidden_suffix ? "." : &element[index],
                              1);
        }
    } else {
        text_append(text, element);
    }
    for (size_t index = 0; index < dimensions; index++) {
        text_append(text, "[]");
    }
}
