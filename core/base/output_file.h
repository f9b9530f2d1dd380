/* Writing a file so that a failure loses nothing and nobody else can read it: the bytes go to an
 * owner-only file beside the destination, which replaces the destination only when whole. */
#ifndef CORE_BASE_OUTPUT_FILE_H
#define CORE_BASE_OUTPUT_FILE_H

#include <stdio.h>

#include "core/base/error.h"

struct output_file {
    FILE *stream;
    char *path;
    struct partial_file *partial; /* null for a device or a pipe, which is written directly */
};

/* Names a file that no output may ever replace or extend: every dump that is opened. */
void output_file_protect(const char *path);

enum output_manner {
    OUTPUT_REPLACES,
    OUTPUT_EXTENDS,
};

/* Gives the test for dumps that nobody has opened, which this layer cannot recognise. */
void output_file_set_guard(bool (*forbids)(const char *path, enum output_manner manner));

/* An error if `path`, under whatever name, is a protected file or one that the guard forbids, or if
 * an output that is still open is going to replace it. */
MUST_USE struct error *output_file_check(const char *path, enum output_manner manner);

MUST_USE struct error *output_file_open(const char *path, struct output_file *file);

/* Puts the file in place if `outcome` is null, every write succeeded and the destination has not
 * become protected meanwhile; otherwise removes it. Returns `outcome`, or else its own failure. */
MUST_USE struct error *output_file_finish(struct output_file *file, struct error *outcome);

/* Removes the unfinished files, for a process that is about to die. Safe in a signal handler. */
void output_file_abandon_all(void);

/* Makes the missing folders above `file`, owner-only. A failure shows when the file is opened. */
void make_parent_folders(const char *file);

/* Where large temporary files go: TMPDIR, or else /var/tmp, since /tmp is often memory itself. */
const char *scratch_folder(void);

/* Opens an owner-only file there that has no name, and so is gone once it is closed. */
MUST_USE struct error *scratch_file_open(const char *folder, int *descriptor);

#endif
