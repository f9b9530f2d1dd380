/* What a HotSpot VM says about itself: version, command line, collector and object layout. */
#ifndef DDR_HOTSPOT_FACTS_H
#define DDR_HOTSPOT_FACTS_H

#include "ddr/hotspot/hotspot.h"

/* The vm_operation of the same name. A fact that cannot be read has a null value. */
struct error *hotspot_each_fact(struct vm *vm, fact_visitor *visit, void *context);

#endif
