#include "ddr/hotspot/layout/layout_file.h"

#include <jansson.h>
#include <string.h>

#include "core/base/limits.h"
#include "core/base/output_file.h"

enum {
    FORMAT_VERSION = 1
};

static const char format_name[] = "inquest layout";

/* The sizes of libjvm's mappings. They are in a core's notes, which a cut spares, whereas many
 * builds have no build-id and a cut may take it from the others. */
static json_t *pack_mappings(const struct process *process, const struct module *library) {
    json_t *sizes = json_array();
    for (size_t index = 0; index < process->mappings.count; index++) {
        const struct file_mapping *mapping = &process->mappings.items[index];
        if (strcmp(mapping->path, library->path) == 0) {
            json_array_append_new(sizes, json_integer((json_int_t)(mapping->end - mapping->start)));
        }
    }
    return sizes;
}

static json_t *pack_types(const struct layout *layout) {
    json_t *rows = json_array();
    for (size_t index = 0; index < layout->types.count; index++) {
        const struct layout_type *type = &layout->types.items[index];
        json_array_append_new(rows, json_pack("[s s? I b b b]", type->name, type->super_name,
                                              (json_int_t)type->size, type->is_oop,
                                              type->is_integer, type->is_unsigned));
    }
    return rows;
}

static json_t *pack_fields(const struct layout *layout, uint64_t library_start) {
    json_t *rows = json_array();
    for (size_t index = 0; index < layout->fields.count; index++) {
        const struct layout_field *field = &layout->fields.items[index];
        const uint64_t offset = field->offset - (field->is_static ? library_start : 0);
        json_array_append_new(rows, json_pack("[s s s? b I]", field->owner, field->name,
                                              field->type, field->is_static, (json_int_t)offset));
    }
    return rows;
}

static json_t *pack_constants(const struct layout *layout) {
    json_t *rows = json_array();
    for (size_t index = 0; index < layout->constants.count; index++) {
        const struct layout_constant *constant = &layout->constants.items[index];
        json_array_append_new(rows,
                              json_pack("[s I]", constant->name, (json_int_t)constant->value));
    }
    return rows;
}

static json_t *pack_symbols(const struct build_facts *facts) {
    json_t *names = json_array();
    for (size_t index = 0; index < facts->symbols.count; index++) {
        json_t *name = json_string(facts->symbols.items[index]);
        json_array_append_new(names, name != NULL ? name : json_string(""));
    }
    return names;
}

struct error *layout_save(const char *path, const struct layout *layout,
                          const struct build_facts *facts, const struct process *process,
                          const struct module *library) {
    json_t *root =
        json_pack("{s:s s:i s:s s:i s:s s:s? s:o s:o s:o s:o s:o}", "format", format_name,
                  "format_version", FORMAT_VERSION, "vm_version", facts->version, "jdk",
                  (int)facts->release, "processor", process->processor->name, "build_id",
                  library->build_id, "mappings", pack_mappings(process, library), "types",
                  pack_types(layout), "fields", pack_fields(layout, library->start), "constants",
                  pack_constants(layout), "symbols", pack_symbols(facts));
    if (root == NULL) {
        return error_create(ERROR_DAMAGED, "the VM's version is not text");
    }
    struct output_file file;
    struct error *error = output_file_open(path, &file);
    if (error == NULL) {
        const bool written = json_dumpf(root, file.stream, JSON_COMPACT) == 0;
        error =
            output_file_finish(&file, written ? NULL : error_from_errno("cannot write %s", path));
    }
    json_decref(root);
    return error;
}

static const char *keep_text(struct layout *layout, const json_t *text) {
    return json_is_string(text) ? arena_string(&layout->arena, json_string_value(text)) : NULL;
}

static bool unpack_type(json_t *row, struct layout *layout) {
    json_t *super = NULL;
    const char *name = NULL;
    json_int_t size = 0;
    int flags[3] = {0};
    if (json_unpack(row, "[s o I b b b]", &name, &super, &size, &flags[0], &flags[1], &flags[2]) !=
        0) {
        return false;
    }
    VECTOR_PUSH(&layout->types,
                (struct layout_type){arena_string(&layout->arena, name), keep_text(layout, super),
                                     (uint64_t)size, flags[0], flags[1], flags[2]});
    return true;
}

