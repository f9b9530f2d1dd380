/* Reading the references of the objects that a walk finds. */
#ifndef DDR_HOTSPOT_GC_SCAN_H
#define DDR_HOTSPOT_GC_SCAN_H

#include "ddr/hotspot/gc/walk.h"

/* For each class, how its instances are scanned. Release with free. */
struct scan_plan *scan_plans_create(const struct heap_map *map);

/* Fills in the objects' target counts, and visits them with their targets in one batch or more. */
MUST_USE struct error *scan_objects(const struct walk *walk, const struct scan_plan *plans,
                                    struct heap_entry *entries, size_t count, batch_visitor *visit,
                                    void *context);

#endif
