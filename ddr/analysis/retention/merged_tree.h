/* A tree of objects, merged: objects share a row if they are of one group and their parents share
 * a row. An object under a parent of its own group stays in the parent's row, which folds chains.
 * It serves the dominator tree and the tree of shortest paths alike. */
#ifndef DDR_ANALYSIS_RETENTION_MERGED_TREE_H
#define DDR_ANALYSIS_RETENTION_MERGED_TREE_H

#include "core/base/address_map.h"
#include "ddr/analysis/retention/traced_heap.h"

enum grouping {
    GROUPING_CLASS, /* where each Class object is a group of its own */
    GROUPING_PACKAGE,
    GROUPING_LOADER,
};

struct merged_row {
    struct merged_row *parent;
    struct merged_row *first_child; /* largest first, once the tree is finished */
    struct merged_row *next_sibling;
    uint32_t number;
    uint32_t group;
    uint32_t depth;
    uint32_t sample;  /* the first node that was put here */
    uint64_t objects; /* whose parents are in the row above */
    uint64_t folded;  /* whose parents are in this row */
    uint64_t weight;  /* what was added to its own objects, and to those too deep for a row */
    uint64_t total;   /* the same, with the rows below */
};

struct merged_tree {
    struct traced_heap *heap;
    const uint32_t *parents;
    enum grouping grouping;
    uint64_t most_depth;
    VECTOR(struct merged_row *) rows; /* the first is the top node's */
    struct address_map children;      /* by parent row and group */
    struct address_map loaders;       /* for each, one of its classes */
    const bool *is_loader;
    uint32_t *class_groups;
    uint32_t *places; /* by node */
    uint32_t *stack;
};

/* Merges what lies under `top`. The tree must be closed, also after a failure. */
MUST_USE struct error *merged_tree_open(struct merged_tree *tree, struct traced_heap *heap,
                                        const uint32_t *parents, uint32_t top,
                                        enum grouping grouping, uint64_t most_depth);
void merged_tree_close(struct merged_tree *tree);

/* Makes rows for `node` and its ancestors. Gives the row that got the weight, or null if the
 * node does not lie under the top. */
const struct merged_row *merged_tree_add(struct merged_tree *tree, uint32_t node, uint64_t weight);

/* Sums and orders the rows. */
void merged_tree_finish(struct merged_tree *tree);

/* The row after this one and all that lie under it, or null. */
const struct merged_row *merged_row_after(const struct merged_row *row);

/* The name of the row's class, package or loader. */
void merged_row_append_name(const struct merged_tree *tree, const struct merged_row *row,
                            struct text *text);

#endif
