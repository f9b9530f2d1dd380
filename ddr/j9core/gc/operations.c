/* The operations of ddr/model/heap.h and ddr/model/addresses.h. */
#include "ddr/j9core/operations.h"

#include "core/base/progress.h"
#include "ddr/j9core/gc/walk.h"
#include "ddr/j9core/objects.h"
#include "ddr/model/batch_builder.h"

enum {
    QUICKLY_SEARCHED_BYTES = 256 << 20
};

struct walkable_heap {
    const struct j9_heap_map *map;
    struct j9_run_list pieces;
    struct span_list spans; /* one for each piece */
};

static struct error *build_spans(void *owner, void *product, struct notes *notes) {
    struct walkable_heap *heap = product;
    TRY(j9_heap_map(owner, notes, &heap->map));
    TRY(j9_cut_runs(heap->map, &heap->pieces));
    for (size_t index = 0; index < heap->pieces.count; index++) {
        const struct j9_run *piece = &heap->pieces.items[index];
        VECTOR_PUSH(&heap->spans,
                    (struct heap_span){piece->start, piece->end,
                                       piece->ends_in_use && piece->end == piece->top});
    }
    return NULL;
}

static void release_spans(void *product) {
    struct walkable_heap *heap = product;
    VECTOR_FREE(&heap->pieces);
    VECTOR_FREE(&heap->spans);
}

static const struct lazy_recipe recipe = {sizeof(struct walkable_heap), build_spans, release_spans};

static struct error *list_spans(struct vm *vm, struct notes *notes,
                                const struct span_list **spans) {
    const struct walkable_heap *heap = NULL;
    TRY(lazy_get(&vm->lazies, &recipe, vm, notes, &heap));
    *spans = &heap->spans;
    return NULL;
}

/* Whether it is large enough to keep its elements in arraylet leaves or off-heap. */
static bool may_lie_elsewhere(const struct j9_format *format, const struct heap_entry *entry) {
    return entry->bytes >= format->largest_spine / 2;
}

/* What the object takes where its header lies. */
static uint64_t extent_of(const struct j9 *j9, const struct heap_entry *entry) {
    const struct j9_format *format = &j9->format;
    const struct j9_class *type = j9_class_of(j9->classes->list.items[entry->class_index]);
    const uint8_t *header = memory_view(j9->memory, entry->address, format->least_bytes);
    const bool moved = (header[0] & format->moved_flag) != 0;
    if (type->java.kind == CLASS_INSTANCE) {
        return moved ? type->moved_bytes : entry->bytes;
    }
    return j9_array_size(format, header, type->element_shift, moved).extent;
}

static inline void add_stored(const struct j9 *j9, struct batch_builder *builder,
                              const uint8_t *slot) {
    batch_add_target(
        builder, j9_decode(j9, j9->format.reference_bytes == 4 ? load_u32(slot) : load_u64(slot)));
}

/* Class objects, and arrays whose elements may lie elsewhere, take the slow way. */
static struct error *add_targets(struct vm *vm, const struct j9_run *run,
                                 const struct heap_entry *entry, struct batch_builder *builder) {
    const struct j9 *j9 = (const struct j9 *)vm;
    const struct j9_format *format = &j9->format;
    const struct j9_class *type = j9_class_of(j9->classes->list.items[entry->class_index]);
    const uint8_t *bytes = j9_run_bytes(run, entry->address);
    const bool is_array = type->java.kind == CLASS_OBJECT_ARRAY;
    if (type == j9->classes->class_class || (is_array && may_lie_elsewhere(format, entry))) {
        struct java_object object;
        TRY(j9_object_at(vm, entry->address, &object));
        return j9_each_reference(vm, &object, batch_add_reference, builder);
    }
    for (uint32_t index = 0; index < type->reference_count; index++) {
        add_stored(j9, builder, bytes + type->reference_offsets[index]);
    }
    const uint64_t length = is_array ? load_u32(bytes + format->reference_bytes) : 0;
    for (uint64_t index = 0; index < length; index++) {
        add_stored(j9, builder,
                   bytes + format->contiguous_header + index * format->reference_bytes);
    }
    batch_add_target(builder, type->java.permanent ? 0 : type->java.mirror);
    return NULL;
}

