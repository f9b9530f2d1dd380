/* The classes of an HPROF file, from the class items that the index found. */
#include "core/base/limits.h"
#include "ddr/hprof/reader.h"
#include "ddr/model/phantoms.h"

struct loading {
    const struct hprof *hprof;
    struct hprof_classes *classes;
    struct notes *notes;
    struct address_map names; /* of fields, by string id */
};

static struct hprof_class *add_class(struct hprof_classes *classes, const char *name) {
    struct hprof_class *added = arena_allocate(&classes->arena, 1, sizeof(*added));
    added->type.index = (uint32_t)classes->list.count;
    added->type.name = name;
    added->weak_place = UINT64_MAX;
    class_set_kind(&added->type);
    VECTOR_PUSH(&classes->list, &added->type);
    VECTOR_PUSH(&classes->by_depth, added);
    return added;
}

static void add_link(struct hprof_class *type, const char *label, uint64_t target) {
    if (target != 0) {
        VECTOR_PUSH(&type->links, (struct class_link){label, target});
    }
}

static const char *take_field_name(struct loading *loading, struct cursor *cursor) {
    const uint64_t id = cursor_big(cursor, loading->hprof->id_bytes);
    const char *name = address_map_get(&loading->names, id);
    if (name == NULL) {
        name = hprof_string(loading->hprof, id, &loading->classes->arena);
        if (name == NULL) {
            notes_gap(loading->notes, "the names of some fields are missing, and shown as ?");
            name = "?";
        }
        address_map_put(&loading->names, id, name);
    }
    return name;
}

/* The file tells references from primitives, and no more. */
static const char *signature_of(char type) {
    static const char primitives[] = "Z\0B\0C\0S\0I\0J\0F\0D";
    const char *found = memchr(primitives, type, sizeof(primitives));
    return found != NULL && type != '\0' ? found : "Ljava/lang/Object;";
}

static uint64_t take_value(const struct hprof *hprof, struct cursor *cursor, char *type) {
    const uint64_t code = cursor_big(cursor, 1);
    *type = hprof_type(code);
    if (*type == '\0') {
        return 0;
    }
    return *type == 'L' ? hprof_take_address(hprof, cursor)
                        : cursor_big(cursor, hprof_value_bytes(hprof, code));
}

static void make_room(struct hprof_class *type, uint64_t added) {
    const size_t count = type->type.field_count + added + 1;
    type->type.fields = type->fields = reallocate(type->fields, count, sizeof(*type->fields));
    type->field_data = reallocate(type->field_data, count, sizeof(*type->field_data));
}

static void add_field(struct hprof_class *type, struct java_field field, uint64_t data) {
    field.owner = &type->type;
    type->fields[type->type.field_count] = field;
    type->field_data[type->type.field_count++] = data;
}

static void read_statics(struct loading *loading, struct hprof_class *type, struct cursor *cursor) {
    char kind = '\0';
    for (uint64_t count = cursor_big(cursor, 2); count > 0; count--) {
        cursor_take(cursor, 2);
        const uint64_t bits = take_value(loading->hprof, cursor, &kind);
        add_link(type, "<constant>", kind == 'L' ? bits : 0);
    }
    uint64_t count = cursor_big(cursor, 2);
    for (make_room(type, count); count > 0; count--) {
        const char *name = take_field_name(loading, cursor);
        const uint64_t bits = take_value(loading->hprof, cursor, &kind);
        /* What the VM holds for a class poses as a static, such as <resolved_references>. */
        if (name[0] == '<' && kind == 'L') {
            add_link(type, name, bits);
            loading->classes->has_mirror_fields |= strcmp(name, "<name>") == 0;
        } else {
            const struct java_field field = {
                .name = name, .signature = signature_of(kind), .access = JAVA_ACCESS_STATIC};
            add_field(type, field, bits);
        }
    }
}

static void read_fields(struct loading *loading, struct hprof_class *type, struct cursor *cursor) {
    uint64_t count = cursor_big(cursor, 2);
    for (make_room(type, count); count > 0; count--) {
        struct java_field field = {.name = take_field_name(loading, cursor)};
        field.signature = signature_of(hprof_type(cursor_big(cursor, 1)));
        add_field(type, field, type->value_bytes);
        if (field_type(&field) == 'L') {
            VECTOR_PUSH(&type->references, (uint32_t)type->value_bytes);
            type->value_bytes += loading->hprof->id_bytes;
        } else {
            type->value_bytes += primitive_bytes(field_type(&field));
        }
    }
}

