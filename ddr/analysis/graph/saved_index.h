/* The saved index: arrays that took long to work out, kept in the cache folder for the next run.
 *
 * It has a file for each part ("graph", "dominators", "paths"). A part is believed only if it was
 * made from the same dump with the same options by the same build of inquest, and if every byte
 * matches its checksum. Nothing here fails: without the cache, the work is simply done again. */
#ifndef DDR_ANALYSIS_GRAPH_SAVED_INDEX_H
#define DDR_ANALYSIS_GRAPH_SAVED_INDEX_H

#include "ddr/target.h"

enum {
    INDEX_MOST_ARRAYS = 30
};

struct index_array {
    const void *items;
    uint64_t bytes;
};

struct index_contents {
    const char *name; /* lower-case letters */
    uint64_t basis;   /* a digest of whatever else it was worked out from */
    struct index_array *arrays;
    size_t array_count;
};

/* A part that is mapped, or being written. */
struct index_part;

/* Fills the arrays, which are read-only, aligned to 64 bytes, and last until the part is closed;
 * and adds the notes that were saved with them. Null if there is no part to be believed. */
struct index_part *index_part_load(const struct target *target, struct index_contents contents,
                                   struct notes *notes);

/* Starts to write the part on a thread of its own, so that the work goes on meanwhile. The arrays
 * must not change until the part is closed. `kept_notes` may be null. Gives null if there is no
 * cache, with a warning in `notes` if there should have been. */
struct index_part *index_part_save(const struct target *target, struct index_contents contents,
                                   const struct notes *kept_notes, struct notes *notes);

/* Waits for the writing to end. Null is ignored. */
void index_part_close(struct index_part *part);

#endif
