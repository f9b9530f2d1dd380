#include "ddr/hotspot/metadata/classes.h"

#include "core/base/limits.h"
#include "ddr/hotspot/gc/collector.h"
#include "ddr/hotspot/metadata/fields.h"
#include "ddr/hotspot/metadata/klass_search.h"
#include "ddr/hotspot/metadata/loaders.h"
#include "ddr/hotspot/salvage/salvage.h"
#include "ddr/model/java_text.h"
#include "ddr/model/phantoms.h"

struct class_layout {
    struct vm_field name, layout_helper, super, mirror, loader_data, state;
    int64_t loaded, linked, initializing, initialized, failed;
};

static const struct layout_row rows[] = {
    REQUIRED_FIELD(struct class_layout, name, "Klass::_name"),
    REQUIRED_FIELD(struct class_layout, layout_helper, "Klass::_layout_helper"),
    REQUIRED_FIELD(struct class_layout, super, "Klass::_super"),
    REQUIRED_FIELD(struct class_layout, mirror, "Klass::_java_mirror"),
    REQUIRED_FIELD(struct class_layout, loader_data, "InstanceKlass::_class_loader_data"),
    REQUIRED_FIELD(struct class_layout, state, "InstanceKlass::_init_state"),
    REQUIRED_CONSTANT(struct class_layout, loaded, "InstanceKlass::loaded"),
    OPTIONAL_CONSTANT(struct class_layout, linked, "InstanceKlass::linked"),
    OPTIONAL_CONSTANT(struct class_layout, initializing, "InstanceKlass::being_initialized"),
    OPTIONAL_CONSTANT(struct class_layout, initialized, "InstanceKlass::fully_initialized"),
    OPTIONAL_CONSTANT(struct class_layout, failed, "InstanceKlass::initialization_error"),
};

struct class_reading {
    struct hotspot *hotspot;
    struct hotspot_classes *classes;
    struct notes *notes;
    struct class_layout layout;
    struct field_layout field_layout;
    const struct layout_field *mirror;
};

/* An array's layout helper is negative, and holds a byte each for the size of its header, the type
 * of its elements, and the log2 of their size. */
static bool apply_array_helper(const struct object_format *format, uint32_t helper,
                               struct hotspot_class *type) {
    static const char element_types[] = "....ZCFDBSIJLL";
    const uint32_t basic_type = (helper >> 8) & 0xff;
    const char element =
        (char)(basic_type < strlen(element_types) ? element_types[basic_type] : '.');
    type->java.element_type = element;
    type->java.kind = element == 'L' ? CLASS_OBJECT_ARRAY : CLASS_PRIMITIVE_ARRAY;
    type->shape = element == 'L' ? SHAPE_OBJECT_ARRAY : SHAPE_PRIMITIVE_ARRAY;
    type->java.instance_bytes = (helper >> 16) & 0xff;
    type->element_shift = helper & 0x1f;
    return type->java.instance_bytes >= format->length_offset + sizeof(uint32_t) &&
           UINT32_C(1) << type->element_shift ==
               (element == 'L' ? format->reference_bytes : primitive_bytes(element));
}

/* An instance's is its size, with a flag in the lowest bit. */
static bool apply_layout_helper(const struct object_format *format, int32_t helper,
                                struct hotspot_class *type) {
    if (helper < 0) {
        return apply_array_helper(format, (uint32_t)helper, type);
    }
    type->java.instance_bytes = (uint32_t)helper & ~UINT32_C(1);
    return type->java.instance_bytes >= format->length_offset &&
           type->java.instance_bytes % format->alignment == 0;
}

static const char *state_name(const struct class_layout *layout, int64_t state) {
    return state < layout->loaded          ? "not loaded"
           : state == layout->linked       ? "linked"
           : state == layout->initializing ? "being initialized"
           : state == layout->initialized  ? "initialized"
           : state == layout->failed       ? "failed to initialize"
                                           : "loaded";
}

