/* Listing the classes, as runtime/gc_structs/ClassHeapIterator.cpp finds them: the first word of
 * each RAM class segment begins a list. */
#include "ddr/j9core/classes.h"

#include "ddr/j9core/objects.h"
#include "ddr/j9core/operations.h"
#include "ddr/model/java_text.h"

enum {
    ACCESS_ABSTRACT = 0x0400,
    MOST_DIMENSIONS = 255,
};

struct class_reading {
    const struct j9 *j9;
    struct j9_classes *classes;
    struct notes *notes;
};

bool j9_loader_is_permanent(const struct j9 *j9, struct reader *reader, uint64_t class_loader) {
    return j9_read(j9, reader, j9->extensions, "MM_GCExtensions.dynamicClassUnloading") ==
               j9_constant(j9, reader, "DYNAMIC_CLASS_UNLOADING_NEVER") ||
           class_loader == j9_read(j9, reader, j9->java_vm, "J9JavaVM.systemClassLoader") ||
           class_loader == j9_read(j9, reader, j9->java_vm, "J9JavaVM.extensionClassLoader") ||
           class_loader == j9_read(j9, reader, j9->java_vm, "J9JavaVM.applicationClassLoader");
}

static const char *state_name(const struct j9 *j9, struct reader *reader, uint64_t status) {
    if (status > j9_constant(j9, reader, "J9ClassInitStatusMask")) {
        return "being initialized"; /* it holds the J9VMThread that does so */
    }
    return status == j9_constant(j9, reader, "J9ClassInitSucceeded")        ? "initialized"
           : status == j9_constant(j9, reader, "J9ClassInitFailed")         ? "failed to initialize"
           : status == j9_constant(j9, reader, "J9ClassInitNotInitialized") ? "linked"
                                                                            : "loaded";
}

static const char *read_plain_name(const struct class_reading *reading, struct reader *reader,
                                   uint64_t rom_class) {
    struct arena *arena = &reading->classes->arena;
    const uint64_t name = j9_read(reading->j9, reader, rom_class, "J9ROMClass.className");
    return java_class_name(arena, j9_read_utf8(reader, name, arena));
}

/* All arrays of references share one ROM class, whose name is "[L". */
static const char *read_array_name(const struct class_reading *reading, struct reader *reader,
                                   uint64_t address) {
    const struct j9 *j9 = reading->j9;
    const uint64_t arity = j9_read(j9, reader, address, "J9ArrayClass.arity");
    const uint64_t leaf = j9_read(j9, reader, address, "J9ArrayClass.leafComponentType");
    const uint64_t leaf_rom = j9_read(j9, reader, leaf, "J9Class.romClass");
    const char *leaf_name = read_plain_name(reading, reader, leaf_rom);
    if (arity == 0 || arity > MOST_DIMENSIONS) {
        reader_fail(reader, error_at(ERROR_DAMAGED, address, "its dimensions are impossible"));
        return "";
    }
    char brackets[MOST_DIMENSIONS + 1] = {0};
    memset(brackets, '[', arity);
    if (j9_flagged(j9, reader, j9_read(j9, reader, leaf_rom, "J9ROMClass.modifiers"),
                   "J9AccClassInternalPrimitiveType")) {
        for (const char *letter = "ZBCSIJFD"; *letter != '\0'; letter++) {
            if (strcmp(java_primitive_name(*letter), leaf_name) == 0) {
                return arena_format(&reading->classes->arena, "%s%c", brackets, *letter);
            }
        }
    }
    return arena_format(&reading->classes->arena, "%sL%s;", brackets, leaf_name);
}

static void read_array_shape(const struct class_reading *reading, struct reader *reader,
                             struct j9_class *type) {
    const struct j9_format *format = &reading->j9->format;
    type->java.name = read_array_name(reading, reader, type->java.address);
    class_set_kind(&type->java);
    type->java.instance_bytes = (uint32_t)format->contiguous_header;
    const uint32_t width = primitive_bytes(type->java.element_type);
    type->element_shift = (uint32_t)__builtin_ctz(width != 0 ? width : format->reference_bytes);
}

static void read_instance_shape(const struct class_reading *reading, struct reader *reader,
                                struct j9_class *type) {
    const struct j9 *j9 = reading->j9;
    const uint64_t address = type->java.address;
    type->java.name = read_plain_name(reading, reader, type->rom_class);
    type->java.state =
        state_name(j9, reader, j9_read(j9, reader, address, "J9Class.initializeStatus"));
    const uint64_t moved_bytes = j9_instance_bytes(j9, reader, address, true);
    type->java.instance_bytes = (uint32_t)j9_instance_bytes(j9, reader, address, false);
    type->moved_bytes = (uint32_t)moved_bytes;
    if (moved_bytes > LIMIT_FIELD_BYTES || type->java.name[0] == '[') {
        reader_fail(reader,
                    error_at(ERROR_DAMAGED, address, "its instances have an impossible shape"));
    }
}

