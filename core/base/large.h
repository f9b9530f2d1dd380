/* Arrays that grow with the heap: on huge pages, zeroed, and paid for only where touched. */
#ifndef CORE_BASE_LARGE_H
#define CORE_BASE_LARGE_H

#include "core/base/error.h"

/* `result` points at a pointer of any type, which is null after a failure. The error says how
 * much was needed for `purpose`, a phrase such as "the reference graph". */
MUST_USE struct error *large_allocate(uint64_t count, size_t size, const char *purpose,
                                      void *result);

#define LARGE_ALLOCATE(pointer, count, purpose)                                                    \
    large_allocate(count, sizeof(*(pointer)), purpose, &(pointer))

/* Null is ignored. */
void large_free(void *array);

/* From now on these arrays take at most half of `bytes` in memory, which leaves the rest for small
 * allocations. The others live in nameless files in `folder`, of which the kernel keeps in memory
 * what it has room for. A null folder means $TMPDIR, or else /var/tmp; 0 bytes means no bound.
 * Call it while no other thread allocates. `folder` must last. */
void large_set_budget(uint64_t bytes, const char *folder);

bool large_has_budget(void);

/* Whether there is memory to spare for a quicker way to do a job: there is no budget, and these
 * arrays would still fit in half of the machine's. */
bool large_can_spare(uint64_t bytes);

/* The most bytes of such arrays that were in memory at once since the last call, touched or not.
 * Those in files do not count. */
uint64_t large_take_peak(void);

#endif