static struct error *read_shape(const struct class_reading *reading, struct hotspot_class *type) {
    const struct class_layout *layout = &reading->layout;
    const uint64_t klass = type->java.address;
    struct reader reader = hotspot_reader(reading->hotspot);
    const int32_t helper = (int32_t)reader_field(&reader, klass, layout->layout_helper);
    type->loader_data = reader_field(&reader, klass, layout->loader_data);
    if (helper > 0) {
        const int64_t state = (int64_t)reader_field(&reader, klass, layout->state);
        type->java.state = state_name(layout, type->java.dormant ? -1 : state);
        type->java.dormant |= state < layout->loaded;
    }
    TRY(reader.error);
    return apply_layout_helper(&reading->hotspot->format, helper, type)
               ? NULL
               : error_at(ERROR_DAMAGED, klass, "its instances have an impossible size");
}

static struct error *read_name(const struct class_reading *reading, struct hotspot_class *type) {
    struct arena *arena = &reading->classes->arena;
    struct reader reader = hotspot_reader(reading->hotspot);
    const uint64_t symbol = reader_field(&reader, type->java.address, reading->layout.name);
    const char *name = hotspot_read_symbol(reading->hotspot, &reader, symbol, arena);
    type->java.name = reader.error == NULL
                          ? java_class_name(arena, name)
                          : arena_format(arena, "<class " ADDRESS_FORMAT ">", type->java.address);
    return reader.error;
}

static void insert_class(struct hotspot_classes *classes, struct hotspot_class *type) {
    uint64_t slot = hotspot_class_slot(classes, type->java.address);
    while (classes->slots[slot] != NULL) {
        slot = (slot + 1) & classes->slot_mask;
    }
    classes->slots[slot] = type;
    VECTOR_PUSH(&classes->list, &type->java);
}

/* An archived candidate is only a guess, so one that does not hold up is no damage. */
static struct error *add_class(const struct class_reading *reading, uint64_t klass, bool archived) {
    struct hotspot_classes *classes = reading->classes;
    struct hotspot_class *type = &classes->all[classes->list.count];
    *type = (struct hotspot_class){
        .java = {.index = (uint32_t)classes->list.count, .address = klass, .dormant = archived}};
    if (archived) {
        if (succeeded(read_shape(reading, type)) && succeeded(read_name(reading, type))) {
            insert_class(classes, type);
        }
        return NULL;
    }
    struct error *error = read_shape(reading, type);
    if (error != NULL) {
        return notes_absorb(reading->notes, error, "the class at " ADDRESS_FORMAT " is left out",
                            klass);
    }
    insert_class(classes, type);
    if (!succeeded(read_name(reading, type))) {
        notes_gap(reading->notes, "some classes have lost their names, and go by their addresses");
    }
    return NULL;
}

/* The VM makes Object[] the superclass of String[], where Java says Object. Refusing a link that
 * makes a chain too long also keeps loops out. */
static void link_super(const struct class_reading *reading, struct hotspot_class *type) {
    const struct hotspot_class *ancestor = type;
    for (uint32_t depth = 0; depth < LIMIT_CLASS_DEPTH; depth++) {
        uint64_t klass = 0;
        if (!memory_peek(reading->hotspot->memory,
                         ancestor->java.address + reading->layout.super.offset, sizeof(klass),
                         &klass) ||
            klass == 0) {
            return;
        }
        ancestor = hotspot_class_at(reading->classes, klass);
        if (ancestor == NULL) {
            break;
        }
        if (type->java.super == NULL && ancestor->java.kind == CLASS_INSTANCE) {
            type->java.super = &ancestor->java;
        }
    }
    type->java.super = NULL;
    if (!type->java.dormant) {
        notes_gap(reading->notes, "the superclasses of %s are damaged", type->java.name);
    }
}

