#include "ddr/j9core/blob.h"

#include <xxhash.h>

#include "core/base/bytes.h"
#include "core/base/limits.h"
#include "core/base/text.h"

enum {
    HEADER_BYTES = 20,
    FORMAT_VERSION = 1,
    STRUCTURE_BYTES = 20,
    ENTRY_BYTES = 12, /* of a field, and of a constant */
    LONGEST_NAME = 1024,
    ANY_OWNER = 0,
};

struct blob_parser {
    struct blob *blob;
    struct cursor entries;
    const uint8_t *strings;
    uint32_t string_bytes;
    char *terminated; /* each string again at its own offset, with a NUL in place of its length */
};

static const char *take_string(struct blob_parser *parser) {
    const uint64_t offset = cursor_little(&parser->entries, 4);
    if (offset == UINT32_MAX) {
        return "";
    }
    struct cursor strings = {.bytes = parser->strings, .size = parser->string_bytes};
    cursor_take(&strings, offset);
    const size_t length = cursor_little(&strings, 2);
    const uint8_t *bytes = cursor_take(&strings, length);
    if (bytes == NULL || length > LONGEST_NAME) {
        parser->entries.overrun = true;
        return "";
    }
    memcpy(parser->terminated + offset, bytes, length);
    parser->terminated[offset + length] = '\0';
    return parser->terminated + offset;
}

static uint64_t name_key(const char *name, uint64_t owner) {
    return XXH3_64bits_withSeed(name, strnlen(name, LONGEST_NAME), owner);
}

static uint64_t owner_number(const struct blob *blob, const struct blob_structure *structure) {
    return (uint64_t)(structure - blob->structures) + 1;
}

static void take_members(struct blob_parser *parser, struct blob_structure *structure) {
    struct blob *blob = parser->blob;
    const uint64_t owner = owner_number(blob, structure);
    struct blob_field *fields =
        arena_allocate(&blob->arena, structure->field_count, sizeof(*fields));
    struct blob_constant *constants =
        arena_allocate(&blob->arena, structure->constant_count, sizeof(*constants));
    for (struct blob_field *field = fields; field < fields + structure->field_count; field++) {
        field->name = take_string(parser);
        field->type = take_string(parser);
        field->offset = (uint32_t)cursor_little(&parser->entries, 4);
        address_map_put(&blob->fields_by_name, name_key(field->name, owner), field);
    }
    for (uint32_t index = 0; index < structure->constant_count; index++) {
        constants[index].name = take_string(parser);
        constants[index].value = cursor_little(&parser->entries, 8);
        address_map_put(&blob->constants_by_name, name_key(constants[index].name, ANY_OWNER),
                        &constants[index]);
    }
    structure->fields = fields;
    structure->constants = constants;
}

/* The generator writes "Outer__Inner" for what DDR spells "Outer$Inner". */
static const char *spell_inner_names(struct arena *arena, const char *name) {
    if (name[0] == '\0' || strstr(name + 1, "__") == NULL) {
        return name;
    }
    char *copy = arena_copy(arena, name, strnlen(name, LONGEST_NAME));
    for (char *pair = strstr(copy + 1, "__"); pair != NULL; pair = strstr(pair + 1, "__")) {
        memmove(pair, pair + 1, strlen(pair));
        *pair = '$';
    }
    return copy;
}

static bool take_structure(struct blob_parser *parser, struct blob_structure *structure) {
    struct blob *blob = parser->blob;
    structure->name = spell_inner_names(&blob->arena, take_string(parser));
    const char *base_name = spell_inner_names(&blob->arena, take_string(parser));
    structure->base_name = base_name[0] != '\0' ? base_name : NULL;
    structure->bytes = (uint32_t)cursor_little(&parser->entries, 4);
    structure->field_count = (uint32_t)cursor_little(&parser->entries, 4);
    structure->constant_count = (uint32_t)cursor_little(&parser->entries, 4);
    const uint64_t members = (uint64_t)structure->field_count + structure->constant_count;
    if (members * ENTRY_BYTES > cursor_remaining(&parser->entries)) {
        return false;
    }
    take_members(parser, structure);
    address_map_put(&blob->structures_by_name, name_key(structure->name, ANY_OWNER), structure);
    return !parser->entries.overrun;
}

