#include "ddr/hotspot/gc/walk.h"

#include "ddr/hotspot/objects.h"

enum {
    WORD = sizeof(uint64_t),
    /* The quick loops read this much of every object, and so leave a run's last ones alone. */
    QUICK_READ_BYTES = 3 * WORD,
    /* After damage, as few objects as give confidence, so that few are lost; more where a whole
     * range is only a guess. */
    CHAIN_AFTER_DAMAGE = 2,
    CHAIN_WHEN_GUESSING = 4,
    BIASED_BIT = 4,
    USER_ADDRESS_BITS = 52,
    PREFETCH_BYTES = 2048,
};

/* The first marked address at or after `address`, or else the marks' end. */
static uint64_t next_marked(const struct object_marks *marks, uint64_t address) {
    const uint64_t granule = UINT64_C(1) << marks->shift;
    const uint64_t end = (marks->end - marks->base + granule - 1) >> marks->shift;
    for (uint64_t bit = (address - marks->base + granule - 1) >> marks->shift; bit < end;) {
        const uint64_t word = load_u64(marks->bits + bit / 64 * WORD) >> (bit % 64);
        if (word != 0) {
            bit += (uint64_t)__builtin_ctzll(word);
            return smaller(marks->base + (bit << marks->shift), marks->end);
        }
        bit += 64 - bit % 64;
    }
    return marks->end;
}

/* Moves on from `address` to where the collector says that an object may start. */
static uint64_t settle(const struct heap_area *area, uint64_t address) {
    if (address < area->marks.end) {
        return next_marked(&area->marks, address);
    }
    return area->next_object != NULL && address < area->top
               ? larger(address, area->next_object(area, address))
               : address;
}

static int compare_copies(const void *key, const void *item) {
    return compare_unsigned(*(const uint64_t *)key, ((const struct borrowed_length *)item)->copy);
}

uint32_t true_array_length(const struct heap_map *map, uint64_t address, uint32_t stored) {
    const struct borrowed_length *borrowed =
        map->borrowed_lengths.count > 0
            ? bsearch(&address, map->borrowed_lengths.items, map->borrowed_lengths.count,
                      sizeof(*borrowed), compare_copies)
            : NULL;
    return borrowed != NULL ? borrowed->length : stored;
}

/* A collector that scans a long array in slices counts them in the length of the original, or of
 * the copy. The other one's is true, and it is the greater. */
static uint64_t true_array_bytes(const struct heap_map *map, const struct hotspot_class *type,
                                 uint64_t address, const uint8_t *header, const uint8_t *copied) {
    const struct object_format *format = &map->hotspot->format;
    const uint64_t length =
        larger(true_array_length(map, address, load_u32(header + format->length_offset)),
               copied != NULL ? load_u32(copied + format->length_offset) : 0);
    const uint64_t bytes = type->java.instance_bytes + (length << type->element_shift);
    return length <= INT32_MAX ? align_up(bytes, format->alignment) : 0;
}

/* The bytes that object_bytes reads. */
static uint64_t sizing_bytes(const struct heap_map *map, const struct hotspot_class *type) {
    const uint64_t last = type->shape == SHAPE_MIRROR        ? map->classes->mirror_size_offset
                          : type->shape == SHAPE_STACK_CHUNK ? map->classes->chunk_size_offset
                          : type->shape == SHAPE_PLAIN       ? 0
                                                             : map->hotspot->format.length_offset;
    return larger(type->java.instance_bytes, last + sizeof(uint32_t));
}

struct reading {
    const struct hotspot_class *type;
    uint64_t bytes;
    bool is_original; /* it has been copied elsewhere */
};

static enum header_fault read_object(const struct heap_map *map, const struct heap_run *run,
                                     uint64_t address, struct reading *object) {
    const struct object_format *format = &map->hotspot->format;
    const uint64_t room = run->top - address;
    if (room < format->length_offset) {
        return FAULT_SIZE;
    }
    const uint8_t *header = run_bytes(run, address);
    const uint64_t copy =
        map->forwarding != NULL ? forwarding_copy(map->forwarding, address, header) : 0;
    const uint8_t *copied =
        copy != 0 ? memory_view(map->hotspot->memory, copy, QUICK_READ_BYTES) : NULL;
    object->is_original = copied != NULL;
    object->type =
        hotspot_class_at(map->classes, header_klass(format, copied != NULL ? copied : header));
    if (object->type == NULL) {
        return FAULT_CLASS;
    }
    if (room < sizing_bytes(map, object->type)) {
        return FAULT_SIZE;
    }
    object->bytes = map->forwarding != NULL && object->type->shape == SHAPE_OBJECT_ARRAY
                        ? true_array_bytes(map, object->type, address, header, copied)
                        : object_bytes(format, map->classes, object->type, header);
    if (object->bytes == 0 || object->bytes % format->alignment != 0) {
        return FAULT_LENGTH;
    }
    return object->bytes > room ? FAULT_SIZE : FAULT_NONE;
}

