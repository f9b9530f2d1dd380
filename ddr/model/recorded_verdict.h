/* The verdict on a dump that is no core, and so can only repeat what its writer recorded. */
#ifndef DDR_MODEL_RECORDED_VERDICT_H
#define DDR_MODEL_RECORDED_VERDICT_H

#include "ddr/analysis/crash/verdict.h"

/* As target_verdict, for a target without a process. */
MUST_USE struct error *recorded_verdict(struct target *target, struct arena *arena,
                                        struct notes *notes, struct verdict *verdict);

/* For sources: the signature of a death of this kind at `place`, a method or symbol, or null. */
const char *recorded_signature(struct arena *arena, const char *kind, const char *place);

#endif
