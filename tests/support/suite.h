/* Declaring a suite. The linker gathers them, so a new test file needs no entry anywhere else:
 *
 *     SUITE(statics) {
 *         tcase_add_test(tests, floats_print_as_java_does);
 *     }
 */
#ifndef TESTS_SUPPORT_SUITE_H
#define TESTS_SUPPORT_SUITE_H

#include <check.h>

#include "core/base/error.h"

struct suite_entry {
    const char *name;
    const char *file;
    void (*add_tests)(TCase *tests);
};

#define SUITE(name)                                                                                \
    static void add_##name##_tests(TCase *tests);                                                  \
    static const struct suite_entry name##_suite = {#name, __FILE__, add_##name##_tests};          \
    static const struct suite_entry *const name##_suite_entry                                      \
        __attribute__((used, section("inquest_suites"))) = &name##_suite;                          \
    static void add_##name##_tests(TCase *tests)

struct configuration {
    const char *jdk;
    const char *flags;
};

/* Whether this row of a table of JVMs is run. All are, unless INQUEST_FEWER_JVMS asks for only
 * every fourth and the last, as CI does when it repeats the tests under the sanitizers. */
bool jvm_is_chosen(int row, int count);

/* Runs `test` once for each row, with its index in `_i`. */
void add_for_rows(TCase *tests, const TTest *test, int count, bool are_jvms);

#define ADD_FOR_EACH(tests, test, array)                                                           \
    add_for_rows(tests, test, (int)COUNT_OF(array),                                                \
                 _Generic(&(array)[0], const struct configuration *: true, default: false))

/* End the test as skipped, which is counted and shown. The first fails in CI, where only a
 * missing GPU or OpenJ9 may skip a test. */
void skip_test(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((noreturn));
void skip_without_gpu(const char *reason) __attribute__((noreturn));
void skip_without_openj9(const char *reason) __attribute__((noreturn));

/* Around each test: the first claims the dumps that it will ask for, the second deletes its files.
 */
void begin_test(void);
void end_test(void);

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        const struct error *const failure = (call);                                                \
        if (failure != NULL) {                                                                     \
            ck_abort_msg("%s: %s", #call, failure->message);                                       \
        }                                                                                          \
    } while (0)

/* A formatted string that lasts until the test ends. */
const char *format(const char *format, ...) PRINTF_LIKE(1, 2);

/* A path in a folder of this test's own, which is deleted when the test has passed, or else
 * after the run. */
const char *scratch_path(const char *name);

/* The whole file, with a NUL after it. `size` may be null. */
char *read_file(const char *path, size_t *size);
void write_file(const char *path, const void *bytes, size_t size);

/* Keeps a block until the test ends. */
void *keep(void *block);

/* The next number from a seeded generator. */
uint64_t next_random(uint64_t *state);

#endif
