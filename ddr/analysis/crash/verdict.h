/* What happened: the kind of death, in which thread, and where. It never waits for the heap. */
#ifndef DDR_ANALYSIS_CRASH_VERDICT_H
#define DDR_ANALYSIS_CRASH_VERDICT_H

#include "ddr/model/crash.h"
#include "ddr/target.h"

/* For a target with a process: the thread that died, or null in a snapshot. It walks no stack. */
MUST_USE struct error *target_crashed_thread(struct target *target, struct notes *notes,
                                             const struct java_thread **thread);

/* Fills the zeroed `verdict`, with its strings in `arena`. */
MUST_USE struct error *target_verdict(struct target *target, struct arena *arena,
                                      struct notes *notes, struct verdict *verdict);

#endif
