/* Parallel: the same four spaces as Serial, in structures of its own. */
#include "ddr/hotspot/gc/spaces.h"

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
    add_mutable_space(&spaces, old, "PSOldGen::_object_space", AREA_OLD);
    return spaces.reader.error;
}

const struct collector_operations parallel_collector = {.areas = parallel_areas,
                                                        .copies_lie_together = true};
