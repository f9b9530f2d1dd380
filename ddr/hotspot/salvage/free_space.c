/* The parts of a salvaged heap that are not in use. A collector does not clear what it frees, so
 * they are full of stale copies of objects. The variables that lead to its records were cut off,
 * but the records lie in the C heap, and are found by how their fields fit together.
 *
 * The structures are those of g1BiasedArray.hpp, heapRegion.hpp, defNewGeneration.hpp,
 * psYoungGen.hpp and threadLocalAllocBuffer.hpp. */
#include <string.h>

#include "core/base/progress.h"
#include "ddr/hotspot/salvage/salvage.h"

enum {
    WORD = sizeof(uint64_t),
    PAGE_BYTES = 4096,
    LEAST_REGION_SHIFT = 19,
    LARGEST_REGION_SHIFT = 29,
    MOST_REGIONS = 1 << 24,
    YOUNG_SPACES = 3,
    MOST_RESERVE_BYTES = 2048,
};

struct space_layout {
    struct vm_field bottom, top, end;
};

struct g1_layout {
    struct vm_field base, length, biased_base, bias, shift;
    struct space_layout region;
};

/* Serial's and Parallel's. */
struct generations_layout {
    struct vm_field young[YOUNG_SPACES];
    struct vm_field old_space;
    struct vm_field old_low;       /* where the old generation says that it begins: in itself, */
    struct vm_field virtual_space; /* or else in what this points at */
    struct space_layout space;
};

struct tlab_layout {
    struct vm_field in_thread, start, top, end;
};

#define G1_FIELD(member, name) REQUIRED_FIELD(struct g1_layout, member, name)
#define GENERATION_FIELD(member, name) REQUIRED_FIELD(struct generations_layout, member, name)

static const struct layout_row g1_rows[] = {
    G1_FIELD(base, "G1HeapRegionTable::_base"),
    G1_FIELD(length, "G1HeapRegionTable::_length"),
    G1_FIELD(biased_base, "G1HeapRegionTable::_biased_base"),
    G1_FIELD(bias, "G1HeapRegionTable::_bias"),
    G1_FIELD(shift, "G1HeapRegionTable::_shift_by"),
    G1_FIELD(region.bottom, "G1HeapRegion::_bottom|HeapRegion::_bottom"),
    G1_FIELD(region.top, "G1HeapRegion::_top|HeapRegion::_top"),
    G1_FIELD(region.end, "G1HeapRegion::_end|HeapRegion::_end"),
};

static const struct layout_row serial_rows[] = {
    GENERATION_FIELD(young[0], "DefNewGeneration::_eden_space"),
    GENERATION_FIELD(young[1], "DefNewGeneration::_from_space"),
    GENERATION_FIELD(young[2], "DefNewGeneration::_to_space"),
    GENERATION_FIELD(old_space, "TenuredGeneration::_the_space"),
    GENERATION_FIELD(old_low, "Generation::_reserved"),
    GENERATION_FIELD(space.bottom, "ContiguousSpace::_bottom"),
    GENERATION_FIELD(space.top, "ContiguousSpace::_top"),
    GENERATION_FIELD(space.end, "ContiguousSpace::_end"),
};

static const struct layout_row parallel_rows[] = {
    GENERATION_FIELD(young[0], "PSYoungGen::_eden_space"),
    GENERATION_FIELD(young[1], "PSYoungGen::_from_space"),
    GENERATION_FIELD(young[2], "PSYoungGen::_to_space"),
    GENERATION_FIELD(old_space, "PSOldGen::_object_space"),
    GENERATION_FIELD(virtual_space, "PSOldGen::_virtual_space"),
    GENERATION_FIELD(old_low, "PSVirtualSpace::_reserved_low_addr"),
    GENERATION_FIELD(space.bottom, "MutableSpace::_bottom"),
    GENERATION_FIELD(space.top, "MutableSpace::_top"),
    GENERATION_FIELD(space.end, "MutableSpace::_end"),
};

static const struct layout_row tlab_rows[] = {
    REQUIRED_FIELD(struct tlab_layout, in_thread, "Thread::_tlab"),
    REQUIRED_FIELD(struct tlab_layout, start, "ThreadLocalAllocBuffer::_start"),
    REQUIRED_FIELD(struct tlab_layout, top, "ThreadLocalAllocBuffer::_top"),
    REQUIRED_FIELD(struct tlab_layout, end, "ThreadLocalAllocBuffer::_end"),
};

struct free_search {
    const struct hotspot *hotspot;
    const struct segment *segment; /* that is being searched */
    uint64_t heap_low;
    uint64_t heap_high;
    struct g1_layout g1;
    struct generations_layout serial;
    struct generations_layout parallel;
    struct tlab_layout tlab;
    struct area_list *spaces;
    uint32_t heaps_found;
};

/* 0 if it lies outside the segment, which fits no structure that is looked for. */
static uint64_t nearby(const struct free_search *search, uint64_t base, struct vm_field field) {
    const struct segment *segment = search->segment;
    const uint64_t address = base + field.offset;
    return address >= segment->start && address <= segment->end - WORD
               ? load_u64(segment->bytes + (address - segment->start))
               : 0;
}

