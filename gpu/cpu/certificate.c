/* Nothing live was missed if the starts are marked, and no open edge leaves the marked nodes.
 *
 * Nothing dead was marked if each marked node is a start or has a witness: a marked referrer of a
 * lower level, or one of the same level that got its own witness earlier. Witnesses then form no
 * cycle, so they lead back to a start. The first kind takes one streaming pass. The second is for
 * what a jump marked all at once, and takes a search of those nodes alone. */
#include "gpu/cpu/certificate.h"

#include "core/base/large.h"
#include "core/base/workers.h"
#include "gpu/cpu/cpu.h"
#include "gpu/cpu/flood.h"
#include "gpu/cpu/subset.h"

struct certificate {
    const struct graph *graph;
    const struct trace_request *request;
    const uint64_t *marks;
    const uint32_t *levels;
    uint64_t *witnessed;
    uint64_t *seeds; /* nodes that may have to be the witness of one in their own level */
};

static struct error *wrong(const char *what, uint32_t node) {
    return error_create(ERROR_DEVICE,
                        "the GPU's trace is wrong: it %s node %" PRIu32 "; use --engine cpu", what,
                        node);
}

static struct error *check_reached(const struct certificate *certificate, uint32_t node) {
    if (bitmap_test(certificate->marks, node) ||
        (barrier_word(certificate->request, node / 64) >> (node % 64)) & 1) {
        return NULL;
    }
    return wrong("missed the live", node);
}

static bool is_open(const struct certificate *certificate, uint64_t edge) {
    const uint64_t *cut_edges = certificate->request->cut_edges;
    return cut_edges == NULL || !bitmap_test(cut_edges, edge);
}

static bool needs_witness(const struct certificate *certificate, uint32_t node) {
    const uint64_t found = __atomic_load_n(&certificate->witnessed[node / 64], __ATOMIC_RELAXED);
    return ((certificate->marks[node / 64] & ~found) >> (node % 64)) & 1;
}

static struct error *check_row(const struct certificate *certificate, uint32_t node) {
    const struct graph *graph = certificate->graph;
    const uint64_t end = graph_row_start(graph, node + 1);
    for (uint64_t edge = graph_row_start(graph, node); edge < end; edge++) {
        const uint32_t target = graph->edges[edge];
        if (!is_open(certificate, edge)) {
            continue;
        }
        if (!needs_witness(certificate, target)) {
            TRY(check_reached(certificate, target));
        } else if (certificate->levels[node] < certificate->levels[target]) {
            bitmap_claim(certificate->witnessed, target);
        } else if (certificate->levels[node] == certificate->levels[target]) {
            bitmap_set(certificate->seeds, node);
        }
    }
    return NULL;
}

static struct error *check_rows(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct certificate *certificate = context;
    for (uint64_t word = begin; word < end; word++) {
        uint64_t bits = certificate->marks[word];
        const uint64_t forbidden = bits & (barrier_word(certificate->request, word) |
                                           ~bits_below(word, certificate->graph->node_count));
        if (forbidden != 0) {
            return wrong("marked the excluded", lowest_node(word, forbidden));
        }
        for (; bits != 0; bits &= bits - 1) {
            TRY(check_row(certificate, lowest_node(word, bits)));
        }
    }
    return NULL;
}

static size_t witness_own_level(void *context, const struct span *spans, size_t count,
                                uint32_t *found) {
    const struct certificate *certificate = context;
    size_t claimed = 0;
    for (const struct span *span = spans; span < spans + count; span++) {
        for (uint64_t edge = span->first_edge; edge < span->first_edge + span->count; edge++) {
            const uint32_t target = certificate->graph->edges[edge];
            if (is_open(certificate, edge) && needs_witness(certificate, target) &&
                certificate->levels[target] == certificate->levels[span->node] &&
                bitmap_claim(certificate->witnessed, target)) {
                found[claimed++] = target;
            }
        }
    }
    return claimed;
}

static struct error *search_within_levels(struct certificate *certificate) {
    const struct graph *graph = certificate->graph;
    for (uint64_t word = 0; word < bitmap_words(graph->node_count); word++) {
        certificate->seeds[word] &= certificate->witnessed[word];
    }
    struct subset seeds = {0};
    struct error *error = subset_create(certificate->seeds, graph->node_count, &seeds);
    if (error == NULL && seeds.count > 0) {
        const struct flood flood = {
            .graph = graph, .follow = witness_own_level, .context = certificate};
        error = flood_run(&flood, seeds.nodes, seeds.count);
    }
    subset_free(&seeds);
    return error;
}

static struct error *check(struct certificate *certificate, uint64_t words) {
    const struct trace_request *request = certificate->request;
    for (size_t index = 0; index < request->start_count; index++) {
        TRY(check_reached(certificate, request->starts[index]));
        bitmap_set(certificate->witnessed, request->starts[index]);
    }
    TRY(workers_for(words, CPU_GRAIN / 64, check_rows, certificate));
    TRY(search_within_levels(certificate));
    for (uint64_t word = 0; word < words; word++) {
        const uint64_t unproven = certificate->marks[word] & ~certificate->witnessed[word];
        if (unproven != 0) {
            return wrong("has no witness for", lowest_node(word, unproven));
        }
    }
    return NULL;
}

struct error *certify_trace(const struct graph *graph, const struct trace_request *request,
                            const uint64_t *marks, const uint32_t *levels) {
    const uint64_t words = bitmap_words(graph->node_count);
    struct certificate certificate = {graph, request, marks, levels, NULL, NULL};
    TRY(LARGE_ALLOCATE(certificate.witnessed, 2 * words, "checking the trace"));
    certificate.seeds = certificate.witnessed + words;
    struct error *error = check(&certificate, words);
    large_free(certificate.witnessed);
    return error;
}