static bool unpack_field(json_t *row, uint64_t library_start, struct layout *layout) {
    const char *owner = NULL;
    const char *name = NULL;
    json_t *type = NULL;
    int is_static = 0;
    json_int_t offset = 0;
    if (json_unpack(row, "[s s o b I]", &owner, &name, &type, &is_static, &offset) != 0) {
        return false;
    }
    VECTOR_PUSH(&layout->fields,
                (struct layout_field){arena_string(&layout->arena, owner),
                                      arena_string(&layout->arena, name), keep_text(layout, type),
                                      is_static,
                                      (uint64_t)offset + (is_static ? library_start : 0)});
    return true;
}

static bool unpack_constant(json_t *row, struct layout *layout) {
    const char *name = NULL;
    json_int_t value = 0;
    if (json_unpack(row, "[s I]", &name, &value) != 0) {
        return false;
    }
    VECTOR_PUSH(&layout->constants,
                (struct layout_constant){arena_string(&layout->arena, name), value});
    return true;
}

static bool unpack_tables(const json_t *root, uint64_t library_start, struct layout *layout,
                          struct build_facts *facts) {
    size_t index = 0;
    json_t *row = NULL;
    bool sound = true;
    json_array_foreach(json_object_get(root, "types"), index, row) {
        sound = sound && unpack_type(row, layout);
    }
    json_array_foreach(json_object_get(root, "fields"), index, row) {
        sound = sound && unpack_field(row, library_start, layout);
    }
    json_array_foreach(json_object_get(root, "constants"), index, row) {
        sound = sound && unpack_constant(row, layout);
    }
    json_array_foreach(json_object_get(root, "symbols"), index, row) {
        sound = sound && json_is_string(row);
        VECTOR_PUSH(&facts->symbols, keep_text(layout, row));
    }
    layout_seal(layout);
    facts->version = keep_text(layout, json_object_get(root, "vm_version"));
    facts->release = (uint32_t)json_integer_value(json_object_get(root, "jdk"));
    return sound && facts->version != NULL && layout->fields.count > 0;
}

static bool text_is(const json_t *root, const char *key, const char *expected) {
    const char *text = json_string_value(json_object_get(root, key));
    return text != NULL && strcmp(text, expected) == 0;
}

static bool is_same_build(const json_t *root, const struct process *process,
                          const struct module *library) {
    if (library->build_id != NULL && json_is_string(json_object_get(root, "build_id"))) {
        return text_is(root, "build_id", library->build_id);
    }
    json_t *mappings = pack_mappings(process, library);
    const bool same = json_equal(mappings, json_object_get(root, "mappings"));
    json_decref(mappings);
    return same && text_is(root, "processor", process->processor->name);
}

static struct error *unpack(const json_t *root, const struct process *process,
                            const struct module *library, struct layout *layout,
                            struct build_facts *facts) {
    const json_int_t version = json_integer_value(json_object_get(root, "format_version"));
    if (!text_is(root, "format", format_name)) {
        return error_create(ERROR_FORMAT, "it is no saved layout: !layout save FILE writes one");
    }
    if (version > FORMAT_VERSION) {
        return error_create(ERROR_FORMAT,
                            "it has format version %lld, from a later inquest than this one",
                            (long long)version);
    }
    if (version < 1 || !unpack_tables(root, library->start, layout, facts)) {
        return error_create(ERROR_FORMAT, "it is damaged: save it again");
    }
    return is_same_build(root, process, library)
               ? NULL
               : error_create(ERROR_FORMAT,
                              "it is of another build (%s) than this core's libjvm.so: save one "
                              "from a whole core of the very same JDK",
                              facts->version);
}

static struct error *parse_file(const char *path, json_t **root) {
    struct notes notes = {0};
    struct dump_file *file = NULL;
    struct error *error = dump_file_open(path, &notes, &file);
    notes_free(&notes);
    TRY(error);
    json_error_t failure = {.text = "it is too large"};
    if (file->size <= LIMIT_LAYOUT_FILE_BYTES) {
        const size_t skipped =
            file->size > 3 && memcmp(file->bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
        *root = json_loadb((const char *)file->bytes + skipped, file->size - skipped, 0, &failure);
    }
    dump_file_close(file);
    return *root != NULL ? NULL
                         : error_create(ERROR_FORMAT,
                                        "it is no saved layout, or is cut short (at byte %d: %s)",
                                        failure.position, failure.text);
}

struct error *layout_load(const char *path, const struct process *process,
                          const struct module *library, struct layout *layout,
                          struct build_facts *facts) {
    json_t *root = NULL;
    struct error *error = parse_file(path, &root);
    if (error == NULL) {
        error = unpack(root, process, library, layout, facts);
    }
    json_decref(root);
    return error_context(error, "--layout %s", path);
}
