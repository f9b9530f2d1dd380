/* Numbers the shapes of a heap's objects, for many workers at once. */
#ifndef DDR_ANALYSIS_GRAPH_SHAPE_TABLE_H
#define DDR_ANALYSIS_GRAPH_SHAPE_TABLE_H

#include "gpu/graph.h"

enum {
    SHAPE_CACHE_SIZE = 4096
};

/* One worker's own, so that it seldom takes the table's lock. */
struct shape_cache {
    struct shape_table *table;
    struct cached_shape {
        uint64_t bytes;
        uint32_t class_index;
        uint32_t number;
    } entries[SHAPE_CACHE_SIZE];
};

struct shape_table *shape_table_create(uint32_t worker_count);
struct shape_cache *shape_table_cache(struct shape_table *table, uint32_t worker);

/* Gives the shapes to the graph, whose owner frees them, and releases the table. */
void shape_table_finish(struct shape_table *table, struct graph *graph);

uint32_t shape_table_number(struct shape_table *table, uint32_t class_index, uint64_t bytes);

static inline uint32_t shape_number(struct shape_cache *cache, uint32_t class_index,
                                    uint64_t bytes) {
    const uint64_t slot = ((class_index * UINT32_C(0x9e3779b1)) >> 20) + bytes / 8;
    struct cached_shape *entry = &cache->entries[slot % SHAPE_CACHE_SIZE];
    if (entry->bytes != bytes || entry->class_index != class_index) {
        *entry = (struct cached_shape){bytes, class_index,
                                       shape_table_number(cache->table, class_index, bytes)};
    }
    return entry->number;
}

#endif
