/* The marker follows references from the roots, a walk finds where objects start, and what has not
 * been reached is scanned last, for its edges and its notes. The marker believes every reference,
 * which spares it a cache miss and a bitmap: that it has marked only objects is checked afterwards.
 * Conservative roots cannot be believed, so they wait for the walk. */
#include "ddr/analysis/graph/live_census.h"

#include "core/base/bitmap.h"
#include "core/base/large.h"
#include "core/base/progress.h"
#include "core/base/workers.h"
#include "ddr/analysis/graph/object_graph.h"
#include "ddr/model/marker.h"

struct held_object {
    uint64_t holder;
    uint64_t target;
};

/* One worker's, on cache lines of its own. */
struct tally {
    const struct counting *counting;
    struct mark_stack *stack;
    struct total *classes;
    struct total all;
    uint64_t adopted;
    uint64_t live_bytes;
    uint64_t edges;
    uint64_t last_address;
    uint8_t padding[128];
};

struct counting {
    struct vm *vm;
    struct notes notes;
    size_t class_count;
    struct marker marker;
    const struct prior_marking *prior; /* or null */
    uint64_t *starts;
    struct total all;
    uint64_t most_bytes; /* that objects can have together */
    struct address_list roots;
    struct address_list guesses;         /* the conservative roots */
    struct notes root_notes;             /* which follow those of the walk, as the graph's do */
    VECTOR(struct held_object) holdings; /* by holder */
    bool *has_holders;                   /* by class index */
    struct tally *tallies;
};

static struct error *scan(struct counting *counting, const struct heap_location *objects,
                          size_t count, batch_visitor *visit, void *context) {
    return counting->vm->operations->heap->scan(counting->vm, objects, count, visit, context,
                                                &counting->notes);
}

static void add_total(struct total *sum, struct total added) {
    sum->objects += added.objects;
    sum->bytes += added.bytes;
}

/* Sets ascending bits. A neighbouring span may share a word, so each is stored atomically. */
struct bit_writer {
    uint64_t *bitmap;
    uint64_t word;
    uint64_t bits;
};

static inline void flush_bits(struct bit_writer *writer) {
    if (writer->bits != 0) {
        __atomic_fetch_or(&writer->bitmap[writer->word], writer->bits, __ATOMIC_RELAXED);
    }
}

static inline void write_bit(struct bit_writer *writer, uint64_t bit) {
    if (bit / 64 != writer->word) {
        flush_bits(writer);
        *writer = (struct bit_writer){writer->bitmap, bit / 64, 0};
    }
    writer->bits |= UINT64_C(1) << (bit % 64);
}

/* Marks and counts those that the source has marked. */
static void adopt_marks(struct tally *tally, const struct heap_batch *batch) {
    const struct prior_marking prior = *tally->counting->prior;
    const struct marker marker = tally->counting->marker;
    const struct heap_entry *end = batch->entries + batch->entry_count;
    struct bit_writer writer = {.bitmap = marker.marks};
    uint64_t adopted = 0;
    for (const struct heap_entry *entry = batch->entries; entry < end; entry++) {
        if (bitmap_test(prior.marks, place_of_address(&prior.places, entry->address))) {
            write_bit(&writer, place_of_address(&marker.places, entry->address));
            add_total(&tally->classes[entry->class_index], (struct total){1, entry->bytes});
            adopted++;
        }
    }
    flush_bits(&writer);
    tally->adopted += adopted;
}

static struct error *note_starts(void *context, const struct heap_batch *batch) {
    struct tally *tally = context;
    const struct place_map map = tally->counting->marker.places;
    struct bit_writer writer = {.bitmap = tally->counting->starts};
    uint64_t bytes = 0;
    for (size_t index = 0; index < batch->entry_count; index++) {
        write_bit(&writer, place_of_address(&map, batch->entries[index].address));
        bytes += batch->entries[index].bytes;
    }
    flush_bits(&writer);
    if (tally->counting->prior != NULL) {
        adopt_marks(tally, batch);
    }
    tally->all.objects += batch->entry_count;
    tally->all.bytes += bytes;
    return progress_check();
}

