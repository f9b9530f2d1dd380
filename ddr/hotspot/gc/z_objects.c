/* ZGC's pages cannot be walked: between their objects lie unfilled ends of allocation buffers, with
 * the remains of what the page held before. So, as in the VM's own heap inspection, the objects are
 * found by following references from the roots, weak ones too. What is strongly reachable is
 * marked first and kept, so that counting it does not take a second trace. */
#include "core/base/bitmap.h"
#include "core/base/large.h"
#include "core/base/progress.h"
#include "core/base/workers.h"
#include "ddr/hotspot/gc/scan.h"
#include "ddr/hotspot/gc/z_heap.h"
#include "ddr/hotspot/roots/finding.h"
#include "ddr/hotspot/roots/roots.h"
#include "ddr/model/marker.h"

/* What a class's instances need beyond a scan. */
enum {
    HAS_UNSCANNED_REFERENCES = 1,
    HAS_FRAMES = 2,
};

/* What one worker has come across. */
struct findings {
    struct address_list unscanned;     /* whose other references have yet to be followed */
    struct address_list continuations; /* whose frames have yet to be searched */
    struct address_list mistakes;      /* marked, but no object */
    uint64_t objects;
    uint64_t targets;
    uint8_t padding[128]; /* so that workers share no cache line */
};

struct kept_marking {
    struct prior_marking marking;
    struct span_list spans;
};

static void release_marking(void *product) {
    struct kept_marking *kept = product;
    place_map_free(&kept->marking.places);
    large_free(kept->marking.marks);
    VECTOR_FREE(&kept->spans);
}

static const struct lazy_recipe kept_recipe = {sizeof(struct kept_marking), NULL, release_marking};

const struct prior_marking *z_prior_marking(struct vm *vm) {
    const struct kept_marking *kept = lazy_peek(&vm->lazies, &kept_recipe);
    return kept != NULL && kept->marking.marks != NULL ? &kept->marking : NULL;
}

struct object_search {
    struct hotspot *hotspot;
    struct notes *notes;
    struct heap_map map; /* with a run for each page */
    struct span_list spans;
    struct scan_tables tables;
    uint8_t *needs; /* by class index */
    struct marker marker;
    struct address_list seeds;
    struct findings *findings;
};

struct batch_search {
    const struct object_search *search;
    struct findings *findings;
    struct mark_stack *stack;
    const struct heap_location *next; /* the first that the scan has not come to */
    uint64_t last_address;
};

static bool is_object(const struct object_search *search, uint64_t address) {
    const uint64_t place = place_of_address(&search->marker.places, address);
    if (place < GRANULE_PLACES) {
        return false;
    }
    const struct heap_location location = place_location(&search->marker.places, place);
    struct heap_entry entry;
    const uint8_t *header = NULL;
    return read_scattered(&search->map, &search->tables.sizes, search->map.runs.items, &location, 1,
                          &entry, &header) == 1;
}

/* A conservative root may well be none, which must not pass for damage. */
static struct error *seed_root(void *context, const struct root *root) {
    struct object_search *search = context;
    if (is_object(search, root->object)) {
        VECTOR_PUSH(&search->seeds, root->object);
    }
    return NULL;
}

static struct error *seed_held(void *context, uint64_t holder, uint64_t target, const char *label) {
    (void)holder;
    (void)label;
    VECTOR_PUSH((struct address_list *)context, target);
    return NULL;
}

static struct error *seed_referred(void *context, const struct java_reference *reference) {
    VECTOR_PUSH((struct address_list *)context, reference->target);
    return NULL;
}

static struct error *follow_scanned(void *context, const struct heap_batch *scanned) {
    struct batch_search batch = *(struct batch_search *)context;
    const uint8_t *needs = batch.search->needs;
    const struct heap_entry *end = scanned->entries + scanned->entry_count;
    const bool continues = scanned->entries[0].address == batch.last_address;
    marker_offer(batch.stack, scanned->targets, scanned->target_count);
    for (const struct heap_entry *entry = scanned->entries + continues; entry < end; entry++) {
        for (; batch.next->address != entry->address; batch.next++) {
            VECTOR_PUSH(&batch.findings->mistakes, batch.next->address);
        }
        batch.next++;
        if ((needs[entry->class_index] & HAS_UNSCANNED_REFERENCES) != 0) {
            VECTOR_PUSH(&batch.findings->unscanned, entry->address);
        }
        if ((needs[entry->class_index] & HAS_FRAMES) != 0) {
            VECTOR_PUSH(&batch.findings->continuations, entry->address);
        }
    }
    batch.findings->objects += scanned->entry_count - continues;
    batch.findings->targets += scanned->target_count;
    batch.last_address = end[-1].address;
    *(struct batch_search *)context = batch;
    return NULL;
}

