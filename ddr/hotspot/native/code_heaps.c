/* How full the code cache is. Its heaps are those of memory/heap.hpp. */
#include "ddr/hotspot/frames/code.h"
#include "ddr/hotspot/native/native.h"

enum {
    CODE_HEAP_WORDS = 48, /* searched for its name, which vmStructs leaves out */
    PAGE_BYTES = 4096,
};

/* Only a segmented code cache names its heaps: "CodeHeap 'profiled nmethods'". */
static const char *heap_name(struct hotspot *hotspot, uint64_t heap) {
    for (uint64_t index = 0; index < CODE_HEAP_WORDS; index++) {
        const uint64_t word = probe_word(hotspot, heap, index);
        const char *name = NULL;
        if (module_at(hotspot->process, word) != NULL &&
            succeeded(memory_string(hotspot->memory, word, &name)) &&
            (string_starts_with(name, "CodeHeap '") || strcmp(name, "CodeCache") == 0)) {
            return name;
        }
    }
    return "CodeCache";
}

struct error *hotspot_add_code_ranges(struct hotspot *hotspot, struct owned_range_list *ranges) {
    const struct address_range *reserved = NULL;
    size_t count = 0;
    TRY(hotspot_code_heaps(hotspot, &reserved, &count));
    for (size_t index = 0; index < count; index++) {
        struct code_heap_extent heap;
        TRY(hotspot_code_heap(hotspot, index, &heap));
        const struct address_range map = {heap.map.start, align_up(heap.map.end, PAGE_BYTES)};
        VECTOR_PUSH(ranges,
                    (struct owned_range){.range = reserved[index], .owner = OWNER_CODE_CACHE});
        VECTOR_PUSH(ranges, (struct owned_range){.range = map, .owner = OWNER_CODE_CACHE});
    }
    return NULL;
}

struct measurement {
    struct code_heap_use *use;
    uint32_t segment_shift;
    uint64_t free_from; /* the end of the last blob */
};

/* Blobs come in address order. */
static struct error *count_blob(void *context, const struct code_blob *blob) {
    struct measurement *measurement = context;
    struct code_heap_use *use = measurement->use;
    if (range_holds(use->reserved, blob->block)) {
        const uint64_t bytes = blob->segments << measurement->segment_shift;
        use->used_bytes += bytes;
        use->blobs++;
        use->methods += blob->kind == BLOB_COMPILED || blob->kind == BLOB_NATIVE_WRAPPER;
        use->largest_free_bytes =
            larger(use->largest_free_bytes, blob->block - measurement->free_from);
        measurement->free_from = smaller(blob->block + bytes, use->reserved.end);
    }
    return NULL;
}

struct error *hotspot_measure_code_heaps(struct vm *vm, struct notes *notes,
                                         struct code_heap_list *heaps) {
    struct hotspot *hotspot = hotspot_of(vm);
    const struct address_range *reserved = NULL;
    size_t count = 0;
    TRY(hotspot_code_heaps(hotspot, &reserved, &count));
    for (size_t index = 0; index < count; index++) {
        struct code_heap_extent heap;
        TRY(hotspot_code_heap(hotspot, index, &heap));
        struct code_heap_use use = {.name = heap_name(hotspot, heap.address),
                                    .reserved = reserved[index],
                                    .committed_bytes = heap.committed.end - heap.committed.start};
        struct measurement measurement = {&use, heap.segment_shift, use.reserved.start};
        TRY(hotspot_each_blob(hotspot, count_blob, &measurement, notes));
        use.largest_free_bytes =
            larger(use.largest_free_bytes, use.reserved.end - measurement.free_from);
        VECTOR_PUSH(heaps, use);
    }
    return NULL;
}
