/* Running the real program as its user would, and reading what it printed. Everything returned
 * lasts until the test ends. */
#ifndef TESTS_SUPPORT_RUN_H
#define TESTS_SUPPORT_RUN_H

#include <jansson.h>

#include "tests/support/suite.h"

struct outcome {
    int status; /* the exit status, or 128 and the signal */
    const char *output;
    const char *errors;
    json_t *records; /* with --json: an array of every line, status lines included */
};

/* `arguments` ends with null. `input` is standard input, or null for none. */
struct outcome run_program(const char *const *arguments, const char *input);
#define RUN(...) run_program((const char *const[]){__VA_ARGS__, NULL}, NULL)

/* A shell command, which finds the program in $INQUEST. */
struct outcome run_shell(const char *format, ...) PRINTF_LIKE(1, 2);

/* Fails the test if the program crashes or a sanitizer objects, whatever else is expected. */
struct outcome run_inquest(const char *const *arguments, const char *input);
#define INQUEST(...) run_inquest((const char *const[]){__VA_ARGS__, NULL}, NULL)

/* The records of one line, without its status. Fails the test unless the exit status is 0. */
json_t *ask(const char *dump, const char *format, ...) PRINTF_LIKE(2, 3);

json_t *records_of_type(json_t *records, const char *type);

/* The records whose text field `name` equals `value`, in their order. */
json_t *records_with(json_t *records, const char *name, const char *value);

/* The first record whose text field `name` equals `value`; find_record may give null. */
json_t *find_record(json_t *records, const char *name, const char *value);
json_t *require_record(json_t *records, const char *name, const char *value);
json_t *only_record(json_t *records);

/* Each fails the test unless the field is there and of that kind. */
const char *text_of(json_t *record, const char *name);
long long number_of(json_t *record, const char *name);
uint64_t address_of(json_t *record, const char *name);
bool boolean_of(json_t *record, const char *name);

#define assert_status(result, expected)                                                            \
    do {                                                                                           \
        const struct outcome checked_outcome = (result);                                           \
        ck_assert_msg(checked_outcome.status == (expected),                                        \
                      "exit status %d, not %d:\n%.2000s\n%.2000s", checked_outcome.status,         \
                      (expected), checked_outcome.errors, checked_outcome.output);                 \
    } while (0)

#define assert_contains(text, part)                                                                \
    ck_assert_msg(strstr(text, part) != NULL, "\"%s\" is not in:\n%.4000s", part, text)

#define assert_lacks(text, part)                                                                   \
    ck_assert_msg(strstr(text, part) == NULL, "\"%s\" is in:\n%.4000s", part, text)

#endif