static bool read_space(const struct free_search *search, const struct space_layout *layout,
                       uint64_t address, struct heap_area *space) {
    const struct memory *memory = search->hotspot->memory;
    return address != 0 && address % WORD == 0 &&
           memory_peek(memory, address + layout->bottom.offset, WORD, &space->start) &&
           memory_peek(memory, address + layout->top.offset, WORD, &space->top) &&
           memory_peek(memory, address + layout->end.offset, WORD, &space->end) &&
           space->start != 0 && space->start <= space->top && space->top <= space->end &&
           space->start < space->end && (space->start | space->end) % PAGE_BYTES == 0 &&
           space->top % WORD == 0;
}

static bool touches_heap(const struct free_search *search, uint64_t low, uint64_t high) {
    return low < search->heap_high && high > search->heap_low;
}

/* The table records its base twice, and each region lies where its place in the table says. */
static bool add_g1_regions(struct free_search *search, uint64_t table) {
    const struct g1_layout *layout = &search->g1;
    const uint64_t shift = (uint32_t)nearby(search, table, layout->shift);
    if (shift < LEAST_REGION_SHIFT || shift > LARGEST_REGION_SHIFT) {
        return false;
    }
    const uint64_t base = nearby(search, table, layout->base);
    const uint64_t bias = nearby(search, table, layout->bias);
    const uint64_t length = nearby(search, table, layout->length);
    const bool fits = length <= MOST_REGIONS &&
                      nearby(search, table, layout->biased_base) == base - bias * WORD &&
                      touches_heap(search, bias << shift, (bias + length) << shift);
    const uint8_t *slots = fits ? memory_view(search->hotspot->memory, base, length * WORD) : NULL;
    const size_t before = search->spaces->count;
    for (uint64_t index = 0; slots != NULL && index < length; index++) {
        const uint64_t address = load_u64(slots + index * WORD);
        struct heap_area region = {0};
        if (address == 0) {
            continue;
        }
        if (!read_space(search, &layout->region, address, &region) ||
            region.start != (bias + index) << shift) {
            search->spaces->count = before;
            return false;
        }
        /* In JDK 8, a humongous object's first region is stretched over its others. */
        if (search->spaces->count == before ||
            region.start >= search->spaces->items[search->spaces->count - 1].end) {
            VECTOR_PUSH(search->spaces, region);
        }
    }
    return search->spaces->count > before;
}

/* Eden and the survivor spaces are disjoint; Parallel may leave gaps between them. */
static bool read_young(const struct free_search *search, const struct generations_layout *layout,
                       uint64_t generation, struct heap_area *spaces) {
    uint64_t addresses[YOUNG_SPACES];
    for (size_t index = 0; index < YOUNG_SPACES; index++) {
        addresses[index] = nearby(search, generation, layout->young[index]);
        if (addresses[index] < search->segment->start || addresses[index] >= search->segment->end) {
            return false;
        }
    }
    for (size_t index = 0; index < YOUNG_SPACES; index++) {
        if (!read_space(search, &layout->space, addresses[index], &spaces[index])) {
            return false;
        }
        for (size_t other = 0; other < index; other++) {
            if (spaces[other].start < spaces[index].end &&
                spaces[index].start < spaces[other].end) {
                return false;
            }
        }
    }
    return touches_heap(search, spaces[0].start, spaces[0].end);
}

/* The same thread made it just after the young one, so it is in the same segment. */
static bool find_old(const struct free_search *search, const struct generations_layout *layout,
                     const struct heap_area *young, struct heap_area *old) {
    const uint64_t young_low = smaller(young[0].start, smaller(young[1].start, young[2].start));
    const uint64_t young_high = larger(young[0].end, larger(young[1].end, young[2].end));
    uint32_t found = 0;
    for (uint64_t place = search->segment->start; place < search->segment->end; place += WORD) {
        const uint64_t owner = vm_field_exists(layout->virtual_space)
                                   ? nearby(search, place, layout->virtual_space)
                                   : place;
        const uint64_t low = nearby(search, owner, layout->old_low);
        struct heap_area space = {0};
        if (low != 0 && low % PAGE_BYTES == 0 &&
            read_space(search, &layout->space, nearby(search, place, layout->old_space), &space) &&
            space.start == low &&
            (space.top == space.start || touches_heap(search, space.start, space.top)) &&
            (space.end <= young_low || space.start >= young_high)) {
            found += space.start != old->start || space.top != old->top;
            *old = space;
        }
    }
    return found == 1;
}

static bool add_generations(struct free_search *search, const struct generations_layout *layout,
                            uint64_t young) {
    struct heap_area spaces[YOUNG_SPACES + 1] = {0};
    if (!read_young(search, layout, young, spaces) ||
        !find_old(search, layout, spaces, &spaces[YOUNG_SPACES])) {
        return false;
    }
    for (size_t index = 0; index < COUNT_OF(spaces); index++) {
        VECTOR_PUSH(search->spaces, spaces[index]);
    }
    return true;
}