bool mark_is_believable(const struct heap_map *map, uint64_t mark) {
    const struct object_format *format = &map->hotspot->format;
    const uint64_t own_bits =
        format->class_bytes == 0 ? mark & ((UINT64_C(1) << format->class_mark_shift) - 1) : mark;
    const bool is_plain = own_bits >> map->mark_bits == 0;
    switch (mark & MARK_TAG_MASK) {
    case MARK_UNLOCKED:
        return (mark & BIASED_BIT) == 0 ? is_plain
               : map->has_biased_marks  ? mark >> USER_ADDRESS_BITS == 0
                                        : map->in_pause;
    case MARK_COLLECTED:
        return map->in_pause || map->forwarding != NULL;
    default:
        return (is_plain && map->locking_keeps_the_mark) ||
               (mark >> map->mark_bits != 0 && mark >> USER_ADDRESS_BITS == 0) ||
               memory_segment(map->hotspot->memory, mark & ~(uint64_t)MARK_TAG_MASK) != NULL;
    }
}

bool is_of_unloaded_class(const struct heap_map *map, const struct heap_run *run,
                          uint64_t address) {
    const struct object_format *format = &map->hotspot->format;
    if (run->top - address < format->length_offset ||
        hotspot_class_at(map->classes, header_klass(format, run_bytes(run, address))) != NULL) {
        return false;
    }
    const uint8_t *header = run_bytes(run, address);
    const uint64_t klass = header_klass(format, header);
    return (run->area->keeps_dead_objects || map->in_pause) && klass != format->class_base &&
           klass % WORD == 0 && klass >> USER_ADDRESS_BITS == 0 &&
           (load_u64(header) & MARK_TAG_MASK) == MARK_UNLOCKED &&
           mark_is_believable(map, load_u64(header));
}

static bool starts_chain(const struct heap_map *map, const struct heap_run *run, uint64_t address,
                         uint32_t count) {
    for (uint32_t seen = 0; seen < count && address < run->top; seen++) {
        struct reading object;
        const enum header_fault fault = read_object(map, run, address, &object);
        if (fault != FAULT_NONE) {
            return seen > 0 && (fault == FAULT_CLASS ? is_of_unloaded_class(map, run, address)
                                                     : fault == FAULT_SIZE && run->ends_lost);
        }
        if (!mark_is_believable(map, load_u64(run_bytes(run, address)))) {
            return false;
        }
        address = settle(run->area, address + larger(object.bytes, run->area->smallest_block));
    }
    return true;
}

/* A filler's body is never cleared, nor is a stack chunk's. */
static bool could_hold_stale_objects(const struct hotspot_class *type) {
    return type->shape == SHAPE_STACK_CHUNK || strcmp(type->java.name, "[I") == 0 ||
           strstr(type->java.name, "Filler") != NULL;
}

/* Text can pass for a compact header, but hardly for one with no hash, no age and no lock. */
static bool could_be_new(const struct heap_map *map, const uint8_t *header) {
    return map->hotspot->format.class_bytes != 0 || load_u32(header) == MARK_UNLOCKED;
}

uint64_t walk_soundly(const struct heap_map *map, const struct heap_run *run, uint64_t from,
                      uint64_t until) {
    struct reading object;
    while (from < until && read_object(map, run, from, &object) == FAULT_NONE &&
           mark_is_believable(map, load_u64(run_bytes(run, from)))) {
        const uint64_t next = from + larger(object.bytes, run->area->smallest_block);
        if (next > until &&
            ((!could_hold_stale_objects(object.type) && could_be_new(map, run_bytes(run, until))) ||
             !starts_chain(map, run, next, CHAIN_WHEN_GUESSING))) {
            break;
        }
        from = next;
    }
    return from;
}

uint64_t object_end(const struct heap_map *map, const struct heap_run *run, uint64_t address) {
    struct reading object;
    return read_object(map, run, address, &object) == FAULT_NONE && !object.is_original &&
                   mark_is_believable(map, load_u64(run_bytes(run, address)))
               ? address + larger(object.bytes, run->area->smallest_block)
               : 0;
}

