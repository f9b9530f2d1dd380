#include "cli/query/command.h"

static struct error *run_quit(struct call *call) {
    call_quit(call);
    return NULL;
}

COMMAND(quit, .name = "quit", .aliases = "quit,exit,q,!exit,!q", .group = GROUP_PROMPT,
        .summary = "Leave the prompt, or end a script's work on this dump", .example = "!quit",
        .run = run_quit);
