/* What a verdict can say of memory outside the Java heap. Neither walks the heap. */
#ifndef DDR_ANALYSIS_CRASH_MEMORY_CAUSES_H
#define DDR_ANALYSIS_CRASH_MEMORY_CAUSES_H

#include "ddr/model/crash.h"
#include "ddr/target.h"

/* If the verdict's fault address lay in a buffer that was closed, appends that to `message`, which
 * has just named the address, and replaces the advice. */
void explain_closed_buffer(struct target *target, struct verdict *verdict, struct arena *arena,
                           struct text *message);

/* The advice for an OutOfMemoryError with this message. */
const char *advise_on_java_memory(struct target *target, const char *reason, struct arena *arena);

#endif
