/* Decoding any structure that vmStructs describes, as ddr/model/structures.h presents it. */
#include <strings.h>

#include "core/base/limits.h"
#include "ddr/hotspot/hotspot.h"
#include "ddr/hotspot/operations.h"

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

static struct structure structure_of(const struct layout_type *type) {
    return (struct structure){.name = type->name, .base = type->super_name, .bytes = type->size};
}

static bool find(struct vm *vm, const char *name, struct structure *structure) {
    const struct layout_type *type = find_structure(&hotspot_of(vm)->layout, name);
    if (type != NULL) {
        *structure = structure_of(type);
    }
    return type != NULL;
}

static struct error *each_structure(struct vm *vm, structure_visitor *visit, void *context) {
    const struct layout *tables = &hotspot_of(vm)->layout;
    for (size_t index = 0; index < tables->types.count; index++) {
        const struct structure structure = structure_of(&tables->types.items[index]);
        TRY(is_structure(tables, &tables->types.items[index]) ? visit(context, &structure) : NULL);
    }
    return NULL;
}

struct member_reading {
    const struct hotspot *hotspot;
    const struct member_query *query;
    struct reader reader;
    struct structure_member member;
};

static void set_address(struct structure_member *member, uint64_t address, const char *opener) {
    member->form = MEMBER_ADDRESS;
    member->bits = address;
    member->opener = opener;
}

static void set_text(struct structure_member *member, const char *text) {
    member->form = MEMBER_TEXT;
    member->text = text;
}

static void read_pointer(struct member_reading *reading, const char *type) {
    const struct layout *tables = &reading->hotspot->layout;
    struct structure_member *member = &reading->member;
    struct arena *arena = reading->query->arena;
    const uint64_t pointer = reader_word(&reading->reader, member->address);
    type += string_starts_with(type, "const ") ? strlen("const ") : 0;
    const char *pointed = arena_copy(arena, type, strlen(type) - 1);
    if (pointer == 0) {
        set_address(member, 0, NULL);
    } else if (strcmp(pointed, "char") == 0) {
        set_text(member, reader_string(&reading->reader, pointer));
    } else if (strcmp(pointed, "Symbol") == 0) {
        set_text(member, hotspot_read_symbol(reading->hotspot, &reading->reader, pointer, arena));
    } else if (is_structure(tables, layout_type(tables, pointed))) {
        set_address(member, pointer, arena_format(arena, "!%s", pointed));
    } else {
        set_address(member, pointer, "!whatis");
    }
}

static void read_scalar(struct member_reading *reading, const struct layout_field *field) {
    const struct hotspot *hotspot = reading->hotspot;
    const struct layout_type *type = layout_type_of(&hotspot->layout, field);
    const struct vm_field bound = layout_bind_field(&hotspot->layout, field);
    const uint64_t bits = reader_field(&reading->reader, reading->query->base, bound);
    if (bound.width < sizeof(bits) || (type != NULL && type->is_integer && bits >> 40 == 0)) {
        reading->member.form = MEMBER_NUMBER;
        reading->member.bits = bits;
    } else {
        set_address(&reading->member, bits,
                    memory_segment(hotspot->memory, bits) != NULL ? "!whatis" : NULL);
    }
}

static void read_value(struct member_reading *reading, const struct layout_field *field) {
    const struct hotspot *hotspot = reading->hotspot;
    const struct layout_type *type = layout_type_of(&hotspot->layout, field);
    struct structure_member *member = &reading->member;
    const char *name = field->type != NULL ? field->type : "";
    if (name[0] == '\0') {
        set_address(member, member->address, "!hexdump");
    } else if (name[strlen(name) - 1] == '*') {
        read_pointer(reading, name);
    } else if (strcmp(name, "OopHandle") == 0 || strcmp(name, "oop") == 0) {
        const uint64_t object =
            hotspot_read_object_field(hotspot, &reading->reader, reading->query->base, field);
        set_address(member, object, object != 0 ? "!object" : NULL);
    } else if (is_structure(&hotspot->layout, type)) {
        set_address(member, member->address,
                    arena_format(reading->query->arena, "!%s", type->name));
    } else {
        read_scalar(reading, field);
    }
}

