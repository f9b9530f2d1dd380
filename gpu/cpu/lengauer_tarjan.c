/* Lengauer and Tarjan, "A fast algorithm for finding dominators in a flowgraph" (1979), in its
 * simple form, O(m log n). Paths are halved instead of compressed, which needs no stack.
 *
 * A "vertex" is a node's number in depth-first order; the root is vertex 0. */
#include "gpu/cpu/lengauer_tarjan.h"

#include "core/base/large.h"
#include "core/base/progress.h"
#include "core/base/workers.h"
#include "gpu/cpu/cpu.h"
#include "gpu/cpu/subset.h"

enum {
    REPORT_STEPS = 1 << 16
};

/* Vertex 0 needs no edges into it and is in no bucket, so 0 can stand for "none" in those. */
#define NONE UINT32_C(0)

/* The lowest semidominator on a path of the forest, and the vertex that has it. */
struct lowest {
    uint32_t semidominator;
    uint32_t vertex;
};

struct search {
    struct graph *core;
    uint32_t count;
    const uint32_t *nodes;
    uint32_t *parents;
    uint32_t *vertices;  /* by node of the core */
    uint32_t *ancestors; /* the depth-first parent, until paths are halved */
    /* Where a vertex's predecessors start. Once those are read: the next in its bucket. Then its
     * dominator, or a vertex with the same one. */
    uint32_t *links;
    uint32_t *predecessors; /* all but the edge of the depth-first tree */
    uint32_t predecessor_count;
    /* Until a vertex is linked, `vertex` is the first in its bucket. */
    struct lowest *lowest;
    uint64_t *deferred;     /* its link is a vertex with the same dominator */
    uint64_t *sole_entries; /* only its tree edge comes from a vertex that it does not dominate */
    uint32_t *vertex_nodes;
};

static const char purpose[] = "the dominator search";

static struct error *report(uint32_t step) {
    if (step % REPORT_STEPS != 0) {
        return NULL;
    }
    progress_advance(REPORT_STEPS);
    return progress_check();
}

/* A row that is being read. Finished rows are dropped from the stack before descending, so that a
 * long list needs no depth. */
struct frame {
    uint32_t edge;
    uint32_t end;
    uint32_t vertex;
};

static inline struct frame enter(const struct search *search, uint32_t node, uint32_t vertex) {
    const struct graph *core = search->core;
    const struct frame frame = {core->row_starts[node], core->row_starts[node + 1], vertex};
    const uint64_t stop = smaller(frame.end, (uint64_t)frame.edge + PREFETCH_DISTANCE);
    for (uint64_t edge = frame.edge; edge < stop; edge++) {
        __builtin_prefetch(&search->vertices[core->edges[edge]]);
        __builtin_prefetch(&core->row_starts[core->edges[edge]]);
    }
    return frame;
}

/* Also rewrites every edge as its target's vertex, or NONE for an edge of the tree. */
static struct error *search_depth_first(struct search *search, struct frame *stack) {
    uint32_t *edges = search->core->edges;
    uint32_t depth = 0;
    uint32_t next_vertex = 1;
    struct frame frame = enter(search, GRAPH_ROOT, 0);
    while (frame.edge < frame.end || depth > 0) {
        if (frame.edge == frame.end) {
            frame = stack[--depth];
        }
        if (frame.end - frame.edge > PREFETCH_DISTANCE) {
            __builtin_prefetch(&search->vertices[edges[frame.edge + PREFETCH_DISTANCE]]);
        }
        const uint32_t target = edges[frame.edge];
        const uint32_t known = search->vertices[target];
        edges[frame.edge++] = known;
        if (known == NONE && target != GRAPH_ROOT) {
            search->vertices[target] = next_vertex;
            search->ancestors[next_vertex] = frame.vertex;
            stack[depth] = frame;
            depth += frame.edge < frame.end;
            frame = enter(search, target, next_vertex);
            TRY(report(next_vertex++));
        }
    }
    return NULL;
}

