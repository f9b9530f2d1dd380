/* Holes are laid out in OMR's gc/structs/HeapLinkedFreeHeader.hpp, and forwarding pointers in
 * ForwardedHeader.hpp beside it. */
#include "ddr/j9core/gc/walk.h"

#include "ddr/j9core/objects.h"

enum {
    WORD_BYTES = 8,
    BELIEVABLE_CHAIN = 4, /* so many sound headers in a row end a stretch of damage */
    PREFETCH_BYTES = 1024,
    CLASS_ALIGNMENT = 256,
    RECENT_CLASSES = 128,
};

struct item {
    enum {
        ITEM_OBJECT,
        ITEM_HOLE, /* also the original of a copied object */
        ITEM_UNLOADED,
        ITEM_UNFINISHED, /* its extent is not known */
        ITEM_FAULT,
    } kind;
    uint32_t class_index;
    uint64_t extent;
    uint64_t bytes;
};

static inline struct item measure_object(const struct j9_format *format,
                                         const struct j9_class *type, const uint8_t *header,
                                         bool moved) {
    if (type->java.kind == CLASS_INSTANCE) {
        const uint64_t bytes = type->java.instance_bytes;
        return (struct item){ITEM_OBJECT, type->java.index, moved ? type->moved_bytes : bytes,
                             bytes};
    }
    const struct array_size size = j9_array_size(format, header, type->element_shift, moved);
    return (struct item){ITEM_OBJECT, type->java.index, size.extent, size.bytes};
}

/* The VM keeps an unloaded class's J9Class for as long as dead instances may lie in the heap. */
static struct item measure_unloaded(const struct j9 *j9, const uint8_t *header) {
    const struct j9_format *format = &j9->format;
    const uint64_t word = load_little(header, format->reference_bytes);
    const uint64_t type = word & format->class_mask;
    const bool moved = (word & format->moved_flag) != 0;
    if (!j9_is_class(j9, type)) {
        return (struct item){.kind = ITEM_FAULT};
    }
    struct reader reader = j9_reader(j9);
    const uint64_t flags = j9_read(j9, &reader, type, "J9Class.classDepthAndFlags");
    const uint32_t shift = (uint32_t)__builtin_ctz(format->reference_bytes);
    const uint64_t extent = j9_flagged(j9, &reader, flags, "J9AccClassRAMArray")
                                ? j9_array_size(format, header, shift, moved).extent
                                : j9_instance_bytes(j9, &reader, type, moved);
    const bool is_dying = j9_flagged(j9, &reader, flags, "J9AccClassDying");
    return (struct item){.kind = succeeded(reader.error) && is_dying ? ITEM_UNLOADED : ITEM_FAULT,
                         .extent = extent};
}

/* The forwarding pointer has replaced the class and an array's length, so the copy gives the size.
 * A copy may have grown by a hash code; the original had one too if it holds the same there. */
static struct item measure_original(const struct j9 *j9, uint64_t address) {
    const struct j9_format *format = &j9->format;
    const uint64_t copy = j9_follow_forwarding(j9, address);
    const uint8_t *header = memory_view(j9->memory, copy, format->least_bytes);
    if (header == NULL || !range_holds(j9->heap, copy)) {
        return (struct item){.kind = ITEM_FAULT};
    }
    const uint64_t word = load_little(header, format->reference_bytes);
    const struct j9_class *type = j9_class_at(j9->classes, word & format->class_mask);
    if (type == NULL || (word & (format->hole_flag | format->forwarded_flag)) != 0) {
        return (struct item){.kind = ITEM_UNFINISHED};
    }
    uint64_t extent = measure_object(format, type, header, false).extent;
    const uint64_t grown = measure_object(format, type, header, true).extent;
    uint64_t own_hash = 0;
    uint64_t copied_hash = 0;
    if ((word & format->moved_flag) != 0 && grown != extent &&
        memory_peek(j9->memory, address + extent, 4, &own_hash) &&
        memory_peek(j9->memory, copy + extent, 4, &copied_hash) && own_hash == copied_hash) {
        extent = grown;
    }
    return (struct item){.kind = ITEM_HOLE, .extent = extent};
}

