/* HotSpot's own description of its structures, read from the tables that it exports.
 *
 * Nothing about a build is compiled in. Code asks whether a field exists, never which JDK this is.
 * Wherever a name is wanted, alternatives may follow one another: "A::_x|B::_y". A field is also
 * found through the base classes of the type that is named. */
#ifndef DDR_HOTSPOT_LAYOUT_LAYOUT_H
#define DDR_HOTSPOT_LAYOUT_LAYOUT_H

#include "core/native/modules.h"

struct layout_type {
    const char *name;
    const char *super_name; /* or null */
    uint64_t size;
    bool is_oop;
    bool is_integer;
    bool is_unsigned;
};

struct layout_field {
    const char *owner;
    const char *name;
    const char *type; /* or null */
    bool is_static;
    uint64_t offset; /* for a static, its address */
};

struct layout_constant {
    const char *name;
    int64_t value;
};

struct layout {
    VECTOR(struct layout_type) types;         /* by name */
    VECTOR(struct layout_field) fields;       /* by owner, then name */
    VECTOR(struct layout_constant) constants; /* by name */
    struct arena arena;
};

/* `module` is libjvm. The names point into the dump. */
MUST_USE struct error *layout_read(struct process *process, const struct module *module,
                                   struct layout *layout);

/* Sorts the lists, for whoever else has filled them. */
void layout_seal(struct layout *layout);
void layout_free(struct layout *layout);

/* Each gives null if this VM has no such thing. */
const struct layout_type *layout_type(const struct layout *layout, const char *names);
const struct layout_field *layout_field(const struct layout *layout, const char *names);
const struct layout_constant *layout_constant(const struct layout *layout, const char *names);

/* Null for a pointer, and where the tables do not give the field's type. */
const struct layout_type *layout_type_of(const struct layout *layout,
                                         const struct layout_field *field);

/* A field, ready to read. */
struct vm_field {
    uint64_t offset; /* for a static, its address */
    uint8_t width;   /* 0 if this VM has no such field. 8 for a pointer or an embedded structure */
    bool is_signed;
    bool is_static;
    const char *names; /* of the row that bound it, for the error if it does not exist; or null */
};

struct vm_field layout_bind_field(const struct layout *layout, const struct layout_field *field);

static inline bool vm_field_exists(struct vm_field field) {
    return field.width != 0;
}

/* The field of the structure at `base`, sign-extended if its type is signed. A static ignores
 * `base`, so one call serves a field that is static in some releases only. Reading a field that
 * does not exist fails the reader. */
uint64_t reader_field(struct reader *reader, uint64_t base, struct vm_field field);

/* The ERROR_UNSUPPORTED that says that the tables have none of these names. */
MUST_USE struct error *layout_lacks(const char *names) __attribute__((returns_nonnull));

/* The names of the first of these bound fields that does not exist, or null. */
const char *first_missing_field(const struct vm_field *fields, size_t count);
#define FIRST_MISSING_FIELD(...)                                                                   \
    first_missing_field((const struct vm_field[]){__VA_ARGS__},                                    \
                        COUNT_OF(((const struct vm_field[]){__VA_ARGS__})))

/* As reader_field, by name, for a field that is read once. A failure names the field. */
uint64_t reader_named(struct reader *reader, const struct layout *layout, uint64_t base,
                      const char *names);

/* Each module keeps the part of the layout that it needs in a structure of its own, and has a
 * table with a row for each member:
 *
 *     struct method_layout { struct vm_field flags; int64_t size; };
 *     static const struct layout_row rows[] = {
 *         REQUIRED_FIELD(struct method_layout, flags, "Method::_access_flags"),
 *         REQUIRED_SIZE(struct method_layout, size, "Method"),
 *     };
 *
 * A row is required only if the module can do nothing without it. Any other is optional, and either
 * fails the one read that needs it, by name, or has an answer that says what is missing.
 *
 * Sizes and constants are int64_t, and LAYOUT_ABSENT where an optional one is missing. */
#define LAYOUT_ABSENT INT64_MIN

struct layout_row {
    enum {
        ROW_FIELD,
        ROW_SIZE,
        ROW_CONSTANT
    } kind;
    bool required;
    size_t member;
    const char *names;
};

#define LAYOUT_ROW(kind, required, structure, member, names)                                       \
    { kind, required, offsetof(structure, member), names }
#define REQUIRED_FIELD(...) LAYOUT_ROW(ROW_FIELD, true, __VA_ARGS__)
#define OPTIONAL_FIELD(...) LAYOUT_ROW(ROW_FIELD, false, __VA_ARGS__)
#define REQUIRED_SIZE(...) LAYOUT_ROW(ROW_SIZE, true, __VA_ARGS__)
#define OPTIONAL_SIZE(...) LAYOUT_ROW(ROW_SIZE, false, __VA_ARGS__)
#define REQUIRED_CONSTANT(...) LAYOUT_ROW(ROW_CONSTANT, true, __VA_ARGS__)
#define OPTIONAL_CONSTANT(...) LAYOUT_ROW(ROW_CONSTANT, false, __VA_ARGS__)

/* An ERROR_UNSUPPORTED that names the first required row that is missing. Modules bind on first
 * use, so a missing field disables only the commands that need it. */
MUST_USE struct error *layout_bind(const struct layout *layout, const struct layout_row *rows,
                                   size_t row_count, void *structure);

#define LAYOUT_BIND(layout, rows, structure) layout_bind(layout, rows, COUNT_OF(rows), structure)

#endif
