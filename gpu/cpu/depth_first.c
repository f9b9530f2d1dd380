#include "gpu/cpu/depth_first.h"

#include "core/base/large.h"
#include "core/base/workers.h"
#include "gpu/cpu/cpu.h"
#include "gpu/cpu/subset.h"

enum {
    LOOK_AHEAD_EDGES = 16,
    LOOK_BACK_FRAMES = 8,
    BATCH_EDGES = 256,
};

/* Edges into the root are of no use, so this also stands for an edge that is left out. */
#define DROPPED GRAPH_ROOT

static const char purpose[] = "the dominator search";

/* The search is one chain of cache misses, so it is built to wait for as few as it can. */
struct search {
    struct graph core;
    struct numbering numbering;
    uint64_t *visited;
    struct frame *stack;
};

/* The rest of a row that is being read. */
struct frame {
    uint32_t edge;
    uint32_t end;
    uint32_t vertex;
};

/* Even for a visited node: to ask that first would be one more miss to wait for. */
PREFETCHER void look_ahead(const struct search *search, uint32_t node) {
    __builtin_prefetch(&search->visited[node / 64]);
    __builtin_prefetch(&search->core.row_starts[node]);
}

static inline struct frame enter(const struct search *search, uint32_t node, uint32_t vertex) {
    const struct graph *core = &search->core;
    const struct frame frame = {core->row_starts[node], core->row_starts[node + 1], vertex};
    const uint64_t stop = smaller(frame.end, (uint64_t)frame.edge + LOOK_AHEAD_EDGES);
    bitmap_set(search->visited, node);
    search->numbering.vertices[node] = vertex;
    for (uint64_t edge = frame.edge; edge < stop; edge++) {
        look_ahead(search, core->edges[edge]);
    }
    return frame;
}

/* A finished row is not pushed, so a long list needs no stack. */
static struct error *descend(const struct search search) {
    uint32_t *edges = search.core.edges;
    uint32_t depth = 0;
    uint32_t next_vertex = 1;
    struct frame frame = enter(&search, GRAPH_ROOT, 0);
    while (frame.edge < frame.end || depth > 0) {
        if (frame.edge == frame.end) {
            frame = search.stack[--depth];
            __builtin_prefetch(&edges[search.stack[depth - smaller(depth, LOOK_BACK_FRAMES)].edge]);
        }
        if (frame.end - frame.edge > LOOK_AHEAD_EDGES) {
            look_ahead(&search, edges[frame.edge + LOOK_AHEAD_EDGES]);
        }
        const uint32_t target = edges[frame.edge++];
        if (!bitmap_test(search.visited, target)) {
            edges[frame.edge - 1] = DROPPED;
            search.numbering.tree_parents[next_vertex] = frame.vertex;
            search.stack[depth] = frame;
            depth += frame.edge < frame.end;
            frame = enter(&search, target, next_vertex);
            TRY(report_vertex(next_vertex++));
        }
    }
    return NULL;
}

static struct error *number(struct search *search) {
    struct numbering *numbering = &search->numbering;
    const uint32_t count = numbering->count;
    TRY(LARGE_ALLOCATE(numbering->vertices, count, purpose));
    TRY(LARGE_ALLOCATE(numbering->tree_parents, count, purpose));
    TRY(LARGE_ALLOCATE(search->visited, bitmap_words(count), purpose));
    TRY(LARGE_ALLOCATE(search->stack, count, purpose));
    /* So that all cores share the first touches. */
    TRY(cpu_fill(numbering->vertices, count, 0));
    TRY(cpu_fill(numbering->tree_parents, count, 0));
    progress_begin("numbering shared objects", count);
    return descend(*search);
}

/* Dropping the tree's edges before the rest are reversed lowers the peak of the whole job. */
struct thinning {
    struct graph *core;
    uint32_t *old_ends; /* by piece of nodes, as is the next */
    uint32_t *new_starts;
    uint32_t *edges;
};

static struct error *count_remaining(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct thinning *thinning = context;
    const struct graph core = *thinning->core;
    uint32_t count = 0;
    for (uint32_t edge = core.row_starts[begin]; edge < core.row_starts[end]; edge++) {
        count += core.edges[edge] != DROPPED;
    }
    thinning->old_ends[begin / CPU_GRAIN] = core.row_starts[end];
    thinning->new_starts[begin / CPU_GRAIN] = count;
    return NULL;
}

static struct error *copy_remaining(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct thinning thinning = *(const struct thinning *)context;
    const struct graph core = *thinning.core;
    const uint64_t piece = begin / CPU_GRAIN;
    const uint32_t full = thinning.new_starts[piece + 1];
    uint32_t next = thinning.new_starts[piece];
    uint32_t edge = core.row_starts[begin];
    for (uint64_t node = begin; node < end; node++) {
        const uint32_t stop = node + 1 < end ? core.row_starts[node + 1] : thinning.old_ends[piece];
        core.row_starts[node] = next;
        for (; edge < stop && next < full; edge++) {
            thinning.edges[next] = core.edges[edge];
            next += core.edges[edge] != DROPPED;
        }
    }
    return NULL;
}

