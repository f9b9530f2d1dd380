/* Blocks in words, and the signs of their misuse that a verdict can find at once. */
#ifndef DDR_ANALYSIS_NATIVE_BLOCK_MISUSE_H
#define DDR_ANALYSIS_NATIVE_BLOCK_MISUSE_H

#include "core/base/text.h"
#include "core/malloc/native_heap.h"
#include "ddr/analysis/crash/traps.h"

/* "0x40 into a freed block of 5,000 bytes". It quotes nothing of the block's contents. */
void block_append_place(struct block block, uint64_t address, struct text *text);

/* Where the pointer on which an instruction faulted was loaded from, if that is a freed block. It
 * gives up where malloc's heap is too large to walk at once. */
bool find_use_after_free(struct process *process, const struct trap_frame *frame,
                         const struct trap *trap, struct block *block, uint64_t *address);

/* Appends a sentence on the first damage in malloc's heap. False if a quick walk finds none. */
bool append_malloc_damage(struct process *process, struct text *text);

#endif
