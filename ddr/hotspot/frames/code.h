/* The code cache: what lies at a code address. Everything returned belongs to the vm.
 * Main thread only. */
#ifndef DDR_HOTSPOT_FRAMES_CODE_H
#define DDR_HOTSPOT_FRAMES_CODE_H

#include "core/base/address_range.h"
#include "ddr/hotspot/metadata/methods.h"

enum blob_kind {
    BLOB_STUB, /* anything generated that is none of the others */
    BLOB_INTERPRETER,
    BLOB_COMPILED,       /* an nmethod */
    BLOB_NATIVE_WRAPPER, /* an nmethod that calls a native method */
};

struct code_blob {
    uint64_t address;
    uint64_t block; /* of its code heap: where that begins, and how many segments it has */
    uint64_t segments;
    enum blob_kind kind;
    const char *name; /* the VM's: "StubRoutines (2)", "SafepointBlob", "nmethod" */
    struct address_range code;
    uint64_t frame_bytes;    /* return address included; 0 if its frames have no fixed size */
    uint64_t frame_complete; /* the pc from which its frame is built; 0 if it has no such place */
    uint64_t oop_maps;
    bool caller_passes_arguments; /* a stub that stands in for a callee that is not yet known */
    /* Set by hotspot_each_blob. A thread may be building it, so any part of it may be stale. */
    bool may_be_unfinished;
    /* Each is null, or a field that the VM's tables lack. A stack does without them. */
    const char *lacks_for_roots; /* for the two members above, and `in_use` */
    const char *lacks_for_deopt; /* for `deopt_handlers` and `original_pc_offset` */

    /* The rest is for nmethods. */
    const struct hotspot_method *method; /* null if it has been unloaded */
    uint32_t tier;                       /* 1 to 3: C1; 4: C2; 0 if unknown */
    bool is_osr;
    bool in_use; /* new calls may enter it */
    uint64_t verified_entry;
    uint64_t stubs; /* where the body ends, and its stubs and handlers begin */
    uint64_t deopt_handlers[2];
    uint32_t original_pc_offset; /* from sp, in a deoptimised frame */
    struct address_range oops;
    struct address_range metadata;
    struct address_range scopes;
    struct address_range pc_records;
};

/* The blob that holds `address`, in its header, code or data; or null. */
MUST_USE struct error *hotspot_find_blob(struct hotspot *hotspot, uint64_t address,
                                         const struct code_blob **blob);

/* The same as a probe, safe on any word: null too if the code cache cannot be read. */
const struct code_blob *hotspot_blob_at(struct hotspot *hotspot, uint64_t address);

/* The blob lasts only for the call. */
typedef struct error *blob_visitor(void *context, const struct code_blob *blob);
MUST_USE struct error *hotspot_each_blob(struct hotspot *hotspot, blob_visitor *visit,
                                         void *context, struct notes *notes);

/* The reserved address ranges of the code cache, one for each code heap. */
MUST_USE struct error *hotspot_code_heaps(struct hotspot *hotspot,
                                          const struct address_range **heaps, size_t *count);

struct code_heap_extent {
    uint64_t address; /* of the CodeHeap */
    struct address_range committed;
    struct address_range map; /* of its segments, as reserved */
    uint32_t segment_shift;   /* log2 of a segment's bytes */
};

/* More about one of those. `index` is below their count. */
MUST_USE struct error *hotspot_code_heap(struct hotspot *hotspot, size_t index,
                                         struct code_heap_extent *extent);

struct code_location {
    const struct code_blob *blob;
    /* A stub ("jbyte_disjoint_arraycopy"), an interpreter codelet ("invokevirtual"), a compiled
     * method ("pkg.Class.name"), or failing those the blob's name. */
    const char *name;
    uint64_t start; /* of what is named */
    /* In compiled code: the innermost method there, which may be an inlined one, and its line or
     * -1. Unless `exact`, they are those of the nearest debug record. Otherwise null. */
    const struct hotspot_method *method;
    int32_t bytecode_index;
    int32_t line;
    bool exact;
};

/* False outside the code cache's blobs. Safe on any word. */
bool hotspot_locate_code(struct hotspot *hotspot, uint64_t address, struct code_location *location);

#endif
