/* Where glibc's chunks lie: the main arena's brk heap, the heap_info chains of thread arenas
 * (malloc/arena.c), and what sysmalloc mapped (malloc/malloc.c). No list leads to the last kind, so
 * they are searched for, and the result is checked against malloc's own count of them. */
#include "core/base/text.h"
#include "core/malloc/glibc.h"
#include "core/native/modules.h"

#define HEAP_MAX_SIZE (UINT64_C(64) << 20)
/* With huge pages, a heap is four of them. */
#define SMALLEST_HEAP (UINT64_C(2) << 20)
#define LARGEST_HEAP (UINT64_C(4) << 30)
#define MOST_DOUBTS 12 /* of which every combination is tried */

/* struct heap_info begins with ar_ptr, prev and size. */
enum {
    HEAP_PREVIOUS = 8,
    HEAP_SIZE = 16
};

struct range_list VECTOR_OF(struct address_range);

struct search {
    struct glibc *glibc;
    uint64_t main_bytes; /* found so far */
    /* What begins like a mapped chunk, with nothing else to speak for it. Other data does too. */
    struct range_list doubtful;
};

/* How far writable memory goes on from `start` without a hole, whether it was dumped or not. */
static uint64_t writable_end(const struct memory *memory, uint64_t start, uint64_t wanted_end) {
    uint64_t end = start;
    for (size_t index = memory_first_after(memory, start);
         index < memory->segments.count && end < wanted_end; index++) {
        const struct segment *segment = &memory->segments.items[index];
        if (segment->start > end || (segment->permissions & SEGMENT_WRITABLE) == 0) {
            break;
        }
        end = segment->end;
    }
    return smaller(end, wanted_end);
}

static bool is_writable(const struct memory *memory, uint64_t start, uint64_t bytes) {
    return start + bytes > start && writable_end(memory, start, start + bytes) == start + bytes;
}

static void add_region(struct glibc *glibc, uint32_t arena, uint64_t start, uint64_t bytes,
                       uint64_t reserved) {
    VECTOR_PUSH(&glibc->heap->regions,
                (struct malloc_region){start, start + bytes, start + reserved, arena});
}

static bool is_heap_of(const struct glibc *glibc, uint64_t heap, uint64_t arena, uint64_t most) {
    const uint64_t bytes = glibc_word(glibc, heap + HEAP_SIZE);
    return heap % most == 0 && glibc_word(glibc, heap) == arena && bytes % PAGE == 0 &&
           bytes <= most && is_writable(glibc->memory, heap, bytes);
}

/* The size to which the arena's heaps are aligned, and which they reserve. */
static uint64_t heap_alignment(const struct glibc *glibc, uint64_t arena, uint64_t top) {
    if (is_heap_of(glibc, top & ~(HEAP_MAX_SIZE - 1), arena, HEAP_MAX_SIZE) &&
        top % HEAP_MAX_SIZE < glibc_word(glibc, (top & ~(HEAP_MAX_SIZE - 1)) + HEAP_SIZE) &&
        arena % HEAP_MAX_SIZE < PAGE) {
        return HEAP_MAX_SIZE;
    }
    for (uint64_t size = SMALLEST_HEAP; size <= LARGEST_HEAP; size *= 2) {
        if (is_heap_of(glibc, top & ~(size - 1), arena, size)) {
            return size;
        }
    }
    return HEAP_MAX_SIZE;
}

static struct error *add_thread_heaps(struct glibc *glibc, uint32_t number) {
    const uint64_t arena = glibc->heap->arenas.items[number].address;
    const uint64_t top = glibc_top(glibc, number);
    const uint64_t alignment = heap_alignment(glibc, arena, top);
    const uint64_t first = arena & ~(PAGE - 1);
    struct address_map seen = {0};
    uint64_t heap = top & ~(alignment - 1);
    while (address_map_get(&seen, heap) == NULL && is_heap_of(glibc, heap, arena, alignment)) {
        address_map_put(&seen, heap, glibc);
        add_region(glibc, number, heap, glibc_word(glibc, heap + HEAP_SIZE), alignment);
        heap = glibc_word(glibc, heap + HEAP_PREVIOUS);
    }
    if (address_map_get(&seen, first) == NULL) {
        notes_gap(glibc->builder->notes,
                  "the heaps of malloc's arena at " ADDRESS_FORMAT " break off at " ADDRESS_FORMAT
                  ": some of its blocks are missing",
                  arena, heap);
        if (is_heap_of(glibc, first, arena, alignment)) {
            add_region(glibc, number, first, glibc_word(glibc, first + HEAP_SIZE), alignment);
        }
    }
    const size_t count = seen.count;
    address_map_free(&seen);
    return builder_spend(glibc->builder, count * STEPS_PER_PAGE);
}

