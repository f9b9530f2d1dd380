/* !structure: any of the VM's own structures, by the name that its tables give it. */
#include "cli/commands/memory/structure.h"

#include <strings.h>

#include "cli/query/command.h"
#include "cli/render/page.h"
#include "core/base/limits.h"
#include "ddr/hotspot/hotspot.h"
#include "ddr/model/lookup.h"

static const struct column columns[] = {
    {"structure", "the structure or base class that declares the field", NULL, 0},
    {"offset", "where the field lies in it; unknown for a static", NULL, 0},
    {"address", "where the field lies", NULL, 0},
    {"field_type", "its C++ type", NULL, 0},
    {"name", "its name", NULL, 0},
    {"value", "a number, a pointer or a string; for an embedded structure, its address", NULL, 0},
    {"opener", "the command that opens what it points at", NULL, 0},
};

static void page_member(struct page *page, const struct record *record, void *state) {
    const char **latest = state;
    const char *structure = record_value(record, "structure")->text;
    const struct value *offset = record_value(record, "offset");
    const struct value *value = record_value(record, "value");
    const struct value *opener = record_value(record, "opener");
    if (*latest == NULL || strcmp(*latest, structure) != 0) {
        free((void *)*latest);
        *latest = copy_string(structure);
        page_style(page, STYLE_HEADING);
        page_print(page, "Fields of %s", structure);
        page_end_line(page);
    }
    page_style(page, STYLE_FAINT);
    if (offset->kind == VALUE_NUMBER) {
        page_print(page, "  +0x%" PRIx64, (uint64_t)offset->number);
    } else {
        page_print(page, "  static");
    }
    page_pad(page, 10);
    page_value(page, record_value(record, "field_type"));
    page_style(page, STYLE_PLAIN);
    page_print(page, " %s = ", record_value(record, "name")->text);
    if (opener->kind == VALUE_TEXT) {
        page_pointer(page, opener->text, value->address);
    } else if (value->kind == VALUE_UNKNOWN) {
        page_print(page, "(cannot be read)");
    } else {
        page_value(page, value);
    }
    page_end_line(page);
}

static void finish_members(struct page *page, void *state) {
    (void)page;
    free(*(char **)state);
}

static const struct text_layout layout = {sizeof(char *), page_member, finish_members};
static const struct schema schema = SCHEMA("member", columns, &layout);

static const struct column name_columns[] = {
    {"structure", "its name", NULL, 0},
    {"bytes", "its size", NULL, COLUMN_SIZE},
    {"base", "its base class", NULL, 0},
};

static const struct schema name_schema = SCHEMA("structure", name_columns, NULL);

static bool has_fields(const struct layout *tables, const char *name) {
    for (size_t index = 0; index < tables->fields.count; index++) {
        if (strcmp(tables->fields.items[index].owner, name) == 0) {
            return true;
        }
    }
    return false;
}

static bool is_structure(const struct layout *tables, const struct layout_type *type) {
    return type != NULL && !type->is_integer && !type->is_oop &&
           (type->super_name != NULL || has_fields(tables, type->name));
}

static const struct layout_type *find_structure(const struct layout *tables, const char *name) {
    const struct layout_type *type = layout_type(tables, name);
    for (size_t index = 0; index < tables->types.count && !is_structure(tables, type); index++) {
        type = strcasecmp(tables->types.items[index].name, name) == 0 ? &tables->types.items[index]
                                                                      : NULL;
    }
    return is_structure(tables, type) ? type : NULL;
}

bool structure_is_known(struct target *target, const char *name) {
    const struct hotspot *hotspot = hotspot_of(target->vm);
    return hotspot != NULL && find_structure(&hotspot->layout, name) != NULL;
}

struct member {
    struct value value;
    const char *opener;
};

static struct member read_pointer(struct call *call, struct reader *reader, const char *type,
                                  uint64_t pointer) {
    const struct layout *tables = &hotspot_of(call->vm)->layout;
    type += strncmp(type, "const ", strlen("const ")) == 0 ? strlen("const ") : 0;
    const char *pointed = arena_copy(call->arena, type, strlen(type) - 1);
    if (pointer == 0) {
        return (struct member){address_value(0), NULL};
    }
    if (strcmp(pointed, "char") == 0) {
        return (struct member){text_value(reader_string(reader, pointer)), NULL};
    }
    if (strcmp(pointed, "Symbol") == 0) {
        return (struct member){
            text_value(hotspot_read_symbol(hotspot_of(call->vm), reader, pointer, call->arena)),
            NULL};
    }
    return (struct member){address_value(pointer),
                           is_structure(tables, layout_type(tables, pointed))
                               ? arena_format(call->arena, "!%s", pointed)
                               : "!whatis"};
}

