#include "ddr/hotspot/metadata/loaders.h"

struct loader_reading {
    struct hotspot *hotspot;
    const struct layout_field *object;
    struct vm_field for_one_class;
    bool names_lack_suffix; /* before hidden classes, getName() adds what the VM's name lacks */
    uint64_t boot_loader_data;
    uint64_t system_loader;
};

/* These the VM holds for ever, so their instances need no edge to their classes. */
static bool is_built_in(const struct loader_reading *reading, uint64_t loader) {
    return loader == reading->system_loader || vm_loader_is_built_in(&reading->hotspot->vm, loader);
}

/* A hidden or anonymous class has a ClassLoaderData to itself. Where vmStructs lacks the flag for
 * that, such a one is told by its ClassLoader, whose loader_data field points at another. */
static bool is_for_one_class(const struct loader_reading *reading, struct reader *reader,
                             const struct hotspot_loader *loader) {
    if (vm_field_exists(reading->for_one_class)) {
        return reader_field(reader, loader->address, reading->for_one_class) != 0;
    }
    struct java_value own_data = {.bits = reading->boot_loader_data};
    struct java_object object = {0};
    if (loader->object != 0) {
        reader_fail(reader, vm_object_at(&reading->hotspot->vm, loader->object, &object));
        reader_fail(reader,
                    vm_read_named(&reading->hotspot->vm, &object, "loader_data", &own_data));
    }
    return reader->error == NULL && own_data.bits != loader->address;
}

static int compare_loaders(const void *left, const void *right) {
    return compare_unsigned(((const struct hotspot_loader *)left)->address,
                            ((const struct hotspot_loader *)right)->address);
}

static struct hotspot_loader *find_loader(const struct hotspot_classes *classes, uint64_t address) {
    const struct hotspot_loader key = {.address = address};
    return classes->loaders.count == 0
               ? NULL
               : bsearch(&key, classes->loaders.items, classes->loaders.count, sizeof(key),
                         compare_loaders);
}

/* An anonymous class's name ends with its address, or in JDK 8 with its mirror's hash. */
static const char *anonymous_name(const struct loader_reading *reading, struct arena *arena,
                                  const struct java_class *type) {
    uint64_t mark = 0;
    if (vm_field_exists(reading->for_one_class)) {
        return arena_format(arena, "%s/0x%016" PRIx64, type->name, type->address);
    }
    const bool unlocked =
        memory_peek(reading->hotspot->memory, type->mirror, sizeof(mark), &mark) && (mark & 7) == 1;
    const uint64_t hash = unlocked ? (mark >> 8) & INT32_MAX : 0;
    return hash != 0 ? arena_format(arena, "%s/%" PRIu64, type->name, hash) : type->name;
}

static void attach_classes(const struct loader_reading *reading, struct hotspot_classes *classes,
                           const bool *for_one_class) {
    for (size_t index = 0; index < classes->list.count; index++) {
        struct hotspot_class *type = &classes->all[index];
        struct hotspot_loader *loader = find_loader(classes, type->loader_data);
        const bool alone = loader != NULL && for_one_class[loader - classes->loaders.items];
        type->java.loader = loader != NULL ? loader->object : 0;
        type->java.permanent = loader == NULL || (!alone && loader->holder == 0);
        if (alone && type->java.kind == CLASS_INSTANCE && !type->java.dormant) {
            loader->holder = type->java.mirror;
            if (reading->names_lack_suffix) {
                type->java.name = anonymous_name(reading, &classes->arena, &type->java);
            }
        }
    }
}

static struct error *begin_reading(struct hotspot *hotspot, struct loader_reading *reading) {
    const struct layout *layout = &hotspot->layout;
    const struct java_class *root_class = vm_class_named(&hotspot->vm, "java.lang.Object");
    const struct layout_field *system =
        layout_field(layout, "SystemDictionary::_java_system_loader");
    const struct layout_field *hidden =
        layout_field(layout, "ClassLoaderData::_has_class_mirror_holder");
    struct reader reader = hotspot_reader(hotspot);
    *reading = (struct loader_reading){
        .hotspot = hotspot,
        .object = layout_field(layout, "ClassLoaderData::_class_loader"),
        .for_one_class = layout_bind_field(
            layout, hidden != NULL ? hidden
                                   : layout_field(layout, "ClassLoaderData::_is_anonymous|"
                                                          "ClassLoaderData::_is_unsafe_anonymous")),
        .names_lack_suffix = hidden == NULL,
        .boot_loader_data = root_class != NULL ? hotspot_class_of(root_class)->loader_data : 0,
        .system_loader =
            system != NULL ? hotspot_read_object_field(hotspot, &reader, 0, system) : 0,
    };
    error_free(reader.error);
    return reading->object != NULL ? NULL
                                   : vm_lacks(&hotspot->vm, "ClassLoaderData::_class_loader");
}

struct error *hotspot_read_loaders(struct hotspot *hotspot, const struct address_list *addresses,
                                   struct hotspot_classes *classes, struct notes *notes) {
    struct loader_reading reading;
    TRY(begin_reading(hotspot, &reading));
    bool *for_one_class = arena_allocate(&classes->arena, addresses->count, sizeof(bool));
    for (size_t index = 0; index < addresses->count; index++) {
        struct reader reader = hotspot_reader(hotspot);
        struct hotspot_loader loader = {.address = addresses->items[index]};
        loader.object = hotspot_read_object_field(hotspot, &reader, loader.address, reading.object);
        for_one_class[index] = is_for_one_class(&reading, &reader, &loader);
        loader.holder = is_built_in(&reading, loader.object) ? 0 : loader.object;
        VECTOR_PUSH(&classes->loaders, loader);
        if (!succeeded(reader.error)) {
            notes_gap(notes, "some class loaders cannot be read, and show as the boot loader");
        }
    }
    attach_classes(&reading, classes, for_one_class);
    return NULL;
}
