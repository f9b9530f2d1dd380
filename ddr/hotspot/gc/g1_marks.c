#include "ddr/hotspot/gc/g1_marks.h"

#include "core/base/bitmap.h"

enum {
    WORD = sizeof(uint64_t),
    /* How far into G1ConcurrentMark its bitmaps, and the pointers to them, are looked for. */
    MARKER_WORDS = 160,
};

/* A bitmap describes itself in these words. Its memory's address and its length in bits follow one
 * another somewhere from BITMAP_REST on. */
enum {
    BITMAP_HEAP_START,
    BITMAP_HEAP_WORDS,
    BITMAP_SHIFT,
    BITMAP_REST,
    BITMAP_WORDS = BITMAP_REST + 6,
};

struct probe {
    const struct hotspot *hotspot;
    const struct collected_heap *heap;
    const uint64_t *regions;
    struct heap_area *areas;
    size_t count;
    /* Until JDK 20 a marking fills a second bitmap, and regions have a boundary for each. */
    bool has_two_bitmaps;
};

static uint64_t size_of_type(const struct probe *probe, const char *names) {
    const struct layout_type *type = layout_type(&probe->hotspot->layout, names);
    return type != NULL ? smaller(type->size, UINT16_MAX) : 0;
}

static bool is_boundary(const struct probe *probe, uint64_t offset) {
    for (size_t index = 0; index < probe->count; index++) {
        uint64_t value = 0;
        if (probe->regions[index] != 0 &&
            (!memory_peek(probe->hotspot->memory, probe->regions[index] + offset, WORD, &value) ||
             value < probe->areas[index].start || value > probe->areas[index].end)) {
            return false;
        }
    }
    return true;
}

/* The offset in a region of the address below which marks count, or 0. The last member that
 * points into every region's own memory is `_parsable_bottom`, or `_next_top_at_mark_start` with
 * `_prev_top_at_mark_start` before it. */
static uint64_t find_boundary(const struct probe *probe) {
    const struct layout_field *top =
        layout_field(&probe->hotspot->layout, "G1HeapRegion::_top|HeapRegion::_top");
    uint64_t offset = size_of_type(probe, "G1HeapRegion|HeapRegion") / WORD * WORD;
    while (top != NULL && offset > top->offset + 2 * WORD) {
        offset -= WORD;
        if (is_boundary(probe, offset)) {
            return !probe->has_two_bitmaps             ? offset
                   : is_boundary(probe, offset - WORD) ? offset - WORD
                                                       : 0;
        }
    }
    return 0;
}

/* Whether a bitmap of the whole heap is described at `address`. */
static bool read_bitmap(const struct probe *probe, uint64_t address, uint64_t *map,
                        uint32_t *shift) {
    const uint8_t *words = memory_view(probe->hotspot->memory, address, BITMAP_WORDS * WORD);
    const uint64_t heap_words = (probe->heap->high - probe->heap->low) / WORD;
    if (words == NULL || load_u64(words + BITMAP_HEAP_START * WORD) != probe->heap->low ||
        load_u64(words + BITMAP_HEAP_WORDS * WORD) != heap_words) {
        return false;
    }
    const uint32_t word_shift = load_u32(words + BITMAP_SHIFT * WORD);
    for (size_t word = BITMAP_REST; word_shift < 8 && word + 1 < BITMAP_WORDS; word++) {
        if (load_u64(words + (word + 1) * WORD) == heap_words >> word_shift) {
            *map = load_u64(words + word * WORD);
            *shift = word_shift + 3;
            return true;
        }
    }
    return false;
}

/* A pointer to a bitmap leads to its description, or to a vtable pointer before that. */
static bool read_bitmap_through(const struct probe *probe, uint64_t slot, uint64_t *map,
                                uint32_t *shift) {
    uint64_t pointer = 0;
    return memory_peek(probe->hotspot->memory, slot, WORD, &pointer) &&
           (read_bitmap(probe, pointer, map, shift) ||
            read_bitmap(probe, pointer + WORD, map, shift));
}

