/* The VM's -XX flags. */
#ifndef DDR_HOTSPOT_FLAGS_H
#define DDR_HOTSPOT_FLAGS_H

#include "ddr/hotspot/hotspot.h"

/* Done once, on opening. */
MUST_USE struct error *hotspot_read_flags(struct hotspot *hotspot);

/* A boolean or integer flag's value, or `otherwise` if this VM has no such flag. */
int64_t hotspot_flag(struct hotspot *hotspot, const char *name, int64_t otherwise);

/* In the order of their names. */
MUST_USE struct error *hotspot_each_flag(struct vm *vm, flag_visitor *visit, void *context);

#endif
