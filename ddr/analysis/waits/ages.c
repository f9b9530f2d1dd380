#include "ddr/analysis/waits/ages.h"

/* The VM copies its clock only now and then, so a stamp may lie a little after its uptime. */
static struct age age_since_start(const struct vm_lifetime *lifetime, double seconds) {
    if (seconds < 0) {
        return (struct age){0};
    }
    const double now =
        lifetime->uptime > lifetime->last_tick ? lifetime->uptime : lifetime->last_tick;
    return (struct age){now > seconds ? now - seconds : 0,
                        lifetime->is_exact || lifetime->last_tick > 0};
}

static struct age age_of_date(const struct vm_lifetime *lifetime, double seconds) {
    return lifetime->started > 0
               ? age_since_start(lifetime, seconds - (double)lifetime->started / 1e3)
               : (struct age){0};
}

struct age age_of_timer_value(const struct vm_lifetime *lifetime, int64_t nanoseconds) {
    return lifetime->timer_origin != 0 && nanoseconds != 0
               ? age_since_start(lifetime,
                                 ((double)nanoseconds - (double)lifetime->timer_origin) / 1e9)
               : (struct age){0};
}

struct age age_of_stamp(const struct probe *probe, const struct vm_lifetime *lifetime,
                        uint64_t object, const struct stamp_rule *rule) {
    int64_t stamp = 0;
    int64_t fraction = 0;
    if (rule->milliseconds != NULL && probe_number(probe, object, rule->milliseconds, &stamp)) {
        return age_of_date(lifetime, (double)stamp / 1e3);
    }
    if (rule->nanoseconds != NULL && probe_number(probe, object, rule->nanoseconds, &stamp)) {
        return age_of_timer_value(lifetime, stamp);
    }
    const uint64_t instant =
        rule->instant != NULL ? probe_reference(probe, object, rule->instant) : 0;
    return probe_number(probe, instant, "seconds", &stamp) &&
                   probe_number(probe, instant, "nanos", &fraction)
               ? age_of_date(lifetime, (double)stamp + (double)fraction / 1e9)
               : (struct age){0};
}

struct age age_younger(struct age first, struct age second) {
    return first.seconds < second.seconds || (first.seconds == second.seconds && first.is_exact)
               ? first
               : second;
}

struct age age_older(struct age first, struct age second) {
    return (struct age){first.seconds > second.seconds ? first.seconds : second.seconds,
                        first.is_exact && second.is_exact};
}
