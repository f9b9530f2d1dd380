/* The JDKs of fixtures/jdks.txt. A test whose answer depends on the JDK runs on those that the list
 * tests broadly, or has a row for newest_jdk, so that a JDK which joins the list is tested at once.
 */
#ifndef TESTS_SUPPORT_JDKS_H
#define TESTS_SUPPORT_JDKS_H

#include "tests/support/suite.h"

/* The name of the listed JDK with the highest release. It is an array, filled before main, so that
 * static tables of configurations can hold it. */
extern char newest_jdk[16];

struct jdk {
    char name[16];
    int release;
    bool is_broad;
    bool is_emulated;
};

/* In the list's order. Null past its end. */
const struct jdk *listed_jdk(int index);

/* Its home. One that is not installed, and cannot be, skips the test. */
const char *require_jdk(const char *name);

/* The names of the broadly tested ones. */
const char *broad_jdk(int index);
int broad_jdk_count(void);

/* Runs `test` once for each of those, which is broad_jdk(_i). */
#define ADD_FOR_EACH_JDK(tests, test) add_for_rows(tests, test, broad_jdk_count(), true)

#endif
