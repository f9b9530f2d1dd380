/* Marking objects where they lie, on all cores, with no graph.
 *
 * Each worker takes objects from a small stack of its own in batches, so that their cache misses
 * overlap. What it has no room for, or gives to an idle worker, waits in a bitmap and is taken up a
 * block at a time in the order of addresses. So memory does not depend on the heap's shape. */
#ifndef DDR_MODEL_MARKER_H
#define DDR_MODEL_MARKER_H

#include "core/base/vector.h"
#include "ddr/model/place_map.h"

struct mark_stack;

/* Called on any thread, once for each newly marked address, with at most SCAN_BATCH of them. It
 * offers their targets to `stack`. */
typedef struct error *mark_follower(void *context, uint32_t worker, struct mark_stack *stack,
                                    const struct heap_location *objects, size_t count);

struct marker {
    struct place_map places;
    uint64_t *marks; /* by place; those of the first granule are not followed */
};

/* From a source that finds its objects by marking: exactly what the roots reach through the targets
 * of scans, with no holdings. Each of those targets is an object. */
struct prior_marking {
    struct place_map places;
    uint64_t *marks;
    uint64_t objects;
    uint64_t targets;
    double seconds;
};

/* It must be closed, also after a failure. */
MUST_USE struct error *marker_open(const struct span_list *spans, struct marker *marker);
void marker_close(struct marker *marker);

/* Marks what the seeds reach, on top of what earlier runs have marked. */
MUST_USE struct error *marker_run(struct marker *marker, const struct address_list *seeds,
                                  mark_follower *follow, void *context);

void marker_offer(struct mark_stack *stack, const uint64_t *addresses, size_t count);

#endif