static struct error *number_vertices(struct search *search) {
    progress_begin("numbering shared objects", search->count);
    struct frame *stack = NULL;
    TRY(LARGE_ALLOCATE(search->vertices, search->count, purpose));
    TRY(LARGE_ALLOCATE(search->ancestors, search->count, purpose));
    TRY(LARGE_ALLOCATE(stack, search->count, purpose));
    struct error *error = search_depth_first(search, stack);
    large_free(stack);
    return error;
}

static struct error *count_predecessors(void *context, uint32_t worker, uint64_t begin,
                                        uint64_t end) {
    (void)worker;
    const struct search *search = context;
    const uint32_t *edges = search->core->edges;
    for (uint64_t edge = begin; edge < end; edge++) {
        if (edge + PREFETCH_DISTANCE < end) {
            __builtin_prefetch(&search->links[edges[edge + PREFETCH_DISTANCE] + 1], 1);
        }
        if (edges[edge] != NONE) {
            __atomic_fetch_add(&search->links[edges[edge] + 1], 1, __ATOMIC_RELAXED);
        }
    }
    return NULL;
}

/* Each vertex's count was kept one place up, and is moved from its start to its end here: which
 * is the start of the vertex whose place that is. */
static struct error *place_predecessors(void *context, uint32_t worker, uint64_t begin,
                                        uint64_t end) {
    (void)worker;
    const struct search *search = context;
    const uint32_t *edges = search->core->edges;
    const uint32_t *row_starts = search->core->row_starts;
    const uint64_t stop = row_starts[end];
    for (uint64_t node = begin; node < end; node++) {
        for (uint64_t edge = row_starts[node]; edge < row_starts[node + 1]; edge++) {
            if (edge + PREFETCH_DISTANCE < stop) {
                __builtin_prefetch(&search->links[edges[edge + PREFETCH_DISTANCE] + 1], 1);
            }
            if (edges[edge] != NONE) {
                uint32_t *next = &search->links[edges[edge] + 1];
                const uint32_t place = __atomic_fetch_add(next, 1, __ATOMIC_RELAXED);
                search->predecessors[place] = search->vertices[node];
            }
        }
    }
    return NULL;
}

static struct error *reverse_edges(struct search *search) {
    progress_begin("reversing references", 0);
    const uint64_t link_count = (uint64_t)search->count + 1;
    TRY(LARGE_ALLOCATE(search->links, link_count, purpose));
    TRY(workers_for(search->core->edge_count, CPU_GRAIN, count_predecessors, search));
    TRY(prefix_sums(search->links, link_count, &search->predecessor_count));
    TRY(LARGE_ALLOCATE(search->predecessors, search->predecessor_count, purpose));
    return workers_for(search->count, CPU_GRAIN, place_predecessors, search);
}

/* The lowest on the path up from `vertex` through the linked vertices: those above `current`. */
static inline struct lowest evaluate(const struct search *search, uint32_t vertex,
                                     uint32_t current) {
    uint32_t *ancestors = search->ancestors;
    struct lowest *lowest = search->lowest;
    struct lowest best = {vertex, vertex};
    while (vertex > current) {
        const uint32_t ancestor = ancestors[vertex];
        if (ancestor > current) {
            if (lowest[ancestor].semidominator < lowest[vertex].semidominator) {
                lowest[vertex] = lowest[ancestor];
            }
            ancestors[vertex] = ancestors[ancestor];
        }
        if (lowest[vertex].semidominator < best.semidominator) {
            best = lowest[vertex];
        }
        vertex = ancestors[vertex];
    }
    return best;
}

static inline void empty_bucket(const struct search *search, uint32_t current) {
    uint32_t next = search->lowest[current].vertex;
    while (next != NONE) {
        const uint32_t vertex = next;
        next = search->links[vertex];
        const struct lowest best = evaluate(search, vertex, current);
        if (best.semidominator < current) {
            search->links[vertex] = best.vertex;
            bitmap_set(search->deferred, vertex);
        } else {
            search->links[vertex] = current;
        }
    }
}

