#include "core/base/address_map.h"

#include <assert.h>
#include <stdlib.h>

#include "core/base/allocate.h"

static void grow(struct address_map *map) {
    const struct address_map old = *map;
    map->capacity = larger(2 * old.capacity, 16);
    map->slots = allocate(map->capacity, sizeof(*map->slots));
    for (size_t index = 0; index < old.capacity; index++) {
        if (old.slots[index].value != NULL) {
            *address_map_slot(map, old.slots[index].key) = old.slots[index];
        }
    }
    free(old.slots);
}

void address_map_put(struct address_map *map, uint64_t key, const void *value) {
    assert(value != NULL);
    if (2 * map->count >= map->capacity) {
        grow(map);
    }
    struct address_map_slot *slot = address_map_slot(map, key);
    map->count += slot->value == NULL ? 1 : 0;
    *slot = (struct address_map_slot){key, value};
}

void address_map_free(struct address_map *map) {
    free(map->slots);
    *map = (struct address_map){0};
}
