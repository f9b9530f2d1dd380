/* Running one job on all processors. */
#ifndef CORE_BASE_WORKERS_H
#define CORE_BASE_WORKERS_H

#include "core/base/error.h"

/* 0, the default, means every processor that this process may run on. */
void workers_set_count(uint32_t count);
uint32_t workers_count(void);

/* Calls `work` once for each worker number below workers_count(), side by side, and waits. If the
 * system refuses a thread, its call runs afterwards on the caller's, so no call may wait for
 * another to start. */
void workers_run(void (*work)(void *context, uint32_t worker), void *context);

typedef struct error *range_work(void *context, uint32_t worker, uint64_t begin, uint64_t end);

/* Deals [0, count) out in ascending pieces of `grain`. Stops at the first error, or on Ctrl-C. */
MUST_USE struct error *workers_for(uint64_t count, uint64_t grain, range_work *work, void *context);

#endif
