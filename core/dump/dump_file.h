/* A dump's bytes, mapped read-only. A compressed file or a pipe is first unpacked into a sparse
 * private file, so that every reader sees plain bytes. */
#ifndef CORE_DUMP_DUMP_FILE_H
#define CORE_DUMP_DUMP_FILE_H

#include "core/base/notes.h"

struct dump_file {
    char *path;   /* as the user gave it */
    char *member; /* its name in the archive at `path`, or null */
    const uint8_t *bytes;
    uint64_t size;
    uint64_t identity; /* changes when the file does: for caches. 0 for a pipe */
};

/* `path` "-" is standard input. A missing, empty or unreadable file is an error that says so. */
MUST_USE struct error *dump_file_open(const char *path, struct notes *notes,
                                      struct dump_file **file);

/* Which member of a tar or zip archive is wanted. */
struct member_choice {
    const char *name; /* null: the only one that `is_dump` accepts */
    /* Is given a member's first DUMP_START_BYTES, unpacked if the member is compressed. */
    bool (*is_dump)(const struct dump_file *start);
};

/* The same, but an archive stands for one of its members. */
MUST_USE struct error *dump_file_open_member(const char *path, const struct member_choice *choice,
                                             struct notes *notes, struct dump_file **file);

/* The same for a regular file, which is never unpacked. */
MUST_USE struct error *dump_file_map(const char *path, struct dump_file **file);

/* How much of a file's start is enough to tell its kind. */
#define DUMP_START_BYTES 4096

struct dump_start {
    struct dump_file file; /* only `bytes` and `size`, which lead to the array below */
    uint8_t bytes[DUMP_START_BYTES];
};

enum start_kind {
    START_NONE,   /* not a regular file that can be opened */
    START_READ,   /* unpacked, if the file is compressed */
    START_HIDDEN, /* a tar or zip archive, or compressed data that cannot be unpacked */
};

/* The start of what dump_file_open would give, at a cost that does not grow with the file. */
enum start_kind dump_file_peek(const char *path, struct dump_start *start);

/* The first stretch from `offset` on that is no hole. False if there is none. */
bool dump_file_next_data(const struct dump_file *file, uint64_t offset, uint64_t *start,
                         uint64_t *end);

void dump_file_close(struct dump_file *file);

/* An error if the file has shrunk since it was opened, in which case whatever was read from it
 * since the last call is not to be believed. */
MUST_USE struct error *dump_file_check(const struct dump_file *file);

#endif
