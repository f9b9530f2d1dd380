/* The memory that OpenJ9 keeps for itself. Most of it is in J9MemorySegments, as in a javacore's
 * MEMINFO section. */
#include "ddr/j9core/classes.h"
#include "ddr/j9core/operations.h"

struct range_search {
    const struct j9 *j9;
    struct reader reader;
    struct owned_range_list *ranges;
};

static uint64_t read(struct range_search *search, uint64_t base, const char *field) {
    return j9_read(search->j9, &search->reader, base, field);
}

static void add_range(struct range_search *search, uint64_t start, uint64_t end,
                      enum memory_owner owner, const char *part) {
    if (search->reader.error == NULL && start != 0 && start < end) {
        VECTOR_PUSH(search->ranges, (struct owned_range){{start, end}, owner, part, false});
    }
}

static void find_heap(struct range_search *search) {
    const struct j9 *j9 = search->j9;
    add_range(search, j9->heap.start, j9->heap.end, OWNER_JAVA_HEAP, NULL);
    if (j9->format.off_heap) {
        const uint64_t space =
            read(search, j9->extensions, "MM_GCExtensions.largeObjectVirtualMemory");
        add_range(search, read(search, space, "MM_VirtualMemory._heapBase"),
                  read(search, space, "MM_VirtualMemory._heapTop"), OWNER_JAVA_HEAP,
                  "off-heap arrays");
    }
}

static void add_table(struct range_search *search, uint64_t table, const char *field,
                      const char *part) {
    const uint64_t handle = read(search, table, field);
    add_range(search, read(search, handle, "MM_MemoryHandle._memoryBase"),
              read(search, handle, "MM_MemoryHandle._memoryTop"), OWNER_GC, part);
}

static void add_mark_map(struct range_search *search, uint64_t base, const char *field) {
    add_table(search, read(search, base, field), "MM_HeapMap._heapMapMemoryHandle", "mark map");
}

static void find_side_tables(struct range_search *search) {
    const struct j9 *j9 = search->j9;
    const uint64_t cards = read(search, j9->extensions, "MM_GCExtensions.cardTable");
    if (cards != 0) {
        add_table(search, cards, "MM_CardTable._cardTableMemoryHandle", "card table");
    }
    const uint64_t collector = read(search, j9->extensions, "MM_GCExtensions._globalCollector");
    if (j9->policy == POLICY_BALANCED) {
        const uint64_t maps =
            read(search, collector, "MM_IncrementalGenerationalGC._markMapManager");
        add_mark_map(search, maps, "MM_MarkMapManager._previousMarkMap");
        add_mark_map(search, maps, "MM_MarkMapManager._nextMarkMap");
    } else if (j9->policy != POLICY_METRONOME) {
        add_mark_map(search, read(search, collector, "MM_ParallelGlobalGC._markingScheme"),
                     "MM_MarkingScheme._markMap");
    }
}

static void find_shared_caches(struct range_search *search) {
    const uint64_t settings = read(search, search->j9->java_vm, "J9JavaVM.sharedClassConfig");
    const uint64_t first =
        settings != 0 ? read(search, settings, "J9SharedClassConfig.cacheDescriptorList") : 0;
    struct list_guard guard = {0};
    for (uint64_t cache = first; list_continues(&guard, &search->reader, cache);) {
        const uint64_t start =
            read(search, cache, "J9SharedClassCacheDescriptor.cacheStartAddress");
        add_range(search, start,
                  start + read(search, cache, "J9SharedClassCacheDescriptor.cacheSizeBytes"),
                  OWNER_CLASS_ARCHIVE, "shared cache");
        cache = read(search, cache, "J9SharedClassCacheDescriptor.next");
        cache = cache != first ? cache : 0;
    }
}

/* The others only describe what lies in a shared cache or in a library. */
static bool owns_its_memory(const struct j9 *j9, struct reader *reader, uint64_t segment) {
    return j9_flagged(j9, reader, j9_read(j9, reader, segment, "J9MemorySegment.type"),
                      "MEMORY_TYPE_ALLOCATED");
}

