/* Numbers the places where an object could start, so that a set of objects is a bitmap however far
 * apart the spans lie. Only the granules that a span touches get numbers. */
#ifndef DDR_MODEL_PLACE_MAP_H
#define DDR_MODEL_PLACE_MAP_H

#include "ddr/model/heap.h"

enum {
    PLACE_BYTES = 8,
    GRANULE_BYTES = 2 << 20,
    /* The first granule's places stand for every address at which no object can start. */
    GRANULE_PLACES = GRANULE_BYTES / PLACE_BYTES,
    BLOCK_PLACES = 1 << 13,
};

struct place_map {
    const struct heap_span *spans;
    size_t span_count;
    uint64_t place_count; /* a multiple of GRANULE_PLACES */
    uint64_t low;
    uint64_t granule_count;    /* from `low` to the last span's end */
    uint32_t *granule_numbers; /* for each of those and one more; 0 where no span lies */
    uint64_t *granule_starts;  /* by number */
    uint32_t *first_spans;     /* by block: the first that ends beyond its start, or the last */
};

/* The spans have to outlast it. An ERROR_LIMIT if there are none, or they are spread wider than any
 * heap is. It must be freed, also after a failure. */
MUST_USE struct error *place_map_create(const struct span_list *spans, struct place_map *map);
void place_map_free(struct place_map *map);

/* The places of one span are consecutive. */
static inline uint64_t place_of_address(const struct place_map *map, uint64_t address) {
    const uint64_t granule = smaller((address - map->low) / GRANULE_BYTES, map->granule_count);
    const uint64_t place = (uint64_t)map->granule_numbers[granule] * GRANULE_PLACES +
                           address % GRANULE_BYTES / PLACE_BYTES;
    return address % PLACE_BYTES == 0 ? place : 0;
}

/* For a place beyond the first granule. If it lies in no span, it gets a neighbouring one. */
static inline struct heap_location place_location(const struct place_map *map, uint64_t place) {
    struct heap_location location = {
        map->granule_starts[place / GRANULE_PLACES] + place % GRANULE_PLACES * PLACE_BYTES,
        map->first_spans[place / BLOCK_PLACES],
    };
    while (map->spans[location.span].end <= location.address &&
           location.span + 1 < map->span_count) {
        location.span++;
    }
    return location;
}

#endif
