/* Marking a heap directly, against its graph. */
#ifndef TESTS_SUPPORT_MARKING_H
#define TESTS_SUPPORT_MARKING_H

#include "tests/support/run.h"

/* Fails the test unless `!reach` and `!histo --live` give the graph's records, notes and exit
 * status. Returns whether they did so without building one. */
bool check_marking(const char *core);

#endif
