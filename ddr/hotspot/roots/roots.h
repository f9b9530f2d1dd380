/* What keeps the objects of a HotSpot heap alive. */
#ifndef DDR_HOTSPOT_ROOTS_ROOTS_H
#define DDR_HOTSPOT_ROOTS_ROOTS_H

#include "ddr/model/roots.h"

extern const struct root_operations hotspot_root_operations;

#endif
