/* Many small allocations with one lifetime. `struct arena arena = {0}` is empty.
 * For one thread at a time. One that grows big keeps to the budget of core/base/large.h. */
#ifndef CORE_BASE_ARENA_H
#define CORE_BASE_ARENA_H

#include "core/base/error.h"

struct arena {
    struct arena_block *newest;
};

/* Zeroed, and aligned for any type. */
void *arena_allocate(struct arena *arena, size_t count, size_t size)
    __attribute__((returns_nonnull));

/* Copies `length` bytes and puts a NUL after them. */
void *arena_copy(struct arena *arena, const void *bytes, size_t length);
char *arena_string(struct arena *arena, const char *string);
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

/* An error if the arena has just had to pass the budget, as when the disk is full. Whoever fills
 * one without bound asks as it goes. */
MUST_USE struct error *arena_check(struct arena *arena);

/* Releases everything and leaves the arena empty. */
void arena_free(struct arena *arena);

#endif
