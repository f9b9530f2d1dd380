/* Semidominators as in Lengauer and Tarjan, "A fast algorithm for finding dominators in a
 * flowgraph" (1979), with paths halved instead of compressed, which needs no stack.
 *
 * A vertex's dominator is then the nearest ancestor of its depth-first parent, in the dominator
 * tree, that is no later than its semidominator. Climbing there a step at a time (SEMI-NCA) is
 * quadratic on a queue whose items are also in an array, so the climb takes skew-binary jumps.
 * Both halves are O(m log n), and neither has the buckets that cost a cache miss a vertex. */
#include "gpu/cpu/core.h"

#include "core/base/large.h"
#include "core/base/workers.h"
#include "gpu/cpu/cpu.h"
#include "gpu/cpu/depth_first.h"
#include "gpu/cpu/subset.h"

/* One array serves the two halves in turn. */
union link {
    struct {
        uint32_t ancestor;
        uint32_t lowest; /* semidominator on the path up to, but without, that ancestor */
    };
    struct {
        uint32_t jump; /* an ancestor in the dominator tree */
        uint32_t depth;
    };
};

/* A linked vertex whose semidominator is less than that of every linked vertex before it. */
struct record {
    uint32_t vertex;
    uint32_t semidominator;
};

struct search {
    struct numbering numbering;
    union link *links;
    struct record *records;   /* a stack, with the earliest vertex on top */
    uint32_t *semidominators; /* in place of the numbering's starts, as those are used up */
    uint32_t *dominators;     /* in place of its tree_parents */
    uint64_t *sole_entries;   /* only its tree edge comes from a vertex that it does not dominate */
    struct subset members;
    uint32_t *vertex_nodes;
    uint32_t *parents;
};

static const char purpose[] = "the dominator search";

static struct error *start_links(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct search *search = context;
    for (uint64_t vertex = begin; vertex < end; vertex++) {
        search->links[vertex].ancestor = search->numbering.tree_parents[vertex];
    }
    return NULL;
}

/* The least semidominator of the linked vertices up to `vertex`, among which is its whole path. */
static inline uint32_t floor_below(const struct record *records, uint32_t count, uint32_t vertex) {
    while (count > 1) {
        const uint32_t half = count / 2;
        records += records[half - 1].vertex > vertex ? half : 0;
        count -= half;
    }
    return records->semidominator;
}

/* The least of `lowest` and of the semidominators on the path up from `vertex` through the linked
 * vertices: those above `current`. Where objects refer to each other at random, paths are long but
 * reach `floor` within a few steps, which saves most of the search's cache misses. */
static inline uint32_t evaluate(union link *links, uint32_t vertex, uint32_t current,
                                uint32_t lowest, uint32_t floor) {
    while (vertex > current && lowest > floor) {
        union link link = links[vertex];
        if (link.ancestor > current && link.lowest > floor) {
            const union link above = links[link.ancestor];
            link.ancestor = above.ancestor;
            link.lowest = (uint32_t)smaller(link.lowest, above.lowest);
            links[vertex] = link;
        }
        lowest = (uint32_t)smaller(lowest, link.lowest);
        vertex = link.ancestor;
    }
    return lowest;
}

static struct error *find_semidominators(const struct search search) {
    const struct numbering *numbering = &search.numbering;
    uint32_t index = numbering->starts[numbering->count];
    uint32_t records = 0;
    for (uint32_t vertex = numbering->count - 1; vertex > 0; vertex--) {
        uint32_t entry = vertex;
        while (index > numbering->starts[vertex]) {
            const uint32_t predecessor = numbering->predecessors[--index];
            const uint32_t coming = index - (uint32_t)smaller(index, 2 * PREFETCH_DISTANCE);
            __builtin_prefetch(&search.links[numbering->predecessors[coming]]);
            if (predecessor <= vertex) {
                entry = (uint32_t)smaller(entry, predecessor);
            } else {
                const uint32_t floor = floor_below(search.records, records, predecessor);
                entry = evaluate(search.links, predecessor, vertex, entry, floor);
            }
        }
        search.sole_entries[vertex / 64] |= (uint64_t)(entry == vertex) << (vertex % 64);
        const uint32_t semidominator = (uint32_t)smaller(entry, search.links[vertex].ancestor);
        search.links[vertex].lowest = semidominator;
        search.semidominators[vertex] = semidominator;
        while (records > 0 && search.records[records - 1].semidominator >= semidominator) {
            records--;
        }
        search.records[records++] = (struct record){vertex, semidominator};
        TRY(report_vertex(vertex));
    }
    return NULL;
}

