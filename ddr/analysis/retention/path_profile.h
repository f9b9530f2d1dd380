/* The reachable heaps of two dumps, summed by path from a GC root. Addresses move between dumps and
 * paths mostly do not, so a path is a holder's name: `static shop.Cache.entries (HashMap) ->
 * table`.
 *
 * A path leaves out what varies: array indexes, the digits in a thread's name, which frame holds a
 * local, and the links of a chain of one class. A static begins a path of its own, whatever keeps
 * its class alive. Each object is counted under one path, so the rows partition the heap. In the
 * later dump that is a path that the earlier one had, wherever one leads to the object: a further
 * reference to an old cache must not look like a new cache. */
#ifndef DDR_ANALYSIS_RETENTION_PATH_PROFILE_H
#define DDR_ANALYSIS_RETENTION_PATH_PROFILE_H

#include "ddr/analysis/retention/traced_heap.h"

enum dump_side {
    SIDE_EARLIER,
    SIDE_LATER,
};

struct path_measure {
    uint64_t objects;
    uint64_t own_bytes; /* of those, and of the objects that lie too deep for rows of their own */
    uint64_t bytes;     /* the same, with the rows below */
    uint64_t retained;  /* the sum of what the objects dominate */
    uint64_t entries;   /* if they are collections; PATH_UNKNOWN_ENTRIES if one cannot be read */
    uint64_t largest;   /* the address of the object that retains most, */
    uint64_t largest_retained;
};

#define PATH_UNKNOWN_ENTRIES UINT64_MAX

struct path_class {
    const char *name;     /* as Class.getName() spells it, without a hidden class's address */
    const char *spelling; /* as source code does */
    uint64_t hash;
    bool is_collection;
    bool is_part; /* an object array, or the node of a collection */
    bool is_instance;
};

struct path_row {
    struct path_row *parent;       /* null for the top row, which stands for the roots */
    const struct path_class *type; /* null for the top row */
    const char *via;
    uint32_t number; /* its place among the rows, which is after its parent's */
    uint32_t depth;
    bool is_vm_own; /* the path has a root or a step of the VM's, which kinds of dump record
                       differently */
    bool is_cut;    /* something below it got no row */
    struct path_measure sides[2];
};

/* Begin with `{.has_names = ...}`: false if either dump lacks the names of fields, and then paths
 * are of classes alone. It outlives both dumps. */
struct path_profile {
    bool has_names;
    VECTOR(struct path_row *) rows;
    struct address_map children; /* by a hash of the parent, the step and the class */
    struct arena arena;
};

/* Whose bytes are summed: the objects' own, or the native memory that they own. */
struct path_weights {
    const uint64_t *own;      /* by node; null for the shallow sizes */
    const uint64_t *retained; /* by node: the sum of those over what it dominates */
};

/* The earlier side comes first. */
MUST_USE struct error *path_profile_add(struct path_profile *profile, enum dump_side side,
                                        struct traced_heap *heap, struct path_weights weights);
void path_profile_free(struct path_profile *profile);

/* As path_append_text spells a path. It quotes no value but the name of a thread. */
void path_row_append_text(const struct path_row *row, struct text *text);

#endif
