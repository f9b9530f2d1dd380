/* What HotSpot knows of its own death, and of the faults that it provokes on purpose. */
#ifndef DDR_HOTSPOT_FATAL_ERROR_H
#define DDR_HOTSPOT_FATAL_ERROR_H

#include "ddr/model/crash.h"

extern const struct crash_operations hotspot_crash_operations;

#endif
