/* One run of the program: the open dump, running lines against it, and how each of them ended. */
#ifndef CLI_SESSION_H
#define CLI_SESSION_H

#include "cli/options.h"

enum exit_status {
    EXIT_COMPLETE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_PARTIAL = 3,
};

struct session {
    const struct options *options;
    const char *dump;      /* as the user named it; or null */
    struct target *target; /* null unless that dump is open */
    bool at_prompt;
    bool quit;        /* no more lines for this dump */
    bool stopped;     /* nor any for another: Ctrl-C, or --fail-fast */
    bool output_lost; /* standard output takes no more, so only lines that write files are run */
    const char *output_name; /* what "{dump}" stands for in a file's name */
    struct arena arena;      /* lasts until the dump is closed */
    enum exit_status status;
};

/* False, once the failure has been reported, if the dump does not open. `companion` may be null. */
bool session_open(struct session *session, const char *dump, const char *companion);
void session_close(struct session *session);

/* Runs a line, shows its records and reports how it ended. `origin`, such as "script:3", goes
 * before an error's message, and may be null. */
void session_run(struct session *session, const char *text, const char *origin);

/* Ends a command: a status record or messages, and its share in the exit status. Frees `error`.
 * `command` and `notes` may be null. */
void session_conclude(struct session *session, const char *command, const struct notes *notes,
                      struct error *error);

#endif
