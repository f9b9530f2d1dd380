/* Writing a file so that a failure loses nothing and nobody else can read it: the bytes go to an
 * owner-only file beside the destination, which replaces the destination only when whole. */
#ifndef CORE_BASE_OUTPUT_FILE_H
#define CORE_BASE_OUTPUT_FILE_H

#include <stdio.h>

#include "core/base/error.h"

struct output_file {
    FILE *stream;
    char *path;
    char *temporary_path; /* null for a device or a pipe, which is written directly */
};

/* Names a file that no output may ever replace or extend: every dump that is opened. */
void output_file_protect(const char *path);

/* An error if `path` is a protected file, under whatever name. */
MUST_USE struct error *output_file_check(const char *path);

MUST_USE struct error *output_file_open(const char *path, struct output_file *file);

/* Puts the file in place if `outcome` is null and every write succeeded; otherwise removes it.
 * Returns `outcome`, or else its own failure. */
MUST_USE struct error *output_file_finish(struct output_file *file, struct error *outcome);

/* Makes the missing folders above `file`, owner-only. A failure shows when the file is opened. */
void make_parent_folders(const char *file);

/* Where large temporary files go: TMPDIR, or else /var/tmp, since /tmp is often memory itself. */
const char *scratch_folder(void);

/* Opens an owner-only file there that has no name, and so is gone once it is closed. */
MUST_USE struct error *scratch_file_open(const char *folder, int *descriptor);

#endif
