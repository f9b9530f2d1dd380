/* Shenandoah: equal regions, evacuated while the program runs. Dead objects stay where they are
 * until their region is chosen, also after their classes have been unloaded. */
#include "ddr/hotspot/gc/forwarding.h"

struct region_layout {
    struct vm_field heap;
    struct vm_field region_count;
    struct vm_field regions;
    struct vm_field state;
    struct vm_field bottom;
    struct vm_field top;
    struct vm_field end;
    int64_t uncommitted;
    int64_t empty;
    int64_t trash;
    int64_t humongous;
    int64_t pinned_humongous;
    int64_t continuation;
    int64_t chosen;
    int64_t pinned_chosen;
};

#define STATE(member, name)                                                                        \
    REQUIRED_CONSTANT(struct region_layout, member, "ShenandoahHeapRegion::" name)

static const struct layout_row rows[] = {
    REQUIRED_FIELD(struct region_layout, heap, "Universe::_collectedHeap"),
    REQUIRED_FIELD(struct region_layout, region_count, "ShenandoahHeap::_num_regions"),
    REQUIRED_FIELD(struct region_layout, regions, "ShenandoahHeap::_regions"),
    REQUIRED_FIELD(struct region_layout, state, "ShenandoahHeapRegion::_state"),
    REQUIRED_FIELD(struct region_layout, bottom, "ShenandoahHeapRegion::_bottom"),
    REQUIRED_FIELD(struct region_layout, top, "ShenandoahHeapRegion::_top"),
    REQUIRED_FIELD(struct region_layout, end, "ShenandoahHeapRegion::_end"),
    STATE(uncommitted, "_empty_uncommitted"),
    STATE(empty, "_empty_committed"),
    STATE(trash, "_trash"),
    STATE(humongous, "_humongous_start"),
    STATE(pinned_humongous, "_pinned_humongous_start"),
    STATE(continuation, "_humongous_cont"),
    STATE(chosen, "_cset"),
    STATE(pinned_chosen, "_pinned_cset"),
};

static void add_region(const struct region_layout *layout, int64_t state, struct heap_area area,
                       struct area_list *areas) {
    if (state == layout->continuation) {
        extend_humongous_area(areas, &area);
    } else if (state != layout->uncommitted) {
        area.kind = state == layout->empty || state == layout->trash ? AREA_FREE
                    : state == layout->humongous || state == layout->pinned_humongous
                        ? AREA_HUMONGOUS
                        : AREA_GENERAL;
        VECTOR_PUSH(areas, area);
    }
}

/* `evacuating` is set if any region is in the collection set. */
static struct error *read_regions(struct hotspot *hotspot, struct area_list *areas,
                                  bool *evacuating, struct notes *notes) {
    struct region_layout layout;
    TRY(LAYOUT_BIND(&hotspot->layout, rows, &layout));
    struct reader reader = hotspot_reader(hotspot);
    const uint64_t heap = reader_field(&reader, 0, layout.heap);
    const uint64_t count = reader_field(&reader, heap, layout.region_count);
    const uint8_t *slots =
        read_region_table(&reader, reader_field(&reader, heap, layout.regions), count);
    TRY(reader.error);
    for (uint64_t index = 0; index < count; index++) {
        const uint64_t region = load_u64(slots + index * sizeof(uint64_t));
        const int64_t state = (int64_t)reader_field(&reader, region, layout.state);
        struct heap_area area = {.keeps_dead_objects = true};
        area.start = reader_field(&reader, region, layout.bottom);
        area.top = reader_field(&reader, region, layout.top);
        area.end = reader_field(&reader, region, layout.end);
        area.is_not_evacuated = state != layout.chosen && state != layout.pinned_chosen;
        add_region(&layout, state, area, areas);
        *evacuating |= !area.is_not_evacuated;
        forgive_region(&reader, notes);
    }
    for (size_t index = 0; index < areas->count; index++) {
        areas->items[index].is_not_evacuated &= *evacuating;
    }
    return NULL;
}

static struct error *shenandoah_areas(struct hotspot *hotspot, struct area_list *areas,
                                      struct arena *arena, struct notes *notes) {
    (void)arena;
    bool evacuating = false;
    return read_regions(hotspot, areas, &evacuating, notes);
}

static struct error *shenandoah_prepare_references(struct hotspot *hotspot, struct notes *notes) {
    struct collected_heap heap;
    TRY(hotspot_collected_heap(hotspot, &heap));
    struct area_list areas = {0};
    bool evacuating = false;
    struct error *error = read_regions(hotspot, &areas, &evacuating, notes);
    VECTOR_FREE(&areas);
    return error == NULL && (evacuating || heap.in_pause) ? forwarding_start(hotspot, heap.high)
                                                          : error;
}

const struct collector_operations shenandoah_collector = {
    .areas = shenandoah_areas, .prepare_references = shenandoah_prepare_references};
