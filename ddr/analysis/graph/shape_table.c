#include "ddr/analysis/graph/shape_table.h"

#include <pthread.h>
#include <string.h>

#include "core/base/vector.h"

struct shape_table {
    pthread_mutex_t lock;
    VECTOR(struct shape) shapes;
    uint32_t *slots; /* a shape's number and 1, or 0; at most half are in use */
    uint64_t slot_count;
    struct shape_cache *caches;
};

struct shape_table *shape_table_create(uint32_t worker_count) {
    struct shape_table *table = allocate(1, sizeof(*table));
    pthread_mutex_init(&table->lock, NULL);
    table->caches = allocate(worker_count, sizeof(*table->caches));
    for (uint32_t worker = 0; worker < worker_count; worker++) {
        table->caches[worker].table = table;
        /* No class has the highest index. */
        memset(table->caches[worker].entries, 0xff, sizeof(table->caches[worker].entries));
    }
    return table;
}

struct shape_cache *shape_table_cache(struct shape_table *table, uint32_t worker) {
    return &table->caches[worker];
}

void shape_table_finish(struct shape_table *table, struct graph *graph) {
    graph->shapes = table->shapes.items;
    graph->shape_count = (uint32_t)table->shapes.count;
    pthread_mutex_destroy(&table->lock);
    free(table->slots);
    free(table->caches);
    free(table);
}

static uint32_t *find_slot(const struct shape_table *table, struct shape shape) {
    const uint64_t key = shape.bytes + ((uint64_t)shape.class_index << 40) + shape.class_index;
    for (uint64_t slot = key * UINT64_C(0x9e3779b97f4a7c15) >> 28;; slot++) {
        uint32_t *number = &table->slots[slot & (table->slot_count - 1)];
        const struct shape *there = *number != 0 ? &table->shapes.items[*number - 1] : NULL;
        if (there == NULL ||
            (there->bytes == shape.bytes && there->class_index == shape.class_index)) {
            return number;
        }
    }
}

static void grow(struct shape_table *table) {
    free(table->slots);
    table->slot_count = larger(2 * table->slot_count, SHAPE_CACHE_SIZE);
    table->slots = allocate(table->slot_count, sizeof(*table->slots));
    for (uint32_t number = 0; number < table->shapes.count; number++) {
        *find_slot(table, table->shapes.items[number]) = number + 1;
    }
}

uint32_t shape_table_number(struct shape_table *table, uint32_t class_index, uint64_t bytes) {
    const struct shape shape = {bytes, class_index};
    pthread_mutex_lock(&table->lock);
    if (2 * table->shapes.count >= table->slot_count) {
        grow(table);
    }
    uint32_t *slot = find_slot(table, shape);
    if (*slot == 0) {
        VECTOR_PUSH(&table->shapes, shape);
        *slot = (uint32_t)table->shapes.count;
    }
    const uint32_t number = *slot - 1;
    pthread_mutex_unlock(&table->lock);
    return number;
}