static struct error *walk_span(void *context, uint32_t worker, uint64_t span, uint64_t end) {
    (void)end;
    struct counting *counting = context;
    TRY(counting->vm->operations->heap->walk(counting->vm, span, WALK_OBJECTS, note_starts,
                                             &counting->tallies[worker], &counting->notes));
    progress_advance(1);
    return NULL;
}

static bool is_object(const struct counting *counting, uint64_t address) {
    return bitmap_test(counting->starts, place_of_address(&counting->marker.places, address));
}

static bool is_marked(const struct counting *counting, uint64_t address) {
    const struct marker *marker = &counting->marker;
    return bitmap_test(marker->marks, place_of_address(&marker->places, address));
}

static struct error *keep_root(void *context, const struct root *root) {
    struct counting *counting = context;
    struct address_list *list = root->conservative ? &counting->guesses : &counting->roots;
    VECTOR_PUSH(list, root->object);
    return NULL;
}

static struct error *keep_holding(void *context, uint64_t holder, uint64_t target,
                                  const char *label) {
    (void)label;
    struct counting *counting = context;
    const struct place_map *map = &counting->marker.places;
    if (place_of_address(map, holder) >= GRANULE_PLACES &&
        place_of_address(map, target) >= GRANULE_PLACES) {
        VECTOR_PUSH(&counting->holdings, (struct held_object){holder, target});
    }
    return NULL;
}

static int compare_holders(const void *left, const void *right) {
    return compare_unsigned(((const struct held_object *)left)->holder,
                            ((const struct held_object *)right)->holder);
}

static struct error *note_holder_class(void *context, const struct heap_batch *batch) {
    bool *has_holders = context;
    for (size_t index = 0; index < batch->entry_count; index++) {
        has_holders[batch->entries[index].class_index] = true;
    }
    return error_create(ERROR_ENOUGH, "its class is known");
}

static struct error *find_roots(struct counting *counting) {
    const struct root_operations *roots = counting->vm->operations->roots;
    const struct place_map *map = &counting->marker.places;
    TRY(roots->each_root(counting->vm, keep_root, counting, &counting->root_notes));
    if (roots->each_holding != NULL) {
        TRY(roots->each_holding(counting->vm, keep_holding, counting, &counting->root_notes));
    }
    VECTOR_SORT(&counting->holdings, compare_holders);
    for (size_t index = 0; index < counting->holdings.count; index++) {
        const uint64_t holder = counting->holdings.items[index].holder;
        if (index == 0 || holder != counting->holdings.items[index - 1].holder) {
            const struct heap_location object = place_location(map, place_of_address(map, holder));
            TRY(error_unless_enough(
                scan(counting, &object, 1, note_holder_class, counting->has_holders)));
        }
    }
    return NULL;
}

static void offer_holdings(const struct tally *tally, uint64_t holder) {
    const struct held_object *held = tally->counting->holdings.items;
    const struct held_object *end = held + tally->counting->holdings.count;
    for (size_t count = tally->counting->holdings.count; count > 1; count -= count / 2) {
        held += held[count / 2 - 1].holder < holder ? count / 2 : 0;
    }
    for (; held < end && held->holder == holder; held++) {
        marker_offer(tally->stack, &held->target, 1);
    }
}

static struct error *false_object(void) {
    return error_create(ERROR_ENOUGH, "something was marked that is no object");
}

static struct error *count_live(void *context, const struct heap_batch *batch) {
    struct tally *tally = context;
    const bool *has_holders = tally->counting->has_holders;
    struct total *classes = tally->classes;
    marker_offer(tally->stack, batch->targets, batch->target_count);
    tally->edges += batch->target_count;
    if (batch->entry_count == 0) {
        return NULL;
    }
    const struct heap_entry *end = batch->entries + batch->entry_count;
    const bool continues = batch->entries[0].address == tally->last_address;
    uint64_t bytes = 0;
    tally->last_address = end[-1].address;
    for (const struct heap_entry *entry = batch->entries + continues; entry < end; entry++) {
        classes[entry->class_index].objects++;
        classes[entry->class_index].bytes += entry->bytes;
        bytes += entry->bytes;
        if (has_holders[entry->class_index]) {
            offer_holdings(tally, entry->address);
        }
    }
    /* False arrays inside one another would otherwise take quadratic time. */
    tally->live_bytes += bytes;
    return tally->live_bytes > tally->counting->most_bytes ? false_object() : NULL;
}

