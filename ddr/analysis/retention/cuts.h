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
    uint64_t *edges;                 /* null until a field is cut */
    const struct cut_field **fields; /* by class index: those that have been cut */
};

MUST_USE struct error *cut_begin(struct traced_heap *heap, struct cut *cut);

/* Cuts the reference field `name` of the classes: a static, or that of every instance, those of
 * subclasses included. `*found` says whether any of the classes has a field of that name. */
MUST_USE struct error *cut_field(struct cut *cut, const struct class_list *classes,
                                 const char *name, bool *found);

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
