#include "ddr/model/place_map.h"

#include "core/base/large.h"

/* Twice what ZGC can reserve. */
#define WIDEST_HEAP (UINT64_C(1) << 45)

static const char purpose[] = "the marks";

/* Returns how many numbers are in use. */
static uint32_t number_granules(struct place_map *map) {
    uint32_t count = 1;
    for (const struct heap_span *span = map->spans; span < map->spans + map->span_count; span++) {
        for (uint64_t granule = (span->start - map->low) / GRANULE_BYTES;
             granule * GRANULE_BYTES < span->end - map->low; granule++) {
            if (map->granule_numbers[granule] == 0) {
                map->granule_numbers[granule] = count++;
            }
        }
    }
    return count;
}

static void list_granules(struct place_map *map) {
    for (uint64_t granule = 0; granule < map->granule_count; granule++) {
        map->granule_starts[map->granule_numbers[granule]] = map->low + granule * GRANULE_BYTES;
    }
}

static void find_first_spans(struct place_map *map) {
    uint32_t span = 0;
    for (uint64_t place = GRANULE_PLACES; place < map->place_count; place += BLOCK_PLACES) {
        map->first_spans[place / BLOCK_PLACES] = span;
        span = (uint32_t)place_location(map, place).span;
        map->first_spans[place / BLOCK_PLACES] = span;
    }
}

struct error *place_map_create(const struct span_list *spans, struct place_map *map) {
    *map = (struct place_map){.spans = spans->items, .span_count = spans->count};
    const uint64_t high = spans->count > 0 ? spans->items[spans->count - 1].end : 0;
    if (spans->count == 0 || high - spans->items[0].start > WIDEST_HEAP) {
        return error_create(ERROR_LIMIT, "the heap's bounds are impossible");
    }
    map->low = spans->items[0].start / GRANULE_BYTES * GRANULE_BYTES;
    map->granule_count = (high - map->low) / GRANULE_BYTES + 1;
    TRY(LARGE_ALLOCATE(map->granule_numbers, map->granule_count + 1, purpose));
    const uint64_t numbers = number_granules(map);
    map->place_count = numbers * GRANULE_PLACES;
    TRY(LARGE_ALLOCATE(map->granule_starts, numbers, purpose));
    TRY(LARGE_ALLOCATE(map->first_spans, map->place_count / BLOCK_PLACES, purpose));
    list_granules(map);
    find_first_spans(map);
    return NULL;
}

void place_map_free(struct place_map *map) {
    large_free(map->granule_numbers);
    large_free(map->granule_starts);
    large_free(map->first_spans);
    *map = (struct place_map){0};
}