static struct error *follow_live(void *context, uint32_t worker, struct mark_stack *stack,
                                 const struct heap_location *objects, size_t count) {
    struct counting *counting = context;
    counting->tallies[worker].stack = stack;
    return scan(counting, objects, count, count_live, &counting->tallies[worker]);
}

static struct error *count_edges(void *context, const struct heap_batch *batch) {
    ((struct tally *)context)->edges += batch->target_count;
    return NULL;
}

static struct error *scan_garbage(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    struct counting *counting = context;
    struct heap_location objects[SCAN_BATCH];
    size_t count = 0;
    for (uint64_t word = begin; word < end; word++) {
        if ((counting->marker.marks[word] & ~counting->starts[word]) != 0) {
            return false_object();
        }
        uint64_t bits = counting->starts[word] & ~counting->marker.marks[word];
        for (; bits != 0; bits &= bits - 1) {
            objects[count++] = place_location(&counting->marker.places,
                                              word * 64 + (uint64_t)__builtin_ctzll(bits));
        }
        if (count > SCAN_BATCH - 64 || word + 1 == end) {
            TRY(scan(counting, objects, count, count_edges, &counting->tallies[worker]));
            count = 0;
        }
    }
    return NULL;
}

static void sum_tallies(const struct counting *counting, struct live_census *census) {
    census->classes = allocate(counting->class_count, sizeof(*census->classes));
    census->all = counting->all;
    census->edges = counting->roots.count + counting->holdings.count +
                    (counting->prior != NULL ? counting->prior->targets : 0);
    for (uint32_t worker = 0; worker < workers_count(); worker++) {
        const struct tally *tally = &counting->tallies[worker];
        for (size_t index = 0; index < counting->class_count; index++) {
            add_total(&census->classes[index], tally->classes[index]);
            add_total(&census->live, tally->classes[index]);
        }
        census->edges += tally->edges;
    }
}

static struct error *find_starts(struct counting *counting, size_t span_count) {
    TRY(LARGE_ALLOCATE(counting->starts, bitmap_words(counting->marker.places.place_count),
                       "the marks"));
    progress_begin("finding objects", span_count);
    TRY(workers_for(span_count, 1, walk_span, counting));
    uint64_t adopted = 0;
    for (uint32_t worker = 0; worker < workers_count(); worker++) {
        add_total(&counting->all, counting->tallies[worker].all);
        adopted += counting->tallies[worker].adopted;
    }
    return counting->prior == NULL || adopted == counting->prior->objects ? NULL : false_object();
}

/* Keeps the guesses and the holdings that the graph would. */
static struct error *sift_roots(struct counting *counting) {
    for (size_t index = 0; index < counting->roots.count; index++) {
        TRY(is_object(counting, counting->roots.items[index]) ? NULL : false_object());
    }
    for (size_t index = 0; index < counting->guesses.count; index++) {
        if (is_object(counting, counting->guesses.items[index])) {
            VECTOR_PUSH(&counting->roots, counting->guesses.items[index]);
        }
    }
    size_t kept = 0;
    for (size_t index = 0; index < counting->holdings.count; index++) {
        const struct held_object held = counting->holdings.items[index];
        counting->holdings.items[kept] = held;
        kept += is_object(counting, held.holder) && is_object(counting, held.target);
    }
    counting->holdings.count = kept;
    return NULL;
}

/* Goes on from the roots, and from what marked objects hold, wherever that is not yet marked. */
static struct error *mark_more(struct counting *counting, struct live_census *census) {
    struct address_list seeds = {0};
    for (size_t index = 0; index < counting->roots.count; index++) {
        if (!is_marked(counting, counting->roots.items[index])) {
            VECTOR_PUSH(&seeds, counting->roots.items[index]);
        }
    }
    for (size_t index = 0; index < counting->holdings.count; index++) {
        const struct held_object *held = &counting->holdings.items[index];
        if (is_marked(counting, held->holder) && !is_marked(counting, held->target)) {
            VECTOR_PUSH(&seeds, held->target);
        }
    }
    struct error *error = NULL;
    if (seeds.count > 0) {
        progress_begin("marking objects", 0);
        const double started = monotonic_seconds();
        error = marker_run(&counting->marker, &seeds, follow_live, counting);
        census->seconds += monotonic_seconds() - started;
    }
    VECTOR_FREE(&seeds);
    return error;
}

