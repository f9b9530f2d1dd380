/* What OpenJ9 remembers of its past. */
#include "ddr/j9core/methods.h"
#include "ddr/j9core/operations.h"

/* The VM notes the time just before it writes a system core, and clears it afterwards. */
static struct vm_lifetime lifetime(struct vm *vm) {
    const struct j9 *j9 = j9_of(vm);
    struct reader reader = j9_reader(j9);
    const uint64_t started = j9_read(j9, &reader, j9->ras, "J9RAS.startTimeMillis");
    const uint64_t dumped = j9_read(j9, &reader, j9->ras, "J9RAS.dumpTimeMillis");
    if (!succeeded(reader.error) || (started | dumped) > INT64_MAX) {
        return (struct vm_lifetime){0};
    }
    return (struct vm_lifetime){.started = (int64_t)started,
                                .uptime = dumped > started ? (double)(dumped - started) / 1000 : 0,
                                .is_exact = dumped > started};
}

const struct history_operations j9_history_operations = {.lifetime = lifetime};
