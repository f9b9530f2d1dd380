/* The look-ups of native_heap.h, inline, for loops over every block or every word. */
#ifndef CORE_MALLOC_BLOCK_INDEX_H
#define CORE_MALLOC_BLOCK_INDEX_H

#include "core/malloc/native_heap.h"

/* Blocks are aligned to 16 bytes, which leaves an entry's low bits for the state. */
#define BLOCK_ALIGNMENT 16
#define ENTRY_STATE_BITS UINT32_C(15)

/* A look-up reads this many entries, so as many follow the last one. */
#define ENTRIES_AT_ONCE 8

/* The run that holds `address`, or null. */
const struct block_run *block_run_at(const struct native_heap *heap, uint64_t address);

/* The run that holds the block with this number. */
const struct block_run *block_run_of(const struct native_heap *heap, uint32_t number);

static inline enum block_state block_state_of(const struct native_heap *heap, uint32_t number) {
    return (enum block_state)(heap->entries[number] & ENTRY_STATE_BITS);
}

static inline uint64_t block_address_in(const struct native_heap *heap, const struct block_run *run,
                                        uint32_t number) {
    return number == run->end_block ? run->end
                                    : run->start + (heap->entries[number] & ~ENTRY_STATE_BITS);
}

static inline struct block block_in_run(const struct native_heap *heap, const struct block_run *run,
                                        uint32_t number) {
    const uint64_t address = block_address_in(heap, run, number);
    return (struct block){.number = number,
                          .arena = run->arena,
                          .state = block_state_of(heap, number),
                          .address = address,
                          .bytes = block_address_in(heap, run, number + 1) - address -
                                   heap->header_bytes};
}

/* `address` lies in the run. */
static inline uint32_t block_number_at(const struct native_heap *heap, const struct block_run *run,
                                       uint64_t address) {
    const uint64_t offset = address - run->start;
    const uint32_t *cell = &heap->cells[run->first_cell + (offset >> run->cell_shift)];
    uint32_t first = cell[0];
    uint32_t count = cell[1] - first + 1;
    const uint32_t key = (uint32_t)smaller(offset | ENTRY_STATE_BITS, UINT32_MAX);
    while (count > ENTRIES_AT_ONCE) {
        const uint32_t half = count / 2;
        first += heap->entries[first + half] <= key ? half : 0;
        count -= half;
    }
    /* Nearly every cell has this few, and the compiler compares them in one step. */
    const uint32_t *entries = &heap->entries[first];
    uint32_t reached = 0;
    for (uint32_t index = 0; index < ENTRIES_AT_ONCE; index++) {
        reached += (uint32_t)(entries[index] <= key) & (uint32_t)(index < count);
    }
    return first + reached - 1;
}

#endif
