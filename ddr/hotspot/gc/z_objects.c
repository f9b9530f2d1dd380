/* ZGC's pages cannot be walked: between their objects lie unfilled ends of allocation buffers, with
 * the remains of what the page held before. So, as in the VM's own heap inspection, the objects are
 * found by following references from the roots, weak ones too. */
#include "core/base/bitmap.h"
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
    struct address_list continuations; /* whose frames have yet to be searched */
    struct address_list mistakes;      /* marked, but no object */
};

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

static struct error *seed_root(void *context, const struct root *root) {
    VECTOR_PUSH((struct address_list *)context, root->object);
    return NULL;
}

static struct error *seed_held(void *context, uint64_t holder, uint64_t target, const char *label) {
    (void)holder;
    (void)label;
    VECTOR_PUSH((struct address_list *)context, target);
    return NULL;
}

static struct error *offer_referred(void *stack, const struct java_reference *reference) {
    marker_offer(stack, &reference->target, 1);
    return NULL;
}

static struct error *search_further(const struct batch_search *batch, uint64_t address,
                                    uint8_t needs) {
    struct vm *vm = &batch->search->hotspot->vm;
    struct java_object object;
    if ((needs & HAS_FRAMES) != 0) {
        VECTOR_PUSH(&batch->findings->continuations, address);
    }
    TRY(vm_object_at(vm, address, &object));
    return notes_absorb(batch->search->notes,
                        vm_each_reference(vm, &object, offer_referred, batch->stack),
                        "some references cannot be followed");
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
        if (needs[entry->class_index] != 0) {
            TRY(search_further(&batch, entry->address, needs[entry->class_index]));
        }
    }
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

static struct error *search_from_roots(struct object_search *search) {
    struct hotspot *hotspot = search->hotspot;
    struct address_list *seeds = &search->seeds;
    TRY(hotspot_root_operations.each_root(&hotspot->vm, seed_root, seeds, search->notes));
    TRY(find_loader_holdings(hotspot, seed_held, seeds, search->notes));
    progress_begin("following ZGC's references", 0);
    while (seeds->count > 0) {
        TRY(marker_run(&search->marker, seeds, follow, search));
        seeds->count = 0;
        for (uint32_t worker = 0; worker < workers_count(); worker++) {
            struct address_list *continuations = &search->findings[worker].continuations;
            TRY(find_continuation_holdings(hotspot, continuations, seed_held, seeds,
                                           search->notes));
            continuations->count = 0;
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
