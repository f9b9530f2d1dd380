/* Where a VM's objects and code lie in its process, and what a machine word means to it. Only a
 * source that has the process's memory offers this. The classes have been read, except for
 * `regions`. */
#ifndef DDR_MODEL_ADDRESSES_H
#define DDR_MODEL_ADDRESSES_H

#include "core/base/address_range.h"
#include "ddr/model/vm.h"

enum region_owner {
    REGION_JAVA_HEAP,
    REGION_CODE_CACHE,
};

struct vm_region {
    enum region_owner owner;
    struct address_range range; /* as reserved */
};

struct region_list VECTOR_OF(struct vm_region);

struct address_operations {
    /* Appends those that can be read. */
    void (*regions)(struct vm *vm, struct region_list *regions);
    /* False if `address` is known to lie outside the heap. It walks nothing. */
    bool (*heap_may_hold)(struct vm *vm, uint64_t address);
    /* Where the object now is that a full-width reference means: ZGC leaves them coloured or stale.
     * Safe on any word. */
    uint64_t (*resolve)(struct vm *vm, uint64_t word);
    /* The same for a compressed reference; 0 if the VM has none. */
    uint64_t (*expand)(struct vm *vm, uint32_t word);
    /* The object that `address` lies in, or ERROR_NOT_FOUND. */
    struct error *(*object_containing)(struct vm *vm, uint64_t address, struct java_object *object);
    /* Whether `object_containing` has to search the whole heap. */
    bool (*must_search_heap)(struct vm *vm);
    /* Where a static lies, or 0. Null if statics lie in their Class objects, at their offsets. */
    uint64_t (*static_address)(struct vm *vm, const struct java_field *field);
};

#endif
