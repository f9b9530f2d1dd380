#include "core/base/progress.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

static const struct progress_observer *current_observer;
static atomic_bool cancel_requested;
static int phase_holds;
static pthread_mutex_t report_lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    const char *name;
    double started;
    uint64_t total;
    atomic_uint_least64_t done;
} current_phase;

void progress_observe(const struct progress_observer *observer) {
    current_observer = observer;
}

void progress_begin(const char *phase, uint64_t total) {
    if (phase_holds > 0) {
        return;
    }
    progress_end();
    current_phase.name = phase;
    current_phase.started = monotonic_seconds();
    current_phase.total = total;
    current_phase.done = 0;
    progress_advance(0);
}

void progress_end(void) {
    if (current_phase.name != NULL && current_observer != NULL) {
        current_observer->ended(current_phase.name, monotonic_seconds() - current_phase.started);
    }
    current_phase.name = NULL;
}

void progress_hold(bool held) {
    phase_holds += held ? 1 : -1;
}

void progress_advance(uint64_t amount) {
    if (phase_holds > 0 || current_phase.name == NULL || current_observer == NULL) {
        return;
    }
    const uint64_t done = atomic_fetch_add(&current_phase.done, amount) + amount;
    /* A worker never waits for the terminal: if another is reporting, this report is skipped. */
    if (pthread_mutex_trylock(&report_lock) == 0) {
        current_observer->advanced(current_phase.name, done, current_phase.total);
        pthread_mutex_unlock(&report_lock);
    }
}

void progress_set_cancelled(bool cancelled) {
    atomic_store(&cancel_requested, cancelled);
}

bool progress_cancelled(void) {
    return atomic_load_explicit(&cancel_requested, memory_order_relaxed);
}

struct error *progress_check(void) {
    return progress_cancelled() ? error_create(ERROR_CANCELLED, "interrupted") : NULL;
}

double monotonic_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
