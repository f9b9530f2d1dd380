#include "core/base/arena.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/allocate.h"
#include "core/base/text.h"

enum {
    FIRST_BLOCK_BYTES = 1024,
    LARGEST_BLOCK_BYTES = 256 * 1024,
};

struct arena_block {
    struct arena_block *older;
    size_t used;
    size_t capacity;
    alignas(max_align_t) uint8_t bytes[];
};

static void add_block(struct arena *arena, size_t bytes) {
    const size_t grown = arena->newest != NULL ? 2 * arena->newest->capacity : FIRST_BLOCK_BYTES;
    const size_t capacity = larger(bytes, smaller(grown, LARGEST_BLOCK_BYTES));
    struct arena_block *block = allocate(1, sizeof(*block) + capacity);
    block->older = arena->newest;
    block->capacity = capacity;
    arena->newest = block;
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
        free(arena->newest);
        arena->newest = older;
    }
}
