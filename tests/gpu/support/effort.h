/* How much work a device does for dominators, in counts: they need no GPU. */
#ifndef TESTS_GPU_SUPPORT_EFFORT_H
#define TESTS_GPU_SUPPORT_EFFORT_H

#include "gpu/device/device.h"

struct effort {
    uint32_t passes;       /* with the first, and the last, which lowers nothing */
    uint32_t jumps;        /* of floods */
    uint64_t visits;       /* to edges, by every kernel from the spanning tree's on */
    uint64_t later_visits; /* those after the first pass, to the junctions' edges */
    uint64_t launches;
    uint64_t waits; /* downloads, for each of which the host waits */
};

/* A twin that adds to `effort`, for one device at a time. Clear it once the engine is open. */
struct device *counting_twin_open(struct effort *effort);

#endif
