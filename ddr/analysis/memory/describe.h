/* Asking the describers of ddr/model/describer.h what a word is. */
#ifndef DDR_ANALYSIS_MEMORY_DESCRIBE_H
#define DDR_ANALYSIS_MEMORY_DESCRIBE_H

#include "ddr/model/describer.h"
#include "ddr/target.h"

/* Fills the zeroed `description`, whose text the caller frees. False if `word` points at nothing
 * that we know. Only with `may_search` will it search a whole heap, as ZGC's needs. */
bool target_describe(struct target *target, uint64_t word, bool may_search,
                     struct description *description);

/* Appends it as prose, with the command that opens it where there is one. */
void description_append(const struct description *description, struct text *text);

/* Both steps in one, without and with `may_search`. False appends nothing. */
bool describe_word(struct target *target, uint64_t word, struct text *text);
bool describe_word_fully(struct target *target, uint64_t word, struct text *text);

#endif