static void read_class(struct loading *loading, const uint8_t *item) {
    const struct hprof *hprof = loading->hprof;
    struct hprof_classes *classes = loading->classes;
    struct cursor cursor = hprof_cursor(hprof, item + 1);
    const uint64_t id = cursor_big(&cursor, hprof->id_bytes);
    const uint64_t address = hprof_address_of(hprof, id);
    if (address_map_get(&classes->by_id, address) != NULL) {
        return;
    }
    const uint8_t *load = address_map_get(&hprof->catalog->classes_by_id, id);
    const char *name = hprof_class_name(hprof, load, &classes->arena);
    if (name == NULL) {
        notes_gap(loading->notes, "the class at offset %" PRIu64 " has no name",
                  hprof_offset(hprof, item));
        name = arena_format(&classes->arena, "unnamed-" ADDRESS_FORMAT, address);
    }
    struct hprof_class *type = add_class(classes, name);
    address_map_put(&classes->by_id, address, type);
    type->type.address = type->type.mirror = address;
    cursor_take(&cursor, 4);
    type->super_id = hprof_take_address(hprof, &cursor);
    type->type.loader = hprof_take_address(hprof, &cursor);
    add_link(type, "<super>", type->super_id);
    add_link(type, "<loader>", type->type.loader);
    add_link(type, "<signers>", hprof_take_address(hprof, &cursor));
    add_link(type, "<protection domain>", hprof_take_address(hprof, &cursor));
    cursor_take(&cursor, 2 * (size_t)hprof->id_bytes);
    type->recorded_bytes = (uint32_t)cursor_big(&cursor, 4);
    read_statics(loading, type, &cursor);
    read_fields(loading, type, &cursor);
}

/* Old dumps have no items for the classes of primitive arrays, and damaged ones may lack any. */
static struct hprof_class *boot_class(struct hprof_classes *classes, const char *name) {
    for (size_t index = 0; index < classes->by_depth.count; index++) {
        struct hprof_class *type = classes->by_depth.items[index];
        if (type->type.loader == 0 && strcmp(type->type.name, name) == 0) {
            return type;
        }
    }
    return add_class(classes, arena_string(&classes->arena, name));
}

static void link_supers(struct loading *loading) {
    struct hprof_classes *classes = loading->classes;
    for (size_t index = 0; index < classes->by_depth.count; index++) {
        struct hprof_class *type = classes->by_depth.items[index];
        type->type.super = address_map_get(&classes->by_id, type->super_id);
    }
    for (size_t index = 0; index < classes->by_depth.count; index++) {
        struct hprof_class *type = classes->by_depth.items[index];
        uint32_t depth = 0;
        for (const struct java_class *up = &type->type; up != NULL && depth < LIMIT_CLASS_DEPTH;
             up = up->super) {
            depth++;
        }
        type->depth = depth;
    }
    for (size_t index = 0; index < classes->by_depth.count; index++) {
        struct hprof_class *type = classes->by_depth.items[index];
        if (type->depth == LIMIT_CLASS_DEPTH || (type->super_id != 0 && type->type.super == NULL)) {
            notes_gap(loading->notes, "the superclasses of %s are missing or have no end",
                      type->type.name);
            type->type.super = NULL;
        }
    }
}

static int compare_depths(const void *left, const void *right) {
    return compare_unsigned((*(const struct hprof_class *const *)left)->depth,
                            (*(const struct hprof_class *const *)right)->depth);
}

/* The superclass has been through here already. */
static void inherit(struct hprof_class *type) {
    const struct hprof_class *super = (const struct hprof_class *)type->type.super;
    if (super == NULL) {
        return;
    }
    type->value_bytes += super->value_bytes;
    type->super_with_references =
        super->references.count > 0 ? super : super->super_with_references;
    type->type.referent_strength = class_referent_strength(&type->type);
    if (strcmp(type->type.name, "java.lang.ref.FinalizerReference") == 0) {
        type->type.referent_strength = STRENGTH_FINAL; /* Android's FinalReference */
    }
    if (type->type.referent_strength < STRENGTH_WEAK) {
        return;
    }
    for (const struct hprof_class *owner = super; owner != NULL;
         owner = owner->super_with_references) {
        for (uint32_t index = 0; index < owner->type.field_count; index++) {
            if (field_strength(&type->type, &owner->fields[index]) != STRENGTH_STRONG) {
                type->weak_place =
                    type->value_bytes - owner->value_bytes + owner->field_data[index];
            }
        }
    }
}

