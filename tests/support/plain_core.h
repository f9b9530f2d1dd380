/* A small core of a program that is no JVM, in the test's own folder, for it to change at will. */
#ifndef TESTS_SUPPORT_PLAIN_CORE_H
#define TESTS_SUPPORT_PLAIN_CORE_H

#include "tests/support/run.h"

struct plain_core {
    const char *program;
    const char *core;
};

/* Compiles fixtures/plain with these further flags, and has gdb dump it where it dies. */
struct plain_core make_plain_core(const char *flags, const char *argument);

/* Compiles it over `program` again. */
void compile_plain(const char *program, const char *flags);

#endif
