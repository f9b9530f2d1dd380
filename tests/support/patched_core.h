/* A copy of a real core in which a word of the process's memory is different. */
#ifndef TESTS_SUPPORT_PATCHED_CORE_H
#define TESTS_SUPPORT_PATCHED_CORE_H

#include "tests/support/suite.h"

/* The path of a sparse copy, in the test's scratch folder. */
const char *copy_core(const char *core);

/* Changes the copy, and returns the word that was there. */
uint64_t patch_word(const char *copy, uint64_t address, uint64_t word);

#endif
