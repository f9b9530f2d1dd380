/* Objects that a collection has copied, leaving the new address in the old one's mark word. */
#ifndef DDR_HOTSPOT_GC_FORWARDING_H
#define DDR_HOTSPOT_GC_FORWARDING_H

#include "ddr/hotspot/gc/collector.h"

/* The lowest two bits of a mark word, which are the same in every release. */
enum {
    MARK_LOCKED,
    MARK_UNLOCKED,
    MARK_MONITOR,
    MARK_COLLECTED, /* forwarded, or marked by a full collection */
    MARK_TAG_MASK = 3,
};

struct forwarding;

/* Makes hotspot->heal follow the marks of objects that lie below `sources_end`. */
MUST_USE struct error *forwarding_start(struct hotspot *hotspot, uint64_t sources_end);

/* Null unless marks are being followed. */
const struct forwarding *forwarding_of(const struct hotspot *hotspot);

/* Where the object at `address` has been copied to, or 0. `header` holds its mark and class. A
 * full collection also leaves addresses in marks, but of places that hold no copy yet. */
uint64_t forwarding_copy(const struct forwarding *forwarding, uint64_t address,
                         const uint8_t *header);

/* Whether the mark is a full collection's note of where the object is going to go. */
bool forwarding_is_planned(const struct forwarding *forwarding, uint64_t address,
                           const uint8_t *header);

#endif
