/* Who refers to given objects. The graph has no reverse edges, so this is one pass over it,
 * until a run has asked often enough to repay an index. */
#ifndef DDR_ANALYSIS_GRAPH_REFERRERS_H
#define DDR_ANALYSIS_GRAPH_REFERRERS_H

#include "ddr/analysis/retention/traced_heap.h"

typedef struct error *referrer_visitor(void *context, uint32_t holder,
                                       const struct java_reference *reference);

/* Visits every reference, of any strength, from an object to a node of the bitmap `targets`, in
 * the order of the holders' addresses. Roots are not among them. */
MUST_USE struct error *each_referrer(struct traced_heap *heap, const uint64_t *targets,
                                     referrer_visitor *visit, void *context);

#endif
