#include "gpu/cpu/subset.h"

#include <stdlib.h>

#include "core/base/allocate.h"
#include "core/base/large.h"
#include "core/base/workers.h"
#include "gpu/cpu/cpu.h"

struct scan {
    uint32_t *values;
    uint64_t *piece_sums;
};

static struct error *sum_piece(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct scan *scan = context;
    uint64_t sum = 0;
    for (uint64_t index = begin; index < end; index++) {
        sum += scan->values[index];
    }
    scan->piece_sums[begin / CPU_GRAIN] = sum;
    return NULL;
}

static struct error *scan_piece(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct scan *scan = context;
    uint32_t sum = (uint32_t)scan->piece_sums[begin / CPU_GRAIN];
    for (uint64_t index = begin; index < end; index++) {
        const uint32_t value = scan->values[index];
        scan->values[index] = sum;
        sum += value;
    }
    return NULL;
}

struct error *prefix_sums(uint32_t *values, uint64_t count, uint32_t *total) {
    const uint64_t pieces = count / CPU_GRAIN + 1;
    struct scan scan = {values, allocate(pieces, sizeof(*scan.piece_sums))};
    struct error *error = workers_for(count, CPU_GRAIN, sum_piece, &scan);
    uint64_t sum = 0;
    for (uint64_t piece = 0; piece < pieces; piece++) {
        const uint64_t piece_sum = scan.piece_sums[piece];
        scan.piece_sums[piece] = sum;
        sum += piece_sum;
    }
    *total = (uint32_t)sum;
    if (error == NULL) {
        error = graph_check_reduced_edges(sum);
    }
    if (error == NULL) {
        error = workers_for(count, CPU_GRAIN, scan_piece, &scan);
    }
    free(scan.piece_sums);
    return error;
}

static struct error *count_members(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct subset *subset = context;
    for (uint64_t word = begin; word < end; word++) {
        subset->ranks[word] = count_bits(subset->members[word]);
    }
    return NULL;
}

static struct error *list_members(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct subset *subset = context;
    uint32_t *next = subset->nodes + subset->ranks[begin];
    for (uint64_t word = begin; word < end; word++) {
        for (uint64_t bits = subset->members[word]; bits != 0; bits &= bits - 1) {
            *next++ = lowest_node(word, bits);
        }
    }
    return NULL;
}

static struct error *rank_members(struct subset *subset, uint64_t words) {
    TRY(LARGE_ALLOCATE(subset->ranks, words, "renumbering objects"));
    TRY(workers_for(words, CPU_GRAIN, count_members, subset));
    return prefix_sums(subset->ranks, words, &subset->count);
}

struct error *subset_create(const uint64_t *members, uint32_t node_count, struct subset *subset) {
    *subset = (struct subset){.members = members};
    TRY(rank_members(subset, bitmap_words(node_count)));
    TRY(LARGE_ALLOCATE(subset->nodes, subset->count, "renumbering objects"));
    return workers_for(bitmap_words(node_count), CPU_PAGE_GRAIN / 64, list_members, subset);
}

struct error *list_set(const uint64_t *members, uint32_t node_count, uint32_t *nodes) {
    struct subset subset = {.members = members, .nodes = nodes};
    struct error *error = rank_members(&subset, bitmap_words(node_count));
    if (error == NULL) {
        error = workers_for(bitmap_words(node_count), CPU_GRAIN / 64, list_members, &subset);
    }
    large_free(subset.ranks);
    return error;
}

void subset_free(struct subset *subset) {
    large_free(subset->ranks);
    large_free(subset->nodes);
    *subset = (struct subset){0};
}

/* The work is dealt out by edge numbers, so that a long row is shared too. */
struct extraction {
    const struct subset *subset;
    const struct graph *graph;
    const uint64_t *leading;
    const uint32_t *entries;
    uint32_t entry_count;
    uint32_t *piece_starts; /* the entries are a piece of their own, before the others */
    struct graph *result;
};

