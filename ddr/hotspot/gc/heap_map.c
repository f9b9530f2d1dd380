#include "ddr/hotspot/gc/heap_map.h"

#include "ddr/hotspot/flags.h"
#include "ddr/hotspot/gc/unfinished.h"
#include "ddr/hotspot/threads/threads.h"

enum {
    WORD = sizeof(uint64_t),
    LIGHTWEIGHT_LOCKING = 2, /* a value of the LockingMode flag */
};

static int compare_areas(const void *left, const void *right) {
    return compare_unsigned(((const struct heap_area *)left)->start,
                            ((const struct heap_area *)right)->start);
}

/* Keeps the areas that are in order with themselves and with one another. */
static void check_areas(struct heap_map *map, struct notes *notes) {
    VECTOR_SORT(&map->areas, compare_areas);
    size_t kept = 0;
    uint64_t covered = 0;
    for (size_t index = 0; index < map->areas.count; index++) {
        struct heap_area area = map->areas.items[index];
        area.top = area.kind == AREA_FREE ? area.start : area.top;
        if (area.start == area.end) {
            continue;
        }
        if (area.start < covered || area.top < area.start || area.end < area.top ||
            area.end > INT64_MAX || (area.start | area.top) % WORD != 0) {
            notes_gap(notes, "the collector's record of the heap at " ADDRESS_FORMAT " is damaged",
                      area.start);
            continue;
        }
        covered = area.top;
        map->areas.items[kept++] = area;
    }
    map->areas.count = kept;
}

static void read_mark_format(struct heap_map *map) {
    const struct layout *layout = &map->hotspot->layout;
    const struct layout_constant *shift =
        layout_constant(layout, "markWord::hash_shift|markOopDesc::hash_shift");
    const struct layout_constant *bits =
        layout_constant(layout, "markWord::hash_bits|markOopDesc::hash_bits");
    map->mark_bits = shift != NULL && bits != NULL
                         ? (uint32_t)smaller((uint64_t)shift->value + (uint64_t)bits->value, 63)
                         : 63;
    map->has_biased_marks = layout_constant(layout, "markWord::biased_lock_pattern|"
                                                    "markOopDesc::biased_lock_pattern") != NULL;
    map->locking_keeps_the_mark =
        !map->has_biased_marks &&
        hotspot_flag(map->hotspot, "LockingMode", LIGHTWEIGHT_LOCKING) == LIGHTWEIGHT_LOCKING;
}

/* The bytes after an allocation buffer's `end` that belong to it: room for a filler object, or for
 * the prefetches of compiled code if that is more. */
static uint64_t buffer_reserve(const struct hotspot *hotspot) {
    const struct object_format *format = &hotspot->format;
    struct reader reader = hotspot_reader(hotspot);
    const uint64_t prefetch_words =
        reader_named(&reader, &hotspot->layout, 0,
                     "ThreadLocalAllocBuffer::_reserve_for_allocation_prefetch|"
                     "Abstract_VM_Version::_reserve_for_allocation_prefetch");
    error_free(reader.error);
    /* The filler was once an empty array, and is now a bare object. */
    const uint64_t header = align_up(format->length_offset, WORD);
    const uint64_t filler = hotspot->release <= 11       ? format->length_offset + sizeof(uint32_t)
                            : header > format->alignment ? header
                                                         : 0;
    return align_up(larger(filler, WORD * (uint16_t)prefetch_words), format->alignment);
}

/* Appends a run for each part of [start, top) that is in the dump. */
static void add_runs(struct heap_map *map, struct heap_run whole, struct notes *notes) {
    const struct memory *memory = map->hotspot->memory;
    const uint32_t alignment = map->hotspot->format.alignment;
    for (uint64_t start = whole.start; start < whole.top;) {
        struct heap_run run = whole;
        const uint64_t present = memory_extent(memory, start, whole.top - start) / WORD * WORD;
        if (present == 0) {
            struct error *missing = memory_explain(memory, start, WORD);
            notes_gap(notes, "part of the heap %s: its objects are not counted",
                      missing->kind == ERROR_CUT_OFF ? "was cut off" : "is not in the dump");
            error_free(missing);
            const struct segment *segment = memory_segment(memory, start);
            start = segment != NULL && segment->end < whole.top ? align_up(segment->end, alignment)
                                                                : whole.top;
            continue;
        }
        run.start = start;
        run.end = run.top = start + present;
        run.bytes = memory_view(memory, start, present);
        run.begins_lost = start != whole.start;
        run.ends_lost = run.top != whole.top;
        if (run.area->kind == AREA_HUMONGOUS && !run.area->guessed) {
            /* Only a filler can follow the one object. */
            run.end = start + WORD;
            if (run.begins_lost) {
                return;
            }
        }
        VECTOR_PUSH(&map->runs, run);
        start = run.top;
    }
}