uint64_t glibc_first_chunk(const struct glibc *glibc, const struct malloc_region *region) {
    const uint64_t arena = glibc->heap->arenas.items[region->arena].address;
    if (arena - region->start >= PAGE) {
        return region->start + align_up(arena % PAGE, CHUNK_HEADER);
    }
    /* The arena's first heap holds the arena. That ends with system_mem and max_system_mem, at one
     * of two places, and both are multiples of a page, which attached_threads hardly is. */
    const uint64_t counts = arena + glibc->top_offset + TOP_TO_NEXT + 2 * WORD;
    const uint64_t earlier_end = align_up(counts + 2 * WORD, CHUNK_HEADER);
    const uint64_t later_end = align_up(counts + 3 * WORD, CHUNK_HEADER);
    return (glibc_word(glibc, earlier_end + WORD) & PREV_INUSE) != 0 ? earlier_end : later_end;
}

/* The end of the main arena's chunks that begin at `start`, or 0 if none do. A piece of that arena
 * ends with the top chunk, or with two fenceposts. */
static uint64_t main_piece_end(const struct glibc *glibc, uint64_t start, uint64_t end,
                               uint64_t *steps) {
    const uint64_t top = glibc_top(glibc, 0);
    for (uint64_t chunk = start; chunk < end; ++*steps) {
        const uint64_t field = glibc_word(glibc, chunk + WORD);
        const uint64_t size = field & ~SIZE_FLAGS;
        if ((field & (IS_MMAPPED | NON_MAIN_ARENA | WORD)) != 0 || size == 0 ||
            size > end - chunk) {
            return 0;
        }
        const bool is_last = chunk == top || (size == CHUNK_HEADER && chunk > start);
        chunk += size;
        if (is_last && chunk % PAGE == 0) {
            return chunk;
        }
    }
    return 0;
}

static struct error *add_brk_heap(struct search *search) {
    struct glibc *glibc = search->glibc;
    const uint64_t start = glibc->sbrk_base;
    uint64_t end = writable_end(glibc->memory, start, start + glibc->main_bytes);
    uint64_t steps = 0;
    if (glibc->main_is_scattered && end > start) {
        end = smaller(end, memory_segment(glibc->memory, start)->end);
    }
    /* A mapping that ends with a fencepost is the brk heap, with whatever others took from it. */
    if (glibc->main_is_scattered && glibc_word(glibc, end - WORD) != (CHUNK_HEADER | PREV_INUSE)) {
        end = main_piece_end(glibc, align_up(start, CHUNK_HEADER), end, &steps);
    }
    if (end > start && end - start >= 2 * SMALLEST_CHUNK) {
        add_region(glibc, 0, start, end - start, end - start);
        search->main_bytes = end - start;
    }
    return builder_spend(glibc->builder, steps);
}

/* The bytes of the mapping if `page` begins with the header of a mapped chunk, or else 0. */
static uint64_t mapped_size(const struct glibc *glibc, uint64_t page) {
    const uint64_t field = glibc_word(glibc, page + WORD);
    /* Since 2.43 the size leaves out one header, and prev_size has a bit for huge pages. */
    const uint64_t size = field - IS_MMAPPED;
    const uint64_t bytes = size % PAGE == 0 ? size : size + CHUNK_HEADER;
    return bytes % PAGE == 0 && glibc_word(glibc, page) <= (bytes != size) &&
                   is_writable(glibc->memory, page, bytes)
               ? bytes
               : 0;
}

static bool lacks_main_pieces(const struct search *search) {
    return search->main_bytes + PAGE <= search->glibc->main_bytes;
}

static bool is_complete(const struct search *search) {
    const struct glibc *glibc = search->glibc;
    return glibc->has_parameters && glibc->heap->mapped_blocks == glibc->mapped_count &&
           glibc->heap->mapped_bytes == glibc->mapped_bytes &&
           !(glibc->main_is_scattered && lacks_main_pieces(search));
}

