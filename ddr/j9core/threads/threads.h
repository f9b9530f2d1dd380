/* Threads, virtual threads and their locks. */
#ifndef DDR_J9CORE_THREADS_THREADS_H
#define DDR_J9CORE_THREADS_THREADS_H

#include "ddr/j9core/j9.h"
#include "ddr/model/threads.h"

struct j9_thread {
    struct java_thread java; /* first; `address` is a platform thread's J9VMThread */
    uint64_t os_thread;      /* its J9Thread */
    /* A virtual thread's J9VMContinuation. While that is mounted, it and the J9VMThread have
     * exchanged their stacks, and the carrier has it here too. */
    uint64_t continuation;
    /* It has VM access and the world is not stopped, so its J9VMThread may be out of date. */
    bool is_running;
    uint64_t wanted; /* the object whose monitor it waits on or tries to enter, or 0 */
    bool is_blocked; /* the latter */
};

static inline const struct j9_thread *j9_thread_of(const struct java_thread *thread) {
    return (const struct j9_thread *)thread;
}

/* The operations of ddr/model/threads.h. */
MUST_USE struct error *j9_platform_threads(struct vm *vm, struct notes *notes,
                                           const struct thread_list **threads);
MUST_USE struct error *j9_virtual_threads(struct vm *vm, struct notes *notes,
                                          const struct thread_list **threads);
MUST_USE struct error *j9_locks(struct vm *vm, bool unwanted_too, struct notes *notes,
                                const struct lock_list **locks);
MUST_USE struct error *j9_safepoint(struct vm *vm, struct notes *notes,
                                    const struct safepoint **safepoint);

/* Whether it may be touching objects: it has VM access, and is not in JNI code. */
bool j9_has_vm_access(const struct j9 *j9, struct reader *reader, uint64_t vm_thread);

struct continuation {
    uint64_t object;
    uint64_t native;         /* its J9VMContinuation */
    uint64_t virtual_thread; /* the object, or 0 */
};

struct continuation_list VECTOR_OF(struct continuation);

/* Those that have a stack and are not mounted. It walks the heap, if there may be any. */
MUST_USE struct error *j9_unmounted_continuations(struct j9 *j9, struct notes *notes,
                                                  const struct continuation_list **continuations);

#endif
