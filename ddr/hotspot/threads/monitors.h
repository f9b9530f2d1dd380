/* The inflated monitors of a HotSpot VM. */
#ifndef DDR_HOTSPOT_THREADS_MONITORS_H
#define DDR_HOTSPOT_THREADS_MONITORS_H

#include "core/base/address_map.h"
#include "ddr/hotspot/hotspot.h"

struct monitor {
    uint64_t address;
    uint64_t object; /* not null */
    /* 0 if it is free. Otherwise, as the VM keeps it: a JavaThread, an address on the owner's
     * stack, a Java thread id, or a mark that says "ask the threads". */
    uint64_t owner;
    bool has_waiters;
};

struct monitors {
    VECTOR(struct monitor) list;
    struct address_map by_address;
    struct address_map by_object;
    bool hold_objects; /* a monitor in use is a root, as it was in older VMs */
};

/* Those that are attached to an object. They belong to the vm. */
MUST_USE struct error *hotspot_monitors(struct hotspot *hotspot, struct notes *notes,
                                        const struct monitors **monitors);

#endif
