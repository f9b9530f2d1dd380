/* Proves from the dominator tree that a cut frees an object, at a small part of a trace's cost. */
#ifndef DDR_ANALYSIS_RETENTION_SOLE_WAY_H
#define DDR_ANALYSIS_RETENTION_SOLE_WAY_H

#include "ddr/analysis/retention/cuts.h"

/* Whether `gate` dominates `node`, and every edge into `gate` is cut, or comes from what `gate`
 * dominates or from outside the bitmap `alive`. False proves nothing: only a trace can tell then.
 */
MUST_USE struct error *cut_closes_sole_way(const struct cut *cut, const uint64_t *alive,
                                           uint32_t gate, uint32_t node, bool *is_closed);

#endif
