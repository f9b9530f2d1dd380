/* Counting native memory as part of the Java object that owns it. */
#ifndef DDR_ANALYSIS_NATIVE_NATIVE_WEIGHTS_H
#define DDR_ANALYSIS_NATIVE_NATIVE_WEIGHTS_H

#include "ddr/analysis/retention/traced_heap.h"

/* From now on node_bytes, traced_heap_dominators and cut_freed of this heap include the blocks and
 * mappings that each object owns. It says so in the heap's notes. */
MUST_USE struct error *traced_heap_include_native(struct traced_heap *heap);

#endif
