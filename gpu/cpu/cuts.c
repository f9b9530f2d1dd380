#include "gpu/cpu/cuts.h"

#include "core/base/large.h"
#include "core/base/workers.h"
#include "gpu/cpu/cpu.h"
#include "gpu/cpu/flood.h"

struct cutting {
    const struct live_graph *part;
    uint64_t *shape_bits;
    uint64_t *words;
    uint64_t *waiting;
    struct total *tallies; /* BATCH_GROUPS for each worker */
};

/* A node stops waiting before its word is read, and a word grows before its node is made to wait.
 * All four are sequentially consistent, so no growth goes unseen. */
static bool grow(const struct cutting *cutting, uint32_t node, uint64_t bits) {
    const uint64_t bit = UINT64_C(1) << (node % 64);
    uint64_t *waiting = &cutting->waiting[node / 64];
    __atomic_fetch_or(&cutting->words[node], bits, __ATOMIC_SEQ_CST);
    return graph_degree(&cutting->part->graph, node) > 0 &&
           (__atomic_load_n(waiting, __ATOMIC_SEQ_CST) & bit) == 0 &&
           (__atomic_fetch_or(waiting, bit, __ATOMIC_SEQ_CST) & bit) == 0;
}

/* In three passes, each of which asks for what the next will need. */
static size_t pass_words(void *context, const struct span *spans, size_t count, uint32_t *found) {
    const struct cutting *cutting = context;
    const struct graph *graph = &cutting->part->graph;
    for (const struct span *span = spans; span < spans + count; span++) {
        __builtin_prefetch(&graph->node_shapes[span->node]);
        __builtin_prefetch(&cutting->words[span->node]);
        for (uint32_t index = 0; index < span->count; index++) {
            __builtin_prefetch(&cutting->words[graph->edges[span->first_edge + index]]);
        }
    }
    uint64_t offers[FLOOD_BATCH_EDGES];
    size_t offer_count = 0;
    for (const struct span *span = spans; span < spans + count; span++) {
        const uint64_t word = __atomic_load_n(&cutting->words[span->node], __ATOMIC_SEQ_CST);
        const uint64_t bits = passed_on(graph, cutting->shape_bits, span->node, word);
        for (uint32_t index = 0; index < span->count; index++) {
            const uint32_t target = graph->edges[span->first_edge + index];
            if ((bits & ~__atomic_load_n(&cutting->words[target], __ATOMIC_RELAXED)) != 0) {
                __builtin_prefetch(&cutting->words[target], 1);
                __builtin_prefetch(&cutting->waiting[target / 64], 1);
                __builtin_prefetch(&graph->row_starts[target]);
                found[offer_count] = target;
                offers[offer_count++] = bits;
            }
        }
    }
    size_t grown = 0;
    for (size_t index = 0; index < offer_count; index++) {
        found[grown] = found[index];
        grown += grow(cutting, found[index], offers[index]);
    }
    return grown;
}

static struct error *tally(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    const struct cutting *cutting = context;
    const struct graph *graph = &cutting->part->graph;
    struct total *tallies = cutting->tallies + (size_t)worker * BATCH_GROUPS;
    for (uint32_t node = (uint32_t)larger(begin, GRAPH_ROOT + 1); node < end; node++) {
        if (set_has(cutting->part->live, node)) {
            const uint64_t bytes = graph_shape(graph, node)->bytes;
            uint64_t bits = ~passed_on(graph, cutting->shape_bits, node, cutting->words[node]);
            for (; bits != 0; bits &= bits - 1) {
                tallies[lowest_bit(bits)].objects++;
                tallies[lowest_bit(bits)].bytes += bytes;
            }
        }
    }
    return NULL;
}

static struct error *run(struct cutting *cutting, const struct cut_batch *batch,
                         const uint32_t *class_groups) {
    static const char purpose[] = "tracing many cuts at once";
    const struct live_graph *part = cutting->part;
    const struct graph *graph = &part->graph;
    TRY(LARGE_ALLOCATE(cutting->shape_bits, graph->shape_count, purpose));
    TRY(LARGE_ALLOCATE(cutting->words, graph->node_count, purpose));
    TRY(LARGE_ALLOCATE(cutting->waiting, graph->node_count / 64 + 1, purpose));
    cut_batch_shape_bits(batch, graph, class_groups, cutting->shape_bits);
    for (uint32_t index = 0; index < part->start_count; index++) {
        cutting->words[part->starts[index]] = UINT64_MAX;
    }
    const struct flood flood = {graph, pass_words, cutting, cutting->waiting};
    TRY(flood_run(&flood, part->starts, part->start_count));
    return workers_for(graph->node_count, CPU_GRAIN, tally, cutting);
}

struct error *trace_cuts(const struct live_graph *part, const struct cut_batch *batch,
                         const uint32_t *class_groups, struct total *totals) {
    const size_t tally_count = (size_t)workers_count() * BATCH_GROUPS;
    struct cutting cutting = {.part = part, .tallies = allocate(tally_count, sizeof(struct total))};
    struct error *error = run(&cutting, batch, class_groups);
    for (uint32_t bit = 0; bit < batch->count; bit++) {
        struct total sum = {0};
        for (size_t index = bit; index < tally_count; index += BATCH_GROUPS) {
            sum.objects += cutting.tallies[index].objects;
            sum.bytes += cutting.tallies[index].bytes;
        }
        totals[batch->groups[bit]] = sum;
    }
    large_free(cutting.shape_bits);
    large_free(cutting.words);
    large_free(cutting.waiting);
    free(cutting.tallies);
    return error;
}
