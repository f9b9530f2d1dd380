/* The collector's side tables: cards, block offsets, mark bitmaps, mark stacks and the like.
 *
 * vmStructs describes few of them, and the kernel merges their mappings with their neighbours'. But
 * each is recorded as an address with its size or its end beside it (ReservedSpace and VirtualSpace
 * of memory/virtualspace.hpp, MemRegion, G1PageBasedVirtualSpace, ZGranuleMap), in the VM's static
 * data or a few pointers away from its CollectedHeap. */
#include "ddr/hotspot/flags.h"
#include "ddr/hotspot/native/native.h"

enum {
    PAGE_BYTES = 4096,
    HEAP_OBJECT_BYTES = 64 << 10, /* ZGC's holds nearly all of the collector */
    OBJECT_BYTES = 1024,          /* of anything else, whose size is not known */
    MARK_STACK_CHUNK_BYTES = 8192,
    HOPS = 3,
    MOST_OBJECTS = 1 << 15,
    MOST_STATIC_BYTES = 16 << 20,
    MOST_SEGMENTS = 1 << 16, /* in one table, which is committed piecemeal */
};

/* A word that may be where a table begins, and the two beside it. */
struct mention {
    uint64_t before;
    uint64_t start;
    uint64_t after;
};

struct table_search {
    const struct hotspot *hotspot;
    struct owned_range_list *ranges;
    size_t known_count; /* those of the ranges that were there before */
    struct address_list objects;
    struct address_map seen;
    VECTOR(struct mention) mentions;
    struct address_list starts;
};

static bool is_unclaimed(const struct table_search *search, uint64_t start, uint64_t end) {
    const struct memory *memory = search->hotspot->memory;
    const size_t first = memory_first_after(memory, start);
    const size_t last = smaller(first + MOST_SEGMENTS, memory->segments.count);
    uint64_t covered = start;
    for (size_t index = first; index < last && covered < end; index++) {
        const struct segment *segment = &memory->segments.items[index];
        if (segment->start > covered || segment->path != NULL) {
            return false;
        }
        covered = segment->end;
    }
    for (size_t index = 0; index < search->known_count && covered >= end; index++) {
        const struct address_range known = search->ranges->items[index].range;
        if (known.start < end && start < known.end) {
            return false;
        }
    }
    return start < end && covered >= end;
}

static void scan(struct table_search *search, uint64_t address, uint64_t size, bool follows) {
    const struct memory *memory = search->hotspot->memory;
    const uint64_t count = memory_extent(memory, address, size) / 8;
    const uint8_t *words = memory_view(memory, address, 8 * count);
    for (uint64_t index = 0; words != NULL && index + 1 < count; index++) {
        const uint64_t word = load_u64(words + 8 * index);
        const bool is_start = word % PAGE_BYTES == 0;
        const bool is_new = follows && search->objects.count < MOST_OBJECTS && word % 8 == 0 &&
                            address_map_get(&search->seen, word) == NULL;
        if (word == 0 || !(is_start || is_new) || !is_unclaimed(search, word, word + 1)) {
            continue;
        }
        if (is_start) {
            const uint64_t before = index > 0 ? load_u64(words + 8 * (index - 1)) : 0;
            VECTOR_PUSH(&search->mentions,
                        (struct mention){before, word, load_u64(words + 8 * (index + 1))});
            VECTOR_PUSH(&search->starts, word);
        } else {
            address_map_put(&search->seen, word, search);
            VECTOR_PUSH(&search->objects, word);
        }
    }
}

/* Scans the objects that were found since the last call. */
static void take_hop(struct table_search *search, size_t *next, bool follows) {
    for (const size_t end = search->objects.count; *next < end; ++*next) {
        scan(search, search->objects.items[*next], OBJECT_BYTES, follows);
    }
}

static void scan_static_data(struct table_search *search) {
    const struct memory *memory = search->hotspot->memory;
    const struct module *jvm = module_named(search->hotspot->process, "libjvm.so");
    for (size_t index = jvm != NULL ? memory_first_after(memory, jvm->start) : SIZE_MAX;
         index < memory->segments.count && memory->segments.items[index].start < jvm->end;
         index++) {
        const struct segment *segment = &memory->segments.items[index];
        if ((segment->permissions & SEGMENT_WRITABLE) != 0) {
            scan(search, segment->start,
                 smaller(smaller(segment->end, jvm->end) - segment->start, MOST_STATIC_BYTES),
                 true);
        }
    }
}

static void claim(struct table_search *search, uint64_t start, uint64_t end) {
    if (end % PAGE_BYTES == 0 && is_unclaimed(search, start, end)) {
        VECTOR_PUSH(search->ranges,
                    (struct owned_range){{start, end}, OWNER_GC, .is_inferred = true});
    }
}

/* A size in words, or one that comes first, is easily seen where there is none. So it counts only
 * if something else begins where the table would end. */
static void claim_if_bounded(struct table_search *search, uint64_t start, uint64_t size) {
    const uint64_t end = align_up(start + size, PAGE_BYTES);
    const struct segment *last = memory_segment(search->hotspot->memory, end - 1);
    if (last != NULL && (last->end == end || address_list_contains(&search->starts, end))) {
        claim(search, start, end);
    }
}

void hotspot_add_side_tables(struct hotspot *hotspot, uint64_t collected_heap,
                             struct owned_range_list *ranges) {
    struct table_search search = {
        .hotspot = hotspot, .ranges = ranges, .known_count = ranges->count};
    size_t next = 0;
    scan(&search, collected_heap,
         hotspot->collector == COLLECTOR_Z ? HEAP_OBJECT_BYTES : 4 * OBJECT_BYTES, true);
    for (int hop = 1; hop < HOPS; hop++) {
        take_hop(&search, &next, hop + 1 < HOPS);
    }
    scan_static_data(&search);
    take_hop(&search, &next, false);
    for (size_t index = 0; index < search.known_count; index++) {
        VECTOR_PUSH(&search.starts, ranges->items[index].range.start);
    }
    address_list_sort_distinct(&search.starts);
    /* Beside G1's mark stack lies its number of chunks, or nothing: only a flag has its size.
     */
    const uint64_t mark_stack_bytes = hotspot->collector == COLLECTOR_G1
                                          ? 8 * (uint64_t)hotspot_flag(hotspot, "MarkStackSize", 0)
                                          : 0;
    for (size_t index = 0; index < search.mentions.count; index++) {
        const struct mention mention = search.mentions.items[index];
        claim(&search, mention.start, mention.after);
        claim(&search, mention.start, mention.start + mention.after);
        claim_if_bounded(&search, mention.start, 8 * mention.after);
        claim_if_bounded(&search, mention.start, mention.before);
        claim_if_bounded(&search, mention.start, 8 * mention.before);
        if (mention.after == 0 || mention.after == mark_stack_bytes / MARK_STACK_CHUNK_BYTES) {
            claim_if_bounded(&search, mention.start, mark_stack_bytes);
        }
    }
    VECTOR_FREE(&search.objects);
    VECTOR_FREE(&search.mentions);
    VECTOR_FREE(&search.starts);
    address_map_free(&search.seen);
}
