/* What java.lang.Thread objects say about their threads, for any source that has field values. */
#ifndef DDR_MODEL_THREAD_OBJECTS_H
#define DDR_MODEL_THREAD_OBJECTS_H

#include "ddr/model/threads.h"

/* Sets the name (in `arena`), state, id, `is_daemon` and `is_virtual` from `thread->object`. A
 * running virtual thread is in the state of its `carrier`, so set that first. One that has no name
 * is called as its toString begins: "VirtualThread[#31]". */
MUST_USE struct error *thread_read_object(struct vm *vm, struct arena *arena,
                                          struct java_thread *thread);

/* Sets only the name, from this view of the Thread object. One that is cut says so. */
MUST_USE struct error *thread_read_name(struct vm *vm, const struct java_object *object,
                                        struct arena *arena, struct java_thread *thread);

/* The class java.lang.VirtualThread, or null if no virtual thread was ever made. */
const struct java_class *virtual_thread_class(struct vm *vm);

#endif
