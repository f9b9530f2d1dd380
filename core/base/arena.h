/* Many small allocations with one lifetime. `struct arena arena = {0}` is empty.
 * For one thread at a time. */
#ifndef CORE_BASE_ARENA_H
#define CORE_BASE_ARENA_H

#include "core/base/common.h"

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

/* Releases everything and leaves the arena empty. */
void arena_free(struct arena *arena);

#endif
