/* The process's memory by owner, and what about it looks wrong. It never walks the Java heap. */
#ifndef DDR_ANALYSIS_NATIVE_FOOTPRINT_H
#define DDR_ANALYSIS_NATIVE_FOOTPRINT_H

#include "ddr/analysis/native/owner_map.h"

/* Reserved is address space. Touched is what of it took up memory or swap, the page cache aside: in
 * sum it is the kernel's RssAnon, RssShmem and VmSwap. */
struct memory_amount {
    uint64_t reserved;
    uint64_t touched;
};

struct footprint_part {
    const char *name;
    struct memory_amount amount;
};

struct footprint_row {
    const char *owner; /* as memory_owner_name, but malloc has several rows */
    const char *meaning;
    bool is_known; /* false for malloc's rows under an allocator whose blocks are not walked */
    struct memory_amount amount;
    VECTOR(struct footprint_part) parts; /* the largest few, most touched first; often none */
    /* Null, unless something here looks wrong. Then it is a sentence or two with the remedy, and
     * `next` is a line to type. They hold no text from the dump but names of classes. */
    const char *finding;
    const char *next;
};

/* One of malloc's arenas. Its bytes count headers, as mallinfo2 does. */
struct arena_footprint {
    const char *name;
    uint64_t address;
    struct memory_amount used;
    struct memory_amount free;
    uint64_t free_blocks;
    uint64_t largest_free_bytes; /* of one block, the top aside */
};

enum footprint_row_number {
    FOOTPRINT_JAVA_HEAP,
    FOOTPRINT_METASPACE,
    FOOTPRINT_CLASS_ARCHIVE,
    FOOTPRINT_CODE_CACHE,
    FOOTPRINT_GC,
    FOOTPRINT_THREAD_STACKS,
    FOOTPRINT_MALLOC_USED,
    FOOTPRINT_MALLOC_FREE,
    FOOTPRINT_MALLOC_RESERVE,
    FOOTPRINT_OTHER_ALLOCATOR, /* its `owner` is the allocator's name, or null if there is none */
    FOOTPRINT_FILES,
    FOOTPRINT_UNEXPLAINED,
    FOOTPRINT_ROWS
};

struct footprint {
    struct footprint_row rows[FOOTPRINT_ROWS]; /* they do not overlap, and add up to the total */
    struct memory_amount total;
    bool is_exact;                         /* otherwise all that is touched is a lower bound */
    VECTOR(struct arena_footprint) arenas; /* the main one first */
    struct arena arena;
};

/* It belongs to the target, which has to be a core. That it is a lower bound is a warning. */
MUST_USE struct error *target_footprint(struct target *target, struct notes *notes,
                                        const struct footprint **footprint);

/* The warning, for other answers that show what was touched. */
void warn_if_touched_is_lower_bound(struct process *process, struct notes *notes);

#endif
