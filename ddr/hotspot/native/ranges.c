/* The address ranges that HotSpot has reserved, and what for. */
#include "ddr/hotspot/gc/z_heap.h"
#include "ddr/hotspot/native/native.h"
#include "ddr/hotspot/operations.h"

/* The VM reserves a range and then maps a file over parts of it, so the inaccessible memory that
 * follows such a mapping is taken to be the rest of that range. */
static void add_mappings_of(const struct memory *memory, const char *path, enum memory_owner owner,
                            struct owned_range_list *ranges) {
    uint64_t last_end = 0;
    for (size_t index = 0; index < memory->segments.count; index++) {
        const struct segment *segment = &memory->segments.items[index];
        const bool is_rest =
            segment->start == last_end && segment->path == NULL && segment->permissions == 0;
        if (is_rest || (segment->path != NULL && strcmp(segment->path, path) == 0)) {
            VECTOR_PUSH(ranges, (struct owned_range){
                                    {segment->start, segment->end}, owner, .is_inferred = is_rest});
            last_end = segment->end;
        }
    }
}

/* An AOT cache may have any name, so an archive is a file in which a class lies. There are two at
 * most: the JDK's and the program's. */
static struct error *add_class_archives(struct hotspot *hotspot, struct owned_range_list *ranges) {
    const struct class_list *classes = NULL;
    const char *paths[2] = {"", ""};
    size_t count = 0;
    TRY(vm_classes(&hotspot->vm, NULL, &classes));
    for (size_t index = 0; index < classes->count && count < COUNT_OF(paths); index++) {
        const struct file_mapping *mapping =
            process_mapping(hotspot->process, classes->items[index]->address);
        if (mapping != NULL && strcmp(mapping->path, paths[0]) != 0) {
            paths[count++] = mapping->path;
            add_mappings_of(hotspot->memory, mapping->path, OWNER_CLASS_ARCHIVE, ranges);
        }
    }
    return NULL;
}

/* JDK 11's lie at a fixed address, where the heap's last view ends, and nothing records their size.
 */
static void add_z_mark_stacks(const struct memory *memory, const struct z_heap *heap,
                              struct owned_range_list *ranges) {
    const uint64_t start = heap->base + heap->offset_mask + 1;
    const struct segment *used = memory_segment(memory, start);
    const struct segment *rest = used != NULL ? memory_segment(memory, used->end) : NULL;
    if (rest != NULL && used->start == start && used->path == NULL && rest->permissions == 0) {
        VECTOR_PUSH(ranges,
                    (struct owned_range){{start, rest->end}, OWNER_GC, .is_inferred = true});
    }
}

/* ZGC's heap is a file in memory, which before its generations it maps three times. Its
 * CollectedHeap has no range, or one that spans every possible view. */
static struct error *add_z_heap(const struct hotspot *hotspot, struct owned_range_list *ranges) {
    const struct z_heap *heap = z_heap_of(hotspot);
    const struct memory *memory = hotspot->memory;
    for (size_t index = heap != NULL ? memory_first_after(memory, heap->base) : SIZE_MAX;
         index < memory->segments.count &&
         memory->segments.items[index].start - heap->base <= heap->offset_mask;
         index++) {
        const struct segment *segment = &memory->segments.items[index];
        if (segment->path != NULL) {
            add_mappings_of(memory, segment->path, OWNER_JAVA_HEAP, ranges);
            add_z_mark_stacks(memory, heap, ranges);
            return NULL;
        }
    }
    return error_create(ERROR_DAMAGED, "no file is mapped where ZGC has its pages");
}

static struct error *list_ranges(struct vm *vm, struct notes *notes,
                                 struct owned_range_list *ranges) {
    struct hotspot *hotspot = hotspot_of(vm);
    struct collected_heap heap;
    TRY(hotspot_collected_heap(hotspot, &heap));
    if (hotspot->collector == COLLECTOR_Z) {
        TRY(notes_absorb(notes, add_z_heap(hotspot, ranges), "the heap is counted as unexplained"));
    } else {
        VECTOR_PUSH(ranges,
                    (struct owned_range){.range = {heap.low, heap.high}, .owner = OWNER_JAVA_HEAP});
    }
    TRY(add_class_archives(hotspot, ranges));
    TRY(notes_absorb(notes, hotspot_add_code_ranges(hotspot, ranges),
                     "the code cache is counted under another owner"));
    TRY(notes_absorb(notes, hotspot_add_metaspace_ranges(hotspot, notes, ranges),
                     "metaspace is counted under another owner"));
    hotspot_add_side_tables(hotspot, heap.address, ranges);
    return NULL;
}

const struct native_memory_operations hotspot_native_memory_operations = {
    .ranges = list_ranges,
    .metaspace = hotspot_metaspace_of_loaders,
    .code_heaps = hotspot_measure_code_heaps,
    .tracked_categories = hotspot_tracked_categories,
    .tracked_sites = hotspot_tracked_sites,
};