uint64_t find_object_chain(const struct heap_map *map, const struct heap_run *run, uint64_t from,
                           uint64_t until, uint32_t count) {
    const uint32_t alignment = map->hotspot->format.alignment;
    for (uint64_t address = settle(run->area, align_up(from, alignment)); address < until;
         address = settle(run->area, address + alignment)) {
        /* The collector vouches for a marked address, whatever follows it. */
        if (starts_chain(map, run, address, address < run->area->marks.end ? 1 : count)) {
            return address;
        }
    }
    return until;
}

static enum skip_reason explain_skip(const struct walk *walk, const struct skip *skip) {
    const struct heap_run *run = &walk->run;
    const bool to_the_top = skip->address + skip->bytes == run->top;
    if (run->area->guessed || (run->ends_lost && to_the_top)) {
        return SKIP_EXPLAINED;
    }
    if (skip->fault == FAULT_CLASS && is_of_unloaded_class(walk->map, run, skip->address)) {
        return SKIP_UNLOADED;
    }
    return run->ends_in_use && to_the_top ? SKIP_UNFINISHED : SKIP_DAMAGE;
}

static void recover(struct walk *walk, enum header_fault fault) {
    const struct heap_run *run = &walk->run;
    const uint64_t next =
        run->area->kind == AREA_HUMONGOUS && !run->area->guessed
            ? run->top
            : find_object_chain(walk->map, run, walk->position + 1, run->top,
                                run->area->guessed ? CHAIN_WHEN_GUESSING : CHAIN_AFTER_DAMAGE);
    walk->skip =
        (struct skip){SKIP_DAMAGE, fault, walk->position, next - walk->position, walk->previous};
    walk->skip.reason = explain_skip(walk, &walk->skip);
    walk->met_unloaded_class |= walk->skip.reason == SKIP_UNLOADED;
    walk->position = next;
    walk->previous = 0;
}

/* The place of an unloaded class may have gone to a new one, which gives a dead object a false
 * size. A walk then lands on no header. If that is what happened to `last`, this steps back over
 * it. */
static bool retract(struct walk *walk, const struct heap_entry *last) {
    const struct heap_run *run = &walk->run;
    if (!run->area->keeps_dead_objects || walk->skip.reason != SKIP_DAMAGE ||
        last->address + last->bytes != walk->skip.address) {
        return false;
    }
    const uint64_t next =
        find_object_chain(walk->map, run, last->address + 1, walk->position, CHAIN_AFTER_DAMAGE);
    const bool could_be_overrun =
        walk->map->classes->list.items[last->class_index]->kind == CLASS_PRIMITIVE_ARRAY;
    if (could_be_overrun || (next > walk->skip.address && !walk->met_unloaded_class)) {
        return false;
    }
    walk->skip = (struct skip){SKIP_UNLOADED, FAULT_CLASS, last->address, next - last->address, 0};
    walk->position = next;
    return true;
}

/* The class as a header holds it is (word >> shift) & mask. */
struct header_form {
    uint32_t class_offset;
    uint32_t class_shift;
    uint64_t class_mask;
    uint32_t length_offset;
    uint64_t size_mask;
};

static struct header_form header_form_of(const struct object_format *format) {
    return (struct header_form){
        .class_offset = format->class_bytes == 0 ? 0 : WORD,
        .class_shift = format->class_bytes == 0 ? format->class_mark_shift : 0,
        .class_mask = format->class_bytes == sizeof(uint32_t) ? UINT32_MAX : UINT64_MAX,
        .length_offset = format->length_offset,
        .size_mask = ~(uint64_t)(format->alignment - 1),
    };
}

static inline uint64_t stored_class(const struct header_form *form, const uint8_t *header) {
    return (load_u64(header + form->class_offset) >> form->class_shift) & form->class_mask;
}

static inline uint32_t hash_class(uint64_t stored) {
    return (uint32_t)stored * UINT32_C(0x9e3779b1);
}

static inline uint32_t cache_slot(uint64_t stored) {
    return hash_class(stored) >> (32 - WALK_CACHE_SHIFT);
}

static bool can_be_cached(const struct heap_map *map, const struct hotspot_class *type) {
    return map->forwarding == NULL && type->shape != SHAPE_MIRROR &&
           type->shape != SHAPE_STACK_CHUNK;
}

static struct cached_class cached_form(const struct object_format *format,
                                       const struct hotspot_class *type, uint64_t stored) {
    return (struct cached_class){
        .stored = stored,
        .class_index = type->java.index,
        .fixed_bytes = type->java.instance_bytes + format->alignment - 1,
        .length_mask = type->shape == SHAPE_PLAIN ? 0 : UINT32_MAX,
        .element_shift = type->shape == SHAPE_PLAIN ? 0 : type->element_shift,
    };
}

