/* How long before the dump something happened, from the time stamps that libraries keep. One dump
 * shows a stalled server and a busy one alike, except for these. */
#ifndef DDR_ANALYSIS_WAITS_AGES_H
#define DDR_ANALYSIS_WAITS_AGES_H

#include "ddr/analysis/waits/probe.h"
#include "ddr/model/history.h"

/* `{0}` says nothing. */
struct age {
    double seconds;
    bool is_exact; /* to a quarter of a second; otherwise `seconds` is a lower bound */
};

/* Paths to a time stamp, on each clock that some version of a library uses. Any may be null. */
struct stamp_rule {
    const char *milliseconds; /* System.currentTimeMillis */
    const char *nanoseconds;  /* System.nanoTime */
    const char *instant;      /* a java.time.Instant */
};

struct age age_of_stamp(const struct probe *probe, const struct vm_lifetime *lifetime,
                        uint64_t object, const struct stamp_rule *rule);

/* For a value of System.nanoTime; 0 is none. */
struct age age_of_timer_value(const struct vm_lifetime *lifetime, int64_t nanoseconds);

/* The age of the later of two events, and of the earlier. */
struct age age_younger(struct age first, struct age second);
struct age age_older(struct age first, struct age second);

#endif