/* A reference to no object is told of when the graph is built. */
static struct error *follow(void *context, uint32_t worker, struct mark_stack *stack,
                            const struct heap_location *objects, size_t count) {
    const struct object_search *search = context;
    struct batch_search batch = {search, &search->findings[worker], stack, objects, 0};
    TRY(scan_scattered(&search->tables, search->map.runs.items, objects, count, follow_scanned,
                       &batch));
    for (; batch.next < objects + count; batch.next++) {
        VECTOR_PUSH(&batch.findings->mistakes, batch.next->address);
    }
    return NULL;
}

static struct error *keep_marking(const struct object_search *search, double seconds) {
    const struct marker *marker = &search->marker;
    struct vm *vm = &search->hotspot->vm;
    struct kept_marking *kept = lazy_infallible(&vm->lazies, &kept_recipe, vm);
    release_marking(kept); /* an interrupted search may have left one */
    *kept = (struct kept_marking){.marking.seconds = seconds};
    bool is_sound = bitmap_next(marker->marks, 0, GRANULE_PLACES) == GRANULE_PLACES;
    for (uint32_t worker = 0; worker < workers_count(); worker++) {
        is_sound &= search->findings[worker].mistakes.count == 0;
        kept->marking.objects += search->findings[worker].objects;
        kept->marking.targets += search->findings[worker].targets;
    }
    if (!is_sound) {
        return NULL;
    }
    for (size_t index = 0; index < search->spans.count; index++) {
        VECTOR_PUSH(&kept->spans, search->spans.items[index]);
    }
    const uint64_t words = bitmap_words(marker->places.place_count);
    TRY(place_map_create(&kept->spans, &kept->marking.places));
    TRY(LARGE_ALLOCATE(kept->marking.marks, words, "the marks"));
    memcpy(kept->marking.marks, marker->marks, words * sizeof(*marker->marks));
    return NULL;
}

/* Makes seeds of what the objects that a worker has set aside refer to. */
static struct error *seed_further(struct object_search *search, struct findings *findings) {
    struct vm *vm = &search->hotspot->vm;
    while (findings->unscanned.count > 0) {
        struct java_object object;
        TRY(vm_object_at(vm, findings->unscanned.items[--findings->unscanned.count], &object));
        TRY(notes_absorb(search->notes,
                         vm_each_reference(vm, &object, seed_referred, &search->seeds),
                         "some references cannot be followed"));
    }
    TRY(find_continuation_holdings(search->hotspot, &findings->continuations, seed_held,
                                   &search->seeds, search->notes));
    findings->continuations.count = 0;
    return NULL;
}

static struct error *search_from_roots(struct object_search *search) {
    struct hotspot *hotspot = search->hotspot;
    struct address_list *seeds = &search->seeds;
    TRY(hotspot_root_operations.each_root(&hotspot->vm, seed_root, search, search->notes));
    progress_begin("following ZGC's references", 0);
    const double started = monotonic_seconds();
    TRY(marker_run(&search->marker, seeds, follow, search));
    TRY(keep_marking(search, monotonic_seconds() - started));
    TRY(find_loader_holdings(hotspot, seed_held, seeds, search->notes));
    while (seeds->count > 0) {
        TRY(marker_run(&search->marker, seeds, follow, search));
        seeds->count = 0;
        for (uint32_t worker = 0; worker < workers_count(); worker++) {
            TRY(seed_further(search, &search->findings[worker]));
        }
    }
    return NULL;
}

