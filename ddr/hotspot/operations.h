/* The tables through which the neutral model reaches HotSpot's code, structures and addresses. */
#ifndef DDR_HOTSPOT_OPERATIONS_H
#define DDR_HOTSPOT_OPERATIONS_H

#include "ddr/model/addresses.h"
#include "ddr/model/code.h"
#include "ddr/model/native_memory.h"
#include "ddr/model/structures.h"

extern const struct code_operations hotspot_code_operations; /* metadata/code_operations.c */
extern const struct structure_operations hotspot_structure_operations; /* layout/structures.c */
extern const struct address_operations hotspot_address_operations;     /* addresses.c */
extern const struct native_memory_operations hotspot_native_memory_operations; /* native/ranges.c */

#endif
