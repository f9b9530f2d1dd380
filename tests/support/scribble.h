/* Hostile bytes: seeded damage to copies of a real dump, with every command run on each copy. */
#ifndef TESTS_SUPPORT_SCRIBBLE_H
#define TESTS_SUPPORT_SCRIBBLE_H

#include "tests/support/run.h"

struct file_range {
    uint64_t start;
    uint64_t end;
};

struct scribbling {
    const char *dump;    /* a file, or a folder */
    const char *file;    /* the one to damage in a folder */
    const char *options; /* more words for the program, quoted for the shell; or null */
    /* What commands get for CLASS, for OBJ or PATH, and for ADDRESS. Each has a default. */
    const char *class_name;
    const char *object;
    const char *address;
    uint64_t seed;
    uint32_t scribbled_copies;
    uint32_t scribbles; /* on each of those */
    uint32_t cut_copies;
    /* Where scribbles go, each range as often as any other. With none, anywhere. They seek out
     * bytes that are not zero, since most of a core is. */
    const struct file_range *ranges;
    size_t range_count;
};

/* Runs every command that `!help` lists, alone and with each of its flags, as text and as JSON in
 * turn. Fails the test on a crash, a sanitizer's finding, a hang or runaway memory, and then keeps
 * the damaged copy in TMPDIR and says how to repeat the run. */
void scribble_and_run(const struct scribbling *scribbling);

#endif
