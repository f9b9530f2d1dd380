/* The dumps of fixtures/stacks, which several suites share. */
#ifndef TESTS_SUPPORT_STACK_DUMPS_H
#define TESTS_SUPPORT_STACK_DUMPS_H

#include <string.h>

#include "tests/support/dumps.h"

/* Compiles the classes named Hot*, at once, and nothing else. */
#define ONLY_HOT_CLASSES                                                                           \
    "-Xbatch -XX:CompileCommand=quiet -XX:CompileCommand=compileonly,Hot*::* "                     \
    "-XX:+SuppressFatalErrorMessage"

enum {
    SPINNING_THREADS = 24
};

static const struct configuration stack_configurations[] = {
    {"17", "-XX:+UseG1GC"},
    {"21", "-XX:+UseParallelGC -XX:HeapBaseMinAddress=40g"},
    {"25", "-XX:+UseSerialGC"},
    {"8", "-XX:+UseParallelGC"},
    {"11", "-XX:+UseG1GC -XX:-UseCompressedOops"},
    {"17", "-XX:+UseZGC"},
    {"25", "-XX:+UseZGC -XX:+UseCompactObjectHeaders"},
    {"arm64", "-XX:+UseSerialGC"},
    {newest_jdk, "-XX:+UseG1GC"},
};

static inline struct dump stacks_dump(size_t configuration) {
    return make_dump("stacks", stack_configurations[configuration].jdk,
                     format("%s --threads -XX:MaxJavaStackTraceDepth=9999 " ONLY_HOT_CLASSES
                            " -XX:CompileCommand=dontinline,*Spinner*::*"
                            " -XX:CompileCommand=dontinline,Gate::pass -- %d",
                            stack_configurations[configuration].flags, SPINNING_THREADS));
}

#endif
