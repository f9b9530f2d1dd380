/* What commands yield. Text, JSON and the next stage of a pipe all consume the same records. */
#ifndef CLI_QUERY_RECORD_H
#define CLI_QUERY_RECORD_H

#include <string.h>

#include "core/base/arena.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "ddr/model/typed_value.h"

enum value_kind {
    VALUE_UNKNOWN, /* JSON's null. What is not known is never 0 */
    VALUE_BOOLEAN,
    VALUE_NUMBER,
    VALUE_REAL,
    VALUE_TEXT,    /* untrusted bytes: the renderers make them safe */
    VALUE_ADDRESS, /* also a raw word: "0x..." in JSON */
    VALUE_JAVA,    /* of a field, an element or a variable: a string in JSON, and untrusted */
    VALUE_LIST,
    VALUE_MAP,
};

/* Borrows what it points at, which has to last only until the record has been emitted. */
struct value {
    enum value_kind kind;
    union {
        bool boolean;
        int64_t number;
        double real;
        uint64_t address;
        struct {
            const char *text;
            size_t length;
        };
        struct typed_value java;
        struct {
            const struct value *items;
            const char *const *names; /* of a map's items */
            size_t count;
        };
    };
};

enum {
    COLUMN_JSON_ONLY = 1, /* left out of the plain table */
    COLUMN_SIZE = 2,      /* a number of bytes */
    /* The Java object that the record is about: what a later stage takes as its object. */
    COLUMN_OBJECT = 4,
    COLUMN_PERCENT = 8,      /* a real number of which a table shows one decimal */
    COLUMN_ALL_DIGITS = 16,  /* a real number that a table does not round */
    COLUMN_NOT_IN_JSON = 32, /* JSON has it inside another column */
};

struct column {
    const char *name;
    const char *meaning; /* for help and the manual */
    const char *opener;  /* the command that opens an address here, such as "!object"; or null */
    uint32_t flags;
};

struct schema {
    const char *type;
    const struct column *columns;
    size_t column_count;
    /* See cli/render/page.h. Null gives a table; a filter that changes the columns drops it. */
    const struct text_layout *layout;
};

#define SCHEMA(type, columns, layout)                                                              \
    { type, columns, COUNT_OF(columns), layout }

struct record {
    const struct schema *schema;
    const struct value *values; /* one for each column */
};

/* The value of the column of this name. Unknown if there is no such column. */
const struct value *record_value(const struct record *record, const char *name);

/* The same column's text, or null if it holds none. */
const char *record_text(const struct record *record, const char *name);

/* The column's place, in any letter case; or the number of columns if there is none. */
size_t schema_find_column(const struct schema *schema, const char *name);

/* The place of its first COLUMN_OBJECT, likewise. */
size_t schema_object_column(const struct schema *schema);

/* The object that the record's COLUMN_OBJECT names, or 0. */
uint64_t record_object(const struct record *record);

/* A copy that borrows nothing, and lasts as long as the arena. */
struct value value_copy(struct arena *arena, const struct value *value);
struct record record_copy(struct arena *arena, const struct record *record);

/* A total order, in which values of different kinds are never equal: 1 and "1", null and "null". */
int value_compare(const struct value *left, const struct value *right);

/* The same for values that value_compare finds equal. */
uint64_t value_hash(const struct value *value, uint64_t seed);

/* Appends the value with no decoration or escaping: "1234", "0x7f00", "null", "a, b". */
void value_append(struct text *text, const struct value *value);

static inline struct value unknown_value(void) {
    return (struct value){.kind = VALUE_UNKNOWN};
}

static inline struct value boolean_value(bool boolean) {
    return (struct value){.kind = VALUE_BOOLEAN, .boolean = boolean};
}

static inline struct value number_value(int64_t number) {
    return (struct value){.kind = VALUE_NUMBER, .number = number};
}

static inline struct value count_value(uint64_t count) {
    return number_value((int64_t)smaller(count, INT64_MAX));
}

static inline struct value real_value(double real) {
    return (struct value){.kind = VALUE_REAL, .real = real};
}

static inline struct value address_value(uint64_t address) {
    return (struct value){.kind = VALUE_ADDRESS, .address = address};
}

/* Unknown if the address is 0. */
static inline struct value pointer_value(uint64_t address) {
    return address != 0 ? address_value(address) : unknown_value();
}

/* For text that may hold NULs. It still has one after its last byte. */
static inline struct value counted_text_value(const char *text, size_t length) {
    return (struct value){.kind = VALUE_TEXT, .text = text, .length = length};
}

/* Unknown if `text` is null. */
static inline struct value text_value(const char *text) {
    return text != NULL ? counted_text_value(text, strlen(text)) : unknown_value();
}

static inline struct value java_value(struct typed_value java) {
    return (struct value){.kind = VALUE_JAVA, .java = java};
}

static inline bool value_is_java(const struct value *value, enum typed_kind kind) {
    return value->kind == VALUE_JAVA && value->java.kind == kind;
}

static inline bool value_is_reference(const struct value *value) {
    return value->kind == VALUE_JAVA && value->java.type == 'L';
}

static inline struct value list_value(const struct value *items, size_t count) {
    return (struct value){.kind = VALUE_LIST, .items = items, .count = count};
}

static inline struct value map_value(const char *const *names, const struct value *items,
                                     size_t count) {
    return (struct value){.kind = VALUE_MAP, .items = items, .names = names, .count = count};
}

#endif
