#include "gpu/cut_batch.h"

#include "core/base/bitmap.h"

enum {
    FILTER_BITS = 4096
};

void cut_batch_shape_bits(const struct cut_batch *batch, const struct graph *graph,
                          const uint32_t *class_groups, uint64_t *shape_bits) {
    /* Spares most shapes the search of the batch. */
    uint64_t filter[FILTER_BITS / 64] = {0};
    for (uint32_t bit = 0; bit < batch->count; bit++) {
        bitmap_set(filter, batch->groups[bit] % FILTER_BITS);
    }
    for (uint32_t shape = 0; shape < graph->shape_count; shape++) {
        const uint32_t group = class_groups[graph->shapes[shape].class_index];
        shape_bits[shape] = 0;
        const uint32_t searched = bitmap_test(filter, group % FILTER_BITS) ? batch->count : 0;
        for (uint32_t bit = 0; bit < searched; bit++) {
            shape_bits[shape] |= (uint64_t)(batch->groups[bit] == group) << bit;
        }
    }
}
