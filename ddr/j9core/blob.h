/* OpenJ9's description of its own structures: the DDR blob, which is j9ddr.dat as the VM loaded it.
 * OMR's ddr/lib/ddr-blobgen/java/genBinaryBlob.cpp defines the format. */
#ifndef DDR_J9CORE_BLOB_H
#define DDR_J9CORE_BLOB_H

#include "core/base/address_map.h"
#include "core/dump/memory.h"

struct blob_field {
    const char *name; /* the members of an anonymous union have its name and a dot before theirs */
    const char *type; /* "U32", "J9Class*", "J9SRP(J9UTF8)", "U8[]", "U32:3" */
    uint32_t offset;
};

struct blob_constant {
    const char *name;
    uint64_t value;
};

/* Also an enumeration, or a name under which macros are gathered. */
struct blob_structure {
    const char *name; /* an inner one is "Outer$Inner", and a field's type has "Outer::Inner" */
    const char *base_name; /* or null */
    uint32_t bytes;
    uint32_t field_count;
    uint32_t constant_count;
    const struct blob_field *fields;
    const struct blob_constant *constants;
};

struct blob {
    struct blob_structure *structures;
    uint32_t structure_count;
    struct address_map structures_by_name, fields_by_name, constants_by_name; /* by a hash */
    struct arena arena;
};

/* `blob` is zeroed, and is to be freed after a failure too. */
MUST_USE struct error *blob_read(const struct memory *memory, uint64_t address, struct blob *blob);
void blob_free(struct blob *blob);

/* Each gives null if this VM has no such thing. A field is "J9Class.romClass", and is also found
 * through base classes. A constant is "J9AccStatic", or "Owner.NAME" where the name is not unique.
 */
const struct blob_structure *blob_structure(const struct blob *blob, const char *name);
const struct blob_field *blob_field(const struct blob *blob, const char *name);
const struct blob_constant *blob_constant(const struct blob *blob, const char *name);

enum storage_form {
    STORED_UNKNOWN,
    STORED_UNSIGNED,
    STORED_SIGNED,
    STORED_REAL,
    STORED_POINTER,
    STORED_RELATIVE, /* a self-relative pointer (SRP): an offset from its own address, or 0 */
    STORED_EMBEDDED, /* a structure or an array */
};

struct storage {
    enum storage_form form;
    uint8_t width; /* in bytes; 0 if unknown or embedded */
};

/* How a field of this type is stored. */
struct storage blob_storage(const struct blob *blob, const char *type, uint32_t reference_bytes);

/* The type without the `const`, `volatile`, `struct`, `class` or `enum` before it. */
const char *blob_plain_type(const char *type);

#endif
