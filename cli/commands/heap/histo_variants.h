/* `!histo --retained` and `!histo --diff`. `named` holds the classes to show, or is empty for all.
 */
#ifndef CLI_COMMANDS_HEAP_HISTO_VARIANTS_H
#define CLI_COMMANDS_HEAP_HISTO_VARIANTS_H

#include "cli/query/command.h"
#include "ddr/analysis/objects/histogram.h"

extern const struct schema class_retained_schema;
extern const struct schema class_growth_schema;

MUST_USE struct error *emit_retained_histogram(struct call *call, const struct class_list *named);

/* How this dump differs from the earlier one at `other_path`, for the classes that the arguments
 * match in either. */
MUST_USE struct error *emit_histogram_growth(struct call *call, enum liveness liveness,
                                             const char *other_path);

#endif
