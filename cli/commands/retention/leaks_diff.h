/* !leaks --diff EARLIER. */
#ifndef CLI_COMMANDS_RETENTION_LEAKS_DIFF_H
#define CLI_COMMANDS_RETENTION_LEAKS_DIFF_H

#include "cli/query/command.h"

extern const struct schema holder_growth_schema;

MUST_USE struct error *run_leaks_diff(struct call *call);

#endif