static struct error *visit_member(const struct hotspot *hotspot, const struct member_query *query,
                                  const struct layout_field *field) {
    const struct structure_member unread = {
        .owner = field->owner,
        .name = field->name,
        .type = field->type,
        .is_static = field->is_static,
        .offset = field->offset,
        .address = query->base + field->offset,
    };
    struct member_reading reading = {hotspot, query, hotspot_reader(hotspot), unread};
    read_value(&reading, field);
    const bool readable = reading.reader.error == NULL;
    TRY(notes_absorb(query->notes, reading.reader.error, "%s::%s", field->owner, field->name));
    return query->visit(query->context, readable ? &reading.member : &unread);
}

static int compare_members(const void *left, const void *right) {
    const struct layout_field *first = *(const struct layout_field *const *)left;
    const struct layout_field *second = *(const struct layout_field *const *)right;
    return first->offset != second->offset ? compare_unsigned(first->offset, second->offset)
                                           : strcmp(first->name, second->name);
}

static struct error *visit_declared(const struct hotspot *hotspot, const struct member_query *query,
                                    const char *owner) {
    const struct layout *tables = &hotspot->layout;
    VECTOR(const struct layout_field *) members = {0};
    for (size_t index = 0; index < tables->fields.count; index++) {
        const struct layout_field *field = &tables->fields.items[index];
        if (field->is_static == query->statics && strcmp(field->owner, owner) == 0) {
            VECTOR_PUSH(&members, field);
        }
    }
    VECTOR_SORT(&members, compare_members);
    struct error *error = NULL;
    for (size_t index = 0; index < members.count && error == NULL; index++) {
        error = visit_member(hotspot, query, members.items[index]);
    }
    VECTOR_FREE(&members);
    return error;
}

static struct error *each_member(struct vm *vm, const struct member_query *query) {
    const struct hotspot *hotspot = hotspot_of(vm);
    /* References can be followed only once the classes are read; the rest works without. */
    const struct class_list *classes = NULL;
    error_free(vm_classes(vm, NULL, &classes));
    const char *chain[LIMIT_CLASS_DEPTH];
    size_t depth = 0;
    const struct layout_type *type = layout_type(&hotspot->layout, query->structure->name);
    for (; type != NULL && depth < COUNT_OF(chain); depth++) {
        chain[depth] = type->name;
        type = type->super_name != NULL ? layout_type(&hotspot->layout, type->super_name) : NULL;
    }
    while (depth > 0) {
        TRY(visit_declared(hotspot, query, chain[--depth]));
    }
    return NULL;
}

static const char *class_opener(const struct java_class *type) {
    static const char *const openers[] = {
        [CLASS_INSTANCE] = "!InstanceKlass",
        [CLASS_OBJECT_ARRAY] = "!ObjArrayKlass",
        [CLASS_PRIMITIVE_ARRAY] = "!TypeArrayKlass",
    };
    return openers[type->kind];
}

static const char *thread_opener(const struct java_thread *thread) {
    return thread->is_java ? "!JavaThread" : "!Thread";
}

static uint64_t thread_bytes(struct vm *vm) {
    const struct layout_type *type = layout_type(&hotspot_of(vm)->layout, "JavaThread");
    return type != NULL ? type->size : 0;
}

static struct error *save_layout(struct vm *vm, const char *path, struct layout_size *size) {
    struct hotspot *hotspot = hotspot_of(vm);
    *size = (struct layout_size){hotspot->layout.types.count, hotspot->layout.fields.count};
    return hotspot_save_layout(hotspot, path);
}

const struct structure_operations hotspot_structure_operations = {
    .find = find,
    .each_structure = each_structure,
    .each_member = each_member,
    .class_opener = class_opener,
    .thread_opener = thread_opener,
    .thread_bytes = thread_bytes,
    .save_layout = save_layout,
};
