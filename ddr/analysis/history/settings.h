/* The environment and the system properties. Both often hold passwords. */
#ifndef DDR_ANALYSIS_HISTORY_SETTINGS_H
#define DDR_ANALYSIS_HISTORY_SETTINGS_H

#include "ddr/model/history.h"
#include "ddr/target.h"

/* Both go in the order of the names. A value is null if there is none. */
MUST_USE struct error *target_each_variable(struct target *target, setting_visitor *visit,
                                            void *context, struct notes *notes);
MUST_USE struct error *vm_each_property(struct vm *vm, setting_visitor *visit, void *context,
                                        struct notes *notes);

#endif
