/* OMR's gc/base/HeapRegionManager.cpp keeps the regions: the balanced policy's in a table, and the
 * other policies' spaces in a list. */
#include "ddr/j9core/gc/heap_map.h"

enum {
    BYTES_PER_MARK_BYTE = 64,
    MOST_COMPACT_GROUPS = 1 << 12,
};

struct map_reading {
    const struct j9 *j9;
    struct j9_heap_map *map;
    struct notes *notes;
    struct reader reader;
    VECTOR(struct address_range) unused; /* ascending, once the threads have been read */
};

static uint64_t read(struct map_reading *reading, uint64_t base, const char *field) {
    return j9_read(reading->j9, &reading->reader, base, field);
}

static uint64_t constant(struct map_reading *reading, const char *name) {
    return j9_constant(reading->j9, &reading->reader, name);
}

static void add_unused(struct map_reading *reading, uint64_t start, uint64_t end) {
    const struct address_range heap = reading->j9->heap;
    if (reading->reader.error == NULL && range_holds(heap, start) && start <= end &&
        end <= heap.end && (start | end) % 8 == 0) {
        VECTOR_PUSH(&reading->unused, (struct address_range){start, end});
    }
}

/* The VM lowers a thread's top to make it leave its fast path, and keeps the real one aside. */
static void add_thread_local_heap(struct map_reading *reading, uint64_t thread, const char *cursor,
                                  const char *top, const char *details) {
    const uint64_t real_top =
        read(reading, read(reading, thread, details), "J9ModronThreadLocalHeap.realHeapTop");
    add_unused(reading, read(reading, thread, cursor),
               larger(real_top, read(reading, thread, top)));
}

static void add_copy_cache(struct map_reading *reading, uint64_t base, const char *field) {
    const uint64_t cache = read(reading, base, field);
    if (cache != 0) {
        add_unused(reading, read(reading, cache, "MM_CopyScanCache.cacheAlloc"),
                   read(reading, cache, "MM_CopyScanCache.cacheTop"));
    }
}

static void add_scavenger_caches(struct map_reading *reading, uint64_t environment) {
    add_copy_cache(reading, environment, "MM_EnvironmentStandard._survivorCopyScanCache");
    add_copy_cache(reading, environment, "MM_EnvironmentStandard._tenureCopyScanCache");
    add_unused(reading,
               read(reading, environment, "MM_EnvironmentStandard._survivorTLHRemainderBase"),
               read(reading, environment, "MM_EnvironmentStandard._survivorTLHRemainderTop"));
    add_unused(reading,
               read(reading, environment, "MM_EnvironmentStandard._tenureTLHRemainderBase"),
               read(reading, environment, "MM_EnvironmentStandard._tenureTLHRemainderTop"));
}

/* A thread that copies has a cache for each compact group: each age on each NUMA node. */
static void add_copy_forward_caches(struct map_reading *reading, uint64_t environment) {
    uint64_t group = read(reading, environment, "MM_EnvironmentVLHGC._copyForwardCompactGroups");
    if (group == 0) {
        return;
    }
    const uint64_t collector =
        read(reading, reading->j9->extensions, "MM_GCExtensions._globalCollector");
    const uint64_t delegate =
        read(reading, collector, "MM_IncrementalGenerationalGC._copyForwardDelegate");
    const uint64_t scheme =
        read(reading, delegate, "MM_CopyForwardDelegate._breadthFirstCopyForwardScheme");
    const uint64_t count = read(reading, scheme, "MM_CopyForwardScheme._compactGroupMaxCount");
    for (uint64_t index = 0; index < smaller(count, MOST_COMPACT_GROUPS); index++) {
        add_copy_cache(reading, group, "MM_CopyForwardCompactGroup._copyCache");
        add_unused(reading, read(reading, group, "MM_CopyForwardCompactGroup._TLHRemainderBase"),
                   read(reading, group, "MM_CopyForwardCompactGroup._TLHRemainderTop"));
        group += j9_size(reading->j9, &reading->reader, "MM_CopyForwardCompactGroup");
    }
}