static void cache_class(struct walk *walk, const struct hotspot_class *type) {
    const struct object_format *format = &walk->map->hotspot->format;
    if (can_be_cached(walk->map, type) && walk->run.top - walk->position >= QUICK_READ_BYTES) {
        const struct header_form form = header_form_of(format);
        const uint64_t stored = stored_class(&form, run_bytes(&walk->run, walk->position));
        walk->cache[cache_slot(stored)] = cached_form(format, type, stored);
    }
}

/* False if the object needs read_object: its class is not the known one, or something is wrong. */
static inline bool measure_quickly(const struct cached_class *known, uint64_t stored,
                                   const struct header_form *form, const uint8_t *header,
                                   uint64_t room, struct heap_entry *entry) {
    const uint64_t length = load_u32(header + form->length_offset) & known->length_mask;
    entry->bytes = (known->fixed_bytes + (length << known->element_shift)) & form->size_mask;
    entry->class_index = known->class_index;
    /* An empty slot gives a size of 0. */
    return known->stored == stored && length <= INT32_MAX && entry->bytes - 1 < room;
}

static inline bool read_quickly(const struct walk *walk, const struct header_form *form,
                                const uint8_t *header, uint64_t room, struct heap_entry *entry) {
    const uint64_t stored = stored_class(form, header);
    __builtin_prefetch(header + PREFETCH_BYTES);
    return measure_quickly(&walk->cache[cache_slot(stored)], stored, form, header, room, entry);
}

/* The slot that has this class, or else an empty one. */
static inline struct cached_class *size_slot(const struct size_table *sizes, uint64_t stored) {
    uint32_t slot = hash_class(stored) >> sizes->shift;
    while (sizes->slots[slot].stored != stored && sizes->slots[slot].fixed_bytes != 0) {
        slot = (slot + 1) & (UINT32_MAX >> sizes->shift);
    }
    return &sizes->slots[slot];
}

struct size_table size_table_create(const struct heap_map *map) {
    const struct object_format *format = &map->hotspot->format;
    const struct class_list *classes = &map->classes->list;
    const uint32_t shift = (uint32_t)__builtin_clz((uint32_t)(4 * classes->count) | 1);
    const struct size_table sizes = {
        allocate((size_t)(UINT32_MAX >> shift) + 1, sizeof(struct cached_class)), shift};
    for (size_t index = 0; index < classes->count; index++) {
        const struct hotspot_class *type = hotspot_class_of(classes->items[index]);
        const uint64_t stored = (type->java.address - format->class_base) >> format->class_shift;
        const uint64_t klass = format->class_base + (stored << format->class_shift);
        if (can_be_cached(map, type) && hotspot_class_at(map->classes, klass) == type) {
            *size_slot(&sizes, stored) = cached_form(format, type, stored);
        }
    }
    return sizes;
}

static bool measure_slowly(const struct heap_map *map, const struct heap_run *run,
                           struct heap_entry *entry) {
    struct reading object;
    if (read_object(map, run, entry->address, &object) != FAULT_NONE || object.is_original) {
        return false;
    }
    entry->bytes = object.bytes;
    entry->class_index = object.type->java.index;
    return true;
}

CLONED_FOR_NEWER_PROCESSORS
size_t read_scattered(const struct heap_map *map, const struct size_table *sizes,
                      const struct heap_run *runs, const struct heap_location *objects,
                      size_t count, struct heap_entry *entries, const uint8_t **headers) {
    const struct header_form form = header_form_of(&map->hotspot->format);
    const struct size_table table = *sizes;
    const uint64_t misalignment = map->hotspot->format.alignment - 1;
    for (size_t index = 0; index < count; index++) {
        const struct heap_run *run = &runs[objects[index].span];
        const uint64_t offset = smaller(objects[index].address - run->start, run->top - run->start);
        prefetch_object(run->bytes + offset);
    }
    size_t kept = 0;
    for (size_t index = 0; index < count; index++) {
        const struct heap_run *run = &runs[objects[index].span];
        struct heap_entry entry = {.address = objects[index].address};
        if (entry.address - run->start >= run->end - run->start ||
            (entry.address & misalignment) != 0) {
            continue;
        }
        const uint8_t *header = run_bytes(run, entry.address);
        const uint64_t room = run->top - entry.address;
        const uint64_t stored = room >= QUICK_READ_BYTES ? stored_class(&form, header) : 0;
        if ((stored != 0 &&
             measure_quickly(size_slot(&table, stored), stored, &form, header, room, &entry)) ||
            measure_slowly(map, run, &entry)) {
            entries[kept] = entry;
            headers[kept++] = header;
        }
    }
    return kept;
}

