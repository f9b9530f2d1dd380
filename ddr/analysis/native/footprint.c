#include "ddr/analysis/native/footprint.h"

#include "core/base/progress.h"
#include "core/dump/residency.h"
#include "core/malloc/block_index.h"
#include "ddr/analysis/native/footprint_findings.h"

enum {
    PARTS_KEPT = 8
};

static const struct {
    enum memory_owner owner;
    const char *name; /* where it is not the owner's */
    const char *meaning;
} row_kinds[FOOTPRINT_ROWS] = {
    [FOOTPRINT_JAVA_HEAP] = {OWNER_JAVA_HEAP, NULL, "Java objects"},
    [FOOTPRINT_METASPACE] = {OWNER_METASPACE, NULL, "classes and methods"},
    [FOOTPRINT_CLASS_ARCHIVE] = {OWNER_CLASS_ARCHIVE, NULL, "classes mapped from an archive"},
    [FOOTPRINT_CODE_CACHE] = {OWNER_CODE_CACHE, NULL, "compiled methods and stubs"},
    [FOOTPRINT_GC] = {OWNER_GC, NULL, "the collector's cards, bitmaps and tables"},
    [FOOTPRINT_THREAD_STACKS] = {OWNER_THREAD_STACKS, NULL, "the stacks of platform threads"},
    [FOOTPRINT_MALLOC_USED] = {OWNER_MALLOC, "malloc_used", "the VM, libraries and direct buffers"},
    [FOOTPRINT_MALLOC_FREE] = {OWNER_MALLOC, "malloc_free", "freed, but not given back"},
    [FOOTPRINT_MALLOC_RESERVE] = {OWNER_MALLOC, "malloc_reserve", "room for its arenas to grow"},
    [FOOTPRINT_OTHER_ALLOCATOR] = {OWNER_MALLOC, NULL,
                                   "used and free, with any other anonymous mapping"},
    [FOOTPRINT_FILES] = {OWNER_FILES, NULL, "mapped files; touched is libraries' variables"},
    [FOOTPRINT_UNEXPLAINED] = {OWNER_UNEXPLAINED, NULL, "mappings with no known owner"},
};

struct tally {
    struct footprint *footprint;
    const struct owner_map *map;
    const struct residency *residency;
    const struct native_heap *heap; /* null unless it was walked */
};

static void add_amount(struct memory_amount *sum, struct memory_amount added) {
    sum->reserved += added.reserved;
    sum->touched += added.touched;
}

static void take_amount(struct memory_amount *sum, struct memory_amount taken) {
    sum->reserved -= smaller(taken.reserved, sum->reserved);
    sum->touched -= smaller(taken.touched, sum->touched);
}

static struct memory_amount measure(const struct tally *tally, uint64_t start, uint64_t end) {
    return (struct memory_amount){
        end - start, residency_touched(tally->residency, (struct address_range){start, end})};
}

static int compare_parts(const void *left_item, const void *right_item) {
    const struct footprint_part *left = left_item;
    const struct footprint_part *right = right_item;
    int order = compare_unsigned(right->amount.touched, left->amount.touched);
    order = order != 0 ? order : compare_unsigned(right->amount.reserved, left->amount.reserved);
    return order != 0 ? order : strcmp(left->name, right->name);
}

/* The pieces of one part follow one another, and have the same pointer for their name. */
static void add_part(struct footprint_row *row, const char *name, struct memory_amount amount) {
    if (row->parts.count == 0 || row->parts.items[row->parts.count - 1].name != name) {
        VECTOR_PUSH(&row->parts, (struct footprint_part){.name = name});
    }
    add_amount(&row->parts.items[row->parts.count - 1].amount, amount);
}

/* All of a region counts as used, until take_free_blocks. */
static void add_malloc_piece(const struct tally *tally, struct address_range range) {
    struct footprint *footprint = tally->footprint;
    while (range.start < range.end) {
        const struct malloc_region *region =
            tally->heap != NULL ? native_heap_region(tally->heap, range.start) : NULL;
        if (region == NULL) {
            add_amount(&footprint->rows[FOOTPRINT_OTHER_ALLOCATOR].amount,
                       measure(tally, range.start, range.end));
            return;
        }
        const bool is_reserve = range.start >= region->end;
        const uint64_t end = smaller(is_reserve ? region->reserved_end : region->end, range.end);
        const struct memory_amount amount = measure(tally, range.start, end);
        add_amount(
            &footprint->rows[is_reserve ? FOOTPRINT_MALLOC_RESERVE : FOOTPRINT_MALLOC_USED].amount,
            amount);
        if (!is_reserve && region->arena < footprint->arenas.count) {
            add_amount(&footprint->arenas.items[region->arena].used, amount);
        }
        range.start = end;
    }
}

static void take_free_blocks(const struct tally *tally, const struct block_run *run) {
    const struct native_heap *heap = tally->heap;
    struct footprint *footprint = tally->footprint;
    struct arena_footprint *arena = &footprint->arenas.items[run->arena];
    struct memory_amount sum = {0};
    for (uint32_t number = run->first_block; number < run->end_block; number++) {
        if (block_is_free(block_state_of(heap, number))) {
            const struct block block = block_in_run(heap, run, number);
            add_amount(&sum, measure(tally, block.address - heap->header_bytes,
                                     block.address + block.bytes));
            if (block.state != BLOCK_TOP) {
                arena->largest_free_bytes = larger(arena->largest_free_bytes, block.bytes);
            }
        }
    }
    sum.reserved = smaller(sum.reserved, arena->used.reserved);
    sum.touched = smaller(sum.touched, arena->used.touched);
    take_amount(&arena->used, sum);
    add_amount(&arena->free, sum);
    take_amount(&footprint->rows[FOOTPRINT_MALLOC_USED].amount, sum);
    add_amount(&footprint->rows[FOOTPRINT_MALLOC_FREE].amount, sum);
}

