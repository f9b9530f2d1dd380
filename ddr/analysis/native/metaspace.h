/* Metaspace by the class of the loaders that hold it: a leak is many loaders of one class. */
#ifndef DDR_ANALYSIS_NATIVE_METASPACE_H
#define DDR_ANALYSIS_NATIVE_METASPACE_H

#include "ddr/model/native_memory.h"

struct loader_kind {
    const struct java_class *type; /* null for the boot loader */
    uint64_t loaders;              /* dead ones too, until the VM unloads them */
    uint64_t classes;
    uint64_t used_bytes;
    uint64_t committed_bytes;
    uint64_t largest; /* the loader that has committed most; 0 for the boot loader */
    uint64_t largest_bytes;
};

struct loader_kind_list VECTOR_OF(struct loader_kind);

/* Fills the empty list, most committed first. The caller frees it, also after a failure. It never
 * walks the heap. */
MUST_USE struct error *metaspace_by_loader_class(struct vm *vm, struct notes *notes,
                                                 struct loader_kind_list *kinds);

/* The first kind, if it is a great many loaders that hold most of metaspace; or null. */
const struct loader_kind *metaspace_suspect(const struct loader_kind_list *kinds);

#endif
