/* What a core lacks, and which commands suffer for it. */
#ifndef DDR_ANALYSIS_CRASH_LOSSES_H
#define DDR_ANALYSIS_CRASH_LOSSES_H

#include "ddr/target.h"

/* The strings last for the visit. */
typedef struct error *loss_visitor(void *context, const char *loss, const char *consequence);

/* Gravest first. Visits nothing for a whole core whose files are here, or a dump that is no core.
 */
MUST_USE struct error *target_each_loss(struct target *target, loss_visitor *visit, void *context);

#endif
