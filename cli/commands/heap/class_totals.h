/* Objects and bytes by class, as `!histo` and its relatives yield them. */
#ifndef CLI_COMMANDS_HEAP_CLASS_TOTALS_H
#define CLI_COMMANDS_HEAP_CLASS_TOTALS_H

#include "cli/query/command.h"

extern const struct schema class_total_schema;
/* The same, where the figures are only upper bounds. */
extern const struct schema class_bound_schema;

/* A record for each class that has objects, most bytes first. `totals` is by class index. */
MUST_USE struct error *emit_class_totals(struct call *call, const struct total *totals);

#endif
