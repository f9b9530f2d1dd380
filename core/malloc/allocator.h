/* What an allocator implements, and how its walker fills a native heap. To add one, write a
 * `struct allocator` and list it in native_heap.c. */
#ifndef CORE_MALLOC_ALLOCATOR_H
#define CORE_MALLOC_ALLOCATOR_H

#include "core/malloc/native_heap.h"

struct heap_builder {
    struct process *process;
    struct native_heap *heap;
    struct notes *notes;
    uint64_t steps_left; /* see builder_spend */
    bool is_run_open;
};

struct allocator {
    const char *name;
    /* Signs that it is loaded: how the names of its libraries begin, and a function that only it
     * exports, for when it was linked into something else. Any may be null. */
    const char *libraries[2];
    const char *function;
    /* Sets `is_walked` if it finds the allocator in use. Null for one that is only recognised. */
    struct error *(*walk)(struct heap_builder *builder);
};

extern const struct allocator glibc_allocator;

/* Accounts for work, in about the time that it takes to read one header. Fails on Ctrl-C, and when
 * a walk that has to be quick is not. */
MUST_USE struct error *builder_spend(struct heap_builder *builder, uint64_t steps);

/* Blocks are added in ascending order, each aligned to 16 bytes. One lasts until the header of the
 * next, or until builder_end_run, whose `end` is where the next one's address would be. */
MUST_USE struct error *builder_add_block(struct heap_builder *builder, uint32_t arena,
                                         uint64_t address, enum block_state state);
void builder_end_run(struct heap_builder *builder, uint64_t end);

/* After the last run. From then on native_heap_find works. */
MUST_USE struct error *builder_index(struct heap_builder *builder);

void builder_set_state(struct heap_builder *builder, uint32_t number, enum block_state state);

/* Records damage, with the formatted text as its problem. */
void builder_report(struct heap_builder *builder, struct malloc_damage damage, const char *format,
                    ...) PRINTF_LIKE(3, 4);

#endif
