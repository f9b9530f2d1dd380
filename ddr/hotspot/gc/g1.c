/* G1: a table of equal regions, each filled from its bottom to its top. */
#include "ddr/hotspot/gc/g1_marks.h"

struct region_layout {
    struct vm_field manager;
    struct vm_field table;
    struct vm_field table_base;
    struct vm_field table_length;
    struct vm_field region_bytes;
    struct vm_field bottom;
    struct vm_field top;
    struct vm_field end;
    struct vm_field type;
    struct vm_field tag;
    int64_t free_tag;
    int64_t eden_tag;
    int64_t survivor_tag;
    int64_t humongous_tag;
    int64_t continuation_tag;
    int64_t archive_mask;
};

#define EITHER(name) "G1" name "|" name
#define TAG(member, name)                                                                          \
    OPTIONAL_CONSTANT(struct region_layout, member, EITHER("HeapRegionType::" name))

static const struct layout_row rows[] = {
    REQUIRED_FIELD(struct region_layout, manager, "G1CollectedHeap::_hrm"),
    REQUIRED_FIELD(struct region_layout, table, EITHER("HeapRegionManager::_regions")),
    REQUIRED_FIELD(struct region_layout, table_base, "G1HeapRegionTable::_base"),
    REQUIRED_FIELD(struct region_layout, table_length, "G1HeapRegionTable::_length"),
    REQUIRED_FIELD(struct region_layout, region_bytes, EITHER("HeapRegion::GrainBytes")),
    REQUIRED_FIELD(struct region_layout, bottom, EITHER("HeapRegion::_bottom")),
    REQUIRED_FIELD(struct region_layout, top, EITHER("HeapRegion::_top")),
    REQUIRED_FIELD(struct region_layout, end, EITHER("HeapRegion::_end")),
    OPTIONAL_FIELD(struct region_layout, type, EITHER("HeapRegion::_type")),
    OPTIONAL_FIELD(struct region_layout, tag, EITHER("HeapRegionType::_tag")),
    TAG(free_tag, "FreeTag"),
    TAG(eden_tag, "EdenTag"),
    TAG(survivor_tag, "SurvTag"),
    TAG(humongous_tag, "StartsHumongousTag"),
    TAG(continuation_tag, "ContinuesHumongousTag"),
    TAG(archive_mask, "ArchiveMask"),
};

struct region_reader {
    struct region_layout layout;
    struct reader reader;
    uint64_t region_bytes;
    struct area_list *areas;
    struct address_list regions; /* for g1_attach_marks */
};

static enum area_kind kind_of_tag(const struct region_layout *layout, int64_t tag) {
    return tag == layout->free_tag        ? AREA_FREE
           : tag == layout->eden_tag      ? AREA_EDEN
           : tag == layout->survivor_tag  ? AREA_SURVIVOR
           : tag == layout->humongous_tag ? AREA_HUMONGOUS
                                          : AREA_OLD;
}

static void add_region(struct region_reader *regions, uint64_t region) {
    const struct region_layout *layout = &regions->layout;
    struct reader *reader = &regions->reader;
    struct area_list *areas = regions->areas;
    struct heap_area area = {0};
    area.start = reader_field(reader, region, layout->bottom);
    area.top = reader_field(reader, region, layout->top);
    area.end = reader_field(reader, region, layout->end);
    bool archived = false;
    if (vm_field_exists(layout->type)) {
        const int64_t tag =
            (int64_t)reader_field(reader, region + layout->type.offset, layout->tag);
        if (tag == layout->continuation_tag) {
            extend_humongous_area(areas, &area);
            return;
        }
        area.kind = kind_of_tag(layout, tag);
        /* A collection begins by calling the last one's survivor regions eden. */
        area.is_to_space = area.kind == AREA_SURVIVOR;
        archived = layout->archive_mask != LAYOUT_ABSENT && (tag & layout->archive_mask) != 0;
    } else if (areas->count > 0 && area.start < areas->items[areas->count - 1].end) {
        /* A VM that exports no types stretches a humongous object's first region over the rest. */
        return;
    } else {
        area.kind = area.top == area.start                          ? AREA_FREE
                    : area.end - area.start > regions->region_bytes ? AREA_HUMONGOUS
                                                                    : AREA_GENERAL;
    }
    /* A region that was given back to the system stays in the table. */
    if (area.kind != AREA_FREE || memory_view(reader->memory, area.start, 1) != NULL) {
        VECTOR_PUSH(areas, area);
        /* Marking passes over objects that were mapped from the class data archive. */
        VECTOR_PUSH(&regions->regions, archived || area.kind == AREA_FREE ? 0 : region);
    }
}

static struct error *g1_areas(struct hotspot *hotspot, struct area_list *areas, struct arena *arena,
                              struct notes *notes) {
    (void)arena;
    struct region_reader regions = {.reader = hotspot_reader(hotspot), .areas = areas};
    const struct region_layout *layout = &regions.layout;
    struct reader *reader = &regions.reader;
    struct collected_heap heap;
    TRY(LAYOUT_BIND(&hotspot->layout, rows, &regions.layout));
    TRY(hotspot_collected_heap(hotspot, &heap));
    const uint64_t table = heap.address + layout->manager.offset + layout->table.offset;
    const uint64_t base = reader_field(reader, table, layout->table_base);
    const uint64_t count = reader_field(reader, table, layout->table_length);
    regions.region_bytes = reader_field(reader, 0, layout->region_bytes);
    const uint8_t *slots = read_region_table(reader, base, count);
    TRY(reader->error);
    for (uint64_t index = 0; index < count; index++) {
        const uint64_t region = load_u64(slots + index * sizeof(uint64_t));
        if (region != 0) {
            add_region(&regions, region);
            forgive_region(reader, notes);
        }
    }
    g1_attach_marks(hotspot, &heap, regions.regions.items, areas->items, regions.regions.count);
    VECTOR_FREE(&regions.regions);
    return NULL;
}

const struct collector_operations g1_collector = {.areas = g1_areas};
