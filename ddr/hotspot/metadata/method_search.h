/* Finding a method from the address of one of its bytecodes. */
#ifndef DDR_HOTSPOT_METADATA_METHOD_SEARCH_H
#define DDR_HOTSPOT_METADATA_METHOD_SEARCH_H

#include "ddr/hotspot/metadata/methods.h"

/* Null unless `address` lies in a method's bytecodes. Safe on any word. */
const struct hotspot_method *hotspot_method_with_code_at(struct hotspot *hotspot, uint64_t address);

#endif
