/* Where objects lie: the heap's regions, less the unused parts of thread-local heaps (TLHs) and of
 * the collector's copy caches. Nothing has to have prepared the heap for a walk. */
#ifndef DDR_J9CORE_GC_HEAP_MAP_H
#define DDR_J9CORE_GC_HEAP_MAP_H

#include "ddr/j9core/classes.h"

enum j9_space {
    SPACE_NURSERY,
    SPACE_TENURE,
    SPACE_FLAT, /* the one space of optthruput and optavgpause */
    SPACE_EDEN, /* from here on, the balanced policy's */
    SPACE_OLD,
    SPACE_LEAVES,
    SPACE_FREE,
    SPACE_COUNT
};

struct j9_region {
    struct address_range range;
    enum j9_space space;
};

/* A stretch of objects and holes, which are free memory. Objects start in [start, end), and end by
 * `top`. */
struct j9_run {
    uint64_t start;
    uint64_t end;
    uint64_t top;
    const uint8_t *bytes; /* from `start` to `top` */
    /* If not null, only marked objects count: a bit for each word from `start`, which then is a
     * multiple of 512. What lies between them may be of classes that are gone. */
    const uint8_t *marks;
    bool ends_in_use;    /* a thread is allocating or copying at `top` */
    bool has_stale_data; /* it would have `marks`, had the running collection not cleared them */
};

struct j9_run_list VECTOR_OF(struct j9_run);

struct j9_heap_map {
    const struct j9 *j9;
    VECTOR(struct j9_region) regions; /* ascending */
    struct j9_run_list runs;          /* ascending */
    bool is_allocating; /* some thread is in the VM's allocator, and may have set no header yet */
    uint64_t hole_size_offset;
    uint64_t single_slot_hole;
};

/* Reads the classes too. A policy that is not read is an ERROR_UNSUPPORTED that names it. */
MUST_USE struct error *j9_heap_map(struct j9 *j9, struct notes *notes,
                                   const struct j9_heap_map **map);

#endif