/* This and skip_fault are rare, and are kept out of the flattened loops. */
__attribute__((noinline)) static struct item
measure_other(const struct j9_heap_map *map, const struct j9_run *run, uint64_t address) {
    const struct j9 *j9 = map->j9;
    const struct j9_format *format = &j9->format;
    const uint8_t *header = j9_run_bytes(run, address);
    const uint64_t word = load_u64(header);
    const uint64_t tags = word & (format->hole_flag | format->forwarded_flag);
    if ((word & map->single_slot_hole) == map->single_slot_hole) {
        const bool is_exact = load_u32(header) == map->single_slot_hole || word == UINT64_MAX;
        return (struct item){.kind = is_exact ? ITEM_HOLE : ITEM_FAULT, .extent = WORD_BYTES};
    }
    if (run->top - address < format->least_bytes) {
        return (struct item){.kind = ITEM_FAULT};
    }
    if (tags == format->hole_flag) {
        const uint64_t next = word & ~map->single_slot_hole;
        return (struct item){.kind =
                                 next == 0 || range_holds(j9->heap, next) ? ITEM_HOLE : ITEM_FAULT,
                             .extent = load_u64(header + map->hole_size_offset)};
    }
    if (tags == format->forwarded_flag && j9->may_be_forwarded) {
        return measure_original(j9, address);
    }
    return tags == 0 ? measure_unloaded(j9, header) : (struct item){.kind = ITEM_FAULT};
}

static inline struct item measure(const struct j9_heap_map *map, const struct j9_run *run,
                                  uint64_t address) {
    const struct j9_format *format = &map->j9->format;
    const uint8_t *header = j9_run_bytes(run, address);
    const uint64_t word = format->reference_bytes == 4 ? load_u32(header) : load_u64(header);
    /* A tag makes the word the address of no class. */
    const uint64_t key = word & (format->class_mask | format->hole_flag | format->forwarded_flag);
    const struct j9_class *type = j9_class_at(map->j9->classes, key);
    struct item item = type != NULL && run->top - address >= format->least_bytes
                           ? measure_object(format, type, header, (word & format->moved_flag) != 0)
                           : measure_other(map, run, address);
    if (item.kind < ITEM_UNFINISHED &&
        (item.extent - 1 >= run->top - address || item.extent % WORD_BYTES != 0)) {
        item.kind = ITEM_FAULT;
    }
    return item;
}

CLONED_FOR_NEWER_PROCESSORS
bool j9_read_entry(const struct j9_heap_map *map, const struct j9_run *run, uint64_t address,
                   struct heap_entry *entry) {
    if (address < run->start || address >= run->end) {
        return false;
    }
    const struct item item = measure(map, run, address);
    *entry = (struct heap_entry){address, item.bytes, item.class_index, 0};
    return item.kind == ITEM_OBJECT;
}

static bool begins_chain(const struct j9_heap_map *map, const struct j9_run *run,
                         uint64_t address) {
    for (uint32_t link = 0; link < BELIEVABLE_CHAIN && address < run->top; link++) {
        const struct item item = measure(map, run, address);
        if (item.kind >= ITEM_UNFINISHED || (link == 0 && item.extent == WORD_BYTES)) {
            return false;
        }
        address += item.extent;
    }
    return true;
}

uint64_t j9_find_objects(const struct j9_heap_map *map, const struct j9_run *run, uint64_t from,
                         uint64_t limit) {
    while (from < limit &&
           (load_u32(j9_run_bytes(run, from)) == 0 || !begins_chain(map, run, from))) {
        from += WORD_BYTES;
    }
    return smaller(from, limit);
}