/* The marker points at the finished bitmap and then at the other. Just before that, the second
 * bitmap may end with a pointer to itself. */
static bool read_finished_bitmap(const struct probe *probe, uint64_t slot, uint64_t *map,
                                 uint32_t *shift) {
    uint64_t next_map = 0;
    return read_bitmap_through(probe, slot + WORD, &next_map, shift) &&
           !read_bitmap_through(probe, slot + 2 * WORD, map, shift) &&
           read_bitmap_through(probe, slot, map, shift) && *map != next_map;
}

static bool find_bitmap_in(const struct probe *probe, uint64_t marker, uint64_t *map,
                           uint32_t *shift) {
    for (uint64_t slot = marker; slot - marker < MARKER_WORDS * WORD; slot += WORD) {
        if (probe->has_two_bitmaps ? read_finished_bitmap(probe, slot, map, shift)
                                   : read_bitmap(probe, slot, map, shift)) {
            return true;
        }
    }
    return false;
}

static bool find_bitmap(const struct probe *probe, uint64_t *map, uint32_t *shift) {
    const uint64_t size = size_of_type(probe, "G1CollectedHeap");
    for (uint64_t offset = 0; offset < size; offset += WORD) {
        uint64_t marker = 0;
        if (memory_peek(probe->hotspot->memory, probe->heap->address + offset, WORD, &marker) &&
            marker % WORD == 0 && memory_view(probe->hotspot->memory, marker, WORD) != NULL &&
            find_bitmap_in(probe, marker, map, shift)) {
            return true;
        }
    }
    return false;
}

/* Returns whether any of the area's objects is marked. */
static bool attach_marks(const struct probe *probe, struct heap_area *area, uint64_t boundary,
                         uint64_t map, uint32_t shift) {
    const uint64_t bytes = bitmap_words((boundary - area->start) >> shift) * WORD;
    const uint8_t *bits = memory_view(probe->hotspot->memory,
                                      map + ((area->start - probe->heap->low) >> shift) / 8, bytes);
    if (bits == NULL) {
        return false;
    }
    area->marks = (struct object_marks){bits, area->start, boundary, shift};
    area->keeps_dead_objects = false;
    for (uint64_t offset = 0; offset < bytes; offset += WORD) {
        if (load_u64(bits + offset) != 0) {
            return true;
        }
    }
    return false;
}

void g1_attach_marks(const struct hotspot *hotspot, const struct collected_heap *heap,
                     const uint64_t *regions, struct heap_area *areas, size_t count) {
    const struct probe probe = {hotspot, heap,  regions,
                                areas,   count, hotspot->features.g1_has_two_bitmaps};
    const uint64_t boundary_offset = find_boundary(&probe);
    uint64_t map = 0;
    uint32_t shift = 0;
    /* A full collection reuses the only bitmap, and may not have finished with it. */
    const bool usable = boundary_offset != 0 && (probe.has_two_bitmaps || !heap->in_pause) &&
                        find_bitmap(&probe, &map, &shift);
    bool any_marked = false;
    for (size_t index = 0; index < count; index++) {
        struct heap_area *area = &areas[index];
        uint64_t boundary = area->top;
        if (regions[index] != 0 && boundary_offset != 0) {
            memory_peek(hotspot->memory, regions[index] + boundary_offset, WORD, &boundary);
        }
        boundary = smaller(boundary, area->top);
        if (regions[index] != 0 && boundary > area->start) {
            area->keeps_dead_objects = true;
            any_marked |= usable && attach_marks(&probe, area, boundary, map, shift);
        }
    }
    /* A bitmap by which nothing at all is alive is not the one that was wanted. */
    for (size_t index = 0; !any_marked && index < count; index++) {
        areas[index].keeps_dead_objects |= areas[index].marks.bits != NULL;
        areas[index].marks = (struct object_marks){0};
    }
}
