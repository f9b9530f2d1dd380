/* Pointers by 64-bit key. `struct address_map map = {0}` is empty. For what stays small: see
 * allocate.h. Any number of threads may look up while none adds. */
#ifndef CORE_BASE_ADDRESS_MAP_H
#define CORE_BASE_ADDRESS_MAP_H

#include "core/base/common.h"

struct address_map_slot {
    uint64_t key;
    const void *value; /* null in a free slot */
};

struct address_map {
    struct address_map_slot *slots;
    size_t capacity;
    size_t count;
};

/* The slot that holds `key`, or the free one where it would go. The capacity is not 0. */
static inline struct address_map_slot *address_map_slot(const struct address_map *map,
                                                        uint64_t key) {
    const size_t mask = map->capacity - 1;
    size_t index = (key * UINT64_C(0x9e3779b97f4a7c15)) >> __builtin_clzll(mask);
    while (map->slots[index].value != NULL && map->slots[index].key != key) {
        index = (index + 1) & mask;
    }
    return &map->slots[index];
}

/* Null if the key has no value. Inline, since a heap dump's reader asks once for each object. */
static inline void *address_map_get(const struct address_map *map, uint64_t key) {
    return map->count == 0 ? NULL : (void *)address_map_slot(map, key)->value;
}

/* Replaces any earlier value. `value` is not null, and stays the caller's. */
void address_map_put(struct address_map *map, uint64_t key, const void *value);

void address_map_free(struct address_map *map);

#endif