static struct error *thin_out(struct thinning *thinning, uint64_t pieces) {
    struct graph *core = thinning->core;
    uint32_t edge_count = 0;
    TRY(workers_for(core->node_count, CPU_GRAIN, count_remaining, thinning));
    TRY(prefix_sums(thinning->new_starts, pieces + 1, &edge_count));
    TRY(LARGE_ALLOCATE(thinning->edges, edge_count, purpose));
    TRY(cpu_fill(thinning->edges, edge_count, 0));
    TRY(workers_for(core->node_count, CPU_GRAIN, copy_remaining, thinning));
    uint32_t *old_edges = core->edges;
    core->edges = thinning->edges;
    core->edge_count = core->row_starts[core->node_count] = edge_count;
    thinning->edges = old_edges;
    return NULL;
}

static struct error *remove_dropped_edges(struct graph *core) {
    const uint64_t pieces = core->node_count / CPU_GRAIN + 1;
    struct thinning thinning = {core, allocate(pieces, sizeof(uint32_t)),
                                allocate(pieces + 1, sizeof(uint32_t)), NULL};
    struct error *error = thin_out(&thinning, pieces);
    free(thinning.old_ends);
    free(thinning.new_starts);
    large_free(thinning.edges);
    return error;
}

/* Rewrites each edge as its target's vertex, and counts it one place above that vertex. An atomic
 * operation waits for every access before it, so it comes in a loop of its own, after a batch. */
static struct error *count_edges(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct search search = *(const struct search *)context;
    uint32_t *edges = search.core.edges;
    for (uint64_t first = begin; first < end; first += BATCH_EDGES) {
        const uint64_t stop = smaller(first + BATCH_EDGES, end);
        for (uint64_t edge = first; edge < stop; edge++) {
            __builtin_prefetch(&search.numbering.vertices[edges[smaller(edge + 64, end - 1)]]);
            edges[edge] = search.numbering.vertices[edges[edge]];
            __builtin_prefetch(&search.numbering.starts[edges[edge] + 1], 1);
        }
        for (uint64_t edge = first; edge < stop; edge++) {
            __atomic_fetch_add(&search.numbering.starts[edges[edge] + 1], 1, __ATOMIC_RELAXED);
        }
    }
    return NULL;
}

/* The place above each vertex moves on from that vertex's start to its end: the next one's start.
 */
static void place_batch(const struct numbering *numbering, const uint32_t *sources,
                        uint32_t *targets, size_t count) {
    uint32_t *places = targets;
    for (size_t index = 0; index < count; index++) {
        places[index] =
            __atomic_fetch_add(&numbering->starts[targets[index] + 1], 1, __ATOMIC_RELAXED);
        __builtin_prefetch(&numbering->predecessors[places[index]], 1);
    }
    for (size_t index = 0; index < count; index++) {
        numbering->predecessors[places[index]] = sources[index];
    }
}

static struct error *place_edges(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct search search = *(const struct search *)context;
    const uint32_t *row_starts = search.core.row_starts;
    uint32_t sources[BATCH_EDGES];
    uint32_t targets[BATCH_EDGES];
    size_t count = 0;
    for (uint64_t node = begin; node < end; node++) {
        for (uint32_t edge = row_starts[node]; edge < row_starts[node + 1]; edge++) {
            const uint32_t target = search.core.edges[edge];
            __builtin_prefetch(&search.numbering.starts[target + 1], 1);
            sources[count] = search.numbering.vertices[node];
            targets[count++] = target;
            if (count == BATCH_EDGES) {
                place_batch(&search.numbering, sources, targets, count);
                count = 0;
            }
        }
    }
    place_batch(&search.numbering, sources, targets, count);
    return NULL;
}

static struct error *reverse(struct search *search) {
    struct numbering *numbering = &search->numbering;
    const uint64_t start_count = (uint64_t)numbering->count + 1;
    uint32_t edge_count = 0;
    TRY(LARGE_ALLOCATE(numbering->starts, start_count, purpose));
    TRY(cpu_fill(numbering->starts, start_count, 0));
    TRY(workers_for(search->core.edge_count, CPU_GRAIN, count_edges, search));
    TRY(prefix_sums(numbering->starts, start_count, &edge_count));
    TRY(LARGE_ALLOCATE(numbering->predecessors, edge_count, purpose));
    TRY(cpu_fill(numbering->predecessors, edge_count, 0));
    return workers_for(numbering->count, CPU_GRAIN, place_edges, search);
}

struct error *number_depth_first(struct graph *core, struct numbering *numbering) {
    struct search search = {.core = *core, .numbering.count = core->node_count};
    struct error *error = number(&search);
    large_free(search.visited);
    large_free(search.stack);
    if (error == NULL) {
        progress_begin("reversing references", 0);
        error = remove_dropped_edges(core);
        search.core = *core;
    }
    if (error == NULL) {
        error = reverse(&search);
    }
    *numbering = search.numbering;
    return error;
}
