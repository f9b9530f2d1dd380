/* Looking for damage in the heap: objects that cannot be read, and references to no object. */
#ifndef DDR_ANALYSIS_OBJECTS_VERIFY_H
#define DDR_ANALYSIS_OBJECTS_VERIFY_H

#include "ddr/model/heap.h"
#include "ddr/target.h"

/* Visits the damage on the calling thread: first what a walk finds, in address order, and then what
 * only references reveal. Whatever is found is also a gap in `notes`. */
MUST_USE struct error *target_verify(struct target *target, damage_visitor *visit, void *context,
                                     struct notes *notes);

#endif
