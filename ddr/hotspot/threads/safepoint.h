/* Whether the VM was on its way to a safepoint, and for which threads it waited. */
#ifndef DDR_HOTSPOT_THREADS_SAFEPOINT_H
#define DDR_HOTSPOT_THREADS_SAFEPOINT_H

#include "ddr/model/threads.h"

/* The thread operation `safepoint`. */
MUST_USE struct error *hotspot_safepoint(struct vm *vm, struct notes *notes,
                                         const struct safepoint **safepoint);

#endif
