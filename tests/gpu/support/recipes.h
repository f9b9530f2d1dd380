/* Generated graphs, for the tests and for the programs beside them. A row is a pure function of
 * its node, so a graph of billions of nodes is built on all cores with no memory but its own. */
#ifndef TESTS_GPU_SUPPORT_RECIPES_H
#define TESTS_GPU_SUPPORT_RECIPES_H

#include "gpu/graph_memory.h"

/* Each class has two shapes. */
#define RECIPE_CLASSES 256

struct recipe;

struct generator {
    const struct recipe *recipe;
    uint32_t objects; /* nodes 1 to this */
    uint64_t seed;
};

struct recipe {
    const char *name;
    uint32_t (*degree)(const struct generator *generator, uint32_t node);
    uint32_t (*target)(const struct generator *generator, uint32_t node, uint32_t index);
    uint32_t (*class_index)(const struct generator *generator, uint32_t node); /* null: 0 */
    /* The immediate dominator of an object, worked out by hand; null where there is no formula. */
    uint32_t (*dominator)(const struct generator *generator, uint32_t node);
};

extern const struct recipe singly_linked_list;
extern const struct recipe doubly_linked_list;
extern const struct recipe list_with_garbage_referrers;
extern const struct recipe huge_array;
extern const struct recipe ladder;
extern const struct recipe queue_and_array; /* a linked queue whose items are also in an array */
/* The seed also picks the density, the share of local edges and the number of classes. */
extern const struct recipe random_graph;
/* Hash tables of entries, strings and cross-linked values, a long list, and some garbage. */
extern const struct recipe heap_shaped;

/* Release it with graph_free. */
MUST_USE struct error *generate_graph(const struct generator *generator, struct graph *graph);

/* A well-mixed number from two. */
uint64_t mix(uint64_t left, uint64_t right);

#endif
