#include "ddr/analysis/graph/node_index.h"

#include <assert.h>

#include "core/base/large.h"

/* Gaps between spans are bridged for as long as they add up to no more than the spans, and this. */
#define BRIDGED_BYTES (UINT64_C(256) << 20)

/* How many look-ups are in flight. */
#define PREFETCH_DISTANCE 64

static uint32_t cell_shift(const struct node_index *index) {
    return index->granule_shift + INDEX_CELL_SHIFT;
}

static void lay_out_zones(struct node_index *index, const struct span_list *spans) {
    const uint64_t cell_bytes = UINT64_C(1) << cell_shift(index);
    uint64_t allowance = BRIDGED_BYTES;
    for (size_t number = 0; number < spans->count; number++) {
        allowance += spans->items[number].end - spans->items[number].start;
    }
    struct index_zone *zone = NULL;
    for (size_t number = 0; number < spans->count; number++) {
        const struct heap_span *span = &spans->items[number];
        const uint64_t start = span->start & ~(cell_bytes - 1);
        const uint64_t gap = zone != NULL ? start - smaller(start, zone->start + zone->bytes) : 0;
        if (zone == NULL || gap > allowance) {
            VECTOR_PUSH(&index->zones, (struct index_zone){start, 0, index->cell_count});
            zone = &index->zones.items[index->zones.count - 1];
        } else {
            allowance -= gap;
        }
        zone->bytes = span->end - zone->start;
        index->cell_count = zone->first_cell + (zone->bytes >> cell_shift(index)) + 1;
        if (zone->bytes > index->largest_zone.bytes) {
            index->largest_zone = *zone;
        }
    }
}

struct error *node_index_open(struct node_index *index, const struct span_list *spans,
                              uint32_t granule_shift) {
    *index = (struct node_index){.granule_shift = granule_shift};
    lay_out_zones(index, spans);
    for (size_t number = 0; number < spans->count; number++) {
        const struct heap_span *span = &spans->items[number];
        VECTOR_PUSH(&index->spans, (struct index_span){span->start, span->end, 0});
    }
    VECTOR_PUSH(&index->spans, (struct index_span){UINT64_MAX, UINT64_MAX, 0});
    return LARGE_ALLOCATE(index->cells, index->cell_count, "the index of objects");
}

void node_index_free(struct node_index *index) {
    large_free(index->cells);
    VECTOR_FREE(&index->zones);
    VECTOR_FREE(&index->spans);
    index->cells = NULL;
}

/* The last zone that starts at or before `address`, or else the first. There is at least one. */
static const struct index_zone *nearest_zone(const struct node_index *index, uint64_t address) {
    const struct index_zone *zone = index->zones.items;
    for (size_t count = index->zones.count; count > 1; count -= count / 2) {
        zone += zone[count / 2].start <= address ? count / 2 : 0;
    }
    return zone;
}

static struct index_cell *cell_in(const struct node_index *index, const struct index_zone *zone,
                                  uint64_t address) {
    return &index->cells[zone->first_cell + ((address - zone->start) >> cell_shift(index))];
}

static uint32_t place_of(const struct node_index *index, uint64_t address) {
    return (address >> index->granule_shift) % (1 << INDEX_CELL_SHIFT);
}

static inline uint32_t count_before(const struct index_cell *cell, uint32_t place) {
    return (uint32_t)__builtin_popcount(cell->starts & ((UINT32_C(1) << place) - 1));
}

CLONED_FOR_NEWER_PROCESSORS
void node_index_add(struct node_index *index, size_t span, const struct heap_batch *batch) {
    const struct node_index local = *index; /* so that stores to cells do not reload it */
    const struct index_span *bounds = &local.spans.items[span];
    const struct index_zone zone = *nearest_zone(&local, bounds->start);
    const struct index_cell *first = cell_in(&local, &zone, bounds->start);
    const struct index_cell *last = cell_in(&local, &zone, bounds->end - 1);
    for (size_t number = 0; number < batch->entry_count; number++) {
        const uint64_t address = batch->entries[number].address;
        struct index_cell *cell = cell_in(&local, &zone, address);
        const uint32_t bit = UINT32_C(1) << place_of(&local, address);
        if (cell > first && cell < last) {
            cell->starts |= bit;
        } else {
            /* The cells at either end may be shared with a neighbour. */
            assert(address >= bounds->start && address < bounds->end);
            __atomic_fetch_or(&cell->starts, bit, __ATOMIC_RELAXED);
        }
    }
}

