/* The heap operations of ddr/model/heap.h, and what they say about bytes that they skip. */
#include "core/base/progress.h"
#include "ddr/hotspot/gc/scan.h"
#include "ddr/hotspot/gc/unfinished.h"
#include "ddr/hotspot/gc/z_heap.h"
#include "ddr/hotspot/objects.h"

struct walkable_heap {
    const struct heap_map *map;
    struct run_list pieces;
    struct span_list spans; /* one for each piece */
    struct scan_tables tables;
};

static struct error *build_spans(void *owner, void *product, struct notes *notes) {
    struct walkable_heap *heap = product;
    TRY(hotspot_surveyed_map(owner, notes, &heap->map));
    progress_begin("dividing the heap", 0);
    struct error *error = cut_runs(heap->map, &heap->pieces);
    progress_end();
    for (size_t index = 0; index < heap->pieces.count; index++) {
        const struct heap_run *piece = &heap->pieces.items[index];
        const bool in_use = piece->ends_in_use && piece->end == piece->top && !heap->map->in_pause;
        VECTOR_PUSH(&heap->spans, (struct heap_span){piece->start, piece->end, in_use});
    }
    heap->tables = scan_tables_create(heap->map);
    return error;
}

static void release_spans(void *product) {
    struct walkable_heap *heap = product;
    VECTOR_FREE(&heap->pieces);
    VECTOR_FREE(&heap->spans);
    scan_tables_free(&heap->tables);
}

static const struct lazy_recipe recipe = {sizeof(struct walkable_heap), build_spans, release_spans};

static struct error *list_spans(struct vm *vm, struct notes *notes,
                                const struct span_list **spans) {
    const struct walkable_heap *heap = NULL;
    TRY(lazy_get(&vm->lazies, &recipe, vm, notes, &heap));
    *spans = &heap->spans;
    return NULL;
}

static void note_harmless_skip(const struct skip *skip, struct notes *notes) {
    if (skip->reason == SKIP_UNLOADED) {
        notes_warn(notes, "dead objects whose classes have been unloaded are not counted");
    } else if (skip->reason == SKIP_UNFINISHED) {
        notes_warn(notes, UNFINISHED_WARNING);
    }
}

static struct error *walk_span(struct vm *vm, size_t span, enum walk_detail detail,
                               batch_visitor *visit, void *context, struct notes *notes) {
    const struct walkable_heap *heap = lazy_peek(&vm->lazies, &recipe);
    struct heap_entry entries[WALK_BATCH];
    struct walk walk;
    walk_start(&walk, heap->map, &heap->pieces.items[span]);
    struct skip damage = {0};
    struct error *error = NULL;
    while (error == NULL && !walk_is_done(&walk)) {
        const size_t count = walk_next(&walk, entries);
        if (count > 0) {
            error = detail == WALK_WITH_TARGETS
                        ? scan_objects(&heap->tables, &walk.run, entries, count, visit, context)
                        : visit(context, &(struct heap_batch){entries, count, NULL, 0});
        }
        if (walk.skip.reason == SKIP_DAMAGE) {
            damage.address = damage.bytes == 0 ? walk.skip.address : damage.address;
            damage.bytes += walk.skip.bytes;
        }
        note_harmless_skip(&walk.skip, notes);
    }
    if (damage.bytes > 0) {
        notes_gap(notes,
                  "the heap is damaged at " ADDRESS_FORMAT ": %" PRIu64 " bytes were skipped; "
                  "!verify lists the damage",
                  damage.address, damage.bytes);
    }
    return error;
}

static struct error *scan_locations(struct vm *vm, const struct heap_location *objects,
                                    size_t count, batch_visitor *visit, void *context,
                                    struct notes *notes) {
    (void)notes;
    const struct walkable_heap *heap = lazy_peek(&vm->lazies, &recipe);
    return scan_scattered(&heap->tables, heap->pieces.items, objects, count, visit, context);
}

