/* The heap of a VM that died during a collection.
 *
 * Nothing exported says which kind was running, but the marks do. A copying one leaves the address
 * of a finished copy; a full one leaves a bare tag while it marks, and then the address of a place
 * that the object has yet to move to. */
#include "core/base/bitmap.h"
#include "core/base/large.h"
#include "core/base/progress.h"
#include "ddr/hotspot/gc/walk.h"

enum {
    GRANULE_SHIFT = 3,
    /* In a full collection a planned place can look like a copy by chance, and in a copying one a
     * stale mark like a plan; but not one in this many. */
    EXCEPTION_RATIO = 50,
};

struct survey {
    struct heap_map map; /* whose areas are borrowed from the plain one */
    struct collected_heap heap;
    uint64_t *copies; /* a bit for each word of the heap */
    uint64_t copied;
    uint64_t planned;
    uint64_t marked;
};

static bool is_copy(const struct survey *survey, uint64_t address) {
    return address >= survey->heap.low && address < survey->heap.high &&
           bitmap_test(survey->copies, (address - survey->heap.low) >> GRANULE_SHIFT);
}

static void note_copy(struct survey *survey, const struct heap_entry *original,
                      const uint8_t *header, uint64_t copy) {
    struct heap_map *map = &survey->map;
    const uint32_t length_offset = map->hotspot->format.length_offset;
    uint64_t copied_length = 0;
    survey->copied++;
    bitmap_set(survey->copies, (copy - survey->heap.low) >> GRANULE_SHIFT);
    if (map->classes->list.items[original->class_index]->kind == CLASS_OBJECT_ARRAY &&
        memory_peek(map->hotspot->memory, copy + length_offset, sizeof(uint32_t), &copied_length) &&
        copied_length < load_u32(header + length_offset)) {
        VECTOR_PUSH(&map->borrowed_lengths,
                    (struct borrowed_length){copy, load_u32(header + length_offset)});
    }
}

/* After a first copy come the collector's buffers, whose unused parts hold stale objects. */
static bool holds_only_copies_from(const struct survey *survey, const struct heap_run *run,
                                   uint64_t address) {
    return run->area->next_object == NULL && is_copy(survey, address);
}

static struct error *survey_run(struct survey *survey, const struct heap_run *run) {
    const struct forwarding *forwarding = survey->map.forwarding;
    struct heap_entry entries[WALK_BATCH];
    struct walk walk;
    walk_start(&walk, &survey->map, run);
    walk.visits_originals = true;
    while (!walk_is_done(&walk)) {
        const size_t count = walk_next(&walk, entries);
        for (const struct heap_entry *entry = entries; entry < entries + count; entry++) {
            if (holds_only_copies_from(survey, run, entry->address)) {
                return NULL;
            }
            const uint8_t *header = run_bytes(run, entry->address);
            const uint64_t copy = forwarding_copy(forwarding, entry->address, header);
            if (copy != 0) {
                note_copy(survey, entry, header, copy);
            } else if (forwarding_is_planned(forwarding, entry->address, header)) {
                survey->planned++;
            } else {
                survey->marked += (load_u64(header) & MARK_TAG_MASK) == MARK_COLLECTED;
            }
        }
        TRY(progress_check());
    }
    return NULL;
}

static bool walks_without_fault(const struct heap_map *map, const struct heap_run *run) {
    struct heap_entry entries[WALK_BATCH];
    struct walk walk;
    walk_start(&walk, map, run);
    while (!walk_is_done(&walk) && walk.skip.reason == SKIP_NOTHING) {
        walk_next(&walk, entries);
    }
    return walk.skip.reason == SKIP_NOTHING;
}

/* The unused part of a collector's buffer holds stale originals, which would name false copies. So
 * sources take their turn first, and a run that has buffers is then left at its first copy. */
enum {
    TURN_DOUBTFUL = AREA_FREE, /* after the kinds of area, which come in their own order */
    TURN_TO_SPACE,
    TURN_NEVER,
};

static uint8_t turn_of(const struct survey *survey, const struct heap_run *run) {
    const struct heap_area *area = run->area;
    return area->is_not_evacuated ? TURN_NEVER
           : area->is_to_space    ? TURN_TO_SPACE
           : area->kind == AREA_GENERAL && !walks_without_fault(&survey->map, run)
               ? TURN_DOUBTFUL
               : (uint8_t)area->kind;
}

