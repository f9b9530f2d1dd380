/* CMS: Serial's young generation, and an old space in which objects lie among free chunks. */
#include "ddr/hotspot/gc/forwarding.h"
#include "ddr/hotspot/gc/spaces.h"

struct chunk_layout {
    struct vm_field space;
    struct vm_field linear_block;
    struct vm_field linear_words;
    struct vm_field chunk_words;
    struct vm_field chunk_previous;
    int64_t chunk_bytes;
    int64_t free_shift;
    int64_t size_shift;
};

static const struct layout_row rows[] = {
    REQUIRED_FIELD(struct chunk_layout, space, "ConcurrentMarkSweepGeneration::_cmsSpace"),
    REQUIRED_FIELD(struct chunk_layout, linear_block,
                   "CompactibleFreeListSpace::_smallLinearAllocBlock"),
    REQUIRED_FIELD(struct chunk_layout, linear_words, "LinearAllocBlock::_word_size"),
    REQUIRED_FIELD(struct chunk_layout, chunk_words, "FreeChunk::_size"),
    REQUIRED_FIELD(struct chunk_layout, chunk_previous, "FreeChunk::_prev"),
    REQUIRED_SIZE(struct chunk_layout, chunk_bytes, "FreeChunk"),
    REQUIRED_CONSTANT(struct chunk_layout, free_shift, "markOopDesc::cms_shift"),
    REQUIRED_CONSTANT(struct chunk_layout, size_shift, "markOopDesc::size_shift"),
};

struct free_list_space {
    const struct hotspot *hotspot;
    struct chunk_layout layout;
    /* The block from which small promotions are cut. It has no header. */
    uint64_t linear_start;
    uint64_t linear_bytes;
};

/* The size of the free chunk at `address`, or 0. */
static uint64_t free_bytes_at(const struct free_list_space *space, uint64_t address) {
    const struct chunk_layout *layout = &space->layout;
    uint64_t first = 0;
    uint64_t previous = 0;
    if (address == space->linear_start && space->linear_bytes > 0) {
        return space->linear_bytes;
    }
    if (!memory_peek(space->hotspot->memory, address + layout->chunk_words.offset, 8, &first)) {
        return 0;
    }
    if (space->hotspot->format.reference_bytes == sizeof(uint64_t)) {
        /* The link that lies where an object has its class is odd. */
        memory_peek(space->hotspot->memory, address + layout->chunk_previous.offset, 8, &previous);
        return previous % 2 == 1 ? first * sizeof(uint64_t) : 0;
    }
    /* A compressed class may be odd, so the size goes into an unlocked mark with a flag. */
    const bool is_free =
        first % 8 == MARK_UNLOCKED && (first >> (layout->free_shift & 63)) % 2 == 1;
    return is_free ? (first >> (layout->size_shift & 63)) * sizeof(uint64_t) : 0;
}

static uint64_t skip_free_chunks(const struct heap_area *area, uint64_t address) {
    while (address < area->top) {
        const uint64_t bytes = free_bytes_at(area->state, address);
        if (bytes == 0 || bytes > area->top - address) {
            return address;
        }
        address += bytes;
    }
    return area->top;
}

static struct error *read_old_space(struct hotspot *hotspot, struct free_list_space *space,
                                    struct heap_area *area) {
    const struct chunk_layout *layout = &space->layout;
    *space = (struct free_list_space){.hotspot = hotspot};
    TRY(LAYOUT_BIND(&hotspot->layout, rows, &space->layout));
    struct space_reader spaces = space_reader_of(hotspot, NULL);
    const uint64_t address =
        reader_field(&spaces.reader, read_generation(&spaces, 1), layout->space);
    /* The block's pointer is not exported, but is all that lies before its size. */
    const uint64_t block = address + layout->linear_block.offset;
    space->linear_start = reader_word(&spaces.reader, block);
    space->linear_bytes =
        sizeof(uint64_t) * reader_field(&spaces.reader, block, layout->linear_words);
    *area = (struct heap_area){
        .kind = AREA_OLD,
        .keeps_dead_objects = true,
        .smallest_block =
            (uint32_t)align_up((uint8_t)layout->chunk_bytes, hotspot->format.alignment),
        .next_object = skip_free_chunks,
        .state = space,
    };
    area->start = space_field(&spaces, address, "Space::_bottom");
    area->top = area->end = space_field(&spaces, address, "Space::_end");
    return spaces.reader.error;
}

static struct error *cms_areas(struct hotspot *hotspot, struct area_list *areas,
                               struct arena *arena, struct notes *notes) {
    (void)notes;
    struct heap_area old;
    TRY(read_old_space(hotspot, arena_allocate(arena, 1, sizeof(struct free_list_space)), &old));
    VECTOR_PUSH(areas, old);
    struct space_reader spaces = space_reader_of(hotspot, areas);
    add_young_generation(&spaces);
    return spaces.reader.error;
}

/* Promoted objects are chained through their marks, which then look forwarded. */
static struct error *cms_prepare_references(struct hotspot *hotspot, struct notes *notes) {
    (void)notes;
    struct collected_heap heap;
    struct free_list_space space;
    struct heap_area old;
    TRY(hotspot_collected_heap(hotspot, &heap));
    if (!heap.in_pause) {
        return NULL;
    }
    TRY(read_old_space(hotspot, &space, &old));
    return forwarding_start(hotspot, old.start);
}

const struct collector_operations cms_collector = {.areas = cms_areas,
                                                   .prepare_references = cms_prepare_references};
