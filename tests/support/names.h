/* Lists of names in records, such as the threads of a deadlock. */
#ifndef TESTS_SUPPORT_NAMES_H
#define TESTS_SUPPORT_NAMES_H

#include "tests/support/run.h"

/* The list in this field, between commas. */
const char *joined(json_t *record, const char *field);

/* The same for a text field of each record. */
const char *each_joined(json_t *records, const char *field);

/* Fails the test unless a record's list is this one. */
json_t *with_names(json_t *records, const char *field, const char *names);

#endif
