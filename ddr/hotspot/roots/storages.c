/* JNI global references, and what the VM holds for itself. No table lists the VM's OopStorages or
 * its plain global references, so both are looked for among the words of libjvm's data. */
#include <string.h>

#include "core/base/address_map.h"
#include "core/dump/list_guard.h"
#include "core/native/modules.h"
#include "ddr/hotspot/roots/finding.h"

/* An OopStorage has a name and an array of blocks, each of which points back at it. */
enum {
    STORAGE_NAME = 0,
    STORAGE_ARRAY = 8,
    ARRAY_CAPACITY = 0,
    ARRAY_COUNT = 8,
    ARRAY_BLOCKS = 24,
    BLOCK_IN_USE = 512, /* after its 64 references, a bit for each */
    BLOCK_OWNER = 520,
};

static bool is_storage_name(const char *text) {
    size_t length = 0;
    while (text[length] >= ' ' && text[length] <= '~') {
        length++;
    }
    return length >= strlen("JVMTI") && text[length] == '\0';
}

/* Null unless a storage that has a block lies at `address`. */
static const char *probe_storage(const struct memory *memory, uint64_t address) {
    uint64_t array = 0;
    uint64_t count = 0;
    uint64_t capacity = 0;
    uint64_t block = 0;
    uint64_t owner = 0;
    uint64_t name = 0;
    const char *text = NULL;
    return memory_peek(memory, address + STORAGE_ARRAY, 8, &array) &&
                   memory_peek(memory, array + ARRAY_COUNT, 8, &count) && count > 0 &&
                   memory_peek(memory, array + ARRAY_CAPACITY, 8, &capacity) && count <= capacity &&
                   memory_peek(memory, array + ARRAY_BLOCKS, 8, &block) &&
                   memory_peek(memory, block + BLOCK_OWNER, 8, &owner) && owner == address &&
                   memory_peek(memory, address + STORAGE_NAME, 8, &name) &&
                   succeeded(memory_string(memory, name, &text)) && is_storage_name(text)
               ? text
               : NULL;
}

static struct error *find_in_storage(struct root_search *search, uint64_t storage,
                                     struct root root) {
    struct reader reader = hotspot_reader(search->hotspot);
    const uint64_t array = reader_word(&reader, storage + STORAGE_ARRAY);
    const uint64_t count = reader_word(&reader, array + ARRAY_COUNT);
    bool sound = count <= reader_word(&reader, array + ARRAY_CAPACITY) && count < LIMIT_LIST_LINKS;
    for (uint64_t index = 0; index < count && sound && reader.error == NULL; index++) {
        const uint64_t block = reader_word(&reader, array + ARRAY_BLOCKS + 8 * index);
        sound = reader_word(&reader, block + BLOCK_OWNER) == storage;
        for (uint64_t in_use = sound ? reader_word(&reader, block + BLOCK_IN_USE) : 0; in_use != 0;
             in_use &= in_use - 1) {
            root_found_at(search, &reader, block + 8 * (uint64_t)__builtin_ctzll(in_use), root);
        }
    }
    if (!sound) {
        reader_fail(&reader, error_at(ERROR_DAMAGED, storage,
                                      "the storage at " ADDRESS_FORMAT " is damaged", storage));
    }
    return reader.error;
}

struct data_search {
    struct root_search *search;
    struct address_map storages_seen;
    bool has_plain_globals;
    size_t found;
};

/* The VM also has pointers to the bounds of its spaces, where any object may happen to lie. So a
 * word counts only if its object is of a kind that the VM keeps. */
static bool is_kept_by_vm(const struct java_object *object) {
    static const char *const exactly[] = {
        "java.lang.Class",
        "java.lang.String",
        "java.lang.Object",
        "[Ljava.lang.Class;",
        "[Ljava.lang.OutOfMemoryError;",
    };
    static const char *const extending[] = {"java.lang.Throwable", "java.lang.ThreadGroup",
                                            "java.lang.ref.Reference"};
    const struct java_class *type = object->type;
    if (type->element_type == 'I' && object->length == 0) {
        return true; /* a lock */
    }
    for (size_t index = 0; index < COUNT_OF(exactly); index++) {
        if (strcmp(type->name, exactly[index]) == 0) {
            return true;
        }
    }
    for (size_t index = 0; index < COUNT_OF(extending); index++) {
        if (class_extends(type, extending[index])) {
            return true;
        }
    }
    return false;
}

