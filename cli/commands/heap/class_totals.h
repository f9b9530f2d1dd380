/* Objects and bytes by class, as `!histo` and its relatives yield them. */
#ifndef CLI_COMMANDS_HEAP_CLASS_TOTALS_H
#define CLI_COMMANDS_HEAP_CLASS_TOTALS_H

#include "cli/query/command.h"

extern const struct schema class_total_schema;

/* A record for each class that has objects, most bytes first. `totals` is by class index. */
MUST_USE struct error *emit_class_totals(struct call *call, const struct total *totals);

/* By class index, in the call's arena: whether each of `all` is among the chosen. */
const bool *mark_classes(struct call *call, const struct class_list *all,
                         const struct class_list *chosen);

#endif
