/* Where a HotSpot heap's objects lie, worked out once from the collector's areas. */
#ifndef DDR_HOTSPOT_GC_HEAP_MAP_H
#define DDR_HOTSPOT_GC_HEAP_MAP_H

#include "ddr/hotspot/gc/forwarding.h"
#include "ddr/hotspot/metadata/classes.h"

/* A stretch of an area that is in the dump and has no open allocation buffer's free part in it. */
struct heap_run {
    uint64_t start;
    uint64_t end;         /* objects start before it */
    uint64_t top;         /* and they end by this */
    const uint8_t *bytes; /* those from `start` to `top` */
    const struct heap_area *area;
    uint64_t previous; /* the object before `start`, where that is known */
    bool begins_lost;  /* what lay before is missing, so an object need not start at `start` */
    bool ends_lost;    /* what lay after is missing, so the last object may be cut */
    bool ends_in_use;  /* a running thread was allocating at its top */
};

struct run_list VECTOR_OF(struct heap_run);

/* An array whose copy's length the collector was using to count its progress. */
struct borrowed_length {
    uint64_t copy;
    uint32_t length;
};

struct heap_map {
    struct hotspot *hotspot;
    const struct hotspot_classes *classes;
    const struct collector_operations *collector;
    struct area_list areas; /* ascending */
    struct run_list runs;   /* ascending */
    bool in_pause;
    /* Null unless objects have been copied, whose originals are then not visited. */
    const struct forwarding *forwarding;
    VECTOR(struct borrowed_length) borrowed_lengths; /* by copy */
    uint32_t mark_bits;          /* how many of its low bits an unlocked mark can use */
    bool has_biased_marks;       /* an unlocked mark may hold a thread's address */
    bool locking_keeps_the_mark; /* a locked mark need not hold a pointer */
    struct arena arena;
};

/* Builds it on first use, without walking the heap. It belongs to the vm. */
MUST_USE struct error *hotspot_heap_map(struct hotspot *hotspot, struct notes *notes,
                                        const struct heap_map **map);

/* The same, unless a collection was under way. It then walks the heap to find out how far that had
 * got, says so, and gives a map by which a walk meets each object once. */
MUST_USE struct error *hotspot_surveyed_map(struct hotspot *hotspot, struct notes *notes,
                                            const struct heap_map **map);

/* The run whose bytes take in `address`, or null. */
const struct heap_run *run_around(const struct heap_map *map, uint64_t address);

/* The part of `run` from `start` on. */
static inline struct heap_run run_from(struct heap_run run, uint64_t start) {
    run.bytes += start - run.start;
    run.begins_lost &= start == run.start;
    run.start = start;
    return run;
}

/* Cuts the runs into pieces for workers, each of which begins where a walk of the whole would. */
MUST_USE struct error *cut_runs(const struct heap_map *map, struct run_list *pieces);

#endif
