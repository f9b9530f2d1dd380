/* The index of blocks: four bytes for each, and two more for the way from an address to it. */
#include "core/malloc/block_index.h"

#include "core/base/large.h"
#include "core/base/limits.h"
#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/base/workers.h"
#include "core/malloc/allocator.h"

#define PURPOSE "the index of malloc's blocks"
#define MOST_DAMAGE_RECORDS 1000

enum {
    FIRST_CAPACITY = 1 << 14
};

struct error *builder_spend(struct heap_builder *builder, uint64_t steps) {
    if (steps > builder->steps_left) {
        return error_create(ERROR_LIMIT, "malloc's heap is too large to be read at once");
    }
    builder->steps_left -= steps;
    return progress_check();
}

static struct error *grow_entries(struct native_heap *heap) {
    if (heap->block_count >= LIMIT_OBJECTS) {
        return error_create(ERROR_LIMIT, "malloc has more than %" PRIu64 " blocks", LIMIT_OBJECTS);
    }
    /* Room that is never touched costs nothing, and copying does. */
    const uint64_t capacity = smaller(4 * heap->entry_capacity + FIRST_CAPACITY, LIMIT_OBJECTS);
    uint32_t *entries = NULL;
    TRY(LARGE_ALLOCATE(entries, capacity + ENTRIES_AT_ONCE, PURPOSE));
    if (heap->entries != NULL) {
        memcpy(entries, heap->entries, heap->block_count * sizeof(*entries));
    }
    large_free(heap->entries);
    heap->entries = entries;
    heap->entry_capacity = capacity;
    return NULL;
}

void builder_end_run(struct heap_builder *builder, uint64_t end) {
    if (builder->is_run_open) {
        struct block_run *run = &builder->heap->runs.items[builder->heap->runs.count - 1];
        run->end = end;
        run->end_block = builder->heap->block_count;
        builder->is_run_open = false;
    }
}

struct error *builder_add_block(struct heap_builder *builder, uint32_t arena, uint64_t address,
                                enum block_state state) {
    struct native_heap *heap = builder->heap;
    if (heap->block_count == heap->entry_capacity) {
        TRY(grow_entries(heap));
    }
    if (builder->is_run_open &&
        address - heap->runs.items[heap->runs.count - 1].start > UINT32_MAX) {
        builder_end_run(builder, address);
    }
    if (!builder->is_run_open) {
        VECTOR_PUSH(
            &heap->runs,
            (struct block_run){.start = address, .first_block = heap->block_count, .arena = arena});
        builder->is_run_open = true;
    }
    const uint64_t offset = address - heap->runs.items[heap->runs.count - 1].start;
    heap->entries[heap->block_count++] = (uint32_t)offset | state;
    return NULL;
}

void builder_set_state(struct heap_builder *builder, uint32_t number, enum block_state state) {
    uint32_t *entry = &builder->heap->entries[number];
    *entry = (*entry & ~ENTRY_STATE_BITS) | state;
}

/* With one more at the end, which closes the last cell's range of blocks. */
static uint64_t count_cells(const struct block_run *run) {
    return ((run->end - run->start) >> run->cell_shift) + 2;
}

static void fill_cells(struct native_heap *heap, const struct block_run *run) {
    const uint64_t count = count_cells(run);
    uint32_t number = run->first_block;
    for (uint64_t cell = 0; cell < count; cell++) {
        const uint64_t last_entry = (cell << run->cell_shift) | ENTRY_STATE_BITS;
        while (number + 1 < run->end_block && heap->entries[number + 1] <= last_entry) {
            number++;
        }
        heap->cells[run->first_cell + cell] = number;
    }
}

static struct error *fill_runs(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    struct native_heap *heap = context;
    for (uint64_t index = begin; index < end; index++) {
        fill_cells(heap, &heap->runs.items[index]);
    }
    return NULL;
}

struct error *builder_index(struct heap_builder *builder) {
    struct native_heap *heap = builder->heap;
    uint64_t cell_count = 0;
    for (size_t index = 0; index < heap->runs.count; index++) {
        struct block_run *run = &heap->runs.items[index];
        const uint64_t most_cells = (run->end_block - run->first_block) / 2 + 1;
        while ((run->end - run->start) >> run->cell_shift > most_cells) {
            run->cell_shift++;
        }
        run->first_cell = cell_count;
        cell_count += count_cells(run);
    }
    TRY(LARGE_ALLOCATE(heap->cells, cell_count, PURPOSE));
    return workers_for(heap->runs.count, 1, fill_runs, heap);
}

void builder_report(struct heap_builder *builder, struct malloc_damage damage, const char *format,
                    ...) {
    struct native_heap *heap = builder->heap;
    if (heap->damage.count >= MOST_DAMAGE_RECORDS) {
        notes_gap(builder->notes, "only the first %d damaged places in malloc's heap are listed",
                  MOST_DAMAGE_RECORDS);
        return;
    }
    struct text problem = {0};
    TEXT_APPEND_ARGUMENTS(&problem, format);
    damage.problem = arena_string(&heap->texts, text_string(&problem));
    text_free(&problem);
    VECTOR_PUSH(&heap->damage, damage);
}

const struct block_run *block_run_at(const struct native_heap *heap, uint64_t address) {
    if (heap->runs.count == 0) {
        return NULL;
    }
    const struct block_run *run = heap->runs.items;
    for (size_t count = heap->runs.count; count > 1;) {
        const size_t half = count / 2;
        run += run[half].start <= address ? half : 0;
        count -= half;
    }
    return run->start <= address && address < run->end ? run : NULL;
}

const struct block_run *block_run_of(const struct native_heap *heap, uint32_t number) {
    const struct block_run *run = heap->runs.items;
    for (size_t count = heap->runs.count; count > 1;) {
        const size_t half = count / 2;
        run += run[half].first_block <= number ? half : 0;
        count -= half;
    }
    return run;
}

struct block native_heap_block(const struct native_heap *heap, uint32_t number) {
    return block_in_run(heap, block_run_of(heap, number), number);
}

bool native_heap_find(const struct native_heap *heap, uint64_t address, struct block *block) {
    const struct block_run *run = block_run_at(heap, address);
    if (run != NULL) {
        *block = block_in_run(heap, run, block_number_at(heap, run, address));
    }
    return run != NULL;
}