static void read_identity(const struct j9 *j9, struct reader *reader, struct j9_class *type) {
    const uint64_t address = type->java.address;
    const uint64_t loader = j9_read(j9, reader, address, "J9Class.classLoader");
    type->rom_class = j9_read(j9, reader, address, "J9Class.romClass");
    type->modifiers = (uint32_t)j9_read(j9, reader, type->rom_class, "J9ROMClass.modifiers");
    type->java.mirror = j9_read_object(j9, reader, address, "J9Class.classObject");
    if (loader != j9_read(j9, reader, j9->java_vm, "J9JavaVM.systemClassLoader")) {
        type->java.loader = j9_read_object(j9, reader, loader, "J9ClassLoader.classLoaderObject");
    }
    type->is_anonymous =
        type->class_loader == j9_read(j9, reader, j9->java_vm, "J9JavaVM.anonClassLoader");
    type->java.permanent = j9_loader_is_permanent(j9, reader, type->class_loader);
}

static struct error *add_class(const struct class_reading *reading, uint64_t address,
                               uint64_t class_loader) {
    const struct j9 *j9 = reading->j9;
    struct j9_classes *classes = reading->classes;
    struct reader reader = j9_reader(j9);
    const uint64_t flags = j9_read(j9, &reader, address, "J9Class.classDepthAndFlags");
    if (j9_flagged(j9, &reader, flags, "J9AccClassDying")) {
        return NULL;
    }
    struct j9_class *type = arena_allocate(&classes->arena, 1, sizeof(*type));
    type->java = (struct java_class){.index = (uint32_t)classes->list.count, .address = address};
    type->class_loader = class_loader;
    read_identity(j9, &reader, type);
    if (j9_flagged(j9, &reader, type->modifiers, "J9AccClassInternalPrimitiveType")) {
        VECTOR_PUSH(&classes->primitive_mirrors, type->java.mirror);
        return reader.error;
    }
    if (j9_flagged(j9, &reader, flags, "J9AccClassRAMArray")) {
        read_array_shape(reading, &reader, type);
    } else {
        read_instance_shape(reading, &reader, type);
    }
    type->java.dormant = j9_flagged(j9, &reader, flags, "J9AccClassHotSwappedOut");
    TRY(reader.error);
    if (type->java.dormant) {
        type->java.mirror = 0;
    } else if (type->java.mirror != 0) {
        address_map_put(&classes->by_mirror, type->java.mirror, type);
    }
    address_map_put(&classes->by_address, address, type);
    VECTOR_PUSH(&classes->list, &type->java);
    return NULL;
}

static struct error *add_segment(const struct class_reading *reading, uint64_t segment) {
    const struct j9 *j9 = reading->j9;
    struct reader reader = j9_reader(j9);
    const uint64_t kind = j9_read(j9, &reader, segment, "J9MemorySegment.type");
    if (!j9_flagged(j9, &reader, kind, "MEMORY_TYPE_RAM_CLASS")) {
        return reader.error;
    }
    const uint64_t loader = j9_read(j9, &reader, segment, "J9MemorySegment.classLoader");
    const uint64_t base = j9_read(j9, &reader, segment, "J9MemorySegment.heapBase");
    struct list_guard guard = {0};
    for (uint64_t type = reader_word(&reader, base); list_continues(&guard, &reader, type);
         type = j9_read(j9, &reader, type, "J9Class.nextClassInSegment")) {
        if (!j9_is_class(j9, type) || j9_class_at(reading->classes, type) != NULL) {
            return error_at(ERROR_DAMAGED, type, "their list is damaged at " ADDRESS_FORMAT, type);
        }
        TRY(notes_absorb(reading->notes, add_class(reading, type, loader),
                         "the class at " ADDRESS_FORMAT " is left out", type));
    }
    return reader.error;
}

static struct error *add_segments(const struct class_reading *reading) {
    const struct j9 *j9 = reading->j9;
    struct reader reader = j9_reader(j9);
    const uint64_t list = j9_read(j9, &reader, j9->java_vm, "J9JavaVM.classMemorySegments");
    struct address_list segments = {0};
    j9_list_segments(j9, &reader, list, &segments);
    for (size_t index = 0; index < segments.count; index++) {
        reader_fail(&reader,
                    notes_absorb(reading->notes, add_segment(reading, segments.items[index]),
                                 "some classes are lost"));
    }
    VECTOR_FREE(&segments);
    if (reading->classes->list.count == 0) {
        reader_fail(&reader, error_at(ERROR_DAMAGED, list, "no class can be read"));
        return reader.error;
    }
    return notes_absorb(reading->notes, reader.error, "some classes are lost");
}

static uint64_t read_depth(const struct j9 *j9, struct reader *reader, uint64_t address) {
    return j9_read(j9, reader, address, "J9Class.classDepthAndFlags") &
           j9_constant(j9, reader, "J9AccClassDepthMask");
}

