/* Cycles of threads, each of which needs a lock that the next one holds. A thread in Object.wait or
 * Condition.await needs its lock too: however it is woken, it cannot return without it. */
#ifndef DDR_ANALYSIS_THREADS_DEADLOCK_H
#define DDR_ANALYSIS_THREADS_DEADLOCK_H

#include "ddr/model/threads.h"

struct deadlock_step {
    const struct java_thread *thread;
    const struct lock *lock; /* its owner is the next step's thread, or the first's */
    bool waiting;            /* it is among the lock's `waiting`, not its `blocked` */
};

struct deadlock {
    const struct deadlock_step *steps;
    size_t step_count;
    struct thread_list behind; /* not in the cycle, but stuck for as long as it lasts */
};

typedef struct error *deadlock_visitor(void *context, const struct deadlock *deadlock);

/* In time proportional to the locks and their threads. */
MUST_USE struct error *each_deadlock(const struct lock_list *locks, deadlock_visitor *visit,
                                     void *context);

#endif