static struct error *read_members(const struct class_reading *reading, struct hotspot_class *type) {
    struct reader reader = hotspot_reader(reading->hotspot);
    link_super(reading, type);
    if (!type->java.dormant) {
        type->java.mirror = hotspot_read_object_field(reading->hotspot, &reader, type->java.address,
                                                      reading->mirror);
    }
    if (type->java.kind == CLASS_INSTANCE) {
        reader_fail(&reader, hotspot_read_fields(reading->hotspot, &reading->field_layout,
                                                 &reading->classes->arena, &type->java));
    }
    if (reader.error != NULL && reader.error->kind == ERROR_CUT_OFF) {
        error_free(reader.error);
        notes_gap(reading->notes, "the fields or statics of some classes are cut off");
        return NULL;
    }
    return notes_absorb(reading->notes, reader.error, "%s cannot be read whole", type->java.name);
}

static int compare_offsets(const void *left, const void *right) {
    return compare_unsigned(*(const uint32_t *)left, *(const uint32_t *)right);
}

struct offset_list VECTOR_OF(uint32_t);

static const uint32_t *keep_offsets(struct arena *arena, struct offset_list *offsets,
                                    uint32_t *count) {
    VECTOR_SORT(offsets, compare_offsets);
    *count = (uint32_t)offsets->count;
    offsets->count = 0;
    return *count != 0 ? arena_copy(arena, offsets->items, *count * sizeof(uint32_t)) : NULL;
}

static void find_references(const struct class_reading *reading, struct hotspot_class *type,
                            struct offset_list *offsets) {
    const struct java_class *java = &type->java;
    const uint32_t width = reading->hotspot->format.reference_bytes;
    for (const struct java_class *owner = java; owner != NULL; owner = owner->super) {
        for (const struct java_field *field = owner->fields;
             field != NULL && field < owner->fields + owner->field_count; field++) {
            if (field_type(field) != 'L' || field_is_static(field)) {
                continue;
            }
            if ((uint64_t)field->offset + width > java->instance_bytes) {
                notes_gap(reading->notes, "a field of %s lies outside its instances", java->name);
            } else if (field_strength(java, field) < STRENGTH_WEAK) {
                VECTOR_PUSH(offsets, field->offset);
            }
        }
    }
    type->reference_offsets =
        keep_offsets(&reading->classes->arena, offsets, &type->reference_count);
    for (uint32_t index = 0; index < java->field_count; index++) {
        if (field_type(&java->fields[index]) == 'L' && field_is_static(&java->fields[index])) {
            VECTOR_PUSH(offsets, java->fields[index].offset);
        }
    }
    type->static_offsets = keep_offsets(&reading->classes->arena, offsets, &type->static_count);
}

/* The offset of a field that lies within the instances of `type`, which may be null; or 0. */
static uint32_t offset_within(const struct java_class *type, const char *name, size_t width) {
    const struct java_field *field = class_instance_field(type, name);
    return field != NULL && type->kind == CLASS_INSTANCE &&
                   field->offset + width <= type->instance_bytes
               ? field->offset
               : 0;
}

static struct error *find_variable_sizes(const struct class_reading *reading) {
    struct hotspot_classes *classes = reading->classes;
    struct vm *vm = &reading->hotspot->vm;
    const struct java_class *mirror = vm_class_named(vm, "java.lang.Class");
    const struct java_class *chunk = vm_class_named(vm, "jdk.internal.vm.StackChunk");
    classes->mirror_class_offset = offset_within(mirror, "klass", sizeof(uint64_t));
    classes->mirror_size_offset = offset_within(mirror, "oop_size", sizeof(uint32_t));
    classes->chunk_size_offset = offset_within(chunk, "size", sizeof(uint32_t));
    if (classes->mirror_class_offset == 0 || classes->mirror_size_offset == 0) {
        return error_create(ERROR_DAMAGED, "java.lang.Class is missing: too much of the dump is "
                                           "lost or damaged, or the VM died while starting");
    }
    classes->all[mirror->index].shape = SHAPE_MIRROR;
    if (classes->chunk_size_offset != 0) {
        classes->all[chunk->index].shape = SHAPE_STACK_CHUNK;
    }
    return NULL;
}

