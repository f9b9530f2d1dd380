/* When a VM started and ended, in words. */
#ifndef DDR_ANALYSIS_HISTORY_LIFETIME_H
#define DDR_ANALYSIS_HISTORY_LIFETIME_H

#include "ddr/target.h"

/* Visits "started", "uptime" and "time_of_death", each with its bounds or with why it is unknown.
 * Nothing for a source that never knows them. */
MUST_USE struct error *target_each_time(struct target *target, struct arena *arena,
                                        fact_visitor *visit, void *context);

#endif
