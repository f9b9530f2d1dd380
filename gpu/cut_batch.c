#include "gpu/cut_batch.h"

void cut_batch_shape_bits(const struct cut_batch *batch, const struct graph *graph,
                          const uint32_t *class_groups, uint64_t *shape_bits) {
    for (uint32_t shape = 0; shape < graph->shape_count; shape++) {
        const uint32_t group = class_groups[graph->shapes[shape].class_index];
        shape_bits[shape] = 0;
        for (uint32_t bit = 0; bit < batch->count; bit++) {
            shape_bits[shape] |= (uint64_t)(batch->groups[bit] == group) << bit;
        }
    }
}
