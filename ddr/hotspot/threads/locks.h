/* Who holds and who wants the monitors of a HotSpot VM. */
#ifndef DDR_HOTSPOT_THREADS_LOCKS_H
#define DDR_HOTSPOT_THREADS_LOCKS_H

#include "ddr/model/threads.h"

/* The thread_operations `locks`. */
struct error *hotspot_locks(struct vm *vm, bool unwanted_too, struct notes *notes,
                            const struct lock_list **locks);

#endif
