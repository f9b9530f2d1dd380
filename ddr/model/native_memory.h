/* The memory that a VM keeps for itself, beside its objects. Only a source that has the process's
 * memory offers this. The classes have been read. */
#ifndef DDR_MODEL_NATIVE_MEMORY_H
#define DDR_MODEL_NATIVE_MEMORY_H

#include "core/base/address_range.h"
#include "ddr/model/vm.h"

enum memory_owner {
    OWNER_JAVA_HEAP,
    OWNER_METASPACE,     /* classes, methods and their bytecodes */
    OWNER_CLASS_ARCHIVE, /* the same, mapped from a file: CDS, an AOT cache, a shared class cache */
    OWNER_CODE_CACHE,
    OWNER_GC,            /* the collector's side tables: cards, mark bitmaps and so on */
    OWNER_THREAD_STACKS, /* a source reports only Java stacks that lie apart from the C stacks */
    /* The rest are the process's, and no source reports them. */
    OWNER_MALLOC,
    OWNER_FILES,
    OWNER_UNEXPLAINED,
    OWNER_COUNT
};

struct owned_range {
    struct address_range range; /* as reserved */
    enum memory_owner owner;
    const char *part; /* which of the owner's it is, such as "class space"; or null */
    /* It was inferred, and gives way to any other owner. Otherwise it is the VM's even where it
     * lies in a block from malloc or in a mapped file. */
    bool is_inferred;
};

struct owned_range_list VECTOR_OF(struct owned_range);

/* With what the VM keeps apart for the hidden classes that the loader defined. */
struct loader_metaspace {
    uint64_t loader; /* its ClassLoader; 0 for the boot loader */
    uint64_t used_bytes;
    uint64_t committed_bytes;
};

struct loader_metaspace_list VECTOR_OF(struct loader_metaspace);

struct code_heap_use {
    const char *name;
    struct address_range reserved;
    uint64_t committed_bytes;
    uint64_t used_bytes;
    uint64_t largest_free_bytes; /* in one piece, committed or not */
    uint64_t blobs;
    uint64_t methods; /* those of the blobs that are compiled methods or native wrappers */
};

struct code_heap_list VECTOR_OF(struct code_heap_use);

/* A line of the VM's own accounting: HotSpot's Native Memory Tracking (NMT). */
struct tracked_category {
    const char *name;
    uint64_t reserved_bytes;
    uint64_t committed_bytes;
    uint64_t malloc_bytes; /* the part of both that came from malloc */
    uint64_t blocks;
};

struct tracked_category_list VECTOR_OF(struct tracked_category);

enum {
    TRACKED_SITE_FRAMES = 4
};

/* What was allocated with malloc from one call stack, and is not yet freed. */
struct tracked_site {
    const char *category;
    uint64_t bytes;
    uint64_t blocks;
    uint64_t frames[TRACKED_SITE_FRAMES]; /* return addresses, innermost first, and then zeros */
};

struct tracked_site_list VECTOR_OF(struct tracked_site);

/* Any operation may be null. Each fills an empty list, which the caller frees, also after a
 * failure. Names belong to the vm. */
struct native_memory_operations {
    /* In any order; they may overlap. An owner that cannot be found is a gap. */
    struct error *(*ranges)(struct vm *vm, struct notes *notes, struct owned_range_list *ranges);
    /* By ascending loader, one for each. */
    struct error *(*metaspace)(struct vm *vm, struct notes *notes,
                               struct loader_metaspace_list *loaders);
    struct error *(*code_heaps)(struct vm *vm, struct notes *notes, struct code_heap_list *heaps);
    /* An ERROR_UNSUPPORTED from these two says how tracking is turned on. */
    struct error *(*tracked_categories)(struct vm *vm, struct notes *notes,
                                        struct tracked_category_list *categories);
    struct error *(*tracked_sites)(struct vm *vm, struct notes *notes,
                                   struct tracked_site_list *sites);
};

/* Never null, though each operation may be. `vm` may be null. */
const struct native_memory_operations *vm_native_memory(const struct vm *vm);

/* "java_heap", "metaspace" and so on. */
const char *memory_owner_name(enum memory_owner owner);

/* In a list from `metaspace`. Null if the loader has none. */
const struct loader_metaspace *find_loader_metaspace(const struct loader_metaspace_list *loaders,
                                                     uint64_t loader);

/* For sources: sorts the list, and adds up the entries of each loader. */
void merge_loader_metaspace(struct loader_metaspace_list *loaders);

#endif
