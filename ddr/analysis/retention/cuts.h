/* What would be freed if some objects went, or some fields were null: the heap is traced again
 * with those cut out, so the answer is exact for any set. */
#ifndef DDR_ANALYSIS_RETENTION_CUTS_H
#define DDR_ANALYSIS_RETENTION_CUTS_H

#include "ddr/analysis/retention/traced_heap.h"

struct cut_field {
    const struct java_field *field;
    const struct cut_field *earlier;
};

/* Its bitmaps are the heap's scratch. */
struct cut {
    struct traced_heap *heap;
    uint64_t *nodes;
    uint64_t *edges;                 /* null until cut_allow_edges */
    const struct cut_field **fields; /* by class index: those that have been cut */
};

MUST_USE struct error *cut_begin(struct traced_heap *heap, struct cut *cut);

/* Makes room for cutting edges, unless there is some already. */
MUST_USE struct error *cut_allow_edges(struct cut *cut);

/* Cuts every reference to the object at this address. */
MUST_USE struct error *cut_object(struct cut *cut, uint64_t address);

/* Cuts what a user names. CLASS.FIELD is a reference field: a static, or that of every instance,
 * those of subclasses included. Any other word is an object, as for lookup_object. */
MUST_USE struct error *cut_named(struct cut *cut, const char *word);

/* The same, but the word may also name classes, whose instances are then cut. */
MUST_USE struct error *cut_named_or_instances(struct cut *cut, const char *word);

/* Cuts the edges from soft references to their referents. */
MUST_USE struct error *cut_soft_references(struct cut *cut);

/* By class index, in the heap's arena: the reachable objects that the cut frees. */
MUST_USE struct error *cut_freed(const struct cut *cut, const struct total **totals);

/* Objects that live or die together, such as a thread and its frames. */
struct owner_part {
    uint32_t owner;
    uint32_t node;
};

struct owner_part_list VECTOR_OF(struct owner_part);

/* For each owner, what is reachable only from its parts and not by way of another owner's. The cut
 * removes every part, as a node or as an edge of node 0. One trace serves any number of owners.
 * `totals` must be zeroed. */
MUST_USE struct error *cut_freed_by_owner(const struct cut *cut,
                                          const struct owner_part_list *parts,
                                          struct total *totals);

#endif
