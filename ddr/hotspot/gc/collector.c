#include "ddr/hotspot/gc/collector.h"

#include "core/base/limits.h"
#include "ddr/hotspot/salvage/salvage.h"

struct error *hotspot_collector(const struct hotspot *hotspot,
                                const struct collector_operations **collector) {
    static const struct collector_operations *const collectors[] = {
        [COLLECTOR_SERIAL] = &serial_collector,
        [COLLECTOR_PARALLEL] = &parallel_collector,
        [COLLECTOR_G1] = &g1_collector,
        [COLLECTOR_CMS] = &cms_collector,
        [COLLECTOR_SHENANDOAH] = &shenandoah_collector,
        [COLLECTOR_EPSILON] = &epsilon_collector,
        [COLLECTOR_Z] = &z_collector,
    };
    *collector = hotspot->salvaged ? &salvage_collector : collectors[hotspot->collector];
    if (*collector == NULL) {
        return error_create(ERROR_UNSUPPORTED, "the heap of this VM's collector (%s) is not read",
                            collector_name(hotspot->collector));
    }
    return NULL;
}

const uint8_t *read_region_table(struct reader *reader, uint64_t address, uint64_t count) {
    if (count > LIMIT_HEAP_REGIONS) {
        reader_fail(reader, error_at(ERROR_DAMAGED, address, "the heap has too many regions"));
    }
    return reader_view(reader, address, count * sizeof(uint64_t));
}

void forgive_region(struct reader *reader, struct notes *notes) {
    if (!succeeded(reader->error)) {
        notes_gap(notes, "the collector's record of some regions cannot be read: their objects are "
                         "not counted");
    }
    reader->error = NULL;
}

void extend_humongous_area(struct area_list *areas, const struct heap_area *region) {
    struct heap_area *last = areas->count > 0 ? &areas->items[areas->count - 1] : NULL;
    if (last != NULL && last->kind == AREA_HUMONGOUS && last->end == region->start) {
        last->top = region->top;
        last->end = region->end;
    }
}

struct heap_layout {
    struct vm_field heap;
    struct vm_field reserved;
    struct vm_field start;
    struct vm_field words;
    struct vm_field in_pause;
};

static const struct layout_row rows[] = {
    REQUIRED_FIELD(struct heap_layout, heap, "Universe::_collectedHeap"),
    REQUIRED_FIELD(struct heap_layout, reserved, "CollectedHeap::_reserved"),
    REQUIRED_FIELD(struct heap_layout, start, "MemRegion::_start"),
    REQUIRED_FIELD(struct heap_layout, words, "MemRegion::_word_size"),
    REQUIRED_FIELD(struct heap_layout, in_pause,
                   "CollectedHeap::_is_stw_gc_active|CollectedHeap::_is_gc_active"),
};

struct error *hotspot_collected_heap(const struct hotspot *hotspot, struct collected_heap *heap) {
    struct heap_layout layout;
    *heap = (struct collected_heap){0};
    TRY(LAYOUT_BIND(&hotspot->layout, rows, &layout));
    struct reader reader = hotspot_reader(hotspot);
    heap->address = reader_field(&reader, 0, layout.heap);
    const uint64_t reserved = heap->address + layout.reserved.offset;
    heap->low = reader_field(&reader, reserved, layout.start);
    heap->high = heap->low + sizeof(uint64_t) * reader_field(&reader, reserved, layout.words);
    heap->in_pause = reader_field(&reader, heap->address, layout.in_pause) != 0;
    return error_context(reader.error, "the collector's own structure");
}
