/* Why the VM wrote its core. It does so in a copy of itself: a child, with only the thread that
 * forked, which then sends itself SIGSEGV. */
#ifndef DDR_J9CORE_DUMP_EVENT_H
#define DDR_J9CORE_DUMP_EVENT_H

#include "ddr/j9core/j9.h"
#include "ddr/model/crash.h"

/* If the core is such a child's, gives the process and its thread the ids that they had in the VM,
 * and the signal that the VM was handling, if any, in place of the child's own. */
void j9_undo_fork(struct j9 *j9, struct notes *notes);

extern const struct crash_operations j9_crash_operations;

#endif