static void keep_phantom_referents(const struct class_reading *reading) {
    struct offset_list offsets = {0};
    for (size_t index = 0; index < reading->classes->list.count; index++) {
        struct hotspot_class *type = &reading->classes->all[index];
        if (type->java.referent_strength == STRENGTH_PHANTOM) {
            type->java.referent_strength = strength_with_kept_phantoms(&type->java);
            find_references(reading, type, &offsets);
        }
    }
    VECTOR_FREE(&offsets);
}

static struct error *read_found(struct class_reading *reading, const struct klass_search *search) {
    struct hotspot_classes *classes = reading->classes;
    const size_t most = search->listed.count + search->archived.count;
    classes->all = allocate(most + 1, sizeof(*classes->all));
    /* A quarter full at most, since the heap's walk looks a class up for every object. */
    classes->slot_mask = UINT64_MAX >> __builtin_clzll(4 * most + 1);
    classes->slots = allocate(classes->slot_mask + 1, sizeof(*classes->slots));
    for (size_t index = 0; index < search->listed.count; index++) {
        TRY(add_class(reading, search->listed.items[index], false));
    }
    for (size_t index = 0; index < search->archived.count; index++) {
        TRY(add_class(reading, search->archived.items[index], true));
    }
    for (size_t index = 0; index < classes->list.count; index++) {
        TRY(read_members(reading, &classes->all[index]));
    }
    struct offset_list offsets = {0};
    for (size_t index = 0; index < classes->list.count; index++) {
        struct hotspot_class *type = &classes->all[index];
        type->java.referent_strength = class_referent_strength(&type->java);
        find_references(reading, type, &offsets);
    }
    VECTOR_FREE(&offsets);
    /* From here on, objects are read through the classes that are being finished. */
    reading->hotspot->classes = classes;
    TRY(find_variable_sizes(reading));
    TRY(reading->hotspot->salvaged ? salvage_encodings(reading->hotspot) : NULL);
    if (vm_keeps_phantom_referents(&reading->hotspot->vm)) {
        keep_phantom_referents(reading);
    }
    return hotspot_read_loaders(reading->hotspot, &search->loaders, classes, reading->notes);
}

static struct error *read_classes(void *owner, void *product, struct notes *notes) {
    struct hotspot *hotspot = owner;
    struct class_reading reading = {.hotspot = hotspot, .classes = product, .notes = notes};
    const char *archive = hotspot->process->missing_data_file;
    if (archive != NULL && hotspot->process->cut_off_bytes == 0) {
        return error_create(ERROR_FILE_MISSING,
                            "the VM's classes are not in the dump but in %s, which is not here or "
                            "is another archive: name its folder with --sysroot or --jdk",
                            archive);
    }
    TRY(LAYOUT_BIND(&hotspot->layout, rows, &reading.layout));
    TRY(field_layout_bind(hotspot, &reading.field_layout));
    reading.mirror = layout_field(&hotspot->layout, "Klass::_java_mirror");
    TRY(hotspot_prepare_references(hotspot, notes));
    struct klass_search search = {0};
    struct error *error = hotspot->salvaged ? salvage_klasses(hotspot, notes, &search)
                                            : search_klasses(hotspot, notes, &search);
    if (error == NULL) {
        error = read_found(&reading, &search);
    }
    klass_search_free(&search);
    if (error != NULL) {
        hotspot->classes = NULL;
    }
    return error_context(error, "the VM's classes cannot be read");
}

static void release_classes(void *product) {
    struct hotspot_classes *classes = product;
    VECTOR_FREE(&classes->list);
    VECTOR_FREE(&classes->loaders);
    free(classes->all);
    free(classes->slots);
    arena_free(&classes->arena);
}

static const struct lazy_recipe recipe = {sizeof(struct hotspot_classes), read_classes,
                                          release_classes};

struct error *hotspot_classes(struct hotspot *hotspot, struct notes *notes,
                              const struct hotspot_classes **classes) {
    if (hotspot->classes != NULL && notes == NULL) {
        *classes = hotspot->classes;
        return NULL;
    }
    return lazy_get(&hotspot->vm.lazies, &recipe, hotspot, notes, classes);
}