static uint64_t quick_end(const struct heap_run *run) {
    return smaller(run->end, run->top - smaller(run->top, QUICK_READ_BYTES - 1));
}

CLONED_FOR_NEWER_PROCESSORS
static size_t step_by_sizes(struct walk *walk, struct heap_entry *entries, size_t count) {
    const struct header_form form = header_form_of(&walk->map->hotspot->format);
    const uint64_t end = quick_end(&walk->run);
    const uint64_t top = walk->run.top;
    const uint8_t *header = run_bytes(&walk->run, walk->position);
    uint64_t position = walk->position;
    for (struct heap_entry entry = {0}; count < WALK_BATCH && position < end; count++) {
        if (!read_quickly(walk, &form, header, top - position, &entry)) {
            break;
        }
        entry.address = position;
        entries[count] = entry;
        position += entry.bytes;
        header += entry.bytes;
    }
    walk->position = position;
    return count;
}

/* Quicker still, since an object's address does not wait for the size of the one before. */
CLONED_FOR_NEWER_PROCESSORS
static size_t step_by_marks(struct walk *walk, struct heap_entry *entries, size_t count) {
    const struct header_form form = header_form_of(&walk->map->hotspot->format);
    const struct object_marks marks = walk->run.area->marks;
    const struct heap_run run = walk->run;
    const uint64_t end = smaller(quick_end(&run), marks.end);
    uint64_t position = walk->position;
    uint64_t bit = (position - marks.base) >> marks.shift;
    uint64_t word = load_u64(marks.bits + bit / 64 * WORD) & (UINT64_MAX << (bit % 64));
    bit -= bit % 64;
    for (struct heap_entry entry = {0}; count < WALK_BATCH; count++, word &= word - 1) {
        while (word == 0 && marks.base + ((bit + 64) << marks.shift) < end) {
            bit += 64;
            word = load_u64(marks.bits + bit / 8);
        }
        if (word == 0) {
            break;
        }
        entry.address = marks.base + ((bit + (uint64_t)__builtin_ctzll(word)) << marks.shift);
        if (entry.address >= end || entry.address < position ||
            !read_quickly(walk, &form, run_bytes(&run, entry.address), run.top - entry.address,
                          &entry)) {
            break;
        }
        entries[count] = entry;
        position = entry.address + entry.bytes;
    }
    walk->position = position;
    return count;
}

static size_t step_quickly(struct walk *walk, struct heap_entry *entries, size_t count) {
    const struct heap_area *area = walk->run.area;
    if (area->next_object != NULL || walk->map->forwarding != NULL) {
        return count;
    }
    const size_t reached = walk->position < area->marks.end ? step_by_marks(walk, entries, count)
                                                            : step_by_sizes(walk, entries, count);
    if (reached > count) {
        walk->previous = entries[reached - 1].address;
        walk->position = settle(area, walk->position);
    }
    return reached;
}

void walk_start(struct walk *walk, const struct heap_map *map, const struct heap_run *run) {
    *walk = (struct walk){.map = map, .run = *run, .previous = run->previous};
    walk->position = run->begins_lost
                         ? find_object_chain(map, run, run->start, run->top, CHAIN_WHEN_GUESSING)
                         : settle(run->area, run->start);
}

size_t walk_next(struct walk *walk, struct heap_entry *entries) {
    const struct heap_area *area = walk->run.area;
    size_t count = 0;
    walk->skip.reason = SKIP_NOTHING;
    while (count < WALK_BATCH && !walk_is_done(walk)) {
        count = step_quickly(walk, entries, count);
        if (count == WALK_BATCH || walk_is_done(walk)) {
            break;
        }
        struct reading object;
        const enum header_fault fault = read_object(walk->map, &walk->run, walk->position, &object);
        if (fault != FAULT_NONE) {
            recover(walk, fault);
            return count > 0 && retract(walk, &entries[count - 1]) ? count - 1 : count;
        }
        if (!object.is_original || walk->visits_originals) {
            entries[count++] =
                (struct heap_entry){walk->position, object.bytes, object.type->java.index, 0};
        }
        cache_class(walk, object.type);
        walk->previous = object.is_original ? 0 : walk->position;
        walk->position = settle(area, walk->position + larger(object.bytes, area->smallest_block));
    }
    if (area->keeps_dead_objects && count == WALK_BATCH && !walk_is_done(walk)) {
        /* The last one waits for the next batch, where it can still be retracted. */
        walk->position = entries[--count].address;
        walk->previous = entries[count - 1].address;
    }
    return count;
}