static inline void link_vertex(const struct search *search, uint32_t vertex, uint32_t end) {
    uint32_t entry = vertex;
    for (uint32_t index = end; index-- > search->links[vertex];) {
        if (index >= PREFETCH_DISTANCE) {
            const uint32_t coming = search->predecessors[index - PREFETCH_DISTANCE];
            __builtin_prefetch(&search->ancestors[coming]);
            __builtin_prefetch(&search->lowest[coming]);
        }
        const uint32_t candidate =
            evaluate(search, search->predecessors[index], vertex).semidominator;
        entry = candidate < entry ? candidate : entry;
    }
    if (entry == vertex) {
        bitmap_set(search->sole_entries, vertex);
    }
    const uint32_t parent = search->ancestors[vertex];
    if (entry >= parent || entry == 0) {
        entry = entry < parent ? entry : parent;
        search->links[vertex] = entry;
    } else {
        search->links[vertex] = search->lowest[entry].vertex;
        search->lowest[entry].vertex = vertex;
    }
    search->lowest[vertex] = (struct lowest){entry, vertex};
}

static struct error *find_dominators(struct search *search) {
    progress_begin("finding dominators", search->count);
    TRY(LARGE_ALLOCATE(search->lowest, search->count, purpose));
    TRY(LARGE_ALLOCATE(search->deferred, bitmap_words(search->count), purpose));
    TRY(LARGE_ALLOCATE(search->sole_entries, bitmap_words(search->count), purpose));
    const struct search local = *search;
    uint32_t end = local.predecessor_count;
    for (uint32_t vertex = local.count - 1; vertex > 0; vertex--) {
        const uint32_t start = local.links[vertex];
        empty_bucket(&local, vertex);
        link_vertex(&local, vertex, end);
        end = start;
        TRY(report(vertex));
    }
    for (uint64_t word = 0; word < bitmap_words(local.count); word++) {
        for (uint64_t bits = local.deferred[word]; bits != 0; bits &= bits - 1) {
            const uint32_t vertex = lowest_node(word, bits);
            local.links[vertex] = local.links[local.links[vertex]];
        }
    }
    return NULL;
}

static struct error *name_vertices(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct search *search = context;
    for (uint64_t node = begin; node < end; node++) {
        search->vertex_nodes[search->vertices[node]] = search->nodes[node];
    }
    return NULL;
}

/* Where the only way in is a folded chain, the chain's last node is the dominator; and that is the
 * one referrer which the node does not dominate. */
static struct error *store_parents(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct search *search = context;
    for (uint64_t node = larger(begin, GRAPH_ROOT + 1); node < end; node++) {
        const uint32_t vertex = search->vertices[node];
        uint32_t *parent = &search->parents[search->nodes[node]];
        if (!bitmap_test(search->sole_entries, vertex) || *parent == GRAPH_NO_NODE) {
            *parent = search->vertex_nodes[search->links[vertex]];
        }
    }
    return NULL;
}

static struct error *run(struct search *search) {
    TRY(number_vertices(search));
    TRY(reverse_edges(search));
    graph_free(search->core);
    TRY(find_dominators(search));
    progress_begin("unfolding dominators", 0);
    search->vertex_nodes = search->ancestors;
    TRY(workers_for(search->count, CPU_GRAIN, name_vertices, search));
    return workers_for(search->count, CPU_GRAIN, store_parents, search);
}

struct error *lengauer_tarjan(struct graph *core, const uint32_t *nodes, uint32_t *parents) {
    struct search search = {
        .core = core, .count = core->node_count, .nodes = nodes, .parents = parents};
    struct error *error = run(&search);
    graph_free(core);
    large_free(search.vertices);
    large_free(search.ancestors);
    large_free(search.links);
    large_free(search.predecessors);
    large_free(search.lowest);
    large_free(search.deferred);
    large_free(search.sole_entries);
    return error;
}
