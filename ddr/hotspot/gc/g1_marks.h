/* G1's record of which old objects the last marking found alive.
 *
 * A dead object's class may have been unloaded, so its size cannot be trusted, and the VM steps
 * over it by this bitmap. Neither the bitmap nor the part of a region that it covers is exported:
 * both are found by probes that check themselves. */
#ifndef DDR_HOTSPOT_GC_G1_MARKS_H
#define DDR_HOTSPOT_GC_G1_MARKS_H

#include "ddr/hotspot/gc/collector.h"

/* Gives `marks` to the areas in which dead objects may lie; where the probes fail, they get
 * `keeps_dead_objects` instead. `regions` has each area's HeapRegion, or 0 to leave it alone. */
void g1_attach_marks(const struct hotspot *hotspot, const struct collected_heap *heap,
                     const uint64_t *regions, struct heap_area *areas, size_t count);

#endif