static struct member read_member(struct call *call, struct reader *reader,
                                 const struct layout_field *field, uint64_t base) {
    const struct hotspot *hotspot = hotspot_of(call->vm);
    const struct layout_type *type = layout_type_of(&hotspot->layout, field);
    const struct vm_field bound = layout_bind_field(&hotspot->layout, field);
    const char *name = field->type != NULL ? field->type : "";
    if (name[0] == '\0') {
        return (struct member){address_value(base + field->offset), "!hexdump"};
    }
    if (name[strlen(name) - 1] == '*') {
        return read_pointer(call, reader, name, reader_word(reader, base + field->offset));
    }
    if (strcmp(name, "OopHandle") == 0 || strcmp(name, "oop") == 0) {
        const uint64_t object = hotspot_read_object_field(hotspot, reader, base, field);
        return (struct member){address_value(object), object != 0 ? "!object" : NULL};
    }
    if (is_structure(&hotspot->layout, type)) {
        return (struct member){address_value(base + field->offset),
                               arena_format(call->arena, "!%s", type->name)};
    }
    const uint64_t bits = reader_field(reader, base, bound);
    if (bound.width < sizeof(bits) || (type != NULL && type->is_integer && bits >> 40 == 0)) {
        return (struct member){number_value((int64_t)bits), NULL};
    }
    const bool is_address = memory_segment(hotspot->memory, bits) != NULL;
    return (struct member){address_value(bits), is_address ? "!whatis" : NULL};
}

static struct error *emit_member(struct call *call, const struct layout_field *field,
                                 uint64_t base) {
    struct reader reader = hotspot_reader(hotspot_of(call->vm));
    struct member member = read_member(call, &reader, field, base);
    if (reader.error != NULL) {
        member = (struct member){0};
    }
    TRY(notes_absorb(call->notes, reader.error, "%s::%s", field->owner, field->name));
    const struct value values[] = {
        text_value(field->owner),
        field->is_static ? unknown_value() : count_value(field->offset),
        address_value(base + field->offset),
        text_value(field->type),
        text_value(field->name),
        member.value,
        text_value(member.opener),
    };
    return call_emit(call, &schema, values);
}

static int compare_members(const void *left, const void *right) {
    const struct layout_field *first = *(const struct layout_field *const *)left;
    const struct layout_field *second = *(const struct layout_field *const *)right;
    return first->offset != second->offset ? compare_unsigned(first->offset, second->offset)
                                           : strcmp(first->name, second->name);
}

static struct error *emit_declared(struct call *call, const char *owner, bool statics,
                                   uint64_t base) {
    const struct layout *tables = &hotspot_of(call->vm)->layout;
    VECTOR(const struct layout_field *) members = {0};
    for (size_t index = 0; index < tables->fields.count; index++) {
        const struct layout_field *field = &tables->fields.items[index];
        if (field->is_static == statics && strcmp(field->owner, owner) == 0) {
            VECTOR_PUSH(&members, field);
        }
    }
    VECTOR_SORT(&members, compare_members);
    struct error *error = NULL;
    for (size_t index = 0; index < members.count && error == NULL; index++) {
        error = emit_member(call, members.items[index], base);
    }
    VECTOR_FREE(&members);
    return error;
}

static struct error *emit_structure(struct call *call, const struct layout_type *type) {
    const struct hotspot *hotspot = hotspot_of(call->vm);
    const char *chain[LIMIT_CLASS_DEPTH];
    size_t depth = 0;
    uint64_t base = 0;
    const bool statics = call->argument_count == 1;
    if (!statics) {
        TRY(call_parse_address(call->arguments[1], &base));
        if (memory_view(hotspot->memory, base, 1) == NULL) {
            return memory_explain(hotspot->memory, base, 1);
        }
    }
    for (; type != NULL && depth < COUNT_OF(chain); depth++) {
        chain[depth] = type->name;
        type = type->super_name != NULL ? layout_type(&hotspot->layout, type->super_name) : NULL;
    }
    while (depth > 0) {
        TRY(emit_declared(call, chain[--depth], statics, base));
    }
    if (statics) {
        notes_warn(call->notes, "with no address, only the statics of %s are shown", chain[0]);
    }
    return NULL;
}

static struct error *list_structures(struct call *call, const struct layout *tables,
                                     const char *pattern) {
    for (size_t index = 0; index < tables->types.count; index++) {
        const struct layout_type *type = &tables->types.items[index];
        const struct value values[] = {text_value(type->name), count_value(type->size),
                                       text_value(type->super_name)};
        if (name_matches(pattern, type->name) && is_structure(tables, type)) {
            TRY(call_emit(call, &name_schema, values));
        }
    }
    return NULL;
}

static struct error *run(struct call *call) {
    TRY(target_vm(call->target, &call->vm));
    const struct hotspot *hotspot = hotspot_of(call->vm);
    if (hotspot == NULL) {
        return vm_lacks(call->vm, "VM structures");
    }
    const char *name = call->argument_count > 0 ? call->arguments[0] : "*";
    const struct layout_type *type = find_structure(&hotspot->layout, name);
    if (type != NULL) {
        /* References can be followed only once the classes are read; the rest works without. */
        const struct class_list *classes = NULL;
        error_free(vm_classes(call->vm, NULL, &classes));
        return emit_structure(call, type);
    }
    if (strchr(name, '*') != NULL) {
        return list_structures(call, &hotspot->layout, name);
    }
    return error_create(ERROR_NOT_FOUND, "this VM has no structure %s; !structure lists them",
                        name);
}

COMMAND(structure, .name = "structure", .group = GROUP_MEMORY, .arguments = "[NAME [ADDRESS]]",
        .most_arguments = 2, .summary = "Show one of the VM's own structures",
        .details = "!Name ADDRESS is short for it, as in !JavaThread 0x7f3c18019c40. With no "
                   "address it shows the structure's statics. With no name, or one that holds *, "
                   "it lists the structures that this VM describes.",
        .example = "!structure Universe", .needs = NEEDS_PROCESS,
        .yields = YIELDS(&schema, &name_schema), .records_shown = 400, .run = run);
