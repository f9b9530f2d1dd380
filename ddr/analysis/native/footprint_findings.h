/* What in a footprint looks wrong. For footprint.c. */
#ifndef DDR_ANALYSIS_NATIVE_FOOTPRINT_FINDINGS_H
#define DDR_ANALYSIS_NATIVE_FOOTPRINT_FINDINGS_H

#include "ddr/analysis/native/footprint.h"

/* Sets the `finding` and `next` of the rows that have one. */
MUST_USE struct error *footprint_add_findings(struct target *target, struct footprint *footprint);

#endif