/* After an error the builder is of no further use. */
static inline struct error *scan_object(struct vm *vm, const struct j9_run *run,
                                        const struct heap_entry *entry,
                                        struct batch_builder *builder, struct notes *notes) {
    batch_add_object(builder, entry->address, entry->bytes, entry->class_index);
    struct error *error = add_targets(vm, run, entry, builder);
    if (error != NULL) {
        error = notes_absorb(notes, error, "some references are missing");
    }
    if (error != NULL) {
        error_free(builder->error);
    }
    return error;
}

static struct error *scan_objects(struct vm *vm, const struct j9_run *run,
                                  const struct heap_batch *objects, struct batch_builder *builder,
                                  struct notes *notes) {
    for (size_t index = 0; index < objects->entry_count; index++) {
        TRY(scan_object(vm, run, &objects->entries[index], builder, notes));
    }
    return batch_finish(builder);
}

CLONED_FOR_NEWER_PROCESSORS
static struct error *scan_locations(struct vm *vm, const struct heap_location *objects,
                                    size_t count, batch_visitor *visit, void *context,
                                    struct notes *notes) {
    const struct walkable_heap *heap = lazy_peek(&vm->lazies, &recipe);
    struct batch_builder builder;
    batch_begin(&builder, visit, context);
    for (const struct heap_location *object = objects; object < objects + count; object++) {
        const struct j9_run *run = &heap->pieces.items[object->span];
        prefetch_object(run->bytes + smaller(object->address - run->start, run->top - run->start));
    }
    struct heap_entry entries[SCAN_BATCH];
    const struct j9_run *runs[SCAN_BATCH];
    size_t kept = 0;
    for (const struct heap_location *object = objects; object < objects + count; object++) {
        runs[kept] = &heap->pieces.items[object->span];
        kept += j9_read_entry(heap->map, runs[kept], object->address, &entries[kept]);
    }
    for (size_t index = 0; index < kept; index++) {
        TRY(scan_object(vm, runs[index], &entries[index], &builder, notes));
    }
    return batch_finish(&builder);
}

static void note_harmless_skip(const struct j9_skip *skip, struct notes *notes) {
    if (skip->reason == SKIPPED_UNLOADED) {
        notes_warn(notes, "dead objects whose classes have been unloaded are not counted");
    } else if (skip->reason == SKIPPED_UNFINISHED) {
        notes_warn(notes, "objects that were still being allocated or copied are not counted");
    }
}

