/* Where output goes: standard output, a file that is replaced or extended, or a shell command. */
#ifndef CLI_DESTINATION_H
#define CLI_DESTINATION_H

#include "core/base/notes.h"
#include "core/base/output_file.h"

enum destination_kind {
    DESTINATION_STANDARD,
    DESTINATION_REPLACED_FILE,
    DESTINATION_EXTENDED_FILE,
    DESTINATION_SHELL,
};

struct destination {
    enum destination_kind kind;
    const char *name; /* the path, or the shell command */
    FILE *stream;
    struct output_file replacement;
};

/* Whether writing to `path` twice keeps only the second: not so for a device, a pipe, or the file
 * behind standard output or standard error. */
bool destination_would_replace(const char *path);

/* Set `kind` and `name` first. */
MUST_USE struct error *destination_open(struct destination *destination);

/* A replaced file keeps its old content unless `outcome` is null. `write_errno` is that of a write
 * that failed, or 0. Returns `outcome`, or else the destination's own failure. */
MUST_USE struct error *destination_close(struct destination *destination, int write_errno,
                                         struct notes *notes, struct error *outcome);

#endif