static struct error *check_header(const uint8_t *header, uint64_t address) {
    if (load_u32(header) != FORMAT_VERSION) {
        return error_at(ERROR_UNSUPPORTED, address,
                        "its DDR blob has format %" PRIu32 ", and only format %d is read",
                        load_u32(header), FORMAT_VERSION);
    }
    if (header[5] != sizeof(uint64_t)) {
        return error_at(ERROR_UNSUPPORTED, address,
                        "its DDR blob describes a %d-bit VM, and only 64-bit ones are read",
                        8 * header[5]);
    }
    const uint64_t entry_bytes = load_u32(header + 8);
    if (entry_bytes + load_u32(header + 12) > LIMIT_LAYOUT_FILE_BYTES ||
        load_u32(header + 16) > smaller(entry_bytes / STRUCTURE_BYTES, LIMIT_LAYOUT_ENTRIES)) {
        return error_at(ERROR_DAMAGED, address, "its DDR blob has impossible sizes");
    }
    return NULL;
}

struct error *blob_read(const struct memory *memory, uint64_t address, struct blob *blob) {
    uint8_t header[HEADER_BYTES];
    TRY(error_context(memory_read(memory, address, header, sizeof(header)), "its DDR blob"));
    TRY(check_header(header, address));
    const uint32_t entry_bytes = load_u32(header + 8);
    const uint32_t string_bytes = load_u32(header + 12);
    struct reader reader = {.memory = memory};
    const uint8_t *bytes =
        reader_view(&reader, address + HEADER_BYTES, (uint64_t)entry_bytes + string_bytes);
    TRY(error_context(reader.error, "its DDR blob"));
    struct blob_parser parser = {
        .blob = blob,
        .entries = {.bytes = bytes, .size = entry_bytes},
        .strings = bytes + entry_bytes,
        .string_bytes = string_bytes,
        .terminated = arena_allocate(&blob->arena, string_bytes + 1, 1),
    };
    const uint32_t count = load_u32(header + 16);
    blob->structures = arena_allocate(&blob->arena, count, sizeof(*blob->structures));
    for (; blob->structure_count < count; blob->structure_count++) {
        if (!take_structure(&parser, &blob->structures[blob->structure_count])) {
            return error_at(ERROR_DAMAGED, address + HEADER_BYTES + parser.entries.position,
                            "its DDR blob is damaged in structure %" PRIu32 " of %" PRIu32,
                            blob->structure_count + 1, count);
        }
    }
    return NULL;
}

void blob_free(struct blob *blob) {
    address_map_free(&blob->structures_by_name);
    address_map_free(&blob->fields_by_name);
    address_map_free(&blob->constants_by_name);
    arena_free(&blob->arena);
}

static const struct blob_structure *find_structure(const struct blob *blob, const char *name,
                                                   size_t length) {
    return address_map_get(&blob->structures_by_name,
                           XXH3_64bits_withSeed(name, length, ANY_OWNER));
}

const struct blob_structure *blob_structure(const struct blob *blob, const char *name) {
    char spelled[LONGEST_NAME];
    size_t length = 0;
    for (; *name != '\0' && length < sizeof(spelled); length++) {
        const bool is_scope = name[0] == ':' && name[1] == ':';
        spelled[length] = (char)(is_scope ? '$' : *name);
        name += is_scope ? 2 : 1;
    }
    return find_structure(blob, spelled, length);
}

