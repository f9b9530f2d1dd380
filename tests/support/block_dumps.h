/* The dumps of fixtures/blocks, which two suites share. */
#ifndef TESTS_SUPPORT_BLOCK_DUMPS_H
#define TESTS_SUPPORT_BLOCK_DUMPS_H

#include "tests/support/dumps.h"

/* The newest JDK brings the glibc of Debian unstable, and 8-el7 glibc 2.17. */
static const struct configuration block_configurations[] = {
    {"8", "-XX:+UseParallelGC"},
    {"17", "-XX:+UseSerialGC --add-opens=java.base/java.nio=ALL-UNNAMED"},
    {"25", "-XX:+UseG1GC -XX:NativeMemoryTracking=summary"},
    {newest_jdk, "-XX:+UseG1GC"},
    {"arm64", "-XX:+UseSerialGC"},
    {"8-el7", "-XX:+UseSerialGC"},
};

/* With no compiler, no other thread allocates while the fixture takes its figures. */
static inline struct dump leaking_dump(int configuration) {
    return make_dump(
        "blocks", block_configurations[configuration].jdk,
        format("-Xint -Xmn24m %s -- leaks", block_configurations[configuration].flags));
}

#endif