static void add_thread(struct map_reading *reading, uint64_t thread) {
    const struct j9 *j9 = reading->j9;
    add_thread_local_heap(reading, thread, "J9VMThread.heapAlloc", "J9VMThread.heapTop",
                          "J9VMThread.allocateThreadLocalHeap");
    add_thread_local_heap(reading, thread, "J9VMThread.nonZeroHeapAlloc",
                          "J9VMThread.nonZeroHeapTop", "J9VMThread.nonZeroAllocateThreadLocalHeap");
    const uint64_t environment = read(reading, thread, "J9VMThread.gcExtensions");
    if (environment != 0 && j9->policy == POLICY_GENCON) {
        add_scavenger_caches(reading, environment);
    } else if (environment != 0 && j9->policy == POLICY_BALANCED && j9->may_be_forwarded) {
        add_copy_forward_caches(reading, environment);
    }
    const uint64_t state =
        read(reading, read(reading, thread, "J9VMThread.omrVMThread"), "OMR_VMThread.vmState");
    reading->map->is_allocating |=
        state == constant(reading, "OMRVMSTATE_GC_ALLOCATE_OBJECT") ||
        state == constant(reading, "OMRVMSTATE_GC_ALLOCATE_INDEXABLE_OBJECT");
}

static int compare_starts(const void *left, const void *right) {
    return compare_unsigned(*(const uint64_t *)left, *(const uint64_t *)right);
}

static struct error *find_unused(struct map_reading *reading) {
    struct address_list threads = {0};
    struct reader reader = j9_reader(reading->j9);
    j9_list_vm_threads(reading->j9, &reader, &threads);
    for (size_t index = 0; index < threads.count; index++) {
        add_thread(reading, threads.items[index]);
        reader_fail(&reader, reading->reader.error);
        reading->reader.error = NULL;
    }
    VECTOR_FREE(&threads);
    VECTOR_SORT(&reading->unused, compare_starts);
    return notes_absorb(reading->notes, reader.error,
                        "some thread-local heaps are not known, and stale objects in them may be "
                        "counted");
}

/* What the core lacks is left out, with all that follows it in the run. */
static void add_run(struct map_reading *reading, struct j9_run run) {
    const struct memory *memory = reading->j9->memory;
    const uint64_t present = memory_extent(memory, run.start, run.top - run.start);
    if (present < run.top - run.start) {
        struct error *error = memory_explain(memory, run.start, run.top - run.start);
        error_free(notes_absorb(reading->notes, error, "a part of the heap is missing"));
        run.ends_in_use = true;
    }
    run.end = run.top = run.start + present / 8 * 8;
    if (run.top > run.start) {
        run.bytes = memory_view(memory, run.start, run.top - run.start);
        VECTOR_PUSH(&reading->map->runs, run);
    }
}