static void add_segments(struct range_search *search, uint64_t base, const char *field,
                         enum memory_owner owner, const char *part) {
    struct address_list segments = {0};
    j9_list_segments(search->j9, &search->reader, read(search, base, field), &segments);
    for (size_t index = 0; index < segments.count; index++) {
        const uint64_t segment = segments.items[index];
        const uint64_t start = read(search, segment, "J9MemorySegment.baseAddress");
        if (owns_its_memory(search->j9, &search->reader, segment)) {
            add_range(search, start, start + read(search, segment, "J9MemorySegment.size"), owner,
                      part);
        }
    }
    VECTOR_FREE(&segments);
}

static void find_classes(struct range_search *search) {
    add_segments(search, search->j9->java_vm, "J9JavaVM.classMemorySegments", OWNER_METASPACE,
                 "class segments");
}

static void find_compiled_code(struct range_search *search) {
    const uint64_t java_vm = search->j9->java_vm;
    const uint64_t jit = read(search, java_vm, "J9JavaVM.jitConfig");
    if (jit != 0) {
        add_segments(search, jit, "J9JITConfig.codeCacheList", OWNER_CODE_CACHE, "code");
        add_segments(search, jit, "J9JITConfig.dataCacheList", OWNER_CODE_CACHE, "data cache");
        add_segments(search, java_vm, "J9JavaVM.memorySegments", OWNER_CODE_CACHE, "JIT scratch");
    }
}

static void find_java_stacks(struct range_search *search) {
    struct address_list threads = {0};
    j9_list_vm_threads(search->j9, &search->reader, &threads);
    for (size_t index = 0; index < threads.count; index++) {
        const uint64_t stack = read(search, threads.items[index], "J9VMThread.stackObject");
        if (stack != 0) {
            add_range(search, stack, read(search, stack, "J9JavaStack.end"), OWNER_THREAD_STACKS,
                      "Java stacks");
        }
    }
    VECTOR_FREE(&threads);
}

/* With compressed references, RAM classes, threads and monitors need addresses of 32 bits. */
static void find_low_memory(struct range_search *search) {
    if (search->j9->format.reference_bytes == sizeof(uint64_t)) {
        return;
    }
    const uint64_t port = read(search, search->j9->java_vm, "J9JavaVM.portLibrary");
    const uint64_t globals = read(search, port, "OMRPortLibrary.portGlobals");
    const uint64_t platform = read(search, globals, "OMRPortLibraryGlobalData.platformGlobals");
    const uint64_t heaps = read(search, platform, "OMRPortPlatformGlobals.subAllocHeapMem32");
    const size_t first = search->ranges->count;
    struct list_guard guard = {0};
    for (uint64_t wrapper = read(search, heaps, "J9SubAllocateHeapMem32.firstHeapWrapper");
         list_continues(&guard, &search->reader, wrapper);
         wrapper = read(search, wrapper, "J9HeapWrapper.nextHeapWrapper")) {
        const uint64_t mapping = read(search, wrapper, "J9HeapWrapper.vmemID");
        const uint64_t start = read(search, mapping, "J9PortVmemIdentifier.address");
        add_range(search, start, start + read(search, mapping, "J9PortVmemIdentifier.size"),
                  OWNER_METASPACE, "below 4 GiB");
    }
    for (size_t index = first; index < search->ranges->count; index++) {
        search->ranges->items[index].is_inferred = true;
    }
}

static struct error *list_ranges(struct vm *vm, struct notes *notes,
                                 struct owned_range_list *ranges) {
    static const struct {
        void (*find)(struct range_search *search);
        const char *what;
    } parts[] = {
        {find_heap, "the heap's memory"},
        {find_side_tables, "the collector's tables"},
        {find_shared_caches, "the shared classes cache"},
        {find_classes, "the classes' memory"},
        {find_compiled_code, "the JIT's memory"},
        {find_java_stacks, "the Java stacks"},
        {find_low_memory, "the memory below 4 GiB"},
    };
    for (size_t index = 0; index < COUNT_OF(parts); index++) {
        struct range_search search = {j9_of(vm), j9_reader(j9_of(vm)), ranges};
        parts[index].find(&search);
        TRY(notes_absorb(notes, search.reader.error, "%s cannot be found", parts[index].what));
    }
    return NULL;
}

