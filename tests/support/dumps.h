/* Dumps of real JVMs, made by fixtures/dump.sh on first use and shared by all tests that ask for
 * the same one; and the truth that was recorded beside them. */
#ifndef TESTS_SUPPORT_DUMPS_H
#define TESTS_SUPPORT_DUMPS_H

#include "tests/support/jdks.h"
#include "tests/support/run.h"

struct dump {
    const char *folder; /* read-only: a test that damages a file copies it to scratch_path */
    const char *core;
};

/* `jdk` is "system" or a release, such as "21"; a JDK that is not installed skips the test.
 * `words` are the rest of dump.sh's arguments, between spaces: "-XX:+UseG1GC -- argument". */
struct dump make_dump(const char *fixture, const char *jdk, const char *words);

/* JDK 17, 21, 25 and the newest, each with G1, Parallel and Serial. */
extern const struct configuration main_configurations[12];

/* Skips the test if gdb had to write the core. It puts the notes last, so a cut leaves nothing. */
struct dump require_kernel_core(struct dump dump);

/* A file that was recorded beside the core: "hs_err.log", "histogram.txt", "threads.txt". */
const char *dump_text(struct dump dump, const char *name);

/* What the program reported with Fixture.truth. */
const char *planted(struct dump dump, const char *key);
long long planted_number(struct dump dump, const char *key);

/* A row of jcmd's class histogram; zeros if the class has none. Needs --histogram. */
struct histogram_row {
    long long count;
    long long bytes;
};
struct histogram_row jcmd_histogram_row(struct dump dump, const char *class_name);

/* A file of the sample folder that INQUEST_SAMPLES names. Without one, the test is skipped. */
const char *sample_path(const char *name);

#endif
