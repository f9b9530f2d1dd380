/* A typed growing array: `VECTOR(uint64_t) addresses = {0};`, or named, to pass it around:
 * `struct frame_list VECTOR_OF(struct frame);`. For what stays small: see allocate.h. */
#ifndef CORE_BASE_VECTOR_H
#define CORE_BASE_VECTOR_H

#include <stdlib.h>

#include "core/base/allocate.h"

#define VECTOR_OF(type)                                                                            \
    {                                                                                              \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }
#define VECTOR(type) struct VECTOR_OF(type)

/* Moves the items when it grows, so pointers into the vector do not survive it. */
#define VECTOR_PUSH(vector, ...)                                                                   \
    do {                                                                                           \
        if ((vector)->count == (vector)->capacity) {                                               \
            (vector)->capacity = 2 * (vector)->capacity + 8;                                       \
            (vector)->items =                                                                      \
                reallocate((vector)->items, (vector)->capacity, sizeof(*(vector)->items));         \
        }                                                                                          \
        (vector)->items[(vector)->count] = (__VA_ARGS__);                                          \
        (vector)->count++;                                                                         \
    } while (0)

#define VECTOR_SORT(vector, compare)                                                               \
    do {                                                                                           \
        if ((vector)->count > 1) {                                                                 \
            qsort((vector)->items, (vector)->count, sizeof(*(vector)->items), compare);            \
        }                                                                                          \
    } while (0)

#define VECTOR_FREE(vector)                                                                        \
    do {                                                                                           \
        free((vector)->items);                                                                     \
        (vector)->items = NULL;                                                                    \
        (vector)->count = (vector)->capacity = 0;                                                  \
    } while (0)

struct address_list VECTOR_OF(uint64_t);

/* Sorts it, and drops repeats. */
void address_list_sort_distinct(struct address_list *list);

/* For a sorted list. */
bool address_list_contains(const struct address_list *list, uint64_t address);

#endif