static struct error *walk_span(struct vm *vm, size_t span, enum walk_detail detail,
                               batch_visitor *visit, void *context, struct notes *notes) {
    const struct walkable_heap *heap = lazy_peek(&vm->lazies, &recipe);
    struct heap_entry entries[J9_WALK_BATCH];
    struct batch_builder builder = {.visit = visit, .context = context};
    struct j9_walk walk = j9_walk_start(heap->map, &heap->pieces.items[span]);
    struct j9_skip damage = {0};
    struct error *error = NULL;
    while (error == NULL && !j9_walk_is_done(&walk)) {
        const struct heap_batch objects = {entries, j9_walk_next(&walk, entries), NULL, 0};
        if (objects.entry_count > 0) {
            error = detail == WALK_WITH_TARGETS
                        ? scan_objects(vm, &walk.run, &objects, &builder, notes)
                        : visit(context, &objects);
        }
        if (walk.skip.reason == SKIPPED_DAMAGE) {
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

static void describe_fault(const struct j9_walk *walk, struct text *problem) {
    const struct j9 *j9 = walk->map->j9;
    const struct j9_format *format = &j9->format;
    const uint64_t header =
        load_little(j9_run_bytes(&walk->run, walk->skip.address), format->reference_bytes);
    const struct j9_class *type = j9_class_at(j9->classes, header & format->class_mask);
    if (type == NULL) {
        text_format(problem, "its header names no loaded class: it begins " ADDRESS_FORMAT, header);
    } else if ((header & (format->hole_flag | format->forwarded_flag)) != 0) {
        text_format(problem, "the header of this %s has impossible flags: " ADDRESS_FORMAT,
                    type->java.name, header);
    } else {
        text_format(problem, "this %s would end beyond its part of the heap", type->java.name);
    }
}

static struct error *check_span(struct vm *vm, size_t span, damage_visitor *visit, void *context,
                                struct notes *notes) {
    const struct walkable_heap *heap = lazy_peek(&vm->lazies, &recipe);
    struct heap_entry entries[J9_WALK_BATCH];
    struct j9_walk walk = j9_walk_start(heap->map, &heap->pieces.items[span]);
    while (!j9_walk_is_done(&walk)) {
        j9_walk_next(&walk, entries);
        note_harmless_skip(&walk.skip, notes);
        if (walk.skip.reason == SKIPPED_DAMAGE) {
            struct text problem = {0};
            describe_fault(&walk, &problem);
            struct error *error =
                visit(context, &(struct heap_damage){walk.skip.address, walk.skip.bytes,
                                                     walk.previous, text_string(&problem)});
            text_free(&problem);
            TRY(error);
        }
    }
    return progress_check();
}

/* Free memory lies between objects, so only a walk tells how much of a region is used. */
static uint64_t used_bytes(const struct walkable_heap *heap, struct address_range range,
                           size_t *piece) {
    struct heap_entry entries[J9_WALK_BATCH];
    uint64_t bytes = 0;
    for (; *piece < heap->pieces.count && heap->pieces.items[*piece].start < range.end; ++*piece) {
        struct j9_walk walk = j9_walk_start(heap->map, &heap->pieces.items[*piece]);
        while (!j9_walk_is_done(&walk)) {
            for (size_t count = j9_walk_next(&walk, entries); count > 0; count--) {
                bytes += extent_of(heap->map->j9, &entries[count - 1]);
            }
        }
    }
    return bytes;
}

static struct error *each_space(struct vm *vm, space_visitor *visit, void *context,
                                struct notes *notes) {
    static const char *const names[] = {
        [SPACE_NURSERY] = "nursery", [SPACE_TENURE] = "tenure", [SPACE_FLAT] = "heap",
        [SPACE_EDEN] = "eden",       [SPACE_OLD] = "old",       [SPACE_LEAVES] = "large arrays",
        [SPACE_FREE] = "free",
    };
    const struct walkable_heap *heap = NULL;
    TRY(lazy_get(&vm->lazies, &recipe, vm, notes, &heap));
    struct heap_space spaces[SPACE_COUNT] = {0};
    size_t piece = 0;
    for (size_t index = 0; index < heap->map->regions.count; index++) {
        const struct j9_region *region = &heap->map->regions.items[index];
        const uint64_t capacity = region->range.end - region->range.start;
        struct heap_space *space = &spaces[region->space];
        space->name = names[region->space];
        space->start = space->regions++ == 0 ? region->range.start : space->start;
        space->end = region->range.end;
        space->capacity_bytes += capacity;
        space->used_bytes +=
            region->space == SPACE_LEAVES ? capacity : used_bytes(heap, region->range, &piece);
    }
    for (size_t index = 0; index < SPACE_COUNT; index++) {
        TRY(spaces[index].regions > 0 ? visit(context, &spaces[index]) : NULL);
    }
    return NULL;
}

const struct heap_operations j9_heap_operations = {
    .spans = list_spans,
    .walk = walk_span,
    .scan = scan_locations,
    .check = check_span,
    .each_space = each_space,
    .holds_every_object = true,
};

static void list_regions(struct vm *vm, struct region_list *regions) {
    const struct j9 *j9 = j9_of(vm);
    VECTOR_PUSH(regions, (struct vm_region){REGION_JAVA_HEAP, j9->heap});
    struct reader reader = j9_reader(j9);
    const uint64_t jit = j9_read(j9, &reader, j9->java_vm, "J9JavaVM.jitConfig");
    struct address_list segments = {0};
    j9_list_segments(j9, &reader, j9_read(j9, &reader, jit, "J9JITConfig.codeCacheList"),
                     &segments);
    for (size_t index = 0; index < segments.count; index++) {
        const uint64_t segment = segments.items[index];
        const struct address_range range = {
            j9_read(j9, &reader, segment, "J9MemorySegment.heapBase"),
            j9_read(j9, &reader, segment, "J9MemorySegment.heapTop")};
        if (range.start < range.end) {
            VECTOR_PUSH(regions, (struct vm_region){REGION_CODE_CACHE, range});
        }
    }
    VECTOR_FREE(&segments);
    error_free(reader.error);
}

static bool heap_may_hold(struct vm *vm, uint64_t address) {
    return range_holds(j9_of(vm)->heap, address);
}

static uint64_t resolve(struct vm *vm, uint64_t word) {
    return heap_may_hold(vm, word) && word % 8 == 0 ? j9_resolve(j9_of(vm), word) : word;
}

static uint64_t expand(struct vm *vm, uint32_t word) {
    const struct j9_format *format = &j9_of(vm)->format;
    return format->reference_bytes == sizeof(word)
               ? resolve(vm, (uint64_t)word << format->reference_shift)
               : 0;
}

/* The last object that starts at or before `address` in the piece. Its address is 0 if none does.
 */
static struct heap_entry last_before(const struct walkable_heap *heap, size_t piece,
                                     uint64_t address) {
    struct heap_entry entries[J9_WALK_BATCH];
    struct heap_entry last = {0};
    struct j9_walk walk = j9_walk_start(heap->map, &heap->pieces.items[piece]);
    walk.run.end = smaller(walk.run.end, address + 1);
    while (!j9_walk_is_done(&walk)) {
        const size_t count = j9_walk_next(&walk, entries);
        last = count > 0 ? entries[count - 1] : last;
    }
    return last;
}

static struct error *object_containing(struct vm *vm, uint64_t address,
                                       struct java_object *object) {
    const struct walkable_heap *heap = NULL;
    TRY(lazy_get(&vm->lazies, &recipe, vm, NULL, &heap));
    size_t after = 0;
    while (after < heap->pieces.count && heap->pieces.items[after].start <= address) {
        after++;
    }
    const struct heap_entry last =
        after > 0 ? last_before(heap, after - 1, address) : (struct heap_entry){0};
    if (last.address == 0 || address - last.address >= extent_of(heap->map->j9, &last)) {
        return error_at(ERROR_NOT_FOUND, address, "no object lies around " ADDRESS_FORMAT, address);
    }
    return j9_object_at(vm, last.address, object);
}

static bool must_search_heap(struct vm *vm) {
    const struct j9_heap_map *map = NULL;
    if (lazy_peek(&vm->lazies, &recipe) != NULL || !succeeded(j9_heap_map(j9_of(vm), NULL, &map)) ||
        map->j9->policy == POLICY_BALANCED) {
        return false;
    }
    uint64_t bytes = 0;
    for (size_t index = 0; index < map->runs.count; index++) {
        bytes += map->runs.items[index].top - map->runs.items[index].start;
    }
    return bytes > QUICKLY_SEARCHED_BYTES;
}

static uint64_t static_address(struct vm *vm, const struct java_field *field) {
    (void)vm;
    return j9_static_address(field);
}

const struct address_operations j9_address_operations = {
    .regions = list_regions,
    .heap_may_hold = heap_may_hold,
    .resolve = resolve,
    .expand = expand,
    .object_containing = object_containing,
    .must_search_heap = must_search_heap,
    .static_address = static_address,
};