/* The depth has to fall by one, which rules out a circle. To the model, an array extends Object. */
static struct error *link_super(const struct class_reading *reading, struct j9_class *type) {
    const struct j9 *j9 = reading->j9;
    struct reader reader = j9_reader(j9);
    const uint64_t depth = read_depth(j9, &reader, type->java.address);
    if (depth == 0) {
        return reader.error;
    }
    const uint64_t level = type->java.kind == CLASS_INSTANCE ? depth - 1 : 0;
    const uint64_t all = j9_read(j9, &reader, type->java.address, "J9Class.superclasses");
    const uint64_t address = reader_word(&reader, all + level * sizeof(uint64_t));
    const struct j9_class *super = j9_class_at(reading->classes, address);
    if (super != NULL && super->java.kind == CLASS_INSTANCE && depth < LIMIT_CLASS_DEPTH &&
        read_depth(j9, &reader, address) == level && reader.error == NULL) {
        type->java.super = &super->java;
    } else {
        reader_fail(&reader, error_at(ERROR_DAMAGED, address, "its superclass is lost"));
    }
    return reader.error;
}

static void find_references(const struct class_reading *reading, struct j9_class *type) {
    struct field_list fields = {0};
    class_instance_fields(&type->java, &fields);
    uint32_t *offsets = arena_allocate(&reading->classes->arena, fields.count, sizeof(*offsets));
    type->java.referent_strength = class_referent_strength(&type->java);
    for (size_t index = 0; index < fields.count; index++) {
        const struct java_field *field = fields.items[index];
        if (field_type(field) == 'L' && field_strength(&type->java, field) < STRENGTH_WEAK &&
            (uint64_t)field->offset + reading->j9->format.reference_bytes <=
                type->java.instance_bytes) {
            offsets[type->reference_count++] = field->offset;
        }
    }
    type->reference_offsets = offsets;
    VECTOR_FREE(&fields);
}

static struct error *build_classes(void *owner, void *product, struct notes *notes) {
    struct j9 *j9 = owner;
    struct j9_classes *classes = product;
    const struct class_reading reading = {j9, classes, notes};
    TRY(add_segments(&reading));
    for (size_t index = 0; index < classes->list.count; index++) {
        struct j9_class *type = (struct j9_class *)classes->list.items[index];
        struct error *error = link_super(&reading, type);
        if (error == NULL && type->java.kind == CLASS_INSTANCE) {
            error = j9_read_fields(j9, &classes->arena, type);
        }
        TRY(notes_absorb(notes, error, "%s cannot be read whole", type->java.name));
    }
    for (size_t index = 0; index < classes->list.count; index++) {
        struct j9_class *type = (struct j9_class *)classes->list.items[index];
        find_references(&reading, type);
        if (!type->java.dormant && strcmp(type->java.name, "java.lang.Class") == 0) {
            classes->class_class = type;
        }
    }
    if (j9->collection == COLLECTION_COMPACTING) {
        notes_gap(notes, "the collector was compacting the heap: a reference may lead to where "
                         "its object was before, or will be");
    }
    j9->classes = classes;
    return NULL;
}

static void release_classes(void *product) {
    struct j9_classes *classes = product;
    VECTOR_FREE(&classes->list);
    VECTOR_FREE(&classes->primitive_mirrors);
    address_map_free(&classes->by_address);
    address_map_free(&classes->by_mirror);
    arena_free(&classes->arena);
}

struct error *j9_classes(struct j9 *j9, struct notes *notes, const struct j9_classes **classes) {
    static const struct lazy_recipe recipe = {sizeof(**classes), build_classes, release_classes};
    if (j9->classes != NULL && notes == NULL) {
        *classes = j9->classes;
        return NULL;
    }
    return lazy_get(&j9->vm.lazies, &recipe, j9, notes, classes);
}

static enum class_form form(struct vm *vm, const struct java_class *type) {
    (void)vm;
    const uint32_t modifiers = j9_class_of(type)->modifiers;
    return (modifiers & JAVA_ACCESS_INTERFACE) != 0 ? FORM_INTERFACE
           : (modifiers & ACCESS_ABSTRACT) != 0     ? FORM_ABSTRACT
                                                    : FORM_CONCRETE;
}

/* The list of iTables covers inherited interfaces too, and an interface's own begins with itself.
 */
static struct error *list_interfaces(struct vm *vm, const struct java_class *type,
                                     struct class_list *interfaces) {
    const struct j9 *j9 = j9_of(vm);
    struct reader reader = j9_reader(j9);
    struct list_guard guard = {0};
    for (uint64_t table = j9_read(j9, &reader, type->address, "J9Class.iTable");
         list_continues(&guard, &reader, table);
         table = j9_read(j9, &reader, table, "J9ITable.next")) {
        const struct j9_class *found =
            j9_class_at(j9->classes, j9_read(j9, &reader, table, "J9ITable.interfaceClass"));
        if (found == NULL) {
            reader_fail(&reader, error_at(ERROR_DAMAGED, table, "an iTable names no class"));
        } else if (&found->java != type) {
            VECTOR_PUSH(interfaces, &found->java);
        }
    }
    return reader.error;
}

const struct hierarchy_operations j9_hierarchy_operations = {form, list_interfaces};
