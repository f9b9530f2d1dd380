#include "ddr/model/native_memory.h"

const struct native_memory_operations *vm_native_memory(const struct vm *vm) {
    static const struct native_memory_operations none = {0};
    return vm != NULL && vm->operations->native_memory != NULL ? vm->operations->native_memory
                                                               : &none;
}

const char *memory_owner_name(enum memory_owner owner) {
    static const char *const names[OWNER_COUNT] = {
        [OWNER_JAVA_HEAP] = "java_heap",
        [OWNER_METASPACE] = "metaspace",
        [OWNER_CLASS_ARCHIVE] = "class_archive",
        [OWNER_CODE_CACHE] = "code_cache",
        [OWNER_GC] = "gc",
        [OWNER_THREAD_STACKS] = "thread_stacks",
        [OWNER_MALLOC] = "malloc",
        [OWNER_FILES] = "files",
        [OWNER_UNEXPLAINED] = "unexplained",
    };
    return names[owner];
}

static int compare_loaders(const void *left, const void *right) {
    return compare_unsigned(((const struct loader_metaspace *)left)->loader,
                            ((const struct loader_metaspace *)right)->loader);
}

const struct loader_metaspace *find_loader_metaspace(const struct loader_metaspace_list *loaders,
                                                     uint64_t loader) {
    const struct loader_metaspace key = {.loader = loader};
    return loaders->count == 0
               ? NULL
               : bsearch(&key, loaders->items, loaders->count, sizeof(key), compare_loaders);
}

void merge_loader_metaspace(struct loader_metaspace_list *loaders) {
    VECTOR_SORT(loaders, compare_loaders);
    size_t kept = 0;
    for (size_t index = 0; index < loaders->count; index++) {
        const struct loader_metaspace entry = loaders->items[index];
        if (kept > 0 && loaders->items[kept - 1].loader == entry.loader) {
            loaders->items[kept - 1].used_bytes += entry.used_bytes;
            loaders->items[kept - 1].committed_bytes += entry.committed_bytes;
        } else {
            loaders->items[kept++] = entry;
        }
    }
    loaders->count = kept;
}
