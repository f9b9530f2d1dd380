/* The dumps of fixtures/retention, which two suites share. */
#ifndef TESTS_SUPPORT_RETENTION_DUMPS_H
#define TESTS_SUPPORT_RETENTION_DUMPS_H

#include "tests/support/dumps.h"

/* Enough for the index to be saved. */
#define GROWN_OBJECTS 220000

static inline struct dump grown_retention_dump(void) {
    return make_dump("retention", "21", format("-XX:+UseG1GC -- %d", GROWN_OBJECTS));
}

#endif
