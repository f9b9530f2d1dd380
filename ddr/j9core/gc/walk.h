/* Stepping from object to object through a run. Safe on any thread. */
#ifndef DDR_J9CORE_GC_WALK_H
#define DDR_J9CORE_GC_WALK_H

#include "ddr/j9core/gc/heap_map.h"
#include "ddr/model/heap.h"

enum {
    J9_WALK_BATCH = 512
};

/* Bytes that hold nothing that can be counted. */
struct j9_skip {
    enum {
        SKIPPED_NOTHING,
        SKIPPED_UNLOADED,   /* dead objects of classes that are gone */
        SKIPPED_UNFINISHED, /* an object that was being allocated or copied */
        SKIPPED_DAMAGE,
    } reason;
    uint64_t address;
    uint64_t bytes;
};

struct j9_walk {
    const struct j9_heap_map *map;
    struct j9_run run;
    uint64_t position;
    uint64_t previous;   /* the latest object, or 0 */
    struct j9_skip skip; /* what ended the latest batch */
};

static inline struct j9_walk j9_walk_start(const struct j9_heap_map *map,
                                           const struct j9_run *run) {
    return (struct j9_walk){.map = map, .run = *run, .position = run->start};
}

static inline bool j9_walk_is_done(const struct j9_walk *walk) {
    return walk->position >= walk->run.end;
}

static inline const uint8_t *j9_run_bytes(const struct j9_run *run, uint64_t address) {
    return run->bytes + (address - run->start);
}

/* Gives up to J9_WALK_BATCH objects, and stops early after a skip. Each lies whole in the run. */
size_t j9_walk_next(struct j9_walk *walk, struct heap_entry *entries);

/* What a walk that came to `address` would give for it. False if that is no object. */
bool j9_read_entry(const struct j9_heap_map *map, const struct j9_run *run, uint64_t address,
                   struct heap_entry *entry);

/* The first address in [from, limit) from which several objects follow one another, or `limit`. */
uint64_t j9_find_objects(const struct j9_heap_map *map, const struct j9_run *run, uint64_t from,
                         uint64_t limit);

/* Cuts the map's runs into pieces of a few MiB that begin with an object or a hole, and leaves out
 * those that are all free. It walks the heap, on all processors. */
MUST_USE struct error *j9_cut_runs(const struct j9_heap_map *map, struct j9_run_list *pieces);

#endif
