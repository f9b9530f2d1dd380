/* Whose each mapped address of the process is. */
#ifndef DDR_ANALYSIS_NATIVE_OWNER_MAP_H
#define DDR_ANALYSIS_NATIVE_OWNER_MAP_H

#include "ddr/model/native_memory.h"
#include "ddr/target.h"

/* As much of one segment as has one owner. */
struct owned_piece {
    struct address_range range;
    const struct segment *segment;
    enum memory_owner owner;
    const char *part; /* a thread's name, "arena 3", "large blocks" and so on; or null */
    /* Its pages are not the process's to count: they are a file's, and belong to the page cache, or
     * they are mapped at a lower address too. A library's variables do count, and so does a file
     * that only stands for memory. */
    bool is_borrowed;
};

struct owner_map {
    VECTOR(struct owned_piece) pieces; /* ascending; together they are the process's segments */
    /* Null, or an allocator whose regions are not known. It is then taken to own what nothing else
     * does, as OWNER_MALLOC. */
    const char *presumed_allocator;
    struct arena arena;
};

/* It belongs to the target, which has to be a core. It walks malloc's blocks, but not the heap. */
MUST_USE struct error *target_owner_map(struct target *target, struct notes *notes,
                                        const struct owner_map **map);

/* "main arena", "arena 1" and so on, for an index among a native heap's arenas. */
const char *malloc_arena_name(struct arena *arena, uint32_t index);

#endif
