/* The native side of !leaks. */
#ifndef CLI_COMMANDS_RETENTION_NATIVE_LEAKS_H
#define CLI_COMMANDS_RETENTION_NATIVE_LEAKS_H

#include "cli/commands/retention/retention.h"

extern const struct schema native_suspect_schema;

/* !leaks --native */
MUST_USE struct error *run_native_leaks(struct call *call);

/* Warns if malloc has more than the `reachable_bytes` of the heap. */
void point_to_native_leaks(struct call *call, uint64_t reachable_bytes);

#endif
