/* What the search for native suspects hands to the code that puts them into words. */
#ifndef DDR_ANALYSIS_NATIVE_NATIVE_GROUPS_H
#define DDR_ANALYSIS_NATIVE_NATIVE_GROUPS_H

#include "ddr/analysis/native/native_graph_state.h"
#include "ddr/analysis/native/native_leaks.h"

/* What the members of a group have in common. A block goes to the first that makes a large group.
 */
enum likeness {
    LIKE_ORIGIN, /* Java owners of one class, under one static or one kind of root */
    LIKE_CLASS,
    LIKE_VARIABLE,
    LIKE_LIBRARY,
    LIKE_VTABLE,
    LIKE_TEXT,
    LIKE_SIZE,
    LIKE_LOST,
    LIKE_UNSURE,
    LIKENESS_COUNT
};

struct native_group {
    enum likeness likeness;
    uint64_t bytes;
    uint64_t blocks;
    uint64_t owners;
    uint32_t node; /* the largest member; of lost blocks, a typical one that leads */
    uint64_t largest;
    uint64_t smallest; /* of the lost blocks that lead */
    /* Other Java objects that point into the memory: one of the commonest class, and a count. */
    uint32_t user;
    uint64_t users;
};

struct native_search {
    struct traced_heap *heap;
    const struct native_graph *graph;
    const uint32_t *previous; /* paths to the Java owners */
    uint32_t *origins;        /* by Java node, once asked for */
};

/* Where a person starts to look for what keeps a reachable object: the value of the last static on
 * its path, or else its root. */
uint32_t origin_of(const struct native_search *search, uint32_t object);

/* Copies the text that a block begins with, if it does: at most `size` - 1 bytes and a NUL. */
bool block_text(const struct native_graph *graph, uint32_t node, char *text, size_t size);

/* The vtable that a block's first word points at, or 0. Unless `name` is null, appends the class.
 */
uint64_t block_vtable(const struct native_graph *graph, uint32_t node, struct text *name);

MUST_USE struct error *describe_native_group(const struct native_search *search,
                                             const struct native_group *group,
                                             struct native_suspect *suspect);

#endif
