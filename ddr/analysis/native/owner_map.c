/* The kernel merges neighbouring mappings, so one may have several owners. Each owner claims its
 * ranges, and where claims overlap, the earlier one holds. */
#include "ddr/analysis/native/owner_map.h"

#include "core/malloc/native_heap.h"
#include "core/native/modules.h"
#include "ddr/analysis/threads/target_threads.h"

enum {
    PAGE_BYTES = 4096
};

struct survey {
    struct target *target;
    struct process *process;
    struct owner_map *map;
    struct owned_range_list claims;
    struct address_map heap_views; /* the mappings of a file that backs the heap, by offset */
};

static void claim(struct survey *survey, uint64_t start, uint64_t end, enum memory_owner owner,
                  const char *part) {
    if (start < end) {
        VECTOR_PUSH(&survey->claims, (struct owned_range){{start, end}, owner, part, false});
    }
}

static void claim_for_vm(struct survey *survey, const struct owned_range_list *ranges,
                         bool inferred) {
    for (size_t index = 0; index < ranges->count; index++) {
        const struct owned_range *owned = &ranges->items[index];
        if (owned->is_inferred == inferred) {
            claim(survey, owned->range.start, owned->range.end, owned->owner, owned->part);
        }
    }
}

const char *malloc_arena_name(struct arena *arena, uint32_t index) {
    return index == 0 ? "main arena" : arena_format(arena, "arena %" PRIu32, index);
}

static struct error *claim_for_malloc(struct survey *survey, struct notes *notes) {
    const struct native_heap *heap = NULL;
    TRY(process_native_heap(survey->process, notes, &heap));
    for (size_t index = 0; index < heap->regions.count; index++) {
        const struct malloc_region *region = &heap->regions.items[index];
        claim(survey, region->start, larger(region->end, region->reserved_end), OWNER_MALLOC,
              region->arena == NO_ARENA ? "large blocks"
                                        : malloc_arena_name(&survey->map->arena, region->arena));
    }
    if (heap->is_walked) {
        survey->map->presumed_allocator = heap->also_loaded;
    } else if (strcmp(heap->allocator, "unknown") != 0 && strcmp(heap->allocator, "glibc") != 0) {
        survey->map->presumed_allocator = heap->allocator;
    } else {
        notes_gap(notes, "malloc's memory cannot be found, and is counted as unexplained");
    }
    return NULL;
}

/* A stack that the VM does not know is taken to fill the mapping that its thread's sp is in. */
static struct address_range stack_of(const struct process *process,
                                     const struct java_thread *thread) {
    const struct native_thread *native = process_thread(process, thread->tid);
    if (thread->stack_low < thread->stack_high || native == NULL) {
        return (struct address_range){thread->stack_low, thread->stack_high};
    }
    const struct segment *segment =
        memory_segment(&process->memory, native->registers.values[process->processor->sp]);
    return segment != NULL && segment->path == NULL
               ? (struct address_range){segment->start, segment->end}
               : (struct address_range){0};
}

/* glibc puts a guard page of its own below a stack, unless the VM does the guarding. */
static uint64_t guard_start(const struct memory *memory, uint64_t low) {
    const struct segment *below = memory_segment(memory, low - 1);
    return below != NULL && below->permissions == 0 && below->start == low - PAGE_BYTES
               ? below->start
               : low;
}

static void claim_stacks(struct survey *survey, const struct thread_list *threads, bool inferred) {
    for (size_t index = 0; threads != NULL && index < threads->count; index++) {
        const struct java_thread *thread = threads->items[index];
        if ((thread->stack_high == 0) == inferred) {
            const struct address_range stack = stack_of(survey->process, thread);
            claim(survey, guard_start(&survey->process->memory, stack.start), stack.end,
                  OWNER_THREAD_STACKS,
                  thread->name != NULL
                      ? thread->name
                      : arena_format(&survey->map->arena, "thread %" PRIu32, thread->tid));
        }
    }
}

/* The zeroed variables of a library lie in anonymous memory after its file. */
static void claim_modules(struct survey *survey) {
    for (size_t index = 0; index < module_count(survey->process); index++) {
        const struct module *module = module_numbered(survey->process, index);
        claim(survey, module->start, align_up(module->end, PAGE_BYTES), OWNER_FILES, module->name);
    }
}

