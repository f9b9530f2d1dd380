/* A hash map from 64-bit numbers to pointers, quick enough for a look-up for each object of a heap.
 * `struct number_map map = {0}` is empty. Threads may share one that no longer changes. */
#ifndef CORE_BASE_NUMBER_MAP_H
#define CORE_BASE_NUMBER_MAP_H

#include "core/base/common.h"

struct number_map_slot {
    uint64_t key;
    const void *value; /* null in an empty slot */
};

struct number_map {
    struct number_map_slot *slots;
    size_t capacity; /* 0 or a power of two, and at least twice the count */
    size_t count;
};

/* The slot that holds `key`, or the empty one where it would go. The capacity is not 0. */
static inline struct number_map_slot *number_map_slot(const struct number_map *map, uint64_t key) {
    /* Fibonacci hashing: the product's top bits depend on all of the key's. */
    size_t index = (key * UINT64_C(0x9e3779b97f4a7c15)) >> (__builtin_clzll(map->capacity) + 1);
    while (map->slots[index].value != NULL && map->slots[index].key != key) {
        index = (index + 1) & (map->capacity - 1);
    }
    return &map->slots[index];
}

/* Null if the key is absent. The map does not own its values, and so keeps no `const` for them. */
static inline void *number_map_get(const struct number_map *map, uint64_t key) {
    return map->count > 0 ? (void *)number_map_slot(map, key)->value : NULL;
}

/* Keeps the earlier value, and returns false, if the key is there already. `value` is not null. */
bool number_map_add(struct number_map *map, uint64_t key, const void *value);

void number_map_free(struct number_map *map);

#endif
