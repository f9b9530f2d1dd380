#include "core/base/number_map.h"

#include <stdlib.h>

#include "core/base/allocate.h"

static void grow(struct number_map *map) {
    const struct number_map old = *map;
    map->capacity = larger(2 * old.capacity, 16);
    map->slots = allocate(map->capacity, sizeof(*map->slots));
    for (size_t index = 0; index < old.capacity; index++) {
        if (old.slots[index].value != NULL) {
            *number_map_slot(map, old.slots[index].key) = old.slots[index];
        }
    }
    free(old.slots);
}

bool number_map_add(struct number_map *map, uint64_t key, const void *value) {
    if (2 * map->count >= map->capacity) {
        grow(map);
    }
    struct number_map_slot *slot = number_map_slot(map, key);
    if (slot->value != NULL) {
        return false;
    }
    *slot = (struct number_map_slot){key, value};
    map->count++;
    return true;
}

void number_map_free(struct number_map *map) {
    free(map->slots);
    *map = (struct number_map){0};
}
