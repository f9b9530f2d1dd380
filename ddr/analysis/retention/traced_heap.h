/* What the questions about retention work on: the object graph, its two trees, and names for its
 * nodes. One is opened for each command; what is costly in it belongs to the target, and for a big
 * heap to the saved index. */
#ifndef DDR_ANALYSIS_RETENTION_TRACED_HEAP_H
#define DDR_ANALYSIS_RETENTION_TRACED_HEAP_H

#include "core/base/address_map.h"
#include "core/base/bitmap.h"
#include "ddr/analysis/graph/object_graph.h"

/* What path_search.h finds, in arrays from core/base/large.h. */
struct ranked_paths {
    uint32_t *previous;
    uint64_t *firmly_held; /* the nodes that need no last resort */
};

/* Leaves it empty. */
void ranked_paths_free(struct ranked_paths *paths);

struct traced_heap {
    struct target *target;
    struct vm *vm;
    struct notes *notes;
    struct object_graph *graph;
    const struct graph *rows;
    const struct class_list *classes;
    const struct java_class *mirror_class; /* java.lang.Class, or null */
    struct arena arena;                    /* lasts until it is closed, */
    VECTOR(void *) scratch;                /* and so do these large arrays */
    /* By node: bytes outside the heap that count as the object's own; or null. */
    const uint64_t *extra_bytes;
    struct dominator_tree weighted_tree; /* the dominators with those, once asked for */
    /* What root_path.c remembers, so that naming many steps is not quadratic. */
    struct root_order *root_order;
    struct address_map searched_arrays;
    uint32_t *element_indexes; /* by node: its place in the large array that was indexed last */
    /* What path_search.c has worked out. */
    uint64_t *last_resorts;
    struct ranked_paths short_paths;
    struct ranked_paths lasting_paths;
};

struct node_list VECTOR_OF(uint32_t);

/* It must be closed, also after a failure. */
MUST_USE struct error *traced_heap_open(struct target *target, struct notes *notes,
                                        struct traced_heap *heap);
void traced_heap_close(struct traced_heap *heap);

/* As large_allocate, for an array that lasts until the heap is closed. */
MUST_USE struct error *traced_heap_allocate(struct traced_heap *heap, uint64_t count, size_t size,
                                            const char *purpose, void *result);

/* Frees all but the first `kept` of them. */
void traced_heap_release_scratch(struct traced_heap *heap, size_t kept);

#define SCRATCH_ARRAY(heap, pointer, count, purpose)                                               \
    traced_heap_allocate(heap, count, sizeof(*(pointer)), purpose, &(pointer))

/* An empty bitmap of nodes. */
#define SCRATCH_SET(heap, pointer)                                                                 \
    SCRATCH_ARRAY(heap, pointer, bitmap_words((heap)->rows->node_count), "a set of objects")

MUST_USE struct error *traced_heap_dominators(struct traced_heap *heap,
                                              const struct dominator_tree **tree);

/* Adds to `totals`, by class index, the extra bytes of the nodes that are in `included` (null: all)
 * and not in `excluded` (null: none). */
void traced_heap_add_extra_bytes(const struct traced_heap *heap, const uint64_t *included,
                                 const uint64_t *excluded, struct total *totals);

/* As engine_shortest_paths fills it. A path that is to be shown comes from path_search.h. */
MUST_USE struct error *traced_heap_paths(struct traced_heap *heap, const uint32_t **previous);

/* Where this run is saving the dominators, works out and saves the paths too: they are what the
 * next run is likely to ask for. */
MUST_USE struct error *traced_heap_complete_index(struct traced_heap *heap);

#define FOR_EACH_NODE(node, heap, set)                                                             \
    for (uint32_t node = (uint32_t)bitmap_next(set, 0, (heap)->rows->node_count);                  \
         node < (heap)->rows->node_count;                                                          \
         node = (uint32_t)bitmap_next(set, node + 1, (heap)->rows->node_count))

/* Appends the first of the nodes that are in both bitmaps, and every `stride`th after it. */
void sample_nodes(const struct traced_heap *heap, const uint64_t *set, const uint64_t *other_set,
                  uint64_t stride, struct node_list *sample);

static inline const struct java_class *node_class(const struct traced_heap *heap, uint32_t node) {
    return heap->classes->items[graph_shape(heap->rows, node)->class_index];
}

static inline uint64_t node_bytes(const struct traced_heap *heap, uint32_t node) {
    return graph_shape(heap->rows, node)->bytes +
           (heap->extra_bytes != NULL ? heap->extra_bytes[node] : 0);
}

static inline uint64_t node_address(const struct traced_heap *heap, uint32_t node) {
    return object_graph_address(heap->graph, node);
}

/* There are graph_degree of them. */
static inline const uint32_t *node_edges(const struct traced_heap *heap, uint32_t node) {
    return &heap->rows->edges[graph_row_start(heap->rows, node)];
}

/* The class that the node is the Class object of, or null. */
const struct java_class *node_mirrored(const struct traced_heap *heap, uint32_t node);

/* For each class, whether it is the class of this name or a subclass. In the heap's arena. */
const bool *traced_heap_subclasses(struct traced_heap *heap, const char *class_name);

/* As source code spells it: "byte[]". */
void class_append_name(const struct java_class *type, struct text *text);

/* Its class, or better: `class shop.Cache`, `java.lang.Thread "main"`. */
void node_append_name(const struct traced_heap *heap, uint32_t node, struct text *text);

#endif
