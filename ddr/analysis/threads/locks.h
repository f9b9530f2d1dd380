/* The locks of any target: those that its source records, and the java.util.concurrent ones, which
 * are plain objects and so can be read from any source that has field values. */
#ifndef DDR_ANALYSIS_THREADS_LOCKS_H
#define DDR_ANALYSIS_THREADS_LOCKS_H

#include "ddr/model/threads.h"
#include "ddr/target.h"

/* Those that block most threads come first. A thread that awaits a Condition is `waiting` on its
 * lock. Only with `unwanted_too`, which walks the heap, does it have the synchronizers that are
 * held and that no thread wants. An owner may be a thread that has ended. The list belongs to the
 * target. */
MUST_USE struct error *target_locks(struct target *target, bool unwanted_too, struct notes *notes,
                                    const struct lock_list **locks);

/* The class of the lock's object, or null. */
const char *lock_class_name(struct vm *vm, const struct lock *lock);

/* "monitor", "synchronizer" or "initialisation". */
const char *lock_kind_name(const struct lock *lock);

#endif
