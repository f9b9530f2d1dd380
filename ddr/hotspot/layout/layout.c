#include "ddr/hotspot/layout/layout.h"

#include <string.h>

#include "core/base/limits.h"

enum {
    LONGEST_NAME = 256
};

static int compare_types(const void *left, const void *right) {
    return strcmp(((const struct layout_type *)left)->name,
                  ((const struct layout_type *)right)->name);
}

static int compare_fields(const void *left, const void *right) {
    const struct layout_field *first = left;
    const struct layout_field *second = right;
    const int by_owner = strcmp(first->owner, second->owner);
    return by_owner != 0 ? by_owner : strcmp(first->name, second->name);
}

static int compare_constants(const void *left, const void *right) {
    return strcmp(((const struct layout_constant *)left)->name,
                  ((const struct layout_constant *)right)->name);
}

void layout_seal(struct layout *layout) {
    VECTOR_SORT(&layout->types, compare_types);
    VECTOR_SORT(&layout->fields, compare_fields);
    VECTOR_SORT(&layout->constants, compare_constants);
}

void layout_free(struct layout *layout) {
    VECTOR_FREE(&layout->types);
    VECTOR_FREE(&layout->fields);
    VECTOR_FREE(&layout->constants);
    arena_free(&layout->arena);
}

#define SEARCH(vector, key, compare)                                                               \
    ((vector).count == 0 ? NULL                                                                    \
                         : bsearch(&(key), (vector).items, (vector).count, sizeof(key), compare))

/* Each is given a copy of one name, which it may change. */
typedef const void *finder(const struct layout *layout, char *name);

static const void *find_first(const struct layout *layout, const char *names, finder *find) {
    const void *found = NULL;
    while (found == NULL && *names != '\0') {
        const size_t length = strcspn(names, "|");
        if (length < LONGEST_NAME) {
            char name[LONGEST_NAME];
            memcpy(name, names, length);
            name[length] = '\0';
            found = find(layout, name);
        }
        names += length + (names[length] == '|');
    }
    return found;
}

// NOLINTBEGIN(readability-non-const-parameter): they share the finder's type
static const void *find_type(const struct layout *layout, char *name) {
    const struct layout_type key = {.name = name};
    return SEARCH(layout->types, key, compare_types);
}

static const void *find_constant(const struct layout *layout, char *name) {
    const struct layout_constant key = {.name = name};
    return SEARCH(layout->constants, key, compare_constants);
}
// NOLINTEND(readability-non-const-parameter)

static const struct layout_field *find_inherited(const struct layout *layout,
                                                 struct layout_field key) {
    for (uint32_t depth = 0; key.owner != NULL && depth < LIMIT_CLASS_DEPTH; depth++) {
        const struct layout_field *field = SEARCH(layout->fields, key, compare_fields);
        if (field != NULL) {
            return field;
        }
        const struct layout_type *type = layout_type(layout, key.owner);
        key.owner = type != NULL ? type->super_name : NULL;
    }
    return NULL;
}

/* Owners and fields can both hold "::", so each place where it stands is tried. */
static const void *find_field(const struct layout *layout, char *name) {
    const struct layout_field *field = NULL;
    for (char *split = strstr(name, "::"); split != NULL && field == NULL;
         split = strstr(split + 2, "::")) {
        *split = '\0';
        field = find_inherited(layout, (struct layout_field){.owner = name, .name = split + 2});
        *split = ':';
    }
    return field;
}

const struct layout_type *layout_type(const struct layout *layout, const char *names) {
    return find_first(layout, names, find_type);
}

const struct layout_field *layout_field(const struct layout *layout, const char *names) {
    return find_first(layout, names, find_field);
}

const struct layout_constant *layout_constant(const struct layout *layout, const char *names) {
    return find_first(layout, names, find_constant);
}

const struct layout_type *layout_type_of(const struct layout *layout,
                                         const struct layout_field *field) {
    static const char *const qualifiers[] = {"const ", "volatile "};
    const char *name = field->type;
    for (size_t index = 0; name != NULL && index < COUNT_OF(qualifiers); index++) {
        const size_t length = strlen(qualifiers[index]);
        name += strncmp(name, qualifiers[index], length) == 0 ? length : 0;
    }
    return name != NULL ? layout_type(layout, name) : NULL;
}

/* The tables do not count Java's own number types as integers. */
static bool is_signed_type(const struct layout_type *type) {
    static const char *const java_types[] = {"jbyte", "jshort", "jint", "jlong"};
    for (size_t index = 0; index < COUNT_OF(java_types); index++) {
        if (strcmp(type->name, java_types[index]) == 0) {
            return true;
        }
    }
    return type->is_integer && !type->is_unsigned;
}

struct vm_field layout_bind_field(const struct layout *layout, const struct layout_field *field) {
    if (field == NULL) {
        return (struct vm_field){0};
    }
    const struct layout_type *type = layout_type_of(layout, field);
    const bool narrow = type != NULL && (type->size == 1 || type->size == 2 || type->size == 4);
    return (struct vm_field){
        .offset = field->offset,
        .is_static = field->is_static,
        .width = narrow ? (uint8_t)type->size : sizeof(uint64_t),
        .is_signed = type != NULL && is_signed_type(type),
    };
}

struct error *layout_lacks(const char *names) {
    return error_create(ERROR_UNSUPPORTED, "this VM's tables do not describe %s", names);
}

const char *first_missing_field(const struct vm_field *fields, size_t count) {
    for (size_t index = 0; index < count; index++) {
        if (!vm_field_exists(fields[index])) {
            return fields[index].names;
        }
    }
    return NULL;
}

uint64_t reader_field(struct reader *reader, uint64_t base, struct vm_field field) {
    if (!vm_field_exists(field)) {
        reader_fail(reader,
                    layout_lacks(field.names != NULL ? field.names : "a field that is needed"));
        return 0;
    }
    const uint64_t address = field.is_static ? field.offset : base + field.offset;
    const uint64_t bits = reader_unsigned(reader, address, field.width);
    return field.is_signed ? (uint64_t)sign_extend(bits, field.width) : bits;
}

uint64_t reader_named(struct reader *reader, const struct layout *layout, uint64_t base,
                      const char *names) {
    const struct layout_field *field = layout_field(layout, names);
    if (field == NULL) {
        reader_fail(reader, layout_lacks(names));
        return 0;
    }
    return reader_field(reader, base, layout_bind_field(layout, field));
}

static bool bind_row(const struct layout *layout, const struct layout_row *row, void *member) {
    if (row->kind == ROW_FIELD) {
        struct vm_field field = layout_bind_field(layout, layout_field(layout, row->names));
        field.names = row->names;
        memcpy(member, &field, sizeof(field));
        return vm_field_exists(field);
    }
    int64_t number = LAYOUT_ABSENT;
    if (row->kind == ROW_SIZE) {
        const struct layout_type *type = layout_type(layout, row->names);
        number = type != NULL ? (int64_t)type->size : number;
    } else {
        const struct layout_constant *constant = layout_constant(layout, row->names);
        number = constant != NULL ? constant->value : number;
    }
    memcpy(member, &number, sizeof(number));
    return number != LAYOUT_ABSENT;
}

struct error *layout_bind(const struct layout *layout, const struct layout_row *rows,
                          size_t row_count, void *structure) {
    for (const struct layout_row *row = rows; row < rows + row_count; row++) {
        if (!bind_row(layout, row, (uint8_t *)structure + row->member) && row->required) {
            return layout_lacks(row->names);
        }
    }
    return NULL;
}
