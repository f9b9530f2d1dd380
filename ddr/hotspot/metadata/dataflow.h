/* The dataflow of ddr/model/dataflow.h, on HotSpot's rewritten bytecodes. */
#ifndef DDR_HOTSPOT_METADATA_DATAFLOW_H
#define DDR_HOTSPOT_METADATA_DATAFLOW_H

#include "ddr/hotspot/hotspot.h"
#include "ddr/model/dataflow.h"

/* `method` is the address of a Method that is not native. Answers are cached and belong to the vm;
 * call from the main thread. ERROR_DAMAGED if the bytecodes make no sense, or never reach `index`:
 * scan the frame conservatively then. */
MUST_USE struct error *hotspot_slot_contents(struct hotspot *hotspot, uint64_t method,
                                             uint32_t index, const struct slot_contents **contents);

#endif
