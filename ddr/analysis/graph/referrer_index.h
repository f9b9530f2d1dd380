/* What makes the referrers of a few objects quick to find, for a run that asks again and again. It
 * belongs to the target. Where a part of it cannot be made, the caller does without, and so meets
 * and reports whatever is wrong with the dump. */
#ifndef DDR_ANALYSIS_GRAPH_REFERRER_INDEX_H
#define DDR_ANALYSIS_GRAPH_REFERRER_INDEX_H

#include "ddr/analysis/retention/traced_heap.h"

struct referrer_index;

/* Null for the first few calls, which would not repay building it, or if it cannot be built. */
struct referrer_index *referrer_index_if_due(struct traced_heap *heap);

/* Sets in the bitmap `holders` the objects that refer to `target`, with any strength. */
void referrer_index_mark_holders(const struct referrer_index *index, uint32_t target,
                                 uint64_t *holders);

/* Visits what object_graph_each_reference does, in the same order; but of a long array only the
 * elements that are among `targets`. */
MUST_USE struct error *referrer_index_each_reference(struct referrer_index *index, uint32_t holder,
                                                     const struct node_list *targets,
                                                     reference_visitor *visit, void *context);

#endif
