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

#endif