static struct error *list_vm_ranges(struct target *target, struct notes *notes,
                                    struct owned_range_list *ranges) {
    const struct class_list *classes = NULL;
    if (target->vm == NULL) {
        if (target->vm_absence->kind != ERROR_NOT_FOUND) {
            notes_gap(notes, "the VM cannot be read, so its own memory is counted as unexplained");
        }
        return NULL;
    }
    TRY(vm_classes(target->vm, NULL, &classes));
    return vm_native_memory(target->vm)->ranges != NULL
               ? vm_native_memory(target->vm)->ranges(target->vm, notes, ranges)
               : vm_lacks(target->vm, "record of the VM's address ranges");
}

static struct error *gather_claims(struct survey *survey, struct owned_range_list *ranges,
                                   struct notes *notes) {
    const struct thread_list *threads = NULL;
    TRY(notes_absorb(notes, list_vm_ranges(survey->target, notes, ranges),
                     "the VM's own memory is counted as unexplained"));
    TRY(notes_absorb(notes, target_threads(survey->target, false, notes, &threads),
                     "stacks are counted as unexplained"));
    claim_for_vm(survey, ranges, false);
    claim_stacks(survey, threads, false);
    TRY(notes_absorb(notes, claim_for_malloc(survey, notes),
                     "malloc's memory is counted as unexplained"));
    claim_modules(survey);
    claim_for_vm(survey, ranges, true);
    claim_stacks(survey, threads, true);
    return NULL;
}

/* The address space, cut at every edge of a claim or a segment. Cell i begins at edge i. */
struct cells {
    struct address_list edges;
    const struct owned_range **claims;
    size_t *next_open; /* leads to the first cell from here on that nobody has claimed */
};