static struct error *survey_runs(struct survey *survey) {
    const struct run_list *runs = &survey->map.runs;
    uint8_t *turns = arena_allocate(&survey->map.arena, runs->count, sizeof(*turns));
    for (size_t index = 0; index < runs->count; index++) {
        turns[index] = turn_of(survey, &runs->items[index]);
        TRY(progress_check());
    }
    for (uint32_t turn = 0; turn < TURN_NEVER; turn++) {
        const bool is_full = survey->copied <= EXCEPTION_RATIO * survey->planned &&
                             survey->planned + survey->marked > 0;
        for (size_t index = 0; index < runs->count && (turn != TURN_TO_SPACE || is_full); index++) {
            if (turns[index] == turn) {
                TRY(survey_run(survey, &runs->items[index]));
                progress_advance(1);
            }
        }
    }
    return NULL;
}

static uint64_t first_copy(const struct survey *survey, const struct heap_run *run) {
    const uint64_t low = survey->heap.low;
    if (run->area->next_object != NULL || run->start < low || run->end > survey->heap.high) {
        return run->end;
    }
    const uint64_t end = (run->end - low) >> GRANULE_SHIFT;
    const uint64_t first = bitmap_next(survey->copies, (run->start - low) >> GRANULE_SHIFT, end);
    return first < end ? low + (first << GRANULE_SHIFT) : run->end;
}

/* Splits each run at the first object that the collector has copied into it. Beyond that lie its
 * promotion buffers (PLABs), with stale objects between the copies, so only copies are visited. */
static void set_copies_apart(struct survey *survey) {
    struct heap_map *map = &survey->map;
    struct run_list runs = {0};
    for (size_t index = 0; index < map->runs.count; index++) {
        struct heap_run run = map->runs.items[index];
        const uint64_t first = first_copy(survey, &run);
        if (first >= run.end || run.top > survey->heap.high) {
            VECTOR_PUSH(&runs, run);
            continue;
        }
        struct heap_area *area = arena_copy(&map->arena, run.area, sizeof(*area));
        area->marks = (struct object_marks){(const uint8_t *)survey->copies, survey->heap.low,
                                            run.top, GRANULE_SHIFT};
        struct heap_run copies = run_from(run, first);
        copies.area = area;
        copies.begins_lost = false;
        run.end = run.top = first;
        /* A worker may have claimed the room before the first copy, and not filled it yet. */
        run.ends_in_use = true;
        if (run.start < run.end) {
            VECTOR_PUSH(&runs, run);
        }
        VECTOR_PUSH(&runs, copies);
    }
    VECTOR_FREE(&map->runs);
    map->runs = runs;
}

/* Lists the objects that lie among the run's copies, and are the copy of no original that is left.
 * False if anything there is not a finished object. */
static bool list_orphans(const struct survey *survey, const struct heap_run *run,
                         struct address_list *orphans) {
    uint64_t address = first_copy(survey, run);
    while (address < run->end) {
        const uint64_t next = object_end(&survey->map, run, address);
        if (next == 0) {
            return false;
        }
        if (!is_copy(survey, address)) {
            VECTOR_PUSH(orphans, address);
        }
        address = next;
    }
    return true;
}

