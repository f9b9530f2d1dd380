#ifndef DDR_HOTSPOT_GC_UNFINISHED_H
#define DDR_HOTSPOT_GC_UNFINISHED_H

#include "ddr/hotspot/gc/heap_map.h"

#define UNFINISHED_WARNING "objects that were still being allocated or copied are not counted"

/* Takes out of the map's runs the memory that threads had claimed and not yet filled. */
void leave_out_unfinished(struct heap_map *map, struct notes *notes);

#endif
