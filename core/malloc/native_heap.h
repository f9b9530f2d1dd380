/* What malloc has handed out and what it keeps, read from the core alone: no symbol is needed.
 *
 * Blocks are numbered from 0 in address order, used and free alike. A block's address is the one
 * that malloc returned, and its bytes are those of malloc_usable_size. The totals of arenas count
 * headers too, as mallinfo2 does. */
#ifndef CORE_MALLOC_NATIVE_HEAP_H
#define CORE_MALLOC_NATIVE_HEAP_H

#include "core/base/address_range.h"
#include "core/dump/process.h"

#define NO_BLOCK UINT32_MAX
#define NO_ARENA UINT32_MAX

enum block_state {
    BLOCK_USED,
    BLOCK_UNREAD, /* no block, but a stretch that is damaged or missing from the dump */
    BLOCK_FREE,   /* in a bin; this state and the later ones are all free */
    BLOCK_FAST,   /* in a fast bin */
    BLOCK_CACHED, /* in a thread's cache */
    BLOCK_TOP,    /* the end of an arena, from which new blocks are cut */
};

struct block {
    uint32_t number;
    uint32_t arena; /* NO_ARENA for a block that has a mapping to itself */
    enum block_state state;
    uint64_t address;
    uint64_t bytes;
};

/* bytes = used_bytes + free_bytes + cached_bytes + unread_bytes. */
struct malloc_arena {
    uint64_t address;
    bool is_main;
    /* A thread was stopped inside it, perhaps halfway through a change. */
    bool was_interrupted;
    uint64_t bytes; /* taken from the system */
    uint64_t used_bytes;
    uint64_t free_bytes;   /* in bins, fast bins and the top */
    uint64_t cached_bytes; /* free, in threads' caches: mallinfo2 counts these as used */
    uint64_t unread_bytes;
    uint64_t top_bytes; /* the part of `free_bytes` that free() itself can give back */
    uint64_t free_blocks;
};

/* Address space that the allocator owns. */
struct malloc_region {
    uint64_t start;
    uint64_t end;
    uint64_t reserved_end; /* from `end` to here it is kept for growth, or was given back */
    uint32_t arena;        /* NO_ARENA for the mapping of one used block */
};

struct malloc_damage {
    uint64_t address; /* of the word that is wrong */
    /* The block that most likely was misused: the one before a wrong header, or the freed one whose
     * link is wrong. Its address, or 0. */
    uint64_t culprit;
    bool is_overrun;       /* a header is wrong, not a link */
    bool may_be_transient; /* a thread held the arena's lock, and may have been changing this */
    const char *problem;   /* a lower-case clause */
};

/* Blocks that lie end to end. */
struct block_run {
    uint64_t start;
    uint64_t end;
    uint32_t first_block;
    uint32_t end_block;
    uint32_t arena;
    uint32_t cell_shift; /* log2 of the bytes that one of its cells covers */
    uint64_t first_cell;
};

struct native_heap {
    const char *allocator;   /* "glibc", "jemalloc", "tcmalloc", "mimalloc", "musl" or "unknown" */
    bool is_walked;          /* if not, all below is empty, which says nothing about the process */
    const char *also_loaded; /* an allocator beside the walked one, whose memory is not here */
    VECTOR(struct malloc_arena) arenas;   /* the main one first */
    VECTOR(struct malloc_region) regions; /* ascending and disjoint */
    VECTOR(struct malloc_damage) damage;
    uint64_t mapped_blocks; /* those with NO_ARENA, which are all used */
    uint64_t mapped_bytes;
    uint32_t block_count;

    /* The rest is the index behind the functions below. */
    uint32_t header_bytes; /* between one block's end and the next one's address */
    VECTOR(struct block_run) runs;
    uint32_t *entries; /* for each block, its offset in its run, plus its state */
    uint32_t *cells;   /* for each cell of a run, the block that holds its first byte */
    uint64_t entry_capacity;
    struct arena texts;
};

/* Walks it on first use; it belongs to the process. Damage and missing memory are gaps. An
 * allocator that cannot be walked is no error and makes no note: see `is_walked`. */
MUST_USE struct error *process_native_heap(struct process *process, struct notes *notes,
                                           const struct native_heap **heap);

/* The same for answers that must come at once: null if the walk is not done and would be long. */
const struct native_heap *process_native_heap_if_quick(struct process *process);

/* An ERROR_UNSUPPORTED that names the allocator, unless its blocks were walked. */
MUST_USE struct error *native_heap_require_blocks(const struct native_heap *heap);

/* The sums over all arenas, with the mapped blocks as used. */
struct malloc_arena native_heap_totals(const struct native_heap *heap);

/* `number` is below the block count. */
struct block native_heap_block(const struct native_heap *heap, uint32_t number);

/* Finds the block that holds `address`, or whose successor's header does. */
bool native_heap_find(const struct native_heap *heap, uint64_t address, struct block *block);

/* The region that holds `address`, reserve included; or null. */
const struct malloc_region *native_heap_region(const struct native_heap *heap, uint64_t address);

static inline bool block_is_free(enum block_state state) {
    return state >= BLOCK_FREE;
}

#endif