/* A class that is unloaded by itself has segments of its own, and no loader that Java knows. */
static const struct j9_class *anonymous_owner(const struct j9 *j9, struct reader *reader,
                                              uint64_t segment,
                                              const struct address_map *by_rom_class) {
    const uint64_t base = j9_read(j9, reader, segment, "J9MemorySegment.heapBase");
    return j9_flagged(j9, reader, j9_read(j9, reader, segment, "J9MemorySegment.type"),
                      "MEMORY_TYPE_RAM_CLASS")
               ? j9_class_at(j9->classes, reader_word(reader, base))
               : address_map_get(by_rom_class, base);
}

static uint64_t loader_of(const struct j9 *j9, struct reader *reader, uint64_t segment,
                          const struct address_map *by_rom_class) {
    const uint64_t loader = j9_read(j9, reader, segment, "J9MemorySegment.classLoader");
    if (loader == j9_read(j9, reader, j9->java_vm, "J9JavaVM.anonClassLoader")) {
        const struct j9_class *owner = anonymous_owner(j9, reader, segment, by_rom_class);
        return owner != NULL ? owner->java.loader : 0;
    }
    return loader != 0 && loader != j9_read(j9, reader, j9->java_vm, "J9JavaVM.systemClassLoader")
               ? j9_read_object(j9, reader, loader, "J9ClassLoader.classLoaderObject")
               : 0;
}

/* The VM counts a segment of RAM classes as full from the start, and keeps its free blocks apart.
 */
static struct error *list_metaspace(struct vm *vm, struct notes *notes,
                                    struct loader_metaspace_list *loaders) {
    const struct j9 *j9 = j9_of(vm);
    struct address_map by_rom_class = {0};
    for (size_t index = 0; index < j9->classes->list.count; index++) {
        const struct j9_class *type = j9_class_of(j9->classes->list.items[index]);
        if (type->is_anonymous) {
            address_map_put(&by_rom_class, type->rom_class, type);
        }
    }
    struct reader reader = j9_reader(j9);
    struct address_list segments = {0};
    j9_list_segments(j9, &reader, j9_read(j9, &reader, j9->java_vm, "J9JavaVM.classMemorySegments"),
                     &segments);
    for (size_t index = 0; index < segments.count; index++) {
        const uint64_t segment = segments.items[index];
        const uint64_t bytes = j9_read(j9, &reader, segment, "J9MemorySegment.size");
        const uint64_t used = j9_read(j9, &reader, segment, "J9MemorySegment.heapAlloc") -
                              j9_read(j9, &reader, segment, "J9MemorySegment.heapBase");
        const uint64_t loader = loader_of(j9, &reader, segment, &by_rom_class);
        if (owns_its_memory(j9, &reader, segment) && reader.error == NULL) {
            VECTOR_PUSH(loaders, (struct loader_metaspace){loader, smaller(used, bytes), bytes});
        }
    }
    VECTOR_FREE(&segments);
    address_map_free(&by_rom_class);
    merge_loader_metaspace(loaders);
    return notes_absorb(notes, reader.error, "some class memory is not counted");
}

static struct error *refuse_code_heaps(struct vm *vm, struct notes *notes,
                                       struct code_heap_list *heaps) {
    (void)vm, (void)notes, (void)heaps;
    return error_create(
        ERROR_UNSUPPORTED,
        "the contents of OpenJ9's code cache are not counted: !memory gives its size");
}

const struct native_memory_operations j9_native_memory_operations = {
    .ranges = list_ranges,
    .metaspace = list_metaspace,
    .code_heaps = refuse_code_heaps,
};