static void consider_plain_global(struct data_search *data, uint64_t location, uint64_t word) {
    struct hotspot *hotspot = data->search->hotspot;
    struct java_object object;
    if (memory_view(hotspot->memory, word, 16) != NULL &&
        succeeded(vm_object_at(&hotspot->vm, hotspot_resolve(hotspot, word), &object)) &&
        is_kept_by_vm(&object)) {
        data->found++;
        root_found(data->search, (struct root){.object = object.address,
                                               .kind = ROOT_VM,
                                               .conservative = true,
                                               .location = location,
                                               .detail = "global variable of the VM's"});
    }
}

static struct error *consider_storage(struct data_search *data, uint64_t word) {
    const char *name = probe_storage(data->search->hotspot->memory, word);
    if (name == NULL || strcasestr(name, "weak") != NULL ||
        address_map_get(&data->storages_seen, word) != NULL) {
        return NULL;
    }
    address_map_put(&data->storages_seen, word, name);
    data->found += strcmp(name, "VM Global") == 0 ? 1 : 0;
    const struct root root = {.kind = ROOT_VM, .detail = name};
    return root_search_settle(data->search, find_in_storage(data->search, word, root), name);
}

static struct error *search_segment(struct data_search *data, const struct segment *segment,
                                    uint64_t end) {
    if (segment->state != SEGMENT_PRESENT) {
        const struct memory *memory = data->search->hotspot->memory;
        return root_search_settle(data->search, memory_explain(memory, segment->start, 1),
                                  "libjvm's data");
    }
    for (uint64_t location = segment->start; location + 8 <= smaller(segment->end, end);
         location += 8) {
        const uint64_t word = load_u64(segment->bytes + (location - segment->start));
        if (word == 0 || word % 8 != 0) {
            continue;
        }
        TRY(consider_storage(data, word));
        if (data->has_plain_globals) {
            consider_plain_global(data, location, word);
        }
    }
    return NULL;
}

static struct error *search_data(struct data_search *data, uint64_t known_address) {
    const struct hotspot *hotspot = data->search->hotspot;
    const struct module *module = module_at(hotspot->process, known_address);
    for (size_t index = 0; module != NULL && index < hotspot->memory->segments.count; index++) {
        const struct segment *segment = &hotspot->memory->segments.items[index];
        if (segment->start >= module->start && segment->start < module->end &&
            (segment->permissions & SEGMENT_WRITABLE) != 0) {
            TRY(search_segment(data, segment, module->end));
        }
    }
    return root_search_settle(
        data->search,
        data->found > 0 ? NULL : error_create(ERROR_NOT_FOUND, "they were not found in libjvm"),
        "the VM's own");
}

static struct error *find_jni_globals(struct data_search *data, const struct layout_field *field) {
    struct root_search *search = data->search;
    struct reader reader = hotspot_reader(search->hotspot);
    const uint64_t handles = reader_word(&reader, field->offset);
    const struct root root = {.kind = ROOT_JNI_GLOBAL, .detail = "JNI global reference"};
    if (field->type != NULL && strcmp(field->type, "JNIHandleBlock*") == 0) {
        find_handle_block_roots(search, &reader, handles, root);
    } else if (reader.error == NULL) {
        address_map_put(&data->storages_seen, handles, field);
        reader_fail(&reader, find_in_storage(search, handles, root));
    }
    return root_search_settle(search, reader.error, "JNI global references");
}

struct error *find_storage_roots(struct root_search *search) {
    const struct layout *layout = &search->hotspot->layout;
    const struct layout_field *globals = layout_field(layout, "JNIHandles::_global_handles");
    if (globals == NULL) {
        return root_search_settle(
            search,
            error_create(ERROR_UNSUPPORTED,
                         "this VM does not describe JNIHandles::_global_handles"),
            "JNI global references and the VM's own");
    }
    /* The VM moved its globals into a storage at the same time as its threads' objects. */
    const struct layout_field *thread_object = layout_field(layout, "JavaThread::_threadObj");
    struct data_search data = {
        .search = search,
        .has_plain_globals = thread_object != NULL && thread_object->type != NULL &&
                             strcmp(thread_object->type, "oop") == 0,
    };
    struct error *error = find_jni_globals(&data, globals);
    error = error != NULL ? error : search_data(&data, globals->offset);
    address_map_free(&data.storages_seen);
    return error;
}
