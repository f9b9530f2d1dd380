#include "core/base/address_map.h"

#include <assert.h>
#include <stdlib.h>

#include "core/base/allocate.h"

struct address_map_slot {
    uint64_t key;
    const void *value; /* null in a free slot */
};

static struct address_map_slot *slot_for(const struct address_map *map, uint64_t key) {
    const size_t mask = map->capacity - 1;
    size_t index = (key * UINT64_C(0x9e3779b97f4a7c15)) >> __builtin_clzll(mask);
    while (map->slots[index].value != NULL && map->slots[index].key != key) {
        index = (index + 1) & mask;
    }
    return &map->slots[index];
}

void *address_map_get(const struct address_map *map, uint64_t key) {
    return map->count == 0 ? NULL : (void *)slot_for(map, key)->value;
}

static void grow(struct address_map *map) {
    const struct address_map old = *map;
    map->capacity = larger(2 * old.capacity, 16);
    map->slots = allocate(map->capacity, sizeof(*map->slots));
    for (size_t index = 0; index < old.capacity; index++) {
        if (old.slots[index].value != NULL) {
            *slot_for(map, old.slots[index].key) = old.slots[index];
        }
    }
    free(old.slots);
}

void address_map_put(struct address_map *map, uint64_t key, const void *value) {
    assert(value != NULL);
    if (2 * map->count >= map->capacity) {
        grow(map);
    }
    struct address_map_slot *slot = slot_for(map, key);
    map->count += slot->value == NULL ? 1 : 0;
    *slot = (struct address_map_slot){key, value};
}

void address_map_free(struct address_map *map) {
    free(map->slots);
    *map = (struct address_map){0};
}
