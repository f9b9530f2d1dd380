/* The top of the dominator tree, as much of it as is worth showing.
 *
 * The tree records only each node's parent, so a level of children costs one pass over it. A chain
 * of objects of one class, each dominating the next, is one row, whose children are those of all
 * its links. */
#ifndef DDR_ANALYSIS_RETENTION_OUTLINE_H
#define DDR_ANALYSIS_RETENTION_OUTLINE_H

#include "ddr/analysis/retention/traced_heap.h"

struct outline_request {
    uint32_t subject;       /* GRAPH_ROOT for the whole heap */
    uint64_t depth;         /* levels of children, at least 1 */
    uint64_t most_children; /* listed under one row */
    /* A row that retains less is not listed; unless `lists_small` and it is the subject's child,
     * and then its own children are not. */
    uint64_t least_bytes;
    bool lists_small;
};

/* Children of one class; `total.bytes` is what they retain. */
struct class_share {
    const struct java_class *type;
    struct total total;
};

struct outline_children {
    size_t first_row; /* of those that are listed, largest first */
    size_t row_count;
    struct total rest; /* the others; and the same by class, largest first: */
    const struct class_share *shares;
    size_t share_count;
};

struct outline_row {
    uint32_t node;
    uint32_t parent; /* a row's number */
    uint32_t depth;
    uint32_t chain;                          /* how many links it stands for; 1 if it is no chain */
    const struct outline_children *children; /* null unless they were looked for */
};

/* Row 0 is the subject's. */
struct outline VECTOR_OF(struct outline_row);

/* Fills the empty `outline`, which the caller frees with VECTOR_FREE, also after a failure. */
MUST_USE struct error *outline_build(struct traced_heap *heap,
                                     const struct outline_request *request,
                                     struct outline *outline);

/* The node's largest child among those that it refers to itself, or GRAPH_NO_NODE. */
uint32_t heaviest_referent(const struct traced_heap *heap, const struct dominator_tree *tree,
                           uint32_t node);

#endif
