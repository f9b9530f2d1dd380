/* ZGC's pages. */
#include "ddr/hotspot/gc/z_heap.h"

enum {
    PAGE_TYPE_LARGE = 2
};

static struct error *add_page(const struct hotspot *hotspot, const struct z_heap *heap,
                              uint64_t page, uint64_t *offset, struct area_list *areas) {
    const struct z_layout *layout = &heap->layout;
    const uint64_t start = *offset;
    do {
        *offset += UINT64_C(1) << Z_GRANULE_SHIFT;
    } while (*offset <= heap->offset_mask && z_page_at(heap, *offset) == page);
    struct reader reader = hotspot_reader(hotspot);
    const uint64_t type = reader_unsigned(&reader, page + layout->page_type.offset, 1);
    const uint64_t top =
        vm_field_exists(layout->page_top) ? reader_field(&reader, page, layout->page_top) : *offset;
    if (reader_word(&reader, page + layout->page_range.offset) != start || top < start ||
        top > *offset) {
        reader_fail(&reader, error_at(ERROR_DAMAGED, page, "its bounds are impossible"));
    }
    TRY(reader.error);
    VECTOR_PUSH(areas, (struct heap_area){
                           .start = heap->base + start,
                           .top = heap->base + top,
                           .end = heap->base + *offset,
                           .kind = type == PAGE_TYPE_LARGE ? AREA_HUMONGOUS : AREA_GENERAL,
                       });
    return NULL;
}

/* The page table covers terabytes, so only what was mapped and could be read is looked up. */
static struct error *list_areas(struct hotspot *hotspot, struct area_list *areas,
                                struct arena *arena, struct notes *notes) {
    const struct z_heap *heap = z_heap_of(hotspot);
    uint64_t offset = 0;
    for (size_t index = 0; index < hotspot->memory->segments.count; index++) {
        const struct segment *segment = &hotspot->memory->segments.items[index];
        if (segment->start - heap->base > heap->offset_mask || segment->permissions == 0) {
            continue;
        }
        offset = larger(offset, align_up(segment->start - heap->base, 1 << Z_GRANULE_SHIFT));
        while (offset < segment->end - heap->base && offset <= heap->offset_mask) {
            const uint64_t page = z_page_at(heap, offset);
            if (page == 0) {
                offset += UINT64_C(1) << Z_GRANULE_SHIFT;
            } else {
                TRY(notes_absorb(notes, add_page(hotspot, heap, page, &offset, areas),
                                 "a page of the heap is left out"));
            }
        }
    }
    return z_find_objects(hotspot, areas, arena, notes);
}

const struct collector_operations z_collector = {
    .areas = list_areas,
    .prepare_references = z_prepare_references,
};