const struct blob_field *blob_field(const struct blob *blob, const char *name) {
    const char *dot = strchr(name, '.');
    const struct blob_structure *owner =
        dot != NULL ? find_structure(blob, name, (size_t)(dot - name)) : NULL;
    for (uint32_t depth = 0; owner != NULL && depth < LIMIT_CLASS_DEPTH; depth++) {
        const struct blob_field *field =
            address_map_get(&blob->fields_by_name, name_key(dot + 1, owner_number(blob, owner)));
        if (field != NULL) {
            return field;
        }
        owner = owner->base_name != NULL ? blob_structure(blob, owner->base_name) : NULL;
    }
    return NULL;
}

const struct blob_constant *blob_constant(const struct blob *blob, const char *name) {
    const char *dot = strchr(name, '.');
    if (dot == NULL) {
        return address_map_get(&blob->constants_by_name, name_key(name, ANY_OWNER));
    }
    const struct blob_structure *owner = find_structure(blob, name, (size_t)(dot - name));
    for (uint32_t index = 0; owner != NULL && index < owner->constant_count; index++) {
        if (strcmp(owner->constants[index].name, dot + 1) == 0) {
            return &owner->constants[index];
        }
    }
    return NULL;
}

const char *blob_plain_type(const char *type) {
    static const char *const words[] = {"const ", "volatile ", "struct ", "class ", "enum "};
    for (size_t index = 0; index < COUNT_OF(words); index++) {
        type += string_starts_with(type, words[index]) ? strlen(words[index]) : 0;
    }
    return type;
}

static const struct {
    const char *name;
    struct storage storage;
} scalar_types[] = {
    {"UDATA", {STORED_UNSIGNED, 8}}, {"U32", {STORED_UNSIGNED, 4}},  {"U16", {STORED_UNSIGNED, 2}},
    {"U8", {STORED_UNSIGNED, 1}},    {"U64", {STORED_UNSIGNED, 8}},  {"IDATA", {STORED_SIGNED, 8}},
    {"I32", {STORED_SIGNED, 4}},     {"I16", {STORED_SIGNED, 2}},    {"I8", {STORED_SIGNED, 1}},
    {"I64", {STORED_SIGNED, 8}},     {"bool", {STORED_UNSIGNED, 1}}, {"double", {STORED_REAL, 8}},
    {"float", {STORED_REAL, 4}},
};

struct storage blob_storage(const struct blob *blob, const char *type, uint32_t reference_bytes) {
    const size_t length = strlen(type);
    if (length > 0 && (type[length - 1] == '*' || type[length - 1] == ']')) {
        return type[length - 1] == '*' ? (struct storage){STORED_POINTER, 8}
                                       : (struct storage){STORED_EMBEDDED, 0};
    }
    type = blob_plain_type(type);
    for (size_t index = 0; index < COUNT_OF(scalar_types); index++) {
        if (strcmp(type, scalar_types[index].name) == 0) {
            return scalar_types[index].storage;
        }
    }
    if (string_starts_with(type, "J9SRP") || string_starts_with(type, "J9WSRP")) {
        const char *after = strstr(type, "SRP") + strlen("SRP");
        if (*after == '\0' || *after == '(') {
            return (struct storage){STORED_RELATIVE, type[2] == 'W' ? 8 : 4};
        }
    }
    if (strcmp(type, "fj9object_t") == 0 || strcmp(type, "j9objectclass_t") == 0 ||
        strcmp(type, "j9objectmonitor_t") == 0) {
        return (struct storage){STORED_UNSIGNED, (uint8_t)reference_bytes};
    }
    const struct blob_structure *structure = blob_structure(blob, type);
    if (structure == NULL) {
        return (struct storage){STORED_UNKNOWN, 0};
    }
    const bool is_enumeration = structure->field_count == 0 && structure->base_name == NULL &&
                                structure->constant_count > 0 && structure->bytes <= 8 &&
                                __builtin_popcount(structure->bytes) == 1;
    return is_enumeration ? (struct storage){STORED_UNSIGNED, (uint8_t)structure->bytes}
                          : (struct storage){STORED_EMBEDDED, 0};
}