/* A TLAB lies in a Thread, which begins with a pointer to its C++ vtable in libjvm. */
static void add_tlab(struct free_search *search, uint64_t thread, struct area_list *tlabs) {
    const uint64_t tlab = thread + search->tlab.in_thread.offset;
    const struct heap_area buffer = {.start = nearby(search, tlab, search->tlab.start),
                                     .top = nearby(search, tlab, search->tlab.top),
                                     .end = nearby(search, tlab, search->tlab.end)};
    if (buffer.start < search->heap_low || buffer.start > buffer.top || buffer.top >= buffer.end ||
        buffer.end > search->heap_high || (buffer.start | buffer.top | buffer.end) % WORD != 0) {
        return;
    }
    struct process *process = search->hotspot->process;
    const struct module *library = module_at(process, nearby(search, thread, (struct vm_field){0}));
    if (library != NULL && library == module_named(process, "libjvm.so")) {
        VECTOR_PUSH(tlabs, buffer);
    }
}

/* Leaves the layout empty if this build lacks the collector. */
static void bind_or_clear(const struct hotspot *hotspot, const struct layout_row *rows,
                          size_t count, void *layout, size_t bytes) {
    if (!succeeded(layout_bind(&hotspot->layout, rows, count, layout))) {
        memset(layout, 0, bytes);
    }
}

#define BIND_OR_CLEAR(hotspot, rows, layout)                                                       \
    bind_or_clear(hotspot, rows, COUNT_OF(rows), &(layout), sizeof(layout))

static void search_segment(struct free_search *search, struct area_list *tlabs) {
    for (uint64_t place = search->segment->start; place < search->segment->end; place += WORD) {
        search->heaps_found +=
            (vm_field_exists(search->g1.base) && add_g1_regions(search, place)) ||
            (vm_field_exists(search->serial.old_space) &&
             add_generations(search, &search->serial, place)) ||
            (vm_field_exists(search->parallel.old_space) &&
             add_generations(search, &search->parallel, place));
        if (vm_field_exists(search->tlab.top)) {
            add_tlab(search, place, tlabs);
        }
    }
}

static const struct heap_area *space_using(const struct area_list *spaces, size_t count,
                                           const struct heap_area *tlab) {
    for (size_t index = 0; index < count; index++) {
        if (spaces->items[index].start <= tlab->start && tlab->end <= spaces->items[index].top) {
            return &spaces->items[index];
        }
    }
    return NULL;
}

/* Every TLAB has the same room beyond its `end`, for a filler and for prefetching. The variable
 * with its size is cut off, but the TLAB that was claimed last shows it, by its space's top. */
static uint64_t tlab_reserve(const struct area_list *spaces, const struct area_list *tlabs) {
    uint64_t least = UINT64_MAX;
    for (size_t number = 0; number < tlabs->count; number++) {
        const struct heap_area *space = space_using(spaces, spaces->count, &tlabs->items[number]);
        least = space != NULL ? smaller(least, space->top - tlabs->items[number].end) : least;
    }
    return least <= MOST_RESERVE_BYTES ? least : 0;
}

/* A TLAB counts only if it lies in the used part of one space. */
static void add_tlabs_in_use(struct area_list *spaces, const struct area_list *tlabs) {
    const size_t space_count = spaces->count;
    const uint64_t reserve = tlab_reserve(spaces, tlabs);
    for (size_t number = 0; number < tlabs->count; number++) {
        struct heap_area tlab = tlabs->items[number];
        if (space_using(spaces, space_count, &tlab) != NULL) {
            tlab.end += reserve;
            VECTOR_PUSH(spaces, tlab);
        }
    }
}

struct error *salvage_free_space(const struct hotspot *hotspot, const struct area_list *mappings,
                                 struct area_list *spaces) {
    struct free_search search = {.hotspot = hotspot, .spaces = spaces};
    if (mappings->count == 0) {
        return NULL;
    }
    search.heap_low = mappings->items[0].start;
    search.heap_high = mappings->items[mappings->count - 1].end;
    BIND_OR_CLEAR(hotspot, g1_rows, search.g1);
    BIND_OR_CLEAR(hotspot, serial_rows, search.serial);
    BIND_OR_CLEAR(hotspot, parallel_rows, search.parallel);
    BIND_OR_CLEAR(hotspot, tlab_rows, search.tlab);
    struct area_list tlabs = {0};
    size_t mapping = 0;
    for (size_t index = 0; index < hotspot->memory->segments.count && !progress_cancelled();
         index++) {
        search.segment = &hotspot->memory->segments.items[index];
        if (mapping < mappings->count && mappings->items[mapping].start == search.segment->start) {
            mapping++;
        } else if (search.segment->state == SEGMENT_PRESENT && search.segment->start % WORD == 0 &&
                   search.segment->end - search.segment->start >= PAGE_BYTES) {
            search_segment(&search, &tlabs);
        }
    }
    /* Of two, one is a likeness, and nothing tells which. */
    spaces->count = search.heaps_found == 1 ? spaces->count : 0;
    add_tlabs_in_use(spaces, &tlabs);
    VECTOR_FREE(&tlabs);
    return progress_check();
}