CLONED_FOR_NEWER_PROCESSORS
void node_index_rank(struct node_index *index, size_t span) {
    const struct index_span *bounds = &index->spans.items[span];
    if (bounds->start == bounds->end) {
        return;
    }
    const struct index_zone *zone = nearest_zone(index, bounds->start);
    struct index_cell *cell = cell_in(index, zone, bounds->start);
    const struct index_cell *last = cell_in(index, zone, bounds->end - 1);
    /* Spans that share a cell arrive at the same number for it. */
    uint32_t node = (uint32_t)bounds->first_node;
    node -= count_before(cell, place_of(index, bounds->start));
    for (; cell <= last; cell++) {
        __atomic_store_n(&cell->first_node, node, __ATOMIC_RELAXED);
        node += (uint32_t)__builtin_popcount(cell->starts);
    }
}

static inline uint32_t find_node(const struct node_index *index, uint64_t address) {
    const struct index_zone *zone = &index->largest_zone;
    if (address - zone->start >= zone->bytes) {
        zone = index->zones.count > 0 ? nearest_zone(index, address) : zone;
        if (address - zone->start >= zone->bytes) {
            return GRAPH_NO_NODE;
        }
    }
    const struct index_cell *cell = cell_in(index, zone, address);
    const uint32_t place = place_of(index, address);
    const bool aligned = (address & ((UINT64_C(1) << index->granule_shift) - 1)) == 0;
    return aligned && ((cell->starts >> place) & 1) != 0
               ? cell->first_node + count_before(cell, place)
               : GRAPH_NO_NODE;
}

static inline void prefetch_cell(const struct node_index *index, uint64_t address) {
    if (address - index->largest_zone.start < index->largest_zone.bytes) {
        __builtin_prefetch(cell_in(index, &index->largest_zone, address));
    }
}

uint32_t node_index_node(const struct node_index *index, uint64_t address) {
    return find_node(index, address);
}

CLONED_FOR_NEWER_PROCESSORS
bool node_index_nodes(const struct node_index *index, const uint64_t *addresses, size_t count,
                      uint32_t *nodes) {
    const struct node_index local = *index; /* so that stores to nodes do not reload it */
    bool all_found = true;
    for (size_t number = 0; number < smaller(count, PREFETCH_DISTANCE); number++) {
        prefetch_cell(&local, addresses[number]);
    }
    for (size_t number = 0; number < count; number++) {
        prefetch_cell(&local, addresses[smaller(number + PREFETCH_DISTANCE, count - 1)]);
        nodes[number] = find_node(&local, addresses[number]);
        all_found &= nodes[number] != GRAPH_NO_NODE;
    }
    return all_found;
}

uint32_t node_index_node_from(const struct node_index *index, uint64_t address) {
    const struct index_span *span = index->spans.items;
    for (size_t count = index->spans.count; count > 1; count -= count / 2) {
        span += span[count / 2 - 1].end <= address ? count / 2 : 0;
    }
    if (address <= span->start) {
        return (uint32_t)span->first_node;
    }
    const struct index_cell *cell = cell_in(index, nearest_zone(index, address), address);
    const uint32_t place = place_of(index, address);
    const bool inside_granule = (address & ((UINT64_C(1) << index->granule_shift) - 1)) != 0;
    return cell->first_node + count_before(cell, place) +
           (inside_granule ? (cell->starts >> place) & 1 : 0);
}

uint64_t node_index_address(const struct node_index *index, uint32_t node) {
    const struct index_span *span = index->spans.items;
    for (size_t count = index->spans.count; count > 1; count -= count / 2) {
        span += span[count / 2].first_node <= node ? count / 2 : 0;
    }
    const struct index_zone *zone = nearest_zone(index, span->start);
    const struct index_cell *cell = cell_in(index, zone, span->start);
    size_t count = (size_t)(cell_in(index, zone, span->end - 1) - cell) + 1;
    for (; count > 1; count -= count / 2) {
        cell += cell[count / 2].first_node <= node ? count / 2 : 0;
    }
    uint32_t starts = cell->starts;
    for (uint32_t passed = cell->first_node; passed < node && starts != 0; passed++) {
        starts &= starts - 1;
    }
    const uint64_t cells_before = (uint64_t)(cell - index->cells) - zone->first_cell;
    const uint64_t place = starts != 0 ? (uint64_t)__builtin_ctz(starts) : 0;
    return zone->start + (cells_before << cell_shift(index)) + (place << index->granule_shift);
}
