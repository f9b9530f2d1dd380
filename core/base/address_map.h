/* Pointers by 64-bit key. `struct address_map map = {0}` is empty. For what stays small: see
 * allocate.h. Any number of threads may look up while none adds. */
#ifndef CORE_BASE_ADDRESS_MAP_H
#define CORE_BASE_ADDRESS_MAP_H

#include "core/base/common.h"

struct address_map {
    struct address_map_slot *slots;
    size_t capacity;
    size_t count;
};

/* Null if the key has no value. */
void *address_map_get(const struct address_map *map, uint64_t key);

/* Replaces any earlier value. `value` is not null, and stays the caller's. */
void address_map_put(struct address_map *map, uint64_t key, const void *value);

void address_map_free(struct address_map *map);

#endif
