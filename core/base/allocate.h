/* Small allocations, which do not fail.
 *
 * Their sizes are bounded by core/base/limits.h, so running out here means that the machine has
 * nothing left: the handler is told how much was needed, and does not return. Whatever grows with
 * the number of objects in a heap comes from core/base/large.h, where running out is an error. */
#ifndef CORE_BASE_ALLOCATE_H
#define CORE_BASE_ALLOCATE_H

#include "core/base/common.h"

/* Zeroed. Release with free. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull, malloc));

/* What is added is not zeroed. */
void *reallocate(void *block, size_t count, size_t size) __attribute__((returns_nonnull));

char *copy_string(const char *string) __attribute__((returns_nonnull));

void allocate_set_handler(void (*handler)(size_t needed_bytes));

#endif
