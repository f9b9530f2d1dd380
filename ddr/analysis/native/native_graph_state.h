/* What the files that build and read the native graph share. Others use native_graph.h.
 *
 * Node 0 is unused. Block n is node n + 1, and the mappings that Java might own follow. */
#ifndef DDR_ANALYSIS_NATIVE_NATIVE_GRAPH_STATE_H
#define DDR_ANALYSIS_NATIVE_NATIVE_GRAPH_STATE_H

#include "core/malloc/block_index.h"
#include "ddr/analysis/native/native_graph.h"
#include "ddr/analysis/retention/traced_heap.h"

/* A link is a node, with this bit if the pointer leads into the middle of the block. Stale words
 * and mere numbers mostly do, so such a link counts only where no other holds the block. */
#define LINK_LOOSE (UINT32_C(1) << 31)

/* Native Memory Tracking puts a header of this size before what it hands out. */
#define TRACKING_HEADER_BYTES 16

/* For workers_for. Whole words of a set go to one worker. */
#define NODE_GRAIN (UINT64_C(1) << 16)

/* The owners of HELD_NATIVE nodes that no library's variable leads to. */
#define OWNER_VM UINT32_MAX
#define OWNER_UNSURE (UINT32_MAX - 1) /* a stack, a register or a loose link */

/* A node's state: its `enum held`, and above that the rank of Java's best pointer to it. */
enum {
    STATE_HELD = 3,
    RANK_PREFERENCE_SHIFT = 2, /* two bits: how well the object's class explains the memory */
    RANK_CLAIMED = 1 << 4,
    RANK_PENDING = 1 << 5, /* only a cleaner or finalizer that is due keeps the object */
    RANK_EXACT = 1 << 6,
    RANK_LIVE = 1 << 7,
};

struct java_mapping {
    struct address_range range;
    const char *path; /* null if it is anonymous */
};

struct library_variable {
    uint64_t address;
    uint32_t node;
};

struct native_graph {
    struct target *target;
    struct process *process;
    const struct native_heap *heap;
    struct object_graph *objects; /* null if Java cannot be read */
    const struct class_list *classes;
    VECTOR(struct java_mapping) mappings; /* ascending */
    VECTOR(struct library_variable) variables;
    uint32_t node_count;
    uint8_t *states;
    /* By `enum held`: a node of the object graph; a place in `variables` or an OWNER_ constant; or
     * for HELD_NOTHING the first of the lost blocks that lead to it, which may be itself. */
    uint32_t *owners;
    struct native_totals totals;
};

/* What is needed only until the graph has been traced. Sets are bitmaps of nodes. */
struct native_tracing {
    struct native_graph *graph;
    struct notes *notes;
    struct graph rows;
    uint64_t *loose_edges;
    uint64_t *vm_roots;
    uint64_t *unsure_roots;
};

/* Turns words into links. One for each thread. */
struct link_finder {
    const struct native_heap *heap;
    const struct block_run *run; /* the latest that was hit */
    uint64_t low;
    uint64_t span;
    uint64_t most_header_bytes; /* a pointer to just past a header is as good as one to the start */
};

static inline struct link_finder link_finder_for(const struct native_graph *graph) {
    const struct native_heap *heap = graph->heap;
    const struct vm *vm = graph->target->vm;
    if (heap->runs.count == 0) {
        return (struct link_finder){.heap = heap};
    }
    const struct block_run *runs = heap->runs.items;
    return (struct link_finder){
        heap, runs, runs->start, runs[heap->runs.count - 1].end - runs->start,
        larger(TRACKING_HEADER_BYTES, vm != NULL ? vm->malloc_header.most_bytes : 0)};
}

/* Null if the word lies in none. There is at least one. */
static inline const struct block_run *find_run(struct link_finder *finder, uint64_t word) {
    const struct block_run *run = finder->run;
    if (word - run->start >= run->end - run->start) {
        run = block_run_at(finder->heap, word);
        finder->run = run != NULL ? run : finder->run;
    }
    return run;
}

static inline uint32_t find_link_in_run(const struct link_finder *finder,
                                        const struct block_run *run, uint64_t word) {
    const struct native_heap *heap = finder->heap;
    const uint32_t number = block_number_at(heap, run, word);
    if (block_state_of(heap, number) != BLOCK_USED) {
        return 0;
    }
    const uint64_t offset = word - block_address_in(heap, run, number);
    if (offset == 0) {
        return number + 1;
    }
    const bool follows_header =
        offset <= finder->most_header_bytes && offset % BLOCK_ALIGNMENT == 0;
    /* The allocator's own links, which linger in reused memory, lead to the next block's header. */
    const uint64_t to_next = block_address_in(heap, run, number + 1) - word;
    if (to_next == BLOCK_ALIGNMENT || to_next <= heap->header_bytes) {
        return follows_header ? (number + 1) | LINK_LOOSE : 0;
    }
    return follows_header ? number + 1 : (number + 1) | LINK_LOOSE;
}

/* 0 unless the word points into a used block. */
static inline uint32_t find_link(struct link_finder *finder, uint64_t word) {
    const struct block_run *run = word - finder->low < finder->span ? find_run(finder, word) : NULL;
    return run != NULL ? find_link_in_run(finder, run, word) : 0;
}

static inline enum held node_held(const struct native_graph *graph, uint32_t node) {
    return (enum held)(graph->states[node] & STATE_HELD);
}

/* Null for a block. */
static inline const struct java_mapping *node_mapping(const struct native_graph *graph,
                                                      uint32_t node) {
    const uint32_t blocks = graph->heap->block_count;
    return node > blocks ? &graph->mappings.items[node - blocks - 1] : NULL;
}

/* The memory of a used block, or of a mapping that Java holds. Empty for any other node. */
struct address_range node_memory(const struct native_graph *graph, uint32_t node);

/* Fills `rows` and `loose_edges`. */
MUST_USE struct error *find_block_edges(struct native_tracing *tracing);

/* Fills the graph's `mappings`. */
void find_java_mappings(struct native_graph *graph);

/* Fills the two sets of roots, and the graph's `variables`. */
MUST_USE struct error *find_native_roots(struct native_tracing *tracing);

/* Gives each node that Java points at its best rank and that pointer's owner. */
MUST_USE struct error *find_java_claims(struct native_tracing *tracing, struct traced_heap *heap);

/* Settles `states` and `owners`, once all of the above is done. */
MUST_USE struct error *trace_blocks(struct native_tracing *tracing);

/* Gives Java those of `vm_blocks` that are more likely part of what it holds. It uses the set up.
 */
MUST_USE struct error *settle_contested_blocks(struct native_tracing *tracing, uint64_t *vm_blocks);

struct java_pointer {
    uint32_t holder; /* the object with the `long`, or for a static the Class object */
    uint32_t link;
    bool is_internal; /* the VM's own field, which Java code does not use */
};

typedef void java_pointer_visitor(void *context, const struct java_pointer *pointer);

/* Visits every `long` that points into a node, in no order and from any thread, one at a time. */
MUST_USE struct error *each_java_pointer(const struct native_graph *graph, struct traced_heap *heap,
                                         java_pointer_visitor *visit, void *context);

#endif
