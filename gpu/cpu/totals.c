#include <string.h>

#include "core/base/bitmap.h"
#include "core/base/large.h"
#include "core/base/workers.h"
#include "gpu/cpu/cpu.h"
#include "gpu/node_sets.h"

struct census {
    const struct graph *graph;
    const uint64_t *included;
    const uint64_t *excluded;
    uint32_t *counts; /* a row for each worker, by shape */
    uint64_t row_length;
};

static struct error *count_shapes(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    const struct census *census = context;
    const uint32_t *node_shapes = census->graph->node_shapes;
    uint32_t *counts = census->counts + worker * census->row_length;
    for (uint64_t word = begin / 64; word < bitmap_words(end); word++) {
        uint64_t bits = bits_below(word, end) & ~bits_below(word, GRAPH_ROOT + 1);
        bits &= census->included == NULL ? UINT64_MAX : census->included[word];
        bits &= census->excluded == NULL ? UINT64_MAX : ~census->excluded[word];
        for (; bits != 0; bits &= bits - 1) {
            counts[node_shapes[lowest_node(word, bits)]]++;
        }
    }
    return NULL;
}

struct error *cpu_class_totals(const struct graph *graph, const uint64_t *included,
                               const uint64_t *excluded, struct total *totals) {
    /* Rows are padded to whole cache lines. */
    struct census census = {graph, included, excluded, NULL, align_up(graph->shape_count, 16)};
    const uint32_t workers = workers_count();
    TRY(LARGE_ALLOCATE(census.counts, workers * census.row_length, "the totals of the classes"));
    struct error *error = workers_for(graph->node_count, CPU_GRAIN, count_shapes, &census);
    memset(totals, 0, graph->class_count * sizeof(*totals));
    for (uint32_t worker = 0; worker < workers; worker++) {
        const uint32_t *counts = census.counts + worker * census.row_length;
        for (uint32_t index = 0; index < graph->shape_count; index++) {
            add_shape(totals, &graph->shapes[index], counts[index]);
        }
    }
    large_free(census.counts);
    return error;
}
