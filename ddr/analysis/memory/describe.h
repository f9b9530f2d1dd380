/* Saying what a word is. One ordered list of describers serves registers, stack slots,
 * disassembly and `!whatis`. */
#ifndef DDR_ANALYSIS_MEMORY_DESCRIBE_H
#define DDR_ANALYSIS_MEMORY_DESCRIBE_H

#include "ddr/target.h"

/* Appends what `word` points at, with the command that opens it where there is one. False, with
 * nothing appended, if it points at nothing that we know. It never walks the whole heap. */
bool describe_word(struct target *target, uint64_t word, struct text *description);

/* The same, but to name the object around an address it will search ZGC's whole heap. */
bool describe_word_fully(struct target *target, uint64_t word, struct text *description);

#endif
