/* How long work tells the user where it is, is timed, and learns that it should stop. */
#ifndef CORE_BASE_PROGRESS_H
#define CORE_BASE_PROGRESS_H

#include "core/base/error.h"

struct progress_observer {
    /* Called from any thread, one call at a time. `total` is 0 where it is not known. */
    void (*advanced)(const char *phase, uint64_t done, uint64_t total);
    void (*ended)(const char *phase, double seconds);
};

void progress_observe(const struct progress_observer *observer);

/* Phases follow one another on the main thread; beginning one ends the one before.
 * `phase` is a literal, such as "finding objects". */
void progress_begin(const char *phase, uint64_t total);
void progress_end(void);

/* While held, the current phase stands still and takes in any that begin. Holds nest. Main thread
 * only. */
void progress_hold(bool held);

/* Any thread may call it, a few thousand times a second at most. */
void progress_advance(uint64_t amount);

/* Safe in a signal handler. */
void progress_set_cancelled(bool cancelled);
bool progress_cancelled(void);

/* ERROR_CANCELLED if the user has asked to stop. */
MUST_USE struct error *progress_check(void);

/* Seconds on a clock that never steps back. */
double monotonic_seconds(void);

#endif