static int compare_buffers(const void *left, const void *right) {
    return compare_unsigned(((const struct allocation_buffer *)left)->top,
                            ((const struct allocation_buffer *)right)->top);
}

static void find_runs(struct heap_map *map, struct allocation_buffer_list *buffers,
                      struct notes *notes) {
    const uint64_t reserve = buffer_reserve(map->hotspot);
    VECTOR_SORT(buffers, compare_buffers);
    bool any_in_use = false;
    for (size_t index = 0; index < buffers->count; index++) {
        any_in_use |= buffers->items[index].in_use;
    }
    size_t next = 0;
    for (size_t index = 0; index < map->areas.count; index++) {
        const struct heap_area *area = &map->areas.items[index];
        struct heap_run run = {.start = area->start, .area = area};
        for (; next < buffers->count && buffers->items[next].top < area->top; next++) {
            const struct allocation_buffer *buffer = &buffers->items[next];
            if (buffer->top >= run.start && buffer->end >= buffer->top &&
                buffer->end <= area->top && (buffer->top | buffer->end) % WORD == 0) {
                run.top = buffer->top;
                run.ends_in_use = buffer->in_use;
                add_runs(map, run, notes);
                run.start = buffer->end + reserve;
            }
        }
        run.top = area->top;
        /* What does not fit a thread's buffer is allocated at an area's top. */
        run.ends_in_use = any_in_use && area->kind != AREA_SURVIVOR && area->kind != AREA_OLD;
        add_runs(map, run, notes);
    }
}

static int compare_with_run(const void *key, const void *item) {
    const uint64_t address = *(const uint64_t *)key;
    const struct heap_run *run = item;
    return address < run->start ? -1 : address >= run->top;
}

const struct heap_run *run_around(const struct heap_map *map, uint64_t address) {
    const struct run_list *runs = &map->runs;
    return runs->count > 0
               ? bsearch(&address, runs->items, runs->count, sizeof(*runs->items), compare_with_run)
               : NULL;
}

static struct error *build_map(void *owner, void *product, struct notes *notes) {
    struct hotspot *hotspot = owner;
    struct heap_map *map = product;
    map->hotspot = hotspot;
    TRY(hotspot_collector(hotspot, &map->collector));
    TRY(hotspot_classes(hotspot, notes, &map->classes));
    TRY(error_context(map->collector->areas(hotspot, &map->areas, &map->arena, notes),
                      "the %s heap", collector_name(hotspot->collector)));
    check_areas(map, notes);
    read_mark_format(map);
    struct collected_heap heap;
    map->in_pause = succeeded(hotspot_collected_heap(hotspot, &heap)) && heap.in_pause;
    map->forwarding = forwarding_of(hotspot);
    struct allocation_buffer_list buffers = {0};
    struct error *error = notes_absorb(notes, hotspot_allocation_buffers(hotspot, notes, &buffers),
                                       "open allocation buffers");
    find_runs(map, &buffers, notes);
    VECTOR_FREE(&buffers);
    if (!map->in_pause || hotspot->collector == COLLECTOR_SHENANDOAH) {
        leave_out_unfinished(map, notes);
    }
    return error;
}

static void release_map(void *product) {
    struct heap_map *map = product;
    VECTOR_FREE(&map->areas);
    VECTOR_FREE(&map->runs);
    arena_free(&map->arena);
}

struct error *hotspot_heap_map(struct hotspot *hotspot, struct notes *notes,
                               const struct heap_map **map) {
    static const struct lazy_recipe recipe = {sizeof(struct heap_map), build_map, release_map};
    return lazy_get(&hotspot->vm.lazies, &recipe, hotspot, notes, map);
}
