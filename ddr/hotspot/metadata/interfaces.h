/* What HotSpot's classes implement, and which of them are abstract. */
#ifndef DDR_HOTSPOT_METADATA_INTERFACES_H
#define DDR_HOTSPOT_METADATA_INTERFACES_H

#include "ddr/model/hierarchy.h"

extern const struct hierarchy_operations hotspot_hierarchy_operations;

#endif
