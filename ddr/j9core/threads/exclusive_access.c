/* OpenJ9's form of a safepoint: one thread asks for exclusive VM access, and the others give theirs
 * up. */
#include "ddr/j9core/threads/threads.h"

static struct error *read_request(void *owner, void *product, struct notes *notes) {
    struct j9 *j9 = owner;
    struct safepoint *safepoint = product;
    struct reader reader = j9_reader(j9);
    safepoint->is_pending = j9_read(j9, &reader, j9->java_vm, "J9JavaVM.exclusiveAccessState") ==
                            j9_constant(j9, &reader, "J9_XACCESS_PENDING");
    if (!safepoint->is_pending || reader.error != NULL) {
        return reader.error;
    }
    const struct thread_list *threads = NULL;
    TRY(j9_platform_threads(&j9->vm, notes, &threads));
    for (size_t index = 0; index < threads->count; index++) {
        const struct java_thread *thread = threads->items[index];
        if (thread->address == 0) {
            continue;
        }
        const uint64_t flags = j9_read(j9, &reader, thread->address, "J9VMThread.publicFlags");
        const bool was_asked =
            j9_flagged(j9, &reader, flags, "J9_PUBLIC_FLAGS_HALT_THREAD_EXCLUSIVE");
        if (was_asked && (j9_has_vm_access(j9, &reader, thread->address) ||
                          j9_flagged(j9, &reader, flags, "J9_PUBLIC_FLAGS_JNI_CRITICAL_ACCESS"))) {
            VECTOR_PUSH(&safepoint->late, thread);
        } else if (!was_asked ||
                   (thread->state != NULL && strcmp(thread->state, "RUNNABLE") == 0 &&
                    j9_read(j9, &reader, thread->address, "J9VMThread.inNative") == 0)) {
            VECTOR_PUSH(&safepoint->stopped, thread);
        }
    }
    return reader.error;
}

static void release_request(void *product) {
    VECTOR_FREE(&((struct safepoint *)product)->late);
    VECTOR_FREE(&((struct safepoint *)product)->stopped);
}

struct error *j9_safepoint(struct vm *vm, struct notes *notes, const struct safepoint **safepoint) {
    static const struct lazy_recipe recipe = {sizeof(struct safepoint), read_request,
                                              release_request};
    return lazy_get(&vm->lazies, &recipe, vm, notes, safepoint);
}