static void describe_fault(const struct walk *walk, struct text *problem) {
    const struct skip *skip = &walk->skip;
    const struct object_format *format = &walk->map->hotspot->format;
    const uint8_t *header = run_bytes(&walk->run, skip->address);
    if (walk->run.top - skip->address < format->length_offset) {
        text_append(problem, "there is no room for an object's header");
        return;
    }
    const struct hotspot_class *type =
        hotspot_class_at(walk->map->classes, header_klass(format, header));
    if (type == NULL) {
        text_format(problem, "its header names no loaded class: it begins " ADDRESS_FORMAT,
                    load_u64(header));
        if (format->class_bytes != 0) {
            text_format(problem, " " ADDRESS_FORMAT,
                        load_little(header + sizeof(uint64_t), format->class_bytes));
        }
    } else {
        text_format(problem,
                    skip->fault == FAULT_LENGTH ? "this %s has an impossible length"
                                                : "this %s would end beyond its part of the heap",
                    type->java.name);
    }
}

static struct error *check_batch(struct walk *walk, struct text *problem, damage_visitor *visit,
                                 void *context) {
    struct heap_entry entries[WALK_BATCH];
    uint64_t previous = walk->previous;
    const size_t count = walk_next(walk, entries);
    for (const struct heap_entry *entry = entries; entry < entries + count; entry++) {
        const uint64_t mark = load_u64(run_bytes(&walk->run, entry->address));
        if (!mark_is_believable(walk->map, mark)) {
            text_clear(problem);
            text_format(problem, "the mark word of this %s is overwritten with " ADDRESS_FORMAT,
                        walk->map->classes->list.items[entry->class_index]->name, mark);
            TRY(visit(context,
                      &(struct heap_damage){entry->address, 0, previous, text_string(problem)}));
        }
        previous = entry->address;
    }
    if (walk->skip.reason == SKIP_DAMAGE) {
        text_clear(problem);
        describe_fault(walk, problem);
        TRY(visit(context, &(struct heap_damage){walk->skip.address, walk->skip.bytes,
                                                 walk->skip.previous, text_string(problem)}));
    }
    return progress_check();
}

static struct error *check_span(struct vm *vm, size_t span, damage_visitor *visit, void *context,
                                struct notes *notes) {
    const struct walkable_heap *heap = lazy_peek(&vm->lazies, &recipe);
    struct walk walk;
    walk_start(&walk, heap->map, &heap->pieces.items[span]);
    struct text problem = {0};
    struct error *error = NULL;
    while (error == NULL && !walk_is_done(&walk)) {
        error = check_batch(&walk, &problem, visit, context);
        note_harmless_skip(&walk.skip, notes);
    }
    text_free(&problem);
    return error;
}

static struct error *each_space(struct vm *vm, space_visitor *visit, void *context,
                                struct notes *notes) {
    static const char *const names[] = {
        [AREA_EDEN] = "eden",           [AREA_SURVIVOR] = "survivor", [AREA_OLD] = "old",
        [AREA_HUMONGOUS] = "humongous", [AREA_GENERAL] = "heap",      [AREA_FREE] = "free",
    };
    const struct heap_map *map = NULL;
    TRY(hotspot_heap_map(hotspot_of(vm), notes, &map));
    for (enum area_kind kind = AREA_EDEN; kind <= AREA_FREE; kind++) {
        struct heap_space space = {.name = names[kind]};
        for (size_t index = 0; index < map->areas.count; index++) {
            const struct heap_area *area = &map->areas.items[index];
            if (area->kind == kind) {
                space.start = space.regions++ == 0 ? area->start : space.start;
                space.end = area->end;
                space.used_bytes += area->top - area->start;
                space.capacity_bytes += area->end - area->start;
            }
        }
        TRY(space.regions > 0 ? visit(context, &space) : NULL);
    }
    return NULL;
}

const struct heap_operations hotspot_heap_operations = {
    .spans = list_spans,
    .walk = walk_span,
    .scan = scan_locations,
    .prior_marking = z_prior_marking,
    .check = check_span,
    .each_space = each_space,
    .holds_every_object = true,
};