static size_t first_unused_from(const struct map_reading *reading, uint64_t address) {
    size_t low = 0;
    for (size_t high = reading->unused.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (reading->unused.items[middle].start < address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void add_runs_between_unused(struct map_reading *reading, struct address_range range,
                                    bool has_stale_data) {
    struct j9_run run = {.start = range.start, .has_stale_data = has_stale_data};
    for (size_t index = first_unused_from(reading, range.start);
         index < reading->unused.count && reading->unused.items[index].start <= range.end;
         index++) {
        const struct address_range unused = reading->unused.items[index];
        if (unused.start > run.start) {
            run.top = unused.start;
            run.ends_in_use = true;
            add_run(reading, run);
        }
        run.start = larger(run.start, unused.end);
    }
    if (run.start < range.end) {
        run.top = range.end;
        run.ends_in_use = false;
        add_run(reading, run);
    }
}

static void add_marked_run(struct map_reading *reading, struct address_range range) {
    const uint64_t collector =
        read(reading, reading->j9->extensions, "MM_GCExtensions._globalCollector");
    const uint64_t manager =
        read(reading, collector, "MM_IncrementalGenerationalGC._markMapManager");
    const uint64_t marks = read(reading, manager, "MM_MarkMapManager._previousMarkMap");
    const uint64_t offset = range.start - read(reading, marks, "MM_HeapMap._heapBase");
    const uint8_t *bits =
        reader_view(&reading->reader,
                    read(reading, marks, "MM_HeapMap._heapMapBits") + offset / BYTES_PER_MARK_BYTE,
                    (range.end - range.start) / BYTES_PER_MARK_BYTE);
    if (bits != NULL) {
        add_run(reading, (struct j9_run){.start = range.start, .top = range.end, .marks = bits});
    }
}

static bool is_being_collected(struct map_reading *reading, uint64_t region) {
    return reading->j9->collection != COLLECTION_NONE &&
           (read(reading, region, "MM_HeapRegionDescriptorVLHGC._markData._shouldMark") != 0 ||
            read(reading, region, "MM_HeapRegionDescriptorVLHGC._copyForwardData._survivor") != 0);
}

static enum j9_space add_balanced_region(struct map_reading *reading, uint64_t region,
                                         struct address_range range) {
    const uint64_t kind = read(reading, region, "MM_HeapRegionDescriptor._regionType");
    if (kind == constant(reading, "MM_HeapRegionDescriptor$RegionType.ADDRESS_ORDERED")) {
        add_runs_between_unused(reading, range, false);
        return SPACE_EDEN;
    }
    if (kind != constant(reading, "MM_HeapRegionDescriptor$RegionType.ADDRESS_ORDERED_MARKED")) {
        const bool is_leaf =
            kind == constant(reading, "MM_HeapRegionDescriptor$RegionType.ARRAYLET_LEAF");
        if (!is_leaf && kind > constant(reading, "MM_HeapRegionDescriptor$RegionType.FREE") &&
            kind != constant(reading, "MM_HeapRegionDescriptor$RegionType.ADDRESS_ORDERED_IDLE")) {
            reader_fail(&reading->reader,
                        error_at(ERROR_UNSUPPORTED, region, "it is of type %" PRIu64, kind));
        }
        return is_leaf ? SPACE_LEAVES : SPACE_FREE;
    }
    if (is_being_collected(reading, region)) {
        add_runs_between_unused(reading, range, true);
    } else {
        add_marked_run(reading, range);
    }
    return SPACE_OLD;
}

static enum j9_space add_standard_region(struct map_reading *reading, uint64_t region,
                                         struct address_range range) {
    const uint64_t subspace = read(reading, region, "MM_HeapRegionDescriptor._memorySubSpace");
    const uint64_t kind = read(reading, subspace, "MM_MemorySubSpace._memoryType");
    add_runs_between_unused(reading, range, false);
    return reading->j9->policy != POLICY_GENCON                 ? SPACE_FLAT
           : (kind & constant(reading, "MEMORY_TYPE_NEW")) != 0 ? SPACE_NURSERY
                                                                : SPACE_TENURE;
}

static struct error *add_region(struct map_reading *reading, uint64_t region) {
    struct j9_heap_map *map = reading->map;
    const struct address_range heap = reading->j9->heap;
    const struct address_range range = {
        read(reading, region, "MM_HeapRegionDescriptor._lowAddress"),
        read(reading, region, "MM_HeapRegionDescriptor._highAddress")};
    const uint64_t floor =
        map->regions.count > 0 ? map->regions.items[map->regions.count - 1].range.end : heap.start;
    if (range.start < floor || range.end < range.start || range.end > heap.end ||
        (range.start | range.end) % 512 != 0) {
        reader_fail(&reading->reader, error_at(ERROR_DAMAGED, region, "its bounds are impossible"));
    } else {
        const enum j9_space space = reading->j9->policy == POLICY_BALANCED
                                        ? add_balanced_region(reading, region, range)
                                        : add_standard_region(reading, region, range);
        VECTOR_PUSH(&map->regions, (struct j9_region){range, space});
    }
    struct error *error = reading->reader.error;
    reading->reader.error = NULL;
    return notes_absorb(reading->notes, error, "a region of the heap is left out");
}

static struct error *add_regions(struct map_reading *reading) {
    const struct j9 *j9 = reading->j9;
    struct reader reader = j9_reader(j9);
    const uint64_t manager =
        j9_read(j9, &reader, j9->extensions, "MM_GCExtensions.heapRegionManager");
    if (j9->policy != POLICY_BALANCED) {
        struct list_guard guard = {0};
        for (uint64_t region =
                 j9_read(j9, &reader, manager, "MM_HeapRegionManager._auxRegionDescriptorList");
             list_continues(&guard, &reader, region);
             region = j9_read(j9, &reader, region, "MM_HeapRegionDescriptor._nextRegion")) {
            TRY(add_region(reading, region));
        }
        return reader.error;
    }
    const uint64_t table = j9_read(j9, &reader, manager, "MM_HeapRegionManager._regionTable");
    const uint64_t count = j9_read(j9, &reader, manager, "MM_HeapRegionManager._tableRegionCount");
    const uint64_t size =
        j9_read(j9, &reader, manager, "MM_HeapRegionManager._tableDescriptorSize");
    if (count > LIMIT_HEAP_REGIONS || size == 0 || size > UINT16_MAX) {
        reader_fail(&reader,
                    error_at(ERROR_DAMAGED, manager, "their table has an impossible size"));
    }
    for (uint64_t index = 0; index < count && reader.error == NULL; index++) {
        const uint64_t region = table + index * size;
        if (j9_read(j9, &reader, region, "MM_HeapRegionDescriptor._isAllocated") != 0) {
            TRY(add_region(reading, region));
        }
    }
    return reader.error;
}

static struct error *read_map(struct map_reading *reading) {
    struct j9_heap_map *map = reading->map;
    map->hole_size_offset = j9_offset(map->j9, &reading->reader, "MM_HeapLinkedFreeHeader._size");
    map->single_slot_hole = constant(reading, "J9_GC_SINGLE_SLOT_HOLE");
    TRY(reading->reader.error);
    if (map->hole_size_offset > sizeof(uint64_t)) {
        return error_create(ERROR_UNSUPPORTED, "this VM's free lists have an unknown layout");
    }
    TRY(find_unused(reading));
    TRY(error_context(add_regions(reading), "the regions of the heap cannot be read"));
    return map->regions.count > 0 ? NULL
                                  : error_create(ERROR_DAMAGED, "no region of the heap is found");
}

static struct error *build_map(void *owner, void *product, struct notes *notes) {
    struct j9 *j9 = owner;
    if (j9->policy < POLICY_GENCON || j9->policy > POLICY_BALANCED) {
        return error_create(ERROR_UNSUPPORTED,
                            "the heap is not walked under the GC policy %s, only under gencon, "
                            "optthruput, optavgpause and balanced",
                            j9_policy_name(j9->policy));
    }
    const struct j9_classes *classes = NULL;
    TRY(j9_classes(j9, notes, &classes));
    struct map_reading reading = {
        .j9 = j9, .map = product, .notes = notes, .reader = j9_reader(j9)};
    reading.map->j9 = j9;
    struct error *error = read_map(&reading);
    VECTOR_FREE(&reading.unused);
    if (j9->collection == COLLECTION_RUNNING) {
        notes_warn(notes, "a collection was running: an object that it had copied counts once, at "
                          "its new address");
    }
    return error;
}

static void release_map(void *product) {
    struct j9_heap_map *map = product;
    VECTOR_FREE(&map->regions);
    VECTOR_FREE(&map->runs);
}

struct error *j9_heap_map(struct j9 *j9, struct notes *notes, const struct j9_heap_map **map) {
    static const struct lazy_recipe recipe = {sizeof(**map), build_map, release_map};
    return lazy_get(&j9->vm.lazies, &recipe, j9, notes, map);
}
