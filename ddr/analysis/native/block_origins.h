/* The used blocks that no live Java object holds, summed under names that last from one run of a
 * program to the next: a library's variable, the VM, garbage, or nothing. */
#ifndef DDR_ANALYSIS_NATIVE_BLOCK_ORIGINS_H
#define DDR_ANALYSIS_NATIVE_BLOCK_ORIGINS_H

#include "ddr/target.h"

/* `origin` lasts for the visit, and quotes nothing of the blocks. One may be visited several times.
 */
typedef void origin_visitor(void *context, const char *origin, struct total total);

MUST_USE struct error *each_block_origin(struct target *target, origin_visitor *visit,
                                         void *context, struct notes *notes);

#endif
