/* The verdict on a dump that is no core, and so can only repeat what its writer recorded. */
#ifndef DDR_ANALYSIS_CRASH_RECORDED_VERDICT_H
#define DDR_ANALYSIS_CRASH_RECORDED_VERDICT_H

#include "ddr/analysis/crash/verdict.h"

/* As target_verdict, for a target without a process. */
MUST_USE struct error *recorded_verdict(struct target *target, struct arena *arena,
                                        struct notes *notes, struct verdict *verdict);

#endif
