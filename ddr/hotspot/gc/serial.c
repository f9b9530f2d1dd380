/* Serial: eden, two survivor spaces and the old space, each contiguous. */
#include "ddr/hotspot/gc/spaces.h"

static struct error *serial_areas(struct hotspot *hotspot, struct area_list *areas,
                                  struct arena *arena, struct notes *notes) {
    (void)arena, (void)notes;
    struct space_reader spaces = space_reader_of(hotspot, areas);
    add_young_generation(&spaces);
    const uint64_t old = read_generation(&spaces, 1);
    add_contiguous_space(&spaces, space_field(&spaces, old, "TenuredGeneration::_the_space"),
                         AREA_OLD);
    return spaces.reader.error;
}

const struct collector_operations serial_collector = {
    .areas = serial_areas,
};