/* The first marked address from `from` on, or the run's top. */
static inline uint64_t next_marked(const struct j9_run *run, uint64_t from) {
    const uint64_t bits = (run->top - run->start) / WORD_BYTES;
    for (uint64_t bit = (from - run->start) / WORD_BYTES; bit < bits; bit = (bit | 63) + 1) {
        const uint64_t word = load_u64(run->marks + bit / 64 * WORD_BYTES) >> (bit % 64);
        if (word != 0) {
            return smaller(run->start + (bit + (uint64_t)__builtin_ctzll(word)) * WORD_BYTES,
                           run->top);
        }
    }
    return run->top;
}

__attribute__((noinline)) static void skip_fault(struct j9_walk *walk, struct item item) {
    const struct j9_run *run = &walk->run;
    const uint64_t address = walk->position;
    const uint64_t from = address + WORD_BYTES;
    walk->position = run->marks != NULL ? next_marked(run, from)
                                        : j9_find_objects(walk->map, run, from, run->top);
    walk->skip = (struct j9_skip){SKIPPED_DAMAGE, address, walk->position - address};
    if (item.kind == ITEM_UNFINISHED || (run->ends_in_use && walk->position == run->top) ||
        (walk->map->is_allocating && load_u64(j9_run_bytes(run, address)) == 0)) {
        walk->skip.reason = SKIPPED_UNFINISHED;
    } else if (run->has_stale_data) {
        walk->skip.reason = SKIPPED_UNLOADED;
    }
}

/* An object's address waits for the size of the one before, so that should be one load away. */
struct recent_class {
    uint64_t key; /* the class and the flags that a size depends on; 0 in an empty slot */
    struct item item;
};

static inline struct item measure_recent(const struct j9_heap_map *map, const struct j9_run *run,
                                         uint64_t address, struct recent_class *recents) {
    const struct j9_format *format = &map->j9->format;
    const uint8_t *header = j9_run_bytes(run, address);
    const uint64_t word = format->reference_bytes == 4 ? load_u32(header) : load_u64(header);
    const uint64_t key = word & (format->class_mask | format->hole_flag | format->forwarded_flag |
                                 format->moved_flag);
    struct recent_class *recent = &recents[word / CLASS_ALIGNMENT % RECENT_CLASSES];
    if (recent->key == key && key != 0 && recent->item.extent <= run->top - address) {
        return recent->item;
    }
    const struct item item = measure(map, run, address);
    if (item.kind == ITEM_OBJECT &&
        map->j9->classes->list.items[item.class_index]->kind == CLASS_INSTANCE) {
        *recent = (struct recent_class){key, item};
    }
    return item;
}

CLONED_FOR_NEWER_PROCESSORS
size_t j9_walk_next(struct j9_walk *walk, struct heap_entry *entries) {
    const struct j9_run run = walk->run;
    uint64_t position = walk->position;
    size_t count = 0;
    struct item item = {0};
    struct recent_class recents[RECENT_CLASSES] = {0};
    walk->skip = (struct j9_skip){0};
    while (count < J9_WALK_BATCH && item.kind <= ITEM_HOLE) {
        position = run.marks != NULL ? next_marked(&run, position) : position;
        if (position >= run.end) {
            break;
        }
        __builtin_prefetch(j9_run_bytes(&run, smaller(position + PREFETCH_BYTES, run.top)));
        item = measure_recent(walk->map, &run, position, recents);
        if (item.kind == ITEM_OBJECT) {
            entries[count++] = (struct heap_entry){position, item.bytes, item.class_index, 0};
        }
        position += item.kind <= ITEM_HOLE ? item.extent : 0;
    }
    walk->position = position;
    walk->previous = count > 0 ? entries[count - 1].address : walk->previous;
    if (item.kind == ITEM_UNLOADED) {
        walk->skip = (struct j9_skip){SKIPPED_UNLOADED, position, item.extent};
        walk->position += item.extent;
    } else if (item.kind > ITEM_UNLOADED) {
        skip_fault(walk, item);
    }
    return count;
}
