/* The options that say which instances a command is about. */
#ifndef CLI_COMMANDS_HEAP_INSTANCE_OPTIONS_H
#define CLI_COMMANDS_HEAP_INSTANCE_OPTIONS_H

#include "cli/query/command.h"
#include "ddr/analysis/graph/reach.h"

#define LIVE_OPTION                                                                                \
    { "--live", NULL, "only what a full collection would keep" }
#define STRONG_OPTION                                                                              \
    { "--strong", NULL, "only what is reachable without soft references" }
#define SUBCLASSES_OPTION                                                                          \
    { "--subclasses", NULL, "also subclasses and implementers, as instanceof has it" }

enum liveness chosen_liveness(const struct call *call);

#endif