static uint8_t *list_needs(struct hotspot *hotspot, const struct class_list *classes) {
    const struct java_class *continuation =
        vm_class_named(&hotspot->vm, "jdk.internal.vm.Continuation");
    uint8_t *needs = allocate(classes->count, sizeof(*needs));
    for (size_t index = 0; index < classes->count; index++) {
        const struct java_class *type = classes->items[index];
        if (type->referent_strength >= STRENGTH_WEAK ||
            hotspot_class_of(type)->shape == SHAPE_MIRROR) {
            needs[index] = HAS_UNSCANNED_REFERENCES;
        }
        for (; type != NULL; type = type->super) {
            needs[index] |= type == continuation ? HAS_FRAMES : 0;
        }
    }
    return needs;
}

/* Bounding a page by what is there also bounds its marks, whatever a damaged page says. */
static struct error *add_run(struct object_search *search, struct heap_area *area) {
    const struct memory *memory = search->hotspot->memory;
    const uint64_t size = area->top - area->start;
    const uint64_t present = memory_extent(memory, area->start, size);
    if (present < size) {
        TRY(notes_absorb(search->notes, memory_explain(memory, area->start, size),
                         "part of the heap is missing"));
        area->top = area->start + present;
    }
    VECTOR_PUSH(&search->spans, (struct heap_span){.start = area->start, .end = area->top});
    VECTOR_PUSH(&search->map.runs, (struct heap_run){
                                       .start = area->start,
                                       .end = area->top,
                                       .top = area->top,
                                       .bytes = memory_view(memory, area->start, present),
                                       .area = area,
                                   });
    return NULL;
}

/* A page starts where a granule does, and so where a word of the marks does. */
static void give_marks(const struct object_search *search, struct area_list *areas,
                       struct arena *arena) {
    const struct marker *marker = &search->marker;
    for (uint32_t worker = 0; worker < workers_count(); worker++) {
        const struct address_list *mistakes = &search->findings[worker].mistakes;
        for (size_t index = 0; index < mistakes->count; index++) {
            bitmap_clear(marker->marks, place_of_address(&marker->places, mistakes->items[index]));
        }
    }
    for (struct heap_area *area = areas->items; area < areas->items + areas->count; area++) {
        const uint64_t *first = &marker->marks[place_of_address(&marker->places, area->start) / 64];
        const uint64_t words =
            bitmap_words(align_up(area->top - area->start, PLACE_BYTES) / PLACE_BYTES);
        area->marks = (struct object_marks){arena_copy(arena, first, words * sizeof(*first)),
                                            area->start, area->top, __builtin_ctz(PLACE_BYTES)};
    }
}

static struct error *search_pages(struct object_search *search, struct area_list *areas) {
    TRY(hotspot_classes(search->hotspot, NULL, &search->map.classes));
    for (size_t index = 0; index < areas->count; index++) {
        TRY(add_run(search, &areas->items[index]));
    }
    search->tables = scan_tables_create(&search->map);
    search->needs = list_needs(search->hotspot, &search->map.classes->list);
    TRY(marker_open(&search->spans, &search->marker));
    return search_from_roots(search);
}

struct error *z_find_objects(struct hotspot *hotspot, struct area_list *areas, struct arena *arena,
                             struct notes *notes) {
    if (areas->count == 0) {
        return error_create(ERROR_NOT_DUMPED, "the core holds none of ZGC's pages");
    }
    struct object_search search = {.hotspot = hotspot,
                                   .notes = notes,
                                   .map.hotspot = hotspot,
                                   .findings = allocate(workers_count(), sizeof(struct findings))};
    struct error *error = search_pages(&search, areas);
    if (error == NULL) {
        give_marks(&search, areas, arena);
    }
    progress_end();
    for (uint32_t worker = 0; worker < workers_count(); worker++) {
        VECTOR_FREE(&search.findings[worker].unscanned);
        VECTOR_FREE(&search.findings[worker].continuations);
        VECTOR_FREE(&search.findings[worker].mistakes);
    }
    free(search.findings);
    free(search.needs);
    marker_close(&search.marker);
    scan_tables_free(&search.tables);
    VECTOR_FREE(&search.seeds);
    VECTOR_FREE(&search.spans);
    VECTOR_FREE(&search.map.runs);
    return error;
}
