/* Stepping from object to object through one run, and finding the way again after bytes that are
 * no object. */
#ifndef DDR_HOTSPOT_GC_WALK_H
#define DDR_HOTSPOT_GC_WALK_H

#include "ddr/hotspot/gc/heap_map.h"

enum {
    WALK_BATCH = 256,
    WALK_CACHE_SHIFT = 12,
};

enum header_fault {
    FAULT_NONE,
    FAULT_CLASS,  /* it names no loaded class */
    FAULT_LENGTH, /* its length or size field is impossible */
    FAULT_SIZE,   /* it would end beyond the top */
};

enum skip_reason {
    SKIP_NOTHING,
    SKIP_DAMAGE,
    SKIP_UNLOADED,   /* dead objects whose classes are gone */
    SKIP_UNFINISHED, /* a thread or the collector was still writing there */
    SKIP_EXPLAINED,  /* by a gap that has been noted for the whole heap */
};

struct skip {
    enum skip_reason reason;
    enum header_fault fault;
    uint64_t address;
    uint64_t bytes;
    uint64_t previous; /* the object before, or 0 */
};

/* All that the size of an ordinary object depends on, so that it is worked out with no branch. */
struct cached_class {
    uint64_t stored; /* the class as headers hold it */
    uint32_t class_index;
    uint32_t fixed_bytes; /* with the alignment less one */
    uint32_t length_mask; /* 0 unless it is an array */
    uint32_t element_shift;
};

struct walk {
    const struct heap_map *map;
    struct heap_run run;
    uint64_t position;
    uint64_t previous;
    bool met_unloaded_class;
    bool visits_originals; /* also the objects that have been copied elsewhere */
    struct skip skip;      /* what the latest walk_next stepped over after its objects */
    struct cached_class cache[1 << WALK_CACHE_SHIFT];
};

void walk_start(struct walk *walk, const struct heap_map *map, const struct heap_run *run);

static inline bool walk_is_done(const struct walk *walk) {
    return walk->position >= walk->run.end;
}

/* Gives the next objects, at most WALK_BATCH and perhaps none, without their target counts. */
size_t walk_next(struct walk *walk, struct heap_entry *entries);

/* A cache that has every ordinary class from the start, so that all threads can share it. */
struct size_table {
    struct cached_class *slots; /* release with free */
    uint32_t shift;
};

struct size_table size_table_create(const struct heap_map *map);

/* Reads up to SCAN_BATCH objects, each in the run that its span numbers, as a walk would that came
 * to it. Leaves out those at which a walk would find no object. Returns how many remain. */
size_t read_scattered(const struct heap_map *map, const struct size_table *sizes,
                      const struct heap_run *runs, const struct heap_location *objects,
                      size_t count, struct heap_entry *entries, const uint8_t **headers);

/* The first address in [from, until) at which `count` believable objects follow one another, or
 * fewer and then the top. `until` if there is none. */
uint64_t find_object_chain(const struct heap_map *map, const struct heap_run *run, uint64_t from,
                           uint64_t until, uint32_t count);

/* Steps over believable objects from `from` to `until`, and gives `until`; or the start of the
 * first that is not believable or straddles `until`. An object may straddle it if it could be a
 * filler or a stack chunk, since stale objects lie inside those, or if no new object begins at
 * `until`: its end is then given. */
uint64_t walk_soundly(const struct heap_map *map, const struct heap_run *run, uint64_t from,
                      uint64_t until);

/* Where the object at `address` ends; 0 unless it is believable and has not been copied away. */
uint64_t object_end(const struct heap_map *map, const struct heap_run *run, uint64_t address);

/* Whether a header is sound, but for naming a class that is not there. */
bool is_of_unloaded_class(const struct heap_map *map, const struct heap_run *run, uint64_t address);

/* The length of an array of objects, even if a collection had borrowed the field. */
uint32_t true_array_length(const struct heap_map *map, uint64_t address, uint32_t stored);

/* Whether the VM could have left this mark word on an object. */
bool mark_is_believable(const struct heap_map *map, uint64_t mark);

static inline const uint8_t *run_bytes(const struct heap_run *run, uint64_t address) {
    return run->bytes + (address - run->start);
}

#endif
