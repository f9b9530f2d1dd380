/* The dump that the command line's tests share: the demo, with a password among its flags and some
 * threads whose names would do harm if they were not kept as text. */
#ifndef TESTS_CLI_SHOP_H
#define TESTS_CLI_SHOP_H

#include "tests/support/dumps.h"

#define MARKUP_THREAD "</script><img src=x onerror=document.title='owned'>"
#define ESCAPING_THREAD "red\033[31m\"\\\n\xe2\x80\xae"
#define SPACED_THREAD "night shift | 2"
#define SHOP_PASSWORD "hunter2"

static inline struct dump shop_dump(void) {
    static struct dump dump;
    if (dump.core == NULL) {
        dump = make_dump("demo", "system",
                         "-Dpassword=" SHOP_PASSWORD
                         " -- %3C/script%3E%3Cimg+src=x+onerror=document.title=%27owned%27%3E"
                         " red%1B%5B31m%22%5C%0A%E2%80%AE night+shift+%7C+2");
    }
    return dump;
}

static inline const char *shop_core(void) {
    return shop_dump().core;
}

#endif
