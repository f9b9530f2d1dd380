/* Comparing inquest's answers with the truth that was recorded beside a dump. */
#ifndef TESTS_SUPPORT_TRUTH_H
#define TESTS_SUPPORT_TRUTH_H

#include "tests/support/dumps.h"

/* 0 for a class that has no row. */
long long count_in(json_t *histogram, const char *class_name);

/* Every count that the program reported as live.CLASS must be the histogram's. */
void assert_planted_counts(struct dump dump, json_t *histogram);

/* The same for a program that may report fewer classes than fixtures/roots. */
void assert_planted_counts_of(struct dump dump, json_t *histogram, int least_classes);

bool is_java(json_t *frame);

/* The Java frames among these, none approximate, a line each as a thread dump spells them. */
const char *java_frames_of(json_t *frames);

/* Fails unless every resting thread's Java frames are those that jcmd printed. Returns how many
 * threads had any. Needs --threads. */
size_t compare_with_thread_dump(struct dump dump);

#endif