static void add_mapped(struct glibc *glibc, uint64_t start, uint64_t bytes) {
    add_region(glibc, NO_ARENA, start, bytes, bytes);
    glibc->heap->mapped_blocks++;
    glibc->heap->mapped_bytes += bytes;
}

/* A real mapping borders on the end of one of the kernel's, or on another chunk. */
static bool is_anchored(const struct glibc *glibc, uint64_t start, uint64_t end) {
    const struct malloc_region *latest = glibc->heap->regions.items + glibc->heap->regions.count;
    return memory_segment(glibc->memory, start)->start == start ||
           memory_segment(glibc->memory, end - 1)->end == end || mapped_size(glibc, end) != 0 ||
           (glibc->heap->regions.count > 0 && latest[-1].end == start);
}

static bool is_chosen(uint32_t rejected, size_t index) {
    return index >= MOST_DOUBTS || (rejected >> index & 1) == 0;
}

/* Accepts those doubtful chunks with which both of malloc's counts come out right, if any do. */
static void settle_doubts(struct search *search) {
    struct glibc *glibc = search->glibc;
    const struct range_list *doubtful = &search->doubtful;
    const uint64_t wanted = glibc->mapped_count - glibc->heap->mapped_blocks;
    const uint32_t choices = UINT32_C(1) << smaller(doubtful->count, MOST_DOUBTS);
    for (uint32_t rejected = 0; glibc->has_parameters && rejected < choices; rejected++) {
        if (doubtful->count - (size_t)__builtin_popcount(rejected) != wanted) {
            continue;
        }
        uint64_t bytes = glibc->heap->mapped_bytes;
        for (size_t index = 0; index < doubtful->count; index++) {
            const struct address_range range = doubtful->items[index];
            bytes += is_chosen(rejected, index) ? range.end - range.start : 0;
        }
        for (size_t index = 0; bytes == glibc->mapped_bytes && index < doubtful->count; index++) {
            const struct address_range range = doubtful->items[index];
            if (is_chosen(rejected, index)) {
                add_mapped(glibc, range.start, range.end - range.start);
            }
        }
        if (bytes == glibc->mapped_bytes) {
            search->doubtful.count = 0;
            return;
        }
    }
}

/* Adds the region that begins at the start of `range`, if one does, and says how large it is. */
static struct error *try_page(struct search *search, struct address_range range, uint64_t *bytes) {
    struct glibc *glibc = search->glibc;
    uint64_t steps = STEPS_PER_PAGE;
    const uint64_t size = mapped_size(glibc, range.start);
    *bytes = 0;
    if (size != 0 && size <= range.end - range.start &&
        (!glibc->has_parameters || size <= glibc->mapped_bytes)) {
        if (is_anchored(glibc, range.start, range.start + size)) {
            add_mapped(glibc, range.start, size);
            *bytes = size;
        } else {
            VECTOR_PUSH(&search->doubtful, (struct address_range){range.start, range.start + size});
        }
    } else if (glibc->main_is_scattered && lacks_main_pieces(search) &&
               glibc_word(glibc, range.start) == 0 &&
               (glibc_word(glibc, range.start + WORD) & PREV_INUSE) != 0) {
        const uint64_t end = main_piece_end(glibc, range.start, range.end, &steps);
        if (end != 0) {
            *bytes = end - range.start;
            add_region(glibc, 0, range.start, *bytes, *bytes);
            search->main_bytes += *bytes;
        }
    }
    return builder_spend(glibc->builder, steps);
}

static int compare_regions(const void *left, const void *right) {
    return compare_unsigned(((const struct malloc_region *)left)->start,
                            ((const struct malloc_region *)right)->start);
}

/* Drops any region that overlaps an earlier one, which only damage can cause. */
static void sort_regions(struct glibc *glibc) {
    struct native_heap *heap = glibc->heap;
    VECTOR_SORT(&heap->regions, compare_regions);
    size_t kept = 0;
    for (size_t index = 0; index < heap->regions.count; index++) {
        const struct malloc_region region = heap->regions.items[index];
        if (kept == 0 || region.start >= heap->regions.items[kept - 1].reserved_end) {
            heap->regions.items[kept++] = region;
        } else {
            notes_gap(glibc->builder->notes, "two of malloc's heaps overlap at " ADDRESS_FORMAT,
                      region.start);
        }
    }
    heap->regions.count = kept;
}