static size_t cell_at(const struct cells *cells, uint64_t edge) {
    size_t low = 0;
    for (size_t high = cells->edges.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (cells->edges.items[middle] < edge) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static size_t find_open(struct cells *cells, size_t cell) {
    while (cells->next_open[cell] != cell) {
        cells->next_open[cell] = cells->next_open[cells->next_open[cell]];
        cell = cells->next_open[cell];
    }
    return cell;
}

static void settle_claims(const struct survey *survey, struct cells *cells) {
    const struct memory *memory = &survey->process->memory;
    for (size_t index = 0; index < memory->segments.count; index++) {
        VECTOR_PUSH(&cells->edges, memory->segments.items[index].start);
        VECTOR_PUSH(&cells->edges, memory->segments.items[index].end);
    }
    for (size_t index = 0; index < survey->claims.count; index++) {
        VECTOR_PUSH(&cells->edges, survey->claims.items[index].range.start);
        VECTOR_PUSH(&cells->edges, survey->claims.items[index].range.end);
    }
    address_list_sort_distinct(&cells->edges);
    cells->claims = allocate(cells->edges.count + 1, sizeof(const struct owned_range *));
    cells->next_open = allocate(cells->edges.count + 1, sizeof(*cells->next_open));
    for (size_t cell = 0; cell <= cells->edges.count; cell++) {
        cells->next_open[cell] = cell;
    }
    for (size_t index = 0; index < survey->claims.count; index++) {
        const struct owned_range *owned = &survey->claims.items[index];
        const size_t end = cell_at(cells, owned->range.end);
        for (size_t cell = find_open(cells, cell_at(cells, owned->range.start)); cell < end;
             cell = find_open(cells, cell)) {
            cells->claims[cell] = owned;
            cells->next_open[cell] = cell + 1;
        }
    }
}

/* Shared anonymous memory and huge pages have names like a file's. */
static bool is_real_file(const char *path) {
    static const char *const prefixes[] = {"/dev/zero", "/SYSV", "/memfd:", "/anon_hugepage"};
    for (size_t index = 0; path != NULL && index < COUNT_OF(prefixes); index++) {
        if (string_starts_with(path, prefixes[index])) {
            return false;
        }
    }
    return path != NULL;
}

/* What is relocated and then made read-only (RELRO) lies just before a library's variables. */
static bool is_library_data(struct process *process, const struct segment *segment) {
    const struct segment *next = memory_segment(&process->memory, segment->end);
    const struct module *module = module_at(process, segment->start);
    return module != NULL && (segment->permissions & SEGMENT_EXECUTABLE) == 0 &&
           ((segment->permissions & SEGMENT_WRITABLE) != 0 ||
            (next != NULL && next->start < module->end &&
             (next->permissions & SEGMENT_WRITABLE) != 0));
}

/* ZGC before its generations maps each page of the heap three times. */
static bool is_another_view(struct survey *survey, const struct segment *segment) {
    const struct file_mapping *mapping = process_mapping(survey->process, segment->start);
    if (mapping == NULL) {
        return false;
    }
    const struct file_mapping *first = address_map_get(&survey->heap_views, mapping->file_offset);
    if (first == NULL) {
        address_map_put(&survey->heap_views, mapping->file_offset, mapping);
    }
    return first != NULL && first != mapping && strcmp(first->path, mapping->path) == 0;
}

static struct owned_piece make_piece(struct survey *survey, const struct segment *segment,
                                     const struct owned_range *owned) {
    struct owned_piece piece = {.segment = segment, .owner = OWNER_UNEXPLAINED};
    if (owned != NULL) {
        piece.owner = owned->owner;
        piece.part = owned->part;
    } else if (is_real_file(segment->path)) {
        piece.owner = OWNER_FILES;
    } else if (segment->path == NULL && survey->map->presumed_allocator != NULL) {
        piece.owner = OWNER_MALLOC;
        piece.part = survey->map->presumed_allocator;
    }
    if (segment->path != NULL && piece.owner == OWNER_FILES) {
        piece.is_borrowed = !is_library_data(survey->process, segment);
    } else if (piece.owner == OWNER_CLASS_ARCHIVE) {
        piece.is_borrowed = (segment->permissions & SEGMENT_WRITABLE) == 0;
    } else if (piece.owner == OWNER_JAVA_HEAP) {
        piece.is_borrowed = is_another_view(survey, segment);
    }
    return piece;
}

static void cut_segment(struct survey *survey, const struct cells *cells,
                        const struct segment *segment) {
    struct owner_map *map = survey->map;
    const size_t first = map->pieces.count;
    for (size_t cell = cell_at(cells, segment->start);
         cell + 1 < cells->edges.count && cells->edges.items[cell] < segment->end; cell++) {
        struct owned_piece piece = make_piece(survey, segment, cells->claims[cell]);
        piece.range =
            (struct address_range){cells->edges.items[cell], cells->edges.items[cell + 1]};
        const size_t last = map->pieces.count - 1;
        if (map->pieces.count > first && map->pieces.items[last].owner == piece.owner &&
            map->pieces.items[last].part == piece.part) {
            map->pieces.items[last].range.end = piece.range.end;
        } else {
            VECTOR_PUSH(&map->pieces, piece);
        }
    }
}

static struct error *build_map(void *owner, void *product, struct notes *notes) {
    struct survey survey = {.target = owner, .map = product};
    struct owned_range_list ranges = {0};
    struct cells cells = {0};
    TRY(target_process(survey.target, &survey.process));
    struct error *error = gather_claims(&survey, &ranges, notes);
    if (error == NULL) {
        settle_claims(&survey, &cells);
        for (size_t index = 0; index < survey.process->memory.segments.count; index++) {
            cut_segment(&survey, &cells, &survey.process->memory.segments.items[index]);
        }
    }
    VECTOR_FREE(&cells.edges);
    free((void *)cells.claims);
    free(cells.next_open);
    address_map_free(&survey.heap_views);
    VECTOR_FREE(&survey.claims);
    VECTOR_FREE(&ranges);
    return error;
}

static void release_map(void *product) {
    struct owner_map *map = product;
    VECTOR_FREE(&map->pieces);
    arena_free(&map->arena);
}

struct error *target_owner_map(struct target *target, struct notes *notes,
                               const struct owner_map **map) {
    static const struct lazy_recipe recipe = {sizeof(struct owner_map), build_map, release_map};
    return lazy_get(&target->lazies, &recipe, target, notes, map);
}
