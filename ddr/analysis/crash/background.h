/* What the VM's own records add to a verdict on a core. */
#ifndef DDR_ANALYSIS_CRASH_BACKGROUND_H
#define DDR_ANALYSIS_CRASH_BACKGROUND_H

#include "ddr/model/crash.h"

/* Each appends to the unfinished message and signature, and replaces the advice; or does nothing
 * where it does not apply. `vm` may be null. */

/* At an OutOfMemoryError with this reason: whether the heap crept up or spiked. */
void mention_heap_trend(struct vm *vm, const char *reason, struct arena *arena,
                        struct verdict *verdict, struct text *message);

/* At a death in a compiler's thread: the method, and how to exclude it. */
void mention_compilation(struct vm *vm, struct arena *arena, struct verdict *verdict,
                         struct text *message, struct text *signature);

#endif
