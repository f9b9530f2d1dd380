/* Reading the references of the objects that a walk finds. */
#ifndef DDR_HOTSPOT_GC_SCAN_H
#define DDR_HOTSPOT_GC_SCAN_H

#include "ddr/hotspot/gc/walk.h"

/* For each class, how its instances are measured and scanned. */
struct scan_tables {
    const struct heap_map *map;
    struct scan_plan *plans;
    struct size_table sizes;
};

struct scan_tables scan_tables_create(const struct heap_map *map);
void scan_tables_free(struct scan_tables *tables);

/* For what walk_next gave: fills in the objects' target counts, and visits them with their targets
 * in one batch or more. */
MUST_USE struct error *scan_objects(const struct scan_tables *tables, const struct heap_run *run,
                                    struct heap_entry *entries, size_t count, batch_visitor *visit,
                                    void *context);

/* The same for the objects of read_scattered. */
MUST_USE struct error *scan_scattered(const struct scan_tables *tables, const struct heap_run *runs,
                                      const struct heap_location *objects, size_t count,
                                      batch_visitor *visit, void *context);

#endif
