#include "core/base/bitmap.h"
#include "core/base/large.h"
#include "core/base/workers.h"
#include "gpu/cpu/cpu.h"
#include "gpu/cpu/flood.h"
#include "gpu/node_sets.h"

struct trace {
    const struct graph *graph;
    const struct trace_request *request;
    uint64_t *marks;
};

/* Unmarked targets are gathered with no branch first, so that the bitmap's loads overlap. */
static size_t mark_targets(void *context, const struct span *spans, size_t count, uint32_t *found) {
    const struct trace *trace = context;
    const uint32_t *edges = trace->graph->edges;
    const uint64_t *cut_edges = trace->request->cut_edges;
    uint64_t *marks = trace->marks;
    size_t unmarked = 0;
    for (const struct span *span = spans; span < spans + count; span++) {
        const uint64_t end = span->first_edge + span->count;
        for (uint64_t edge = span->first_edge; edge < end; edge++) {
            const uint32_t target = edges[edge];
            const uint64_t word = __atomic_load_n(&marks[target / 64], __ATOMIC_RELAXED);
            const bool cut = cut_edges != NULL && bitmap_test(cut_edges, edge);
            found[unmarked] = target;
            unmarked += ~(word >> (target % 64)) & !cut;
        }
    }
    size_t claimed = 0;
    for (size_t index = 0; index < unmarked; index++) {
        const uint32_t target = found[index];
        __builtin_prefetch(&trace->graph->row_starts[target]);
        found[claimed] = target;
        claimed += bitmap_claim(marks, target);
    }
    return claimed;
}

static struct error *raise_barriers(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct trace *trace = context;
    for (uint64_t word = begin; word < end; word++) {
        trace->marks[word] = barrier_word(trace->request, word);
    }
    return NULL;
}

static struct error *lower_barriers(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct trace *trace = context;
    for (uint64_t word = begin; word < end; word++) {
        trace->marks[word] &= ~barrier_word(trace->request, word);
    }
    return NULL;
}

struct error *cpu_finish_trace(const struct graph *graph, const struct trace_request *request,
                               const uint32_t *frontier, size_t frontier_count, uint64_t *marks) {
    struct trace trace = {graph, request, marks};
    const struct flood flood = {.graph = graph, .follow = mark_targets, .context = &trace};
    TRY(flood_run(&flood, frontier, frontier_count));
    return workers_for(bitmap_words(graph->node_count), CPU_GRAIN, lower_barriers, &trace);
}

struct error *cpu_trace(const struct graph *graph, const struct trace_request *request,
                        uint64_t *marks) {
    struct trace trace = {graph, request, marks};
    TRY(workers_for(bitmap_words(graph->node_count), CPU_GRAIN, raise_barriers, &trace));
    uint32_t *frontier = NULL;
    TRY(LARGE_ALLOCATE(frontier, request->start_count, "the objects to trace from"));
    size_t count = 0;
    for (size_t index = 0; index < request->start_count; index++) {
        frontier[count] = request->starts[index];
        count += bitmap_claim(marks, request->starts[index]);
    }
    struct error *error = cpu_finish_trace(graph, request, frontier, count, marks);
    large_free(frontier);
    return error;
}
