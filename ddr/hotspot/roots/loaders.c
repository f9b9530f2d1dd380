/* What the VM holds for each class loader: its classes, their resolved constants, and its other
 * handles. They are roots if the loader can never be unloaded, and otherwise its holdings. */
#include "core/base/address_map.h"
#include "core/dump/list_guard.h"
#include "ddr/hotspot/flags.h"
#include "ddr/hotspot/roots/finding.h"

/* A ClassLoaderData's handles lie in a list of chunks. */
enum {
    CHUNK_CAPACITY = 32,
    CHUNK_COUNT = 8 * CHUNK_CAPACITY,
    CHUNK_NEXT = CHUNK_COUNT + 8,
    LOADER_DEPENDENCIES = 8, /* of a VM whose loaders are not handles */
};

struct loader_layout {
    struct vm_field mirror;
    struct vm_field constants;
    struct vm_field cache;
    struct vm_field cache_references;
    struct vm_field pool_references;
    struct vm_field loader_next;
};

static const struct layout_row rows[] = {
    REQUIRED_FIELD(struct loader_layout, mirror, "Klass::_java_mirror"),
    REQUIRED_FIELD(struct loader_layout, constants, "InstanceKlass::_constants"),
    REQUIRED_FIELD(struct loader_layout, cache, "ConstantPool::_cache"),
    OPTIONAL_FIELD(struct loader_layout, cache_references,
                   "ConstantPoolCache::_resolved_references"),
    OPTIONAL_FIELD(struct loader_layout, pool_references, "ConstantPool::_resolved_references"),
    REQUIRED_FIELD(struct loader_layout, loader_next, "ClassLoaderData::_next"),
};

/* `holder` is 0 for a root. */
struct loader_reference {
    uint64_t holder;
    uint64_t target;
    uint64_t location;
    const struct java_class *type; /* if the target is this class's mirror */
    const char *label;
};

struct loader_references VECTOR_OF(struct loader_reference);

struct loader_search {
    struct hotspot *hotspot;
    const struct hotspot_classes *classes;
    struct loader_layout layout;
    bool unloads;
    bool mirrors_are_handles;
    struct address_map loaders;   /* by ClassLoaderData */
    struct address_map explained; /* the handles that are accounted for, to their classes */
    struct loader_references *found;
};

static void add(const struct loader_search *search, struct loader_reference reference) {
    if (reference.target != 0 && reference.target != reference.holder) {
        VECTOR_PUSH(search->found, reference);
    }
}

static uint64_t holder_of(const struct loader_search *search, const struct hotspot_loader *loader) {
    return search->unloads && loader != NULL ? loader->holder : 0;
}

static uint64_t constants_handle(const struct loader_search *search, struct reader *reader,
                                 const struct java_class *type) {
    const struct loader_layout *layout = &search->layout;
    const uint64_t pool = reader_field(reader, type->address, layout->constants);
    if (!vm_field_exists(layout->cache_references)) {
        return reader_field(reader, pool, layout->pool_references);
    }
    const uint64_t cache = reader_field(reader, pool, layout->cache);
    return cache != 0 ? reader_word(reader, cache + layout->cache_references.offset) : 0;
}

/* The constants are the loader's, but are shown as their class's, which lives exactly as long. */
static struct error *add_class(struct loader_search *search, const struct java_class *type) {
    const struct hotspot_loader *loader =
        address_map_get(&search->loaders, hotspot_class_of(type)->loader_data);
    add(search, (struct loader_reference){.holder = type->permanent ? 0 : holder_of(search, loader),
                                          .target = type->mirror,
                                          .type = type,
                                          .label = "<loaded class>"});
    struct reader reader = hotspot_reader(search->hotspot);
    if (search->mirrors_are_handles) {
        const uint64_t handle = reader_word(&reader, type->address + search->layout.mirror.offset);
        address_map_put(&search->explained, handle, type);
    }
    const uint64_t handle = type->kind == CLASS_INSTANCE && type->mirror != 0
                                ? constants_handle(search, &reader, type)
                                : 0;
    if (handle != 0) {
        address_map_put(&search->explained, handle, type);
        const uint64_t array = hotspot_resolve(search->hotspot, reader_word(&reader, handle));
        add(search, (struct loader_reference){type->mirror, array, handle, NULL, "<constants>"});
    }
    return reader.error;
}

/* Appends the handles in the list of chunks that the member at `address` points to. */
static struct error *list_handles(const struct loader_search *search, uint64_t address,
                                  struct address_list *handles) {
    struct reader reader = hotspot_reader(search->hotspot);
    struct list_guard guard = {0};
    for (uint64_t chunk = reader_word(&reader, address); list_continues(&guard, &reader, chunk);
         chunk = reader_word(&reader, chunk + CHUNK_NEXT)) {
        const uint64_t count = reader_unsigned(&reader, chunk + CHUNK_COUNT, 4);
        if (count > CHUNK_CAPACITY) {
            return error_at(ERROR_DAMAGED, chunk, "the handles at " ADDRESS_FORMAT " are damaged",
                            chunk);
        }
        for (uint64_t index = 0; index < count; index++) {
            VECTOR_PUSH(handles, chunk + 8 * index);
        }
    }
    return reader.error;
}

/* The member is not exported. It is the one whose list has a handle that we know to be in it. */
static bool holds_known_handle(const struct loader_search *search,
                               const struct hotspot_loader *loader, uint64_t offset) {
    struct address_list handles = {0};
    error_free(list_handles(search, loader->address + offset, &handles));
    bool found = false;
    for (size_t index = 0; index < handles.count && !found; index++) {
        const struct java_class *type = address_map_get(&search->explained, handles.items[index]);
        found = type != NULL && hotspot_class_of(type)->loader_data == loader->address;
    }
    VECTOR_FREE(&handles);
    return found;
}