/* The first member whose row starts at `edge` or later. */
static uint32_t first_member_from(const struct extraction *extraction, uint64_t edge) {
    uint32_t low = 0;
    uint32_t high = extraction->subset->count;
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (graph_row_start(extraction->graph, extraction->subset->nodes[middle]) < edge) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Counts the leading targets of `node`'s edges in [begin, end), and puts the first `room` of them
 * in `kept`. */
static inline uint32_t keep_edges(const struct extraction *extraction, uint32_t node,
                                  uint64_t begin, uint64_t end, uint32_t *kept, uint32_t room) {
    const struct graph *graph = extraction->graph;
    const uint64_t row_start = graph_row_start(graph, node);
    const uint64_t stop = smaller(end, row_start + graph_degree(graph, node));
    uint32_t count = 0;
    for (uint64_t edge = larger(begin, row_start); edge < stop; edge++) {
        const uint32_t coming = graph->edges[smaller(edge + 64, graph->edge_count - 1)];
        __builtin_prefetch(&extraction->leading[coming / 64]);
        const uint32_t target = graph->edges[edge];
        if (count < room) {
            kept[count] = target;
        }
        count += bitmap_test(extraction->leading, target);
    }
    return count;
}

static struct error *count_piece(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct extraction *extraction = context;
    const uint32_t first = first_member_from(extraction, begin);
    const uint32_t last = first_member_from(extraction, end);
    uint32_t count = 0;
    for (uint32_t member = first > 0 ? first - 1 : 0; member < last; member++) {
        count += keep_edges(extraction, extraction->subset->nodes[member], begin, end, NULL, 0);
    }
    extraction->piece_starts[begin / CPU_GRAIN + 1] = count;
    return NULL;
}

/* Follows, from a node in `leading`, the one edge that stays in it until a node in `kept`. */
static inline uint32_t skip_chain(const struct graph *graph, const uint64_t *kept,
                                  const uint64_t *leading, uint32_t node) {
    while (!set_has(kept, node)) {
        const uint32_t *edge = graph->edges + graph_row_start(graph, node);
        while (!set_has(leading, *edge)) {
            edge++;
        }
        node = *edge;
    }
    return node;
}

static void renumber_targets(const struct extraction *extraction, uint32_t begin, uint32_t end) {
    const struct subset *subset = extraction->subset;
    uint32_t *edges = extraction->result->edges;
    for (uint64_t edge = begin; edge < end; edge++) {
        const uint32_t coming = edges[smaller(edge + 64, end - 1)];
        __builtin_prefetch(&subset->members[coming / 64]);
        __builtin_prefetch(&subset->ranks[coming / 64]);
        const uint32_t member =
            skip_chain(extraction->graph, subset->members, extraction->leading, edges[edge]);
        edges[edge] = subset_rank(subset, member);
    }
}

static struct error *copy_piece(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct extraction *extraction = context;
    const uint32_t first = first_member_from(extraction, begin);
    const uint32_t last = first_member_from(extraction, end);
    const uint32_t start = extraction->piece_starts[begin / CPU_GRAIN + 1];
    const uint32_t stop = extraction->piece_starts[begin / CPU_GRAIN + 2];
    uint32_t next = start;
    for (uint32_t member = first > 0 ? first - 1 : 0; member < last; member++) {
        if (member >= first) {
            extraction->result->row_starts[member] = next;
        }
        next += keep_edges(extraction, extraction->subset->nodes[member], begin, end,
                           extraction->result->edges + next, stop - next);
    }
    renumber_targets(extraction, start, next);
    return NULL;
}

static struct error *extract(struct extraction *extraction, uint64_t pieces) {
    /* One past the last edge, where empty rows at the end start. */
    const uint64_t positions = extraction->graph->edge_count + 1;
    uint32_t edge_count = 0;
    TRY(workers_for(positions, CPU_GRAIN, count_piece, extraction));
    extraction->piece_starts[0] = extraction->entry_count;
    TRY(prefix_sums(extraction->piece_starts, pieces + 1, &edge_count));
    TRY(graph_allocate_rows(extraction->result, extraction->subset->count, edge_count));
    TRY(cpu_fill(extraction->result->row_starts, extraction->subset->count, 0));
    TRY(cpu_fill(extraction->result->edges, edge_count, 0));
    extraction->result->row_starts[extraction->subset->count] = edge_count;
    TRY(workers_for(positions, CPU_GRAIN, copy_piece, extraction));
    extraction->result->row_starts[0] = 0;
    for (uint32_t index = 0; index < extraction->entry_count; index++) {
        extraction->result->edges[index] =
            subset_rank(extraction->subset, extraction->entries[index]);
    }
    return NULL;
}

struct error *subset_graph(const struct subset *subset, const struct graph *graph,
                           const uint64_t *leading, const uint32_t *entries, uint32_t entry_count,
                           struct graph *result) {
    *result = (struct graph){0};
    const uint64_t pieces = graph->edge_count / CPU_GRAIN + 2;
    struct extraction extraction = {subset,  graph,       leading,
                                    entries, entry_count, allocate(pieces + 1, sizeof(uint32_t)),
                                    result};
    struct error *error = extract(&extraction, pieces);
    free(extraction.piece_starts);
    return error;
}
