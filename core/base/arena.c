#include "core/base/arena.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/allocate.h"
#include "core/base/large.h"
#include "core/base/text.h"

enum {
    FIRST_BLOCK_BYTES = 1024,
    LARGEST_BLOCK_BYTES = 256 * 1024,
    /* Under a budget, an arena takes this much from malloc, and then grows by a part of itself:
     * a process has only so many mappings. */
    UNBUDGETED_BYTES = 1024 * 1024,
    GROWTH_DIVISOR = 4,
};

struct arena_block {
    struct arena_block *older;
    size_t used;
    size_t capacity;
    size_t total; /* with the capacities of the older ones */
    bool is_large;
    struct error *overdraft; /* why it should be large, and is not */
    alignas(max_align_t) uint8_t bytes[];
};

static void add_block(struct arena *arena, size_t bytes) {
    const size_t total = arena->newest != NULL ? arena->newest->total : 0;
    size_t capacity = larger(bytes, total / GROWTH_DIVISOR);
    struct arena_block *block = NULL;
    struct error *overdraft = NULL;
    if (large_has_budget() && total + bytes > UNBUDGETED_BYTES) {
        error_free(arena_check(arena));
        overdraft = large_allocate(1, sizeof(*block) + capacity, "holding the records", &block);
    }
    const bool is_large = block != NULL;
    if (!is_large) {
        const size_t grown = total > 0 ? 2 * arena->newest->capacity : FIRST_BLOCK_BYTES;
        capacity = larger(bytes, smaller(grown, LARGEST_BLOCK_BYTES));
        block = allocate(1, sizeof(*block) + capacity);
    }
    *block =
        (struct arena_block){arena->newest, 0, capacity, total + capacity, is_large, overdraft};
    arena->newest = block;
}

struct error *arena_check(struct arena *arena) {
    struct error *overdraft = arena->newest != NULL ? arena->newest->overdraft : NULL;
    if (overdraft != NULL) {
        arena->newest->overdraft = NULL;
    }
    return overdraft;
}

void *arena_allocate(struct arena *arena, size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4) {
        bytes = SIZE_MAX / 4; /* more than any machine has, so `allocate` reports it */
    }
    bytes = align_up(bytes, alignof(max_align_t));
    if (arena->newest == NULL || arena->newest->capacity - arena->newest->used < bytes) {
        add_block(arena, bytes);
    }
    void *start = arena->newest->bytes + arena->newest->used;
    arena->newest->used += bytes;
    return start;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t length) {
    void *copy = arena_allocate(arena, length + 1, 1);
    if (length > 0) {
        memcpy(copy, bytes, length);
    }
    return copy;
}

char *arena_string(struct arena *arena, const char *string) {
    return arena_copy(arena, string, strlen(string));
}

char *arena_format(struct arena *arena, const char *format, ...) {
    struct text text = {0};
    TEXT_APPEND_ARGUMENTS(&text, format);
    char *copy = arena_copy(arena, text_string(&text), text.length);
    text_free(&text);
    return copy;
}

void arena_free(struct arena *arena) {
    while (arena->newest != NULL) {
        struct arena_block *older = arena->newest->older;
        error_free(arena_check(arena));
        (arena->newest->is_large ? large_free : free)(arena->newest);
        arena->newest = older;
    }
}
