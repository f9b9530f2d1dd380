/* Blocks that both the VM and Java lead to. One of the two ways is then a stale word, and one such
 * word can take a whole list or tree from its owner. So the pointers that enter each contested
 * structure vote on whose it is. */
#include "core/base/large.h"
#include "ddr/analysis/native/native_graph_state.h"

#define PURPOSE "the owners of blocks"

enum {
    /* A pointer between blocks of one size is most likely a link of one structure. */
    VOTES_OF_A_TWIN = 3,
    /* A larger block is usually a buffer, with whatever its memory held before. */
    LARGEST_VOTER_BYTES = 1024,
};

/* What one of Java's pointers leads to. Those that meet are joined, as in union-find. */
struct contest {
    uint32_t parent;
    uint32_t owner; /* the Java object */
    uint32_t latest_voter;
    int64_t votes; /* for Java, less those for the VM */
};

struct election {
    struct native_graph *graph;
    const struct graph *rows;
    const uint64_t *loose_edges;
    const uint64_t *vm_roots;
    uint64_t *open;      /* the VM's blocks, until they are contested */
    uint64_t *contested; /* their `owners` are places in `contests` */
    uint32_t *stack;
    VECTOR(struct contest) contests;
};

static struct contest *joined(const struct election *election, uint32_t number) {
    struct contest *contests = election->contests.items;
    while (contests[number].parent != number) {
        number = contests[number].parent = contests[contests[number].parent].parent;
    }
    return &contests[number];
}

static void join(const struct election *election, uint32_t left, uint32_t right) {
    struct contest *kept = joined(election, left);
    struct contest *merged = joined(election, right);
    if (kept != merged) {
        kept->votes += merged->votes;
        merged->parent = kept->parent;
    }
}

static uint64_t bytes_of(const struct election *election, uint32_t node) {
    return native_heap_block(election->graph->heap, node - 1).bytes;
}

/* Stopping at the blocks that the VM's roots point at keeps the VM's structures apart, and small.
 */
static bool may_contest(const struct election *election, uint32_t source, uint32_t target) {
    return bitmap_test(election->open, target) &&
           (!bitmap_test(election->vm_roots, target) ||
            bytes_of(election, source) == bytes_of(election, target));
}

static void add_contested(struct election *election, uint32_t node, uint32_t number) {
    bitmap_clear(election->open, node);
    bitmap_set(election->contested, node);
    election->graph->owners[node] = number;
}

static void open_contest(struct election *election, uint32_t first, uint32_t owner) {
    const struct graph *rows = election->rows;
    const uint32_t number = (uint32_t)election->contests.count;
    VECTOR_PUSH(&election->contests, (struct contest){.parent = number, .owner = owner});
    add_contested(election, first, number);
    uint64_t depth = 0;
    election->stack[depth++] = first;
    while (depth > 0) {
        const uint32_t node = election->stack[--depth];
        const uint64_t start = graph_row_start(rows, node);
        for (uint64_t edge = start; edge < start + graph_degree(rows, node); edge++) {
            const uint32_t target = rows->edges[edge];
            if (bitmap_test(election->loose_edges, edge)) {
                continue;
            }
            if (may_contest(election, node, target)) {
                add_contested(election, target, number);
                election->stack[depth++] = target;
            } else if (bitmap_test(election->contested, target) &&
                       election->graph->owners[target] != number) {
                join(election, election->graph->owners[target], number);
            }
        }
    }
}

static void vote(const struct election *election, uint32_t voter, uint32_t target, int64_t sign) {
    struct contest *contest = joined(election, election->graph->owners[target]);
    if (contest->latest_voter != voter) {
        const uint64_t bytes = bytes_of(election, voter);
        const bool is_twin = bytes == bytes_of(election, target);
        contest->votes += sign * (is_twin ? VOTES_OF_A_TWIN : bytes <= LARGEST_VOTER_BYTES);
        contest->latest_voter = voter;
    }
}

static void count_votes(struct election *election, enum held side) {
    const struct graph *rows = election->rows;
    for (uint32_t node = 1; node < rows->node_count; node++) {
        if (node_held(election->graph, node) != side || bitmap_test(election->contested, node)) {
            continue;
        }
        const uint64_t start = graph_row_start(rows, node);
        for (uint64_t edge = start; edge < start + graph_degree(rows, node); edge++) {
            const uint32_t target = rows->edges[edge];
            if (bitmap_test(election->loose_edges, edge)) {
                continue;
            }
            if (side == HELD_JAVA && may_contest(election, node, target)) {
                open_contest(election, target, election->graph->owners[node]);
            }
            if (bitmap_test(election->contested, target)) {
                vote(election, node, target, side == HELD_JAVA ? 1 : -1);
            }
        }
    }
}

static struct error *hold_election(struct election *election, uint64_t candidates) {
    struct native_graph *graph = election->graph;
    TRY(LARGE_ALLOCATE(election->contested, bitmap_words(graph->node_count), PURPOSE));
    TRY(LARGE_ALLOCATE(election->stack, candidates, PURPOSE));
    count_votes(election, HELD_JAVA);
    if (election->contests.count == 0) {
        return NULL;
    }
    count_votes(election, HELD_NATIVE);
    for (uint32_t node = 1; node < graph->node_count; node++) {
        if (bitmap_test(election->contested, node)) {
            const uint32_t number = graph->owners[node];
            const bool is_javas = joined(election, number)->votes > 0;
            graph->states[node] = is_javas ? HELD_JAVA : HELD_NATIVE;
            graph->owners[node] = is_javas ? election->contests.items[number].owner : OWNER_VM;
        }
    }
    return NULL;
}

struct error *settle_contested_blocks(struct native_tracing *tracing, uint64_t *vm_blocks) {
    struct election election = {.graph = tracing->graph,
                                .rows = &tracing->rows,
                                .loose_edges = tracing->loose_edges,
                                .vm_roots = tracing->vm_roots};
    election.open = vm_blocks;
    uint64_t candidates = 0;
    for (uint64_t word = 0; word < bitmap_words(tracing->graph->node_count); word++) {
        candidates += (uint64_t)__builtin_popcountll(vm_blocks[word]);
    }
    struct error *error = hold_election(&election, candidates);
    large_free(election.contested);
    large_free(election.stack);
    VECTOR_FREE(&election.contests);
    return error;
}