static struct error *find_handles_member(const struct loader_search *search, uint64_t *offset) {
    const struct java_class *object = vm_class_named(&search->hotspot->vm, "java.lang.Object");
    const struct hotspot_loader *boot =
        object != NULL ? address_map_get(&search->loaders, hotspot_class_of(object)->loader_data)
                       : NULL;
    const uint64_t end = smaller(search->layout.loader_next.offset, CHUNK_COUNT);
    for (*offset = 0; boot != NULL && *offset < end; *offset += 8) {
        if (holds_known_handle(search, boot, *offset)) {
            return NULL;
        }
    }
    return error_create(ERROR_NOT_FOUND, "they were not found in ClassLoaderData");
}

static struct error *add_handles(const struct loader_search *search,
                                 const struct hotspot_loader *loader, uint64_t member) {
    struct address_list handles = {0};
    struct error *error = list_handles(search, loader->address + member, &handles);
    struct reader reader = hotspot_reader(search->hotspot);
    for (size_t index = 0; index < handles.count; index++) {
        const uint64_t handle = handles.items[index];
        if (address_map_get(&search->explained, handle) == NULL) {
            const uint64_t target = hotspot_resolve(search->hotspot, reader_word(&reader, handle));
            add(search, (struct loader_reference){holder_of(search, loader), target, handle, NULL,
                                                  "<loader's handle>"});
        }
    }
    VECTOR_FREE(&handles);
    reader_fail(&reader, error);
    return reader.error;
}

/* The other loaders that this one's classes use: newer VMs keep them among its handles. */
static void add_dependencies(const struct loader_search *search,
                             const struct hotspot_loader *loader) {
    const uint64_t location = loader->address + LOADER_DEPENDENCIES;
    uint64_t list = 0;
    struct java_object object;
    if (memory_peek(search->hotspot->memory, location, 8, &list) &&
        succeeded(vm_object_at(&search->hotspot->vm, list, &object)) &&
        object.type->kind == CLASS_OBJECT_ARRAY) {
        add(search, (struct loader_reference){holder_of(search, loader), list, location, NULL,
                                              "<loader's dependencies>"});
    }
}

static struct error *search_loaders(struct loader_search *search, struct notes *notes) {
    const struct hotspot_classes *classes = search->classes;
    for (size_t index = 0; index < classes->loaders.count; index++) {
        const struct hotspot_loader *loader = &classes->loaders.items[index];
        address_map_put(&search->loaders, loader->address, loader);
        add(search, (struct loader_reference){.holder = holder_of(search, loader),
                                              .target = loader->object,
                                              .label = "<class loader>"});
        if (!search->mirrors_are_handles) {
            add_dependencies(search, loader);
        }
    }
    for (size_t index = 0; index < classes->list.count; index++) {
        TRY(notes_absorb(notes, add_class(search, classes->list.items[index]),
                         "the constants of %s are missing", classes->list.items[index]->name));
    }
    uint64_t member = 0;
    struct error *error = find_handles_member(search, &member);
    const bool found = error == NULL;
    TRY(notes_absorb(notes, error, "roots are missing (class loaders' handles)"));
    for (size_t index = 0; found && index < classes->loaders.count; index++) {
        TRY(notes_absorb(notes, add_handles(search, &classes->loaders.items[index], member),
                         "roots are missing (a class loader's handles)"));
    }
    return NULL;
}

static struct error *read_references(void *owner, void *product, struct notes *notes) {
    struct loader_search search = {.hotspot = owner, .found = product};
    const struct layout *layout = &search.hotspot->layout;
    TRY(hotspot_classes(search.hotspot, notes, &search.classes));
    TRY(LAYOUT_BIND(layout, rows, &search.layout));
    search.unloads = hotspot_flag(search.hotspot, "ClassUnloading", 1) != 0;
    const char *mirror_type = layout_field(layout, "Klass::_java_mirror")->type;
    search.mirrors_are_handles = mirror_type == NULL || strcmp(mirror_type, "oop") != 0;
    struct error *error = search_loaders(&search, notes);
    address_map_free(&search.loaders);
    address_map_free(&search.explained);
    return error;
}

static void release_references(void *product) {
    VECTOR_FREE((struct loader_references *)product);
}

static const struct lazy_recipe recipe = {sizeof(struct loader_references), read_references,
                                          release_references};

struct error *find_loader_roots(struct root_search *search) {
    const struct loader_references *references = NULL;
    struct hotspot *hotspot = search->hotspot;
    struct error *error =
        lazy_get(&hotspot->vm.lazies, &recipe, hotspot, search->notes, &references);
    for (size_t index = 0; error == NULL && index < references->count; index++) {
        const struct loader_reference *reference = &references->items[index];
        if (reference->holder == 0) {
            const struct java_class *type = reference->type;
            root_found(search, (struct root){
                                   .object = reference->target,
                                   .kind = type != NULL ? ROOT_CLASS : ROOT_LOADER,
                                   .location = reference->location,
                                   .detail = type != NULL ? type->name : "held for a class loader",
                               });
        }
    }
    return root_search_settle(search, error, "classes and their loaders");
}

struct error *find_loader_holdings(struct hotspot *hotspot, holding_visitor *visit, void *context,
                                   struct notes *notes) {
    const struct loader_references *references = NULL;
    struct error *error = lazy_get(&hotspot->vm.lazies, &recipe, hotspot, notes, &references);
    for (size_t index = 0; error == NULL && index < references->count; index++) {
        const struct loader_reference *reference = &references->items[index];
        if (reference->holder != 0) {
            TRY(visit(context, reference->holder, reference->target, reference->label));
        }
    }
    return notes_absorb(notes, error, "what class loaders hold is missing");
}