static int compare_addresses(const void *left, const void *right) {
    return compare_unsigned(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Emptying an area only lowers its top, so its originals still say where they went. */
static bool held_an_original(const struct survey *survey, const struct heap_area *emptied,
                             const struct address_list *orphans) {
    const struct hotspot *hotspot = survey->map.hotspot;
    const uint64_t size =
        memory_extent(hotspot->memory, emptied->start, emptied->end - emptied->start);
    const uint8_t *bytes = memory_view(hotspot->memory, emptied->start, size);
    for (uint64_t offset = 0; offset + hotspot->format.length_offset <= size;
         offset += hotspot->format.alignment) {
        const uint64_t copy =
            forwarding_copy(survey->map.forwarding, emptied->start + offset, bytes + offset);
        if (copy != 0 && bsearch(&copy, orphans->items, orphans->count, sizeof(copy),
                                 compare_addresses) != NULL) {
            return true;
        }
    }
    return false;
}

/* Once all is copied the collector closes its buffers, and then empties its sources one by one. The
 * originals that are left then tell of only some of the copies. */
static bool is_emptying_sources(const struct survey *survey) {
    const struct heap_map *map = &survey->map;
    struct address_list orphans = {0};
    bool is_closed = true;
    for (size_t index = 0; index < map->runs.count && is_closed; index++) {
        is_closed = list_orphans(survey, &map->runs.items[index], &orphans);
    }
    bool found = false;
    for (size_t index = 0; index < map->areas.count && is_closed && orphans.count > 0; index++) {
        const struct heap_area *area = &map->areas.items[index];
        found = found || (area->top == area->start && held_an_original(survey, area, &orphans));
    }
    VECTOR_FREE(&orphans);
    return found;
}

static int compare_borrowed(const void *left, const void *right) {
    return compare_unsigned(((const struct borrowed_length *)left)->copy,
                            ((const struct borrowed_length *)right)->copy);
}

static void conclude(struct survey *survey, struct notes *notes) {
    struct heap_map *map = &survey->map;
    if (survey->copied > EXCEPTION_RATIO * survey->planned) {
        VECTOR_SORT(&map->borrowed_lengths, compare_borrowed);
        if (is_emptying_sources(survey)) {
            notes_warn(notes, "the collection had copied all its objects, and was freeing the "
                              "memory that they came from");
            return;
        }
        set_copies_apart(survey);
        notes_warn(notes,
                   "the collection was a %s one, and had copied %" PRIu64 " objects: each is "
                   "counted once, at its new address",
                   map->hotspot->collector == COLLECTOR_SHENANDOAH ? "concurrent" : "young",
                   survey->copied);
        return;
    }
    map->forwarding = NULL;
    map->hotspot->heal = NULL;
    VECTOR_FREE(&map->borrowed_lengths);
    if (survey->planned > 0) {
        notes_gap(notes, COMPACTION_GAP);
    } else if (map->collector->compaction != NULL &&
               map->collector->compaction(map->hotspot) == COMPACTION_UNKNOWN) {
        notes_gap(notes, "the collector's records were not found, so it is not known whether it "
                         "was moving objects");
    } else if (survey->marked > 0) {
        notes_warn(notes,
                   "the collection was a full one, and had marked %" PRIu64
                   " objects but moved none",
                   survey->marked);
    } else {
        notes_warn(notes,
                   "the collection had forwarded no object: it was still marking, or had only "
                   "just begun, or was nearly over");
    }
}

static struct error *take_survey(void *owner, void *product, struct notes *notes) {
    struct survey *survey = product;
    const struct heap_map *plain = NULL;
    TRY(hotspot_heap_map(owner, notes, &plain));
    TRY(hotspot_collected_heap(owner, &survey->heap));
    survey->map = *plain;
    survey->map.arena = (struct arena){0};
    survey->map.runs = (struct run_list){0};
    for (size_t index = 0; index < plain->runs.count; index++) {
        VECTOR_PUSH(&survey->map.runs, plain->runs.items[index]);
    }
    TRY(LARGE_ALLOCATE(survey->copies,
                       bitmap_words((survey->heap.high - survey->heap.low) >> GRANULE_SHIFT) + 1,
                       "following a collection"));
    progress_begin("following the collection", plain->runs.count);
    struct error *error = survey_runs(survey);
    progress_end();
    if (error == NULL) {
        conclude(survey, notes);
    }
    return error;
}

static void release_survey(void *product) {
    struct survey *survey = product;
    VECTOR_FREE(&survey->map.runs);
    VECTOR_FREE(&survey->map.borrowed_lengths);
    arena_free(&survey->map.arena);
    large_free(survey->copies);
}

static const struct lazy_recipe recipe = {sizeof(struct survey), take_survey, release_survey};

struct error *hotspot_surveyed_map(struct hotspot *hotspot, struct notes *notes,
                                   const struct heap_map **map) {
    TRY(hotspot_heap_map(hotspot, notes, map));
    if ((*map)->forwarding != NULL) {
        const struct survey *survey = NULL;
        TRY(lazy_get(&hotspot->vm.lazies, &recipe, hotspot, notes, &survey));
        *map = &survey->map;
    }
    return NULL;
}

void hotspot_restore_length(const struct hotspot *hotspot, struct java_object *array) {
    const struct survey *survey =
        forwarding_of(hotspot) != NULL ? lazy_peek(&hotspot->vm.lazies, &recipe) : NULL;
    if (survey != NULL && array->type->kind == CLASS_OBJECT_ARRAY) {
        array->length = true_array_length(&survey->map, array->address, array->length);
        array->bytes = align_up(array->type->instance_bytes +
                                    (uint64_t)array->length * hotspot->format.reference_bytes,
                                hotspot->format.alignment);
    }
}
