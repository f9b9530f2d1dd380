/* The threads of a HotSpot VM: JavaThreads, the VM's own, and virtual ones. */
#ifndef DDR_HOTSPOT_THREADS_THREADS_H
#define DDR_HOTSPOT_THREADS_THREADS_H

#include "ddr/hotspot/hotspot.h"
#include "ddr/model/threads.h"

/* What kind of code a JavaThread was running. A transition counts as the state that it leaves. */
enum thread_activity {
    ACTIVITY_NONE, /* not a JavaThread, or not yet started */
    ACTIVITY_JAVA,
    ACTIVITY_NATIVE,
    ACTIVITY_VM,
    ACTIVITY_BLOCKED,
};

/* The last Java frame of a thread that has left Java code. `sp` is 0 if there is none, and `pc`
 * may be 0 even so: it then lies just below `sp`. */
struct frame_anchor {
    uint64_t sp;
    uint64_t pc;
    uint64_t fp;
};

/* Every java_thread of a HotSpot VM is one of these. A platform thread has a JavaThread at
 * `java.address` if `java.is_java`; a virtual thread has none, and no stack bounds. */
struct hotspot_thread {
    struct java_thread java; /* first, so that hotspot_thread_of can cast */
    enum thread_activity activity;
    struct frame_anchor anchor;
    const struct hotspot_thread *mounted; /* the virtual thread that it carries, or null */
    uint64_t chunk;                       /* of a virtual thread: its newest stack chunk, or 0 */
};

static inline const struct hotspot_thread *hotspot_thread_of(const struct java_thread *thread) {
    return (const struct hotspot_thread *)thread;
}

extern const struct thread_operations hotspot_thread_operations;

/* The JavaThreads in the VM's order, then the process's other threads. It reads classes, for the
 * names, but never walks the heap. The list belongs to the vm. */
MUST_USE struct error *hotspot_platform_threads(struct vm *vm, struct notes *notes,
                                                const struct thread_list **threads);

/* Those that have started and not ended, mounted or not. It may walk the heap. A mounted one is
 * the same structure as its carrier's `mounted`. */
MUST_USE struct error *hotspot_virtual_threads(struct vm *vm, struct notes *notes,
                                               const struct thread_list **threads);

/* Fills in a virtual thread of which `java.object` and `java.carrier` are set. */
MUST_USE struct error *hotspot_read_virtual_thread(struct hotspot *hotspot, struct arena *arena,
                                                   struct hotspot_thread *thread);

/* The virtual thread whose continuation the platform thread of this Thread object has entered, or
 * 0. Before JDK 24 one that calls on its scheduler makes its carrier the current thread meanwhile.
 */
MUST_USE struct error *hotspot_entered_thread(struct hotspot *hotspot, uint64_t carrier,
                                              uint64_t *entered);

/* The address of every JavaThread. It reads no class and no object. The list belongs to the vm. */
MUST_USE struct error *hotspot_java_threads(struct hotspot *hotspot, struct notes *notes,
                                            const struct address_list **addresses);

/* An open thread-local allocation buffer, as the thread records it: [start, top) holds objects, and
 * nothing from `top` to `end` and through the VM's reserve after it does. */
struct allocation_buffer {
    uint64_t start;
    uint64_t top;
    uint64_t end;
    bool in_use; /* its thread was running Java or the VM, so the last object may be unfinished */
};

struct allocation_buffer_list VECTOR_OF(struct allocation_buffer);

/* Appends them in no order, for the caller to free. It reads no class and no object. */
MUST_USE struct error *hotspot_allocation_buffers(struct hotspot *hotspot, struct notes *notes,
                                                  struct allocation_buffer_list *buffers);

#endif