/* The file's class roots are the boot loader's alone, but the VM never unloads the other two
 * built-in loaders either. A hidden class can go before its loader. */
static void mark_permanent(struct hprof *hprof, struct hprof_classes *classes) {
    for (size_t index = 0; index < classes->by_depth.count; index++) {
        struct java_class *type = &classes->by_depth.items[index]->type;
        type->permanent =
            strchr(type->name, '/') == NULL && vm_loader_is_built_in(&hprof->vm, type->loader);
    }
    for (size_t index = 0; index < hprof->index->roots.count; index++) {
        const uint8_t *root = hprof->index->roots.items[index];
        struct java_class *type =
            address_map_get(&classes->by_id, hprof_load_address(hprof, root + 1));
        if (root[0] == ITEM_ROOT_CLASS && type != NULL) {
            type->permanent = true;
        }
    }
}

static void keep_phantom_referents(const struct hprof_classes *classes) {
    for (size_t index = 0; index < classes->by_depth.count; index++) {
        struct hprof_class *type = classes->by_depth.items[index];
        if (type->type.referent_strength == STRENGTH_PHANTOM) {
            type->type.referent_strength = strength_with_kept_phantoms(&type->type);
            type->weak_place =
                type->type.referent_strength == STRENGTH_STRONG ? UINT64_MAX : type->weak_place;
        }
    }
}

static struct error *build_classes(void *owner, void *product, struct notes *notes) {
    struct hprof *hprof = owner;
    struct hprof_classes *classes = product;
    TRY(hprof_need_index(hprof, notes));
    if (hprof->index->classes.count > LIMIT_CLASSES) {
        return error_create(ERROR_LIMIT, "the dump has more than %u classes", LIMIT_CLASSES);
    }
    struct loading loading = {.hprof = hprof, .classes = classes, .notes = notes};
    for (size_t index = 0; index < hprof->index->classes.count; index++) {
        read_class(&loading, hprof->index->classes.items[index]);
    }
    address_map_free(&loading.names);
    classes->class_class = boot_class(classes, "java.lang.Class");
    for (size_t code = 0; code < COUNT_OF(classes->primitive_arrays); code++) {
        if (primitive_bytes(hprof_type(code)) != 0) {
            const char name[] = {'[', hprof_type(code), '\0'};
            classes->primitive_arrays[code] = boot_class(classes, name);
        }
    }
    link_supers(&loading);
    VECTOR_SORT(&classes->by_depth, compare_depths);
    for (size_t index = 0; index < classes->by_depth.count; index++) {
        inherit(classes->by_depth.items[index]);
    }
    hprof_lay_out(hprof, classes);
    hprof->classes = classes;
    hprof->vm.reference_bytes = classes->model.reference;
    mark_permanent(hprof, classes);
    if (vm_keeps_phantom_referents(&hprof->vm)) {
        keep_phantom_referents(classes);
    }
    return NULL;
}

static void release_classes(void *product) {
    struct hprof_classes *classes = product;
    for (size_t index = 0; index < classes->by_depth.count; index++) {
        struct hprof_class *type = classes->by_depth.items[index];
        free(type->fields);
        free(type->field_data);
        VECTOR_FREE(&type->links);
        VECTOR_FREE(&type->references);
    }
    VECTOR_FREE(&classes->list);
    VECTOR_FREE(&classes->by_depth);
    address_map_free(&classes->by_id);
    arena_free(&classes->arena);
}

struct error *hprof_need_classes(struct hprof *hprof, struct notes *notes) {
    static const struct lazy_recipe recipe = {sizeof(struct hprof_classes), build_classes,
                                              release_classes};
    /* The last steps of building them read objects, and so come back here. */
    if (hprof->classes != NULL && notes == NULL) {
        return NULL;
    }
    return lazy_get(&hprof->vm.lazies, &recipe, hprof, notes, &hprof->classes);
}
