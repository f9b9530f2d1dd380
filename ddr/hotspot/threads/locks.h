/* Who holds and who wants the monitors of a HotSpot VM. */
#ifndef DDR_HOTSPOT_THREADS_LOCKS_H
#define DDR_HOTSPOT_THREADS_LOCKS_H

#include "ddr/model/threads.h"

/* The thread_operations `locks`. */
struct error *hotspot_locks(struct vm *vm, bool unwanted_too, struct notes *notes,
                            const struct lock_list **locks);

/* The thread operation `each_monitor`. Locking that the compiler removed is left out. */
MUST_USE struct error *hotspot_each_monitor(struct vm *vm, const struct stack *stack, size_t frame,
                                            monitor_visitor *visit, void *context);

#endif
