/* Epsilon: one contiguous space, which is never collected. */
#include "ddr/hotspot/gc/spaces.h"

static struct error *epsilon_areas(struct hotspot *hotspot, struct area_list *areas,
                                   struct arena *arena, struct notes *notes) {
    (void)arena, (void)notes;
    struct space_reader spaces = space_reader_of(hotspot, areas);
    const uint64_t heap = space_field(&spaces, 0, "Universe::_collectedHeap");
    add_contiguous_space(&spaces, space_field(&spaces, heap, "EpsilonHeap::_space"), AREA_GENERAL);
    return spaces.reader.error;
}

const struct collector_operations epsilon_collector = {.areas = epsilon_areas};