static void add_piece(const struct tally *tally, const struct owned_piece *piece) {
    size_t number = 0;
    while (number < FOOTPRINT_UNEXPLAINED && row_kinds[number].owner != piece->owner) {
        number++;
    }
    struct footprint_row *row = &tally->footprint->rows[number];
    const struct memory_amount amount =
        piece->is_borrowed ? (struct memory_amount){piece->range.end - piece->range.start, 0}
                           : measure(tally, piece->range.start, piece->range.end);
    add_amount(&row->amount, amount);
    if (piece->owner == OWNER_UNEXPLAINED) {
        add_part(row, arena_format(&tally->footprint->arena, ADDRESS_FORMAT, piece->range.start),
                 amount);
    } else if (piece->part != NULL) {
        add_part(row, piece->part, amount);
    }
}

static struct error *add_everything(const struct tally *tally) {
    for (size_t index = 0; index < tally->map->pieces.count; index++) {
        const struct owned_piece *piece = &tally->map->pieces.items[index];
        if (piece->owner == OWNER_MALLOC) {
            add_malloc_piece(tally, piece->range);
        } else {
            add_piece(tally, piece);
        }
        TRY(progress_check());
    }
    for (size_t index = 0; tally->heap != NULL && index < tally->heap->runs.count; index++) {
        if (tally->heap->runs.items[index].arena < tally->footprint->arenas.count) {
            take_free_blocks(tally, &tally->heap->runs.items[index]);
        }
        TRY(progress_check());
    }
    return NULL;
}

static void name_rows(const struct tally *tally) {
    struct footprint *footprint = tally->footprint;
    for (size_t index = 0; index < FOOTPRINT_ROWS; index++) {
        const char *name = row_kinds[index].name;
        footprint->rows[index] = (struct footprint_row){
            .owner = name != NULL ? name : memory_owner_name(row_kinds[index].owner),
            .meaning = row_kinds[index].meaning,
            .is_known = name == NULL || tally->heap != NULL};
    }
    footprint->rows[FOOTPRINT_OTHER_ALLOCATOR].owner = tally->map->presumed_allocator;
    for (uint32_t index = 0; tally->heap != NULL && index < tally->heap->arenas.count; index++) {
        const struct malloc_arena *arena = &tally->heap->arenas.items[index];
        VECTOR_PUSH(&footprint->arenas,
                    (struct arena_footprint){.name = malloc_arena_name(&footprint->arena, index),
                                             .address = arena->address,
                                             .free_blocks = arena->free_blocks});
    }
}

static void sum_rows(struct footprint *footprint) {
    for (size_t index = 0; index < footprint->arenas.count; index++) {
        const struct arena_footprint *arena = &footprint->arenas.items[index];
        add_part(&footprint->rows[FOOTPRINT_MALLOC_FREE], arena->name, arena->free);
    }
    for (size_t index = 0; index < FOOTPRINT_ROWS; index++) {
        struct footprint_row *row = &footprint->rows[index];
        VECTOR_SORT(&row->parts, compare_parts);
        row->parts.count = smaller(row->parts.count, PARTS_KEPT);
        add_amount(&footprint->total, row->amount);
    }
}

void warn_if_touched_is_lower_bound(struct process *process, struct notes *notes) {
    if (!process_residency(process)->is_exact) {
        notes_warn(notes,
                   "touched is a lower bound: this core was copied, packed, piped or written "
                   "by a debugger, so a page of zeros cannot be told from an untouched one");
    }
}

static struct error *build_footprint(void *owner, void *product, struct notes *notes) {
    struct target *target = owner;
    struct tally tally = {.footprint = product};
    TRY(target_owner_map(target, notes, &tally.map));
    /* The map's notes have told why, if there is none. */
    if (!succeeded(process_native_heap(target->process, NULL, &tally.heap)) ||
        !tally.heap->is_walked) {
        tally.heap = NULL;
    }
    tally.residency = process_residency(target->process);
    tally.footprint->is_exact = tally.residency->is_exact && target->process->cut_off_bytes == 0;
    if (target->process->cut_off_bytes > 0) {
        notes_gap(notes, "what is cut off the core is not counted as touched");
    }
    warn_if_touched_is_lower_bound(target->process, notes);
    name_rows(&tally);
    TRY(add_everything(&tally));
    sum_rows(tally.footprint);
    return footprint_add_findings(target, tally.footprint);
}

static void release_footprint(void *product) {
    struct footprint *footprint = product;
    for (size_t index = 0; index < FOOTPRINT_ROWS; index++) {
        VECTOR_FREE(&footprint->rows[index].parts);
    }
    VECTOR_FREE(&footprint->arenas);
    arena_free(&footprint->arena);
}

struct error *target_footprint(struct target *target, struct notes *notes,
                               const struct footprint **footprint) {
    static const struct lazy_recipe recipe = {sizeof(struct footprint), build_footprint,
                                              release_footprint};
    return lazy_get(&target->lazies, &recipe, target, notes, footprint);
}
