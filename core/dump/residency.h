/* Which of the dead process's pages had been touched, and so took up memory or swap.
 *
 * A core does not record it. But the kernel leaves a hole in the file for each anonymous page that
 * was never touched (dump_user_range in fs/coredump.c), so in a core that was neither copied nor
 * packed the holes tell. In any other, only the pages that are not all zero are known to be. */
#ifndef CORE_DUMP_RESIDENCY_H
#define CORE_DUMP_RESIDENCY_H

#include "core/base/address_range.h"
#include "core/dump/process.h"

struct residency {
    const struct process *process;
    bool is_exact;                        /* otherwise every count is a lower bound */
    VECTOR(struct address_range) extents; /* the file's offsets between its holes */
};

/* It belongs to the process. */
const struct residency *process_residency(struct process *process);

/* How many of these bytes lie in touched pages. The kernel reads in the whole of a mapped file in
 * order to dump it, so there only pages that are not all zero count. What the core lacks does not.
 */
uint64_t residency_touched(const struct residency *residency, struct address_range range);

#endif
