/* What the files of glibc's walker share. The formats are those of malloc/malloc.c and
 * malloc/arena.c in glibc, for 64-bit processors. Where releases differ, the memory itself is asked
 * and not a version number, since distributions backport. */
#ifndef CORE_MALLOC_GLIBC_H
#define CORE_MALLOC_GLIBC_H

#include "core/malloc/allocator.h"

/* struct malloc_chunk: prev_size, size, and then the block, which in a free chunk begins with fd
 * and bk. A used block also covers the next chunk's prev_size. */
#define WORD UINT64_C(8)
#define CHUNK_HEADER UINT64_C(16)
#define SMALLEST_CHUNK UINT64_C(32)
#define PAGE UINT64_C(4096) /* the smallest; every larger page is a multiple */

/* For builder_spend: looking at a page that has to be faulted in. */
#define STEPS_PER_PAGE 32

#define PREV_INUSE UINT64_C(1)
#define IS_MMAPPED UINT64_C(2)
#define NON_MAIN_ARENA UINT64_C(4)
#define SIZE_FLAGS UINT64_C(7)

/* struct malloc_state, from its member `top` on, which is the same in every release. */
#define BIN_COUNT UINT64_C(127)
#define FAST_BIN_COUNT UINT64_C(10)
#define TOP_TO_BINS (2 * WORD)
#define TOP_TO_NEXT (TOP_TO_BINS + BIN_COUNT * 2 * WORD + 16)

struct glibc {
    struct heap_builder *builder;
    struct native_heap *heap;
    const struct memory *memory;
    uint64_t top_offset;    /* in an arena */
    uint64_t main_bytes;    /* the main arena's system_mem */
    bool main_is_scattered; /* brk failed, so it went on in mappings */
    /* From struct malloc_par, if it was found. */
    bool has_parameters;
    uint64_t sbrk_base;
    uint64_t mapped_count;
    uint64_t mapped_bytes;
};

/* 0 where it cannot be read, which no caller takes for a valid size or link. */
static inline uint64_t glibc_word(const struct glibc *glibc, uint64_t address) {
    uint64_t value = 0;
    memory_peek(glibc->memory, address, WORD, &value);
    return value;
}

static inline bool glibc_was_interrupted(const struct glibc *glibc, uint32_t arena) {
    return glibc->heap->arenas.items[arena].was_interrupted;
}

static inline uint64_t glibc_top(const struct glibc *glibc, uint32_t arena) {
    return glibc_word(glibc, glibc->heap->arenas.items[arena].address + glibc->top_offset);
}

/* Whether the bin whose two links lie at `links` is empty: it then links to itself. */
static inline bool glibc_bin_is_empty(const struct glibc *glibc, uint64_t links) {
    return glibc_word(glibc, links) == links - CHUNK_HEADER &&
           glibc_word(glibc, links + WORD) == links - CHUNK_HEADER;
}

/* Adds the arenas, unless there is none or it was never used. */
MUST_USE struct error *glibc_find_arenas(struct glibc *glibc);

/* Adds the regions of the arenas and of mapped chunks, in order. */
MUST_USE struct error *glibc_find_regions(struct glibc *glibc);

/* Where the first chunk of a thread arena's region lies. */
uint64_t glibc_first_chunk(const struct glibc *glibc, const struct malloc_region *region);

/* Adds the blocks of a region. Those in fast bins and caches still look used. */
MUST_USE struct error *glibc_walk_region(struct glibc *glibc, const struct malloc_region *region);

/* Checks every free list, and marks what is in fast bins and caches. Needs the index. */
MUST_USE struct error *glibc_read_lists(struct glibc *glibc);

#endif
