/* What the slots of an interpreted frame hold. Main thread only. */
#ifndef DDR_J9CORE_FRAMES_SLOT_MAPS_H
#define DDR_J9CORE_FRAMES_SLOT_MAPS_H

#include "ddr/j9core/methods.h"
#include "ddr/model/dataflow.h"

/* OpenJ9's collector keeps and updates a local only if the method may yet read it, unless a
 * debugger is attached. Any other reference is CONTENT_DEAD here, though its type is still L. */
MUST_USE struct error *j9_slot_contents(struct j9 *j9, const struct j9_method *method,
                                        int32_t bytecode_index,
                                        const struct slot_contents **contents);

/* Of the call at this index, with its receiver and any appendix; 0 if there is none. */
uint32_t j9_call_argument_slots(struct j9 *j9, const struct j9_method *method,
                                int32_t bytecode_index);

/* Whether any instruction may give the local a new value. */
bool j9_method_assigns(const struct j9 *j9, const struct j9_method *method, uint32_t slot);

#endif
