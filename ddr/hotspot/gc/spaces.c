#include "ddr/hotspot/gc/spaces.h"

void add_contiguous_space(struct space_reader *spaces, uint64_t space, enum area_kind kind) {
    struct heap_area area = {.kind = kind};
    area.start = space_field(spaces, space, "ContiguousSpace::_bottom");
    area.top = space_field(spaces, space, "ContiguousSpace::_top");
    area.end = space_field(spaces, space, "ContiguousSpace::_end");
    VECTOR_PUSH(spaces->areas, area);
}

uint64_t read_generation(struct space_reader *spaces, uint32_t level) {
    const uint64_t heap = space_field(spaces, 0, "Universe::_collectedHeap");
    const struct layout_field *array = layout_field(spaces->layout, "GenCollectedHeap::_gens");
    if (array != NULL) {
        return reader_word(&spaces->reader, heap + array->offset + level * sizeof(uint64_t));
    }
    return space_field(spaces, heap,
                       level == 0 ? "SerialHeap::_young_gen|GenCollectedHeap::_young_gen"
                                  : "SerialHeap::_old_gen|GenCollectedHeap::_old_gen");
}

void add_young_generation(struct space_reader *spaces) {
    const uint64_t young = read_generation(spaces, 0);
    add_contiguous_space(spaces, space_field(spaces, young, "DefNewGeneration::_eden_space"),
                         AREA_EDEN);
    add_contiguous_space(spaces, space_field(spaces, young, "DefNewGeneration::_from_space"),
                         AREA_SURVIVOR);
    add_contiguous_space(spaces, space_field(spaces, young, "DefNewGeneration::_to_space"),
                         AREA_SURVIVOR);
    spaces->areas->items[spaces->areas->count - 1].is_to_space = true;
}