static struct error *climb_to_dominators(const struct search search) {
    union link *links = search.links;
    links[0] = (union link){.jump = 0, .depth = 0};
    for (uint32_t vertex = 1; vertex < search.numbering.count; vertex++) {
        const uint32_t semidominator = search.semidominators[vertex];
        uint32_t dominator = search.dominators[vertex];
        while (dominator > semidominator) {
            const uint32_t jump = links[dominator].jump;
            dominator = jump >= semidominator ? jump : search.dominators[dominator];
        }
        search.dominators[vertex] = dominator;
        /* Two jumps of one length, and the step before them, make one jump. */
        const union link first = links[dominator];
        const union link second = links[first.jump];
        const bool equal = first.depth - second.depth == second.depth - links[second.jump].depth;
        links[vertex] =
            (union link){.jump = equal ? second.jump : dominator, .depth = first.depth + 1};
        TRY(report_vertex(vertex));
    }
    return NULL;
}

static struct error *name_vertices(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct search search = *(const struct search *)context;
    for (uint64_t node = begin; node < end; node++) {
        search.vertex_nodes[search.numbering.vertices[node]] = search.members.nodes[node];
    }
    return NULL;
}

/* Where the only way in is a folded chain, the chain's last node is the dominator; and that is the
 * one referrer which the node does not dominate. */
static struct error *store_parents(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct search search = *(const struct search *)context;
    const uint32_t *vertices = search.numbering.vertices;
    for (uint64_t node = larger(begin, GRAPH_ROOT + 1); node < end; node++) {
        __builtin_prefetch(&search.dominators[vertices[smaller(node + 64, end - 1)]]);
        uint32_t *parent = &search.parents[search.members.nodes[node]];
        if (!bitmap_test(search.sole_entries, vertices[node]) || *parent == GRAPH_NO_NODE) {
            *parent = search.vertex_nodes[search.dominators[vertices[node]]];
        }
    }
    return NULL;
}

static struct error *find_dominators(struct search *search) {
    const uint32_t count = search->numbering.count;
    search->semidominators = search->numbering.starts;
    search->dominators = search->numbering.tree_parents;
    TRY(LARGE_ALLOCATE(search->links, count, purpose));
    TRY(LARGE_ALLOCATE(search->records, count, purpose));
    TRY(LARGE_ALLOCATE(search->sole_entries, bitmap_words(count), purpose));
    TRY(workers_for(count, CPU_PAGE_GRAIN, start_links, search));
    progress_begin("finding semidominators", count);
    TRY(find_semidominators(*search));
    progress_begin("finding dominators", count);
    return climb_to_dominators(*search);
}

static struct error *unfold(struct search *search, const uint64_t *kept, uint32_t node_count) {
    progress_begin("unfolding dominators", 0);
    search->vertex_nodes = search->semidominators;
    TRY(subset_create(kept, node_count, &search->members));
    TRY(workers_for(search->members.count, CPU_GRAIN, name_vertices, search));
    return workers_for(search->members.count, CPU_GRAIN, store_parents, search);
}

struct error *core_dominators(struct graph *core, const uint64_t *kept, uint32_t node_count,
                              uint32_t *parents) {
    struct search search = {.parents = parents};
    struct error *error = number_depth_first(core, &search.numbering);
    graph_free(core);
    if (error == NULL) {
        error = find_dominators(&search);
    }
    large_free(search.numbering.predecessors);
    large_free(search.links);
    large_free(search.records);
    if (error == NULL) {
        error = unfold(&search, kept, node_count);
    }
    large_free(search.numbering.vertices);
    large_free(search.numbering.tree_parents);
    large_free(search.numbering.starts);
    large_free(search.sole_entries);
    subset_free(&search.members);
    return error;
}
