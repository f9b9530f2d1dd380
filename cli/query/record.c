#include "cli/query/record.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <xxhash.h>

size_t schema_find_column(const struct schema *schema, const char *name) {
    size_t index = 0;
    while (index < schema->column_count && strcasecmp(schema->columns[index].name, name) != 0) {
        index++;
    }
    return index;
}

size_t schema_object_column(const struct schema *schema) {
    size_t index = 0;
    while (index < schema->column_count && (schema->columns[index].flags & COLUMN_OBJECT) == 0) {
        index++;
    }
    return index;
}

const struct value *record_value(const struct record *record, const char *name) {
    static const struct value unknown = {.kind = VALUE_UNKNOWN};
    const size_t index = schema_find_column(record->schema, name);
    return index < record->schema->column_count ? &record->values[index] : &unknown;
}

const char *record_text(const struct record *record, const char *name) {
    const struct value *value = record_value(record, name);
    return value->kind == VALUE_TEXT ? value->text : NULL;
}

uint64_t record_object(const struct record *record) {
    const size_t column = schema_object_column(record->schema);
    if (column == record->schema->column_count) {
        return 0;
    }
    const struct value *value = &record->values[column];
    return value->kind == VALUE_ADDRESS ? value->address
           : value_is_reference(value)  ? value->java.bits
                                        : 0;
}

static const struct value *copy_values(struct arena *arena, const struct value *values,
                                       size_t count) {
    struct value *copies = arena_allocate(arena, count, sizeof(*copies));
    for (size_t index = 0; index < count; index++) {
        copies[index] = value_copy(arena, &values[index]);
    }
    return copies;
}

struct value value_copy(struct arena *arena, const struct value *value) {
    struct value copy = *value;
    if (value->kind == VALUE_TEXT) {
        copy.text = arena_copy(arena, value->text, value->length);
    }
    if (value_is_java(value, TYPED_STRING)) {
        copy.java.text = arena_copy(arena, value->java.text, value->java.length);
    }
    if (value->kind == VALUE_LIST || value->kind == VALUE_MAP) {
        copy.items = copy_values(arena, value->items, value->count);
    }
    if (value->kind == VALUE_MAP) {
        const char **names = arena_allocate(arena, value->count, sizeof(*names));
        for (size_t index = 0; index < value->count; index++) {
            names[index] = arena_string(arena, value->names[index]);
        }
        copy.names = names;
    }
    return copy;
}

struct record record_copy(struct arena *arena, const struct record *record) {
    return (struct record){record->schema,
                           copy_values(arena, record->values, record->schema->column_count)};
}

static int compare_items(const struct value *left, const struct value *right) {
    int order = 0;
    for (size_t index = 0; index < smaller(left->count, right->count) && order == 0; index++) {
        order = left->kind == VALUE_MAP ? strcmp(left->names[index], right->names[index]) : 0;
        order = order != 0 ? order : value_compare(&left->items[index], &right->items[index]);
    }
    return order != 0 ? order : compare_unsigned(left->count, right->count);
}

static int compare_texts(const struct value *left, const struct value *right) {
    const int order = memcmp(left->text, right->text, smaller(left->length, right->length));
    return order != 0 ? order : compare_unsigned(left->length, right->length);
}

int value_compare(const struct value *left, const struct value *right) {
    if (left->kind != right->kind) {
        return compare_unsigned(left->kind, right->kind);
    }
    switch (left->kind) {
    case VALUE_UNKNOWN:
        return 0;
    case VALUE_BOOLEAN:
        return left->boolean - right->boolean;
    case VALUE_NUMBER:
        return (left->number > right->number) - (left->number < right->number);
    case VALUE_REAL:
        return compare_reals(left->real, right->real);
    case VALUE_TEXT:
        return compare_texts(left, right);
    case VALUE_ADDRESS:
        return compare_unsigned(left->address, right->address);
    case VALUE_JAVA:
        return typed_value_compare(&left->java, &right->java);
    default:
        return compare_items(left, right);
    }
}

static uint64_t hash_word(uint64_t word, uint64_t seed) {
    return XXH3_64bits_withSeed(&word, sizeof(word), seed);
}

/* By the number and not by its bits: 1 equals 1.0, and every NaN every other. */
static uint64_t hash_number(long double number, uint64_t seed) {
    if (number >= INT64_MIN && number <= INT64_MAX && number == (long double)(int64_t)number) {
        return hash_word((uint64_t)(int64_t)number, seed);
    }
    const double real = isnan(number) ? 0 : (double)number;
    return XXH3_64bits_withSeed(&real, sizeof(real), seed);
}

static uint64_t hash_java(const struct typed_value *value, uint64_t seed) {
    return value->kind == TYPED_NUMBER   ? hash_number(typed_value_number(value), seed)
           : value->kind == TYPED_STRING ? XXH3_64bits_withSeed(value->text, value->length, seed)
                                         : hash_word(value->bits, seed);
}

uint64_t value_hash(const struct value *value, uint64_t seed) {
    switch (value->kind) {
    case VALUE_UNKNOWN:
        return hash_word(UINT64_MAX, seed);
    case VALUE_BOOLEAN:
        return hash_word(value->boolean, seed);
    case VALUE_NUMBER:
        return hash_word((uint64_t)value->number, seed);
    case VALUE_REAL:
        return hash_number(value->real, seed);
    case VALUE_TEXT:
        return XXH3_64bits_withSeed(value->text, value->length, seed);
    case VALUE_ADDRESS:
        return hash_word(value->address, seed);
    case VALUE_JAVA:
        return hash_java(&value->java, seed);
    default:
        for (size_t index = 0; index < value->count; index++) {
            seed = value_hash(&value->items[index], seed);
        }
        return seed;
    }
}

static void append_items(struct text *text, const struct value *value) {
    for (size_t index = 0; index < value->count; index++) {
        text_append(text, index > 0 ? ", " : "");
        if (value->kind == VALUE_MAP) {
            text_format(text, "%s=", value->names[index]);
        }
        value_append(text, &value->items[index]);
    }
}

/* With the fewest digits that read back as the same number. */
static void append_real(struct text *text, double real) {
    char digits[32];
    for (int count = DBL_DIG; count <= DBL_DECIMAL_DIG; count++) {
        snprintf(digits, sizeof(digits), "%.*g", count, real);
        if (strtod(digits, NULL) == real) {
            break;
        }
    }
    text_append(text, digits);
}

void value_append(struct text *text, const struct value *value) {
    switch (value->kind) {
    case VALUE_UNKNOWN:
        text_append(text, "null");
        break;
    case VALUE_BOOLEAN:
        text_append(text, value->boolean ? "true" : "false");
        break;
    case VALUE_NUMBER:
        text_format(text, "%" PRId64, value->number);
        break;
    case VALUE_REAL:
        append_real(text, value->real);
        break;
    case VALUE_TEXT:
        text_append_bytes(text, value->text, value->length);
        break;
    case VALUE_ADDRESS:
        text_format(text, ADDRESS_FORMAT, value->address);
        break;
    case VALUE_JAVA:
        typed_value_append(text, &value->java);
        break;
    case VALUE_LIST:
    case VALUE_MAP:
        append_items(text, value);
        break;
    }
}
