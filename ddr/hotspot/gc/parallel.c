/* Parallel: the same four spaces as Serial, in structures of its own. */
#include "core/native/modules.h"
#include "ddr/hotspot/gc/spaces.h"

/* The full collection's ParallelCompactData, which no VM exports. It begins with the heap's
 * address, and a few words on has its table of regions and their count. A region's record begins
 * with where its objects are to go: that is set once marking is over, and cleared when all have
 * moved. */
enum {
    WORD = sizeof(uint64_t),
    SUMMARY_WORDS = 6,
    SUMMARY_REGION_BYTES = 512 << 10,
    REGION_RECORD_BYTES = 5 * WORD,
};

static void add_mutable_space(struct space_reader *spaces, uint64_t generation, const char *field,
                              enum area_kind kind) {
    const uint64_t space = space_field(spaces, generation, field);
    struct heap_area area = {.kind = kind};
    area.start = space_field(spaces, space, "MutableSpace::_bottom");
    area.top = space_field(spaces, space, "MutableSpace::_top");
    area.end = space_field(spaces, space, "MutableSpace::_end");
    VECTOR_PUSH(spaces->areas, area);
}

static struct error *parallel_areas(struct hotspot *hotspot, struct area_list *areas,
                                    struct arena *arena, struct notes *notes) {
    (void)arena, (void)notes;
    struct space_reader spaces = space_reader_of(hotspot, areas);
    const uint64_t heap = space_field(&spaces, 0, "Universe::_collectedHeap");
    const uint64_t young = space_field(&spaces, heap, "ParallelScavengeHeap::_young_gen");
    const uint64_t old = space_field(&spaces, heap, "ParallelScavengeHeap::_old_gen");
    add_mutable_space(&spaces, young, "PSYoungGen::_eden_space", AREA_EDEN);
    add_mutable_space(&spaces, young, "PSYoungGen::_from_space", AREA_SURVIVOR);
    add_mutable_space(&spaces, young, "PSYoungGen::_to_space", AREA_SURVIVOR);
    areas->items[areas->count - 1].is_to_space = true;
    add_mutable_space(&spaces, old, "PSOldGen::_object_space", AREA_OLD);
    return spaces.reader.error;
}

static enum compaction read_summary(const struct hotspot *hotspot,
                                    const struct collected_heap *heap, const uint8_t *summary) {
    const uint64_t count =
        (heap->high - heap->low + SUMMARY_REGION_BYTES - 1) / SUMMARY_REGION_BYTES;
    for (size_t word = 2; word < SUMMARY_WORDS; word++) {
        const uint8_t *records =
            load_u64(summary + WORD * word) == count
                ? memory_view(hotspot->memory, load_u64(summary + WORD * (word - 1)),
                              count * REGION_RECORD_BYTES)
                : NULL;
        for (uint64_t region = 0; records != NULL && region < count; region++) {
            const uint64_t destination = load_u64(records + region * REGION_RECORD_BYTES);
            if (destination != 0) {
                return destination >= heap->low && destination <= heap->high ? COMPACTION_BEGUN
                                                                             : COMPACTION_UNKNOWN;
            }
        }
        if (records != NULL) {
            return COMPACTION_NOT_BEGUN;
        }
    }
    return COMPACTION_UNKNOWN;
}

static enum compaction parallel_compaction(const struct hotspot *hotspot) {
    const struct layout_field *variable =
        layout_field(&hotspot->layout, "Universe::_collectedHeap");
    const struct module *libjvm =
        variable != NULL ? module_at(hotspot->process, variable->offset) : NULL;
    struct collected_heap heap;
    if (libjvm == NULL || !succeeded(hotspot_collected_heap(hotspot, &heap))) {
        return COMPACTION_UNKNOWN;
    }
    enum compaction state = COMPACTION_UNKNOWN;
    for (size_t index = 0; index < hotspot->memory->segments.count; index++) {
        const struct segment *segment = &hotspot->memory->segments.items[index];
        if (segment->start < libjvm->start || segment->state != SEGMENT_PRESENT ||
            (segment->permissions & SEGMENT_WRITABLE) == 0) {
            continue;
        }
        for (uint64_t address = segment->start;
             state == COMPACTION_UNKNOWN &&
             address + SUMMARY_WORDS * WORD <= smaller(segment->end, libjvm->end);
             address += WORD) {
            const uint8_t *bytes = segment->bytes + (address - segment->start);
            state = load_u64(bytes) == heap.low ? read_summary(hotspot, &heap, bytes) : state;
        }
    }
    return state;
}

const struct collector_operations parallel_collector = {.areas = parallel_areas,
                                                        .compaction = parallel_compaction};