static void add_range(struct range_list *ranges, uint64_t start, uint64_t end) {
    start = align_up(start, PAGE);
    if (ranges->count > 0 && ranges->items[ranges->count - 1].end == start && start < end) {
        ranges->items[ranges->count - 1].end = end;
    } else if (start != 0 && start < end) {
        VECTOR_PUSH(ranges, (struct address_range){start, end});
    }
}

/* Anonymous writable memory that no arena has. */
static void list_candidates(const struct glibc *glibc, struct range_list *ranges) {
    const struct native_heap *heap = glibc->heap;
    size_t next = 0;
    for (size_t index = 0; index < glibc->memory->segments.count; index++) {
        const struct segment *segment = &glibc->memory->segments.items[index];
        if (segment->path != NULL || (segment->permissions & SEGMENT_WRITABLE) == 0) {
            continue;
        }
        uint64_t start = segment->start;
        for (; next < heap->regions.count && heap->regions.items[next].start < segment->end;
             next++) {
            add_range(ranges, start, heap->regions.items[next].start);
            start = larger(start, heap->regions.items[next].reserved_end);
            if (start > segment->end) {
                break;
            }
        }
        add_range(ranges, start, segment->end);
    }
}

/* The first page from `address` on that the dump holds, or else `end`. */
static uint64_t next_present_page(const struct memory *memory, uint64_t address, uint64_t end) {
    for (size_t index = memory_first_after(memory, address);
         index < memory->segments.count && memory->segments.items[index].start < end; index++) {
        if (memory->segments.items[index].state == SEGMENT_PRESENT) {
            return smaller(align_up(larger(address, memory->segments.items[index].start), PAGE),
                           end);
        }
    }
    return end;
}

/* The kernel merges neighbouring mappings, so a chunk may begin on any page. The ranges take turns
 * with ever more pages, and so a huge one that holds no chunk is seldom read to its end. */
static struct error *search_ranges(struct search *search, struct range_list *ranges) {
    for (uint64_t allowance = 1; ranges->count > 0 && !is_complete(search); allowance *= 2) {
        size_t kept = 0;
        for (size_t index = 0; index < ranges->count; index++) {
            struct address_range range = ranges->items[index];
            for (uint64_t misses = 0;
                 misses < allowance && range.start < range.end && !is_complete(search);) {
                uint64_t bytes = 0;
                TRY(try_page(search, range, &bytes));
                misses += bytes == 0;
                const uint64_t step = smaller(larger(bytes, PAGE), range.end - range.start);
                range.start =
                    next_present_page(search->glibc->memory, range.start + step, range.end);
            }
            ranges->items[kept] = range;
            kept += range.start < range.end;
        }
        ranges->count = kept;
        settle_doubts(search);
    }
    return NULL;
}

static void compare_with_counts(const struct search *search) {
    const struct glibc *glibc = search->glibc;
    const struct native_heap *heap = glibc->heap;
    struct notes *notes = glibc->builder->notes;
    if (lacks_main_pieces(search)) {
        notes_gap(notes,
                  "only %" PRIu64 " of the %" PRIu64 " bytes of malloc's main arena were found",
                  search->main_bytes, glibc->main_bytes);
    }
    if (!glibc->has_parameters) {
        notes_warn(notes, "malloc's count of its mmapped blocks was not found, so those that were "
                          "recognised by their headers could not be checked against it");
    } else if (heap->mapped_blocks != glibc->mapped_count ||
               heap->mapped_bytes != glibc->mapped_bytes) {
        notes_gap(notes,
                  "malloc counts %" PRIu64 " mmapped blocks of %" PRIu64 " bytes, but %" PRIu64
                  " of %" PRIu64 " bytes were found",
                  glibc->mapped_count, glibc->mapped_bytes, heap->mapped_blocks,
                  heap->mapped_bytes);
    }
}

struct error *glibc_find_regions(struct glibc *glibc) {
    struct search search = {.glibc = glibc};
    TRY(add_brk_heap(&search));
    for (uint32_t arena = 1; arena < glibc->heap->arenas.count; arena++) {
        TRY(add_thread_heaps(glibc, arena));
    }
    sort_regions(glibc);
    struct range_list ranges = {0};
    list_candidates(glibc, &ranges);
    struct error *error = search_ranges(&search, &ranges);
    VECTOR_FREE(&ranges);
    VECTOR_FREE(&search.doubtful);
    TRY(error);
    sort_regions(glibc);
    compare_with_counts(&search);
    return NULL;
}
