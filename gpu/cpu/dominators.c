/* Most objects have one referrer, which is their dominator. Of those, a tree that leads to no
 * shared object can be left out of the search, and a chain is as good as one edge. What stays is
 * the core: the shared objects, and the others where the ways to them fork.
 *
 * Objects that are known beforehand to hang from the root get one edge from there for all their
 * own, so that a tree need not stay for referring to them. */
#include <string.h>

#include "core/base/large.h"
#include "core/base/progress.h"
#include "core/base/workers.h"
#include "gpu/cpu/core.h"
#include "gpu/cpu/cpu.h"
#include "gpu/cpu/flood.h"
#include "gpu/cpu/lowered_core.h"
#include "gpu/cpu/outermost.h"
#include "gpu/cpu/subset.h"

struct folding {
    const struct graph *graph;
    uint32_t *parents; /* the referrer through which a node was first reached */
    uint64_t *live;
    uint64_t *shared;  /* reached by more than one edge */
    uint64_t *leading; /* shared, or with a path to one that is */
    uint64_t *kept;    /* the core */
    struct outermost outermost;
};

static size_t adopt_targets(void *context, const struct span *spans, size_t count,
                            uint32_t *found) {
    const struct folding folding = *(const struct folding *)context;
    uint32_t sources[FLOOD_BATCH_EDGES];
    size_t unshared = 0;
    for (const struct span *span = spans; span < spans + count; span++) {
        const uint32_t *edges = folding.graph->edges + span->first_edge;
        for (uint32_t index = 0; index < span->count; index++) {
            const uint32_t target = edges[index];
            const uint64_t word = __atomic_load_n(&folding.shared[target / 64], __ATOMIC_RELAXED);
            __builtin_prefetch(&folding.live[target / 64], 1);
            found[unshared] = target;
            sources[unshared] = span->node;
            unshared += ((word >> (target % 64)) & 1) == 0;
        }
    }
    size_t claimed = 0;
    for (size_t index = 0; index < unshared; index++) {
        const uint32_t target = found[index];
        if (bitmap_claim(folding.live, target)) {
            __builtin_prefetch(&folding.graph->row_starts[target]);
            __builtin_prefetch(&folding.parents[target], 1);
            found[claimed] = target;
            sources[claimed++] = sources[index];
        } else {
            bitmap_claim(folding.shared, target);
        }
    }
    /* Apart from the claims, each of which would wait for the store before it. */
    for (size_t index = 0; index < claimed; index++) {
        folding.parents[found[index]] = sources[index];
    }
    return claimed;
}

/* Tells `node` of a way from it to a shared node. The first is passed on to its parent, and the
 * second makes it a fork: so each node is climbed through once. */
static void climb(const struct folding *folding, uint32_t node) {
    while (bitmap_claim(folding->leading, node)) {
        node = folding->parents[node];
    }
    bitmap_claim(folding->kept, node);
}

PREFETCHER void look_ahead(const struct folding *folding, uint64_t word) {
    const struct graph *graph = folding->graph;
    const uint64_t first = graph_row_start(graph, (uint32_t)smaller(word * 64, graph->node_count));
    const uint64_t end =
        graph_row_start(graph, (uint32_t)smaller(word * 64 + 64, graph->node_count));
    for (uint64_t edge = first; edge < smaller(end, first + 256); edge++) {
        __builtin_prefetch(&folding->shared[graph->edges[edge] / 64]);
    }
}

static struct error *find_forks(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct folding *folding = context;
    const struct graph *graph = folding->graph;
    for (uint64_t word = begin; word < end; word++) {
        look_ahead(folding, word + 1);
        uint64_t bits = folding->live[word] & ~folding->shared[word];
        for (; bits != 0; bits &= bits - 1) {
            const uint32_t node = lowest_node(word, bits);
            const uint32_t *edge = graph->edges + graph_row_start(graph, node);
            const uint32_t *row_end = edge + graph_degree(graph, node);
            uint32_t ways = 0;
            for (; edge < row_end && ways < 2; edge++) {
                ways += bitmap_test(folding->shared, *edge);
            }
            for (; ways > 0; ways--) {
                climb(folding, node);
            }
        }
    }
    return NULL;
}

static void set_outermost(const struct folding *folding, uint64_t *set) {
    for (uint32_t index = 0; index < folding->outermost.count; index++) {
        bitmap_set(set, folding->outermost.nodes[index]);
    }
}

static void clear_outermost(const struct folding *folding, uint64_t *set) {
    for (uint32_t index = 0; index < folding->outermost.count; index++) {
        bitmap_clear(set, folding->outermost.nodes[index]);
    }
}

static struct error *find_shared(struct folding *folding) {
    const struct graph *graph = folding->graph;
    const uint64_t words = bitmap_words(graph->node_count);
    TRY(LARGE_ALLOCATE(folding->kept, words, "folding the graph"));
    TRY(LARGE_ALLOCATE(folding->live, 3 * words, "folding the graph"));
    folding->shared = folding->live + words;
    folding->leading = folding->shared + words;
    TRY(cpu_fill(folding->parents, graph->node_count, GRAPH_NO_NODE));
    TRY(find_outermost(graph, folding->parents, &folding->outermost));
    set_outermost(folding, folding->live);
    set_outermost(folding, folding->shared);
    const struct flood flood = {.graph = graph, .follow = adopt_targets, .context = folding};
    return flood_run(&flood, folding->outermost.nodes, folding->outermost.count);
}

/* The outermost nodes are kept, and end a climb, but no edge to one counts. */
static struct error *fold(struct folding *folding, struct subset *members, struct graph *core) {
    const struct graph *graph = folding->graph;
    const uint64_t words = bitmap_words(graph->node_count);
    TRY(find_shared(folding));
    progress_begin("folding trees and chains", 0);
    memcpy(folding->leading, folding->shared, words * sizeof(uint64_t));
    memcpy(folding->kept, folding->shared, words * sizeof(uint64_t));
    clear_outermost(folding, folding->shared);
    TRY(workers_for(words, CPU_GRAIN / 64, find_forks, folding));
    clear_outermost(folding, folding->leading);
    TRY(subset_create(folding->kept, graph->node_count, members));
    return subset_graph(members, graph, folding->leading, folding->outermost.nodes,
                        folding->outermost.count, core);
}

static struct error *find_parents(const struct graph *graph, bool lowers, uint32_t *parents) {
    struct folding folding = {.graph = graph, .parents = parents};
    struct subset members = {0};
    struct graph core = {0};
    struct error *error = fold(&folding, &members, &core);
    subset_free(&members);
    large_free(folding.live);
    large_free(folding.outermost.nodes);
    bool settled = false;
    if (error == NULL && lowers) {
        error = lower_core(&core, folding.kept, graph->node_count, parents, &settled);
    }
    if (error == NULL && !settled) {
        error = core_dominators(&core, folding.kept, graph->node_count, parents);
    }
    graph_free(&core);
    large_free(folding.kept);
    return error;
}

struct error *cpu_dominator_tree(const struct graph *graph, bool lowers,
                                 struct dominator_tree *tree) {
    progress_begin("finding shared objects", graph->edge_count);
    TRY(find_parents(graph, lowers, tree->parents));
    progress_begin("summing retained sizes", 0);
    return cpu_sum_subtrees(graph, tree->parents, &tree->retained);
}
