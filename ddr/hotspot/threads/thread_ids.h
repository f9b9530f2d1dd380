/* Which of the core's threads each of the VM's is. The VM records the ids of its own PID namespace,
 * and a gcore taken from outside a container has the host's, so only the stacks tie the two. */
#ifndef DDR_HOTSPOT_THREADS_THREAD_IDS_H
#define DDR_HOTSPOT_THREADS_THREAD_IDS_H

#include "core/dump/process.h"
#include "ddr/model/threads.h"

/* If the core numbers these threads otherwise, gives each the core's id, or 0 if no stack pointer
 * lies in its stack, and returns true. Their stack bounds must have been read. */
bool adopt_core_thread_ids(const struct process *process, const struct thread_list *threads);

#endif
