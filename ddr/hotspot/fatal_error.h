/* What HotSpot knows of its own death, and of the faults that it provokes on purpose. */
#ifndef DDR_HOTSPOT_FATAL_ERROR_H
#define DDR_HOTSPOT_FATAL_ERROR_H

#include "ddr/hotspot/hotspot.h"

struct fatal_error {
    enum {
        FATAL_UNKNOWN, /* there was none, it was a signal, or the VM's record cannot be found */
        FATAL_INTERNAL,
        FATAL_JAVA_MEMORY,
        FATAL_NATIVE_MEMORY,
    } kind;
    const char *reason; /* "Java heap space", "guarantee(x) failed: ..."; or null */
};

/* The VM's structure for the thread that began to report a fatal error, or 0. */
uint64_t hotspot_reporting_thread(const struct hotspot *hotspot);

/* `thread` is the one that died. The reason is in `arena`. `hotspot` may be null. */
struct fatal_error hotspot_fatal_error(const struct hotspot *hotspot, struct process *process,
                                       const struct native_thread *thread, struct arena *arena);

/* Whether the VM would turn a fault near address 0 at `pc` into a NullPointerException. */
bool hotspot_is_null_check(struct hotspot *hotspot, uint64_t pc);

#endif