/* Leaves the census without `classes` if it meets what only the graph can describe. */
static struct error *mark_heap(struct counting *counting, const struct span_list *spans,
                               struct live_census *census) {
    struct marker *marker = &counting->marker;
    struct error *error = marker_open(spans, marker);
    if (error != NULL && error->kind == ERROR_LIMIT) {
        error_free(error);
        return NULL;
    }
    TRY(error);
    progress_begin("finding roots", 0);
    TRY(find_roots(counting));
    if (counting->prior != NULL) {
        census->seconds = counting->prior->seconds;
    } else {
        TRY(mark_more(counting, census));
    }
    TRY(find_starts(counting, spans->count));
    const bool has_unaligned_objects = bitmap_test(counting->starts, 0);
    if (has_unaligned_objects) {
        return NULL;
    }
    TRY(sift_roots(counting));
    TRY(mark_more(counting, census));
    progress_begin("scanning garbage", 0);
    TRY(workers_for(bitmap_words(marker->places.place_count), GRANULE_PLACES / 64, scan_garbage,
                    counting));
    sum_tallies(counting, census);
    return NULL;
}

static struct error *count_heap(struct counting *counting, struct live_census *census) {
    const struct span_list *spans = NULL;
    const struct class_list *classes = NULL;
    TRY(heap_spans(counting->vm, &counting->notes, &spans));
    TRY(vm_classes(counting->vm, &counting->notes, &classes));
    const struct heap_operations *heap = counting->vm->operations->heap;
    counting->prior = heap->prior_marking != NULL ? heap->prior_marking(counting->vm) : NULL;
    counting->class_count = classes->count;
    counting->has_holders = allocate(classes->count, sizeof(*counting->has_holders));
    for (uint32_t worker = 0; worker < workers_count(); worker++) {
        counting->tallies[worker].counting = counting;
        counting->tallies[worker].classes = allocate(classes->count, sizeof(struct total));
    }
    return error_unless_enough(mark_heap(counting, spans, census));
}

static struct error *take_census(void *owner, void *product, struct notes *notes) {
    struct live_census *census = product;
    const struct target *target = owner;
    struct counting counting = {.vm = target->vm,
                                .most_bytes = target->file->size,
                                .tallies = allocate(workers_count(), sizeof(struct tally))};
    struct error *error = count_heap(&counting, census);
    progress_end();
    if (census->classes != NULL) {
        notes_merge(notes, &counting.notes);
        notes_merge(notes, &counting.root_notes);
    }
    for (uint32_t worker = 0; worker < workers_count(); worker++) {
        free(counting.tallies[worker].classes);
    }
    free(counting.tallies);
    free(counting.has_holders);
    VECTOR_FREE(&counting.holdings);
    VECTOR_FREE(&counting.roots);
    VECTOR_FREE(&counting.guesses);
    large_free(counting.starts);
    marker_close(&counting.marker);
    notes_free(&counting.notes);
    notes_free(&counting.root_notes);
    return error;
}

static void release_census(void *product) {
    free(((struct live_census *)product)->classes);
}

static bool can_be_marked(const struct vm_operations *operations) {
    return operations->heap != NULL && operations->heap->scan != NULL &&
           operations->heap->holds_every_object && operations->roots != NULL &&
           !operations->roots->needs_inference;
}

struct error *target_live_census(struct target *target, struct notes *notes,
                                 const struct live_census **census) {
    static const struct lazy_recipe recipe = {sizeof(struct live_census), take_census,
                                              release_census};
    struct vm *vm = NULL;
    *census = NULL;
    TRY(target_vm(target, &vm));
    if (lazy_peek(&target->lazies, &recipe) != NULL ||
        (target->options.engine == ENGINE_AUTO && target->file != NULL &&
         can_be_marked(vm->operations) && !target_graph_is_at_hand(target))) {
        const struct live_census *taken = NULL;
        TRY(lazy_get(&target->lazies, &recipe, target, notes, &taken));
        *census = taken->classes != NULL ? taken : NULL;
    }
    return NULL;
}
