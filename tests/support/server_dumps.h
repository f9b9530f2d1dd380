/* The dumps of real servers that suites share, since each takes a few seconds to make. */
#ifndef TESTS_SUPPORT_SERVER_DUMPS_H
#define TESTS_SUPPORT_SERVER_DUMPS_H

#include "tests/support/dumps.h"

static inline struct dump tomcat_dump(const char *scene) {
    return make_dump("tomcat", "21", format("--kill ABRT -- %s", scene));
}

static inline struct dump hung_tomcat_dump(void) {
    return tomcat_dump("redeploy exhausted upgrade starvation");
}

static inline struct dump hung_jetty_dump(void) {
    return make_dump("jetty", "17", "--kill ABRT -- exhausted");
}

#endif
