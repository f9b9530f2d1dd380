/* Native leak suspects: the few groups of blocks, or of mappings, that take much memory. */
#ifndef DDR_ANALYSIS_NATIVE_NATIVE_LEAKS_H
#define DDR_ANALYSIS_NATIVE_NATIVE_LEAKS_H

#include "ddr/analysis/native/native_graph.h"
#include "ddr/analysis/retention/traced_heap.h"

enum {
    /* A suspect has at least this much, and this share of all that malloc has in use. */
    NATIVE_SUSPECT_MEBIBYTES = 4,
    NATIVE_SUSPECT_PERCENT = 1,
};

/* Its texts are in the heap's arena. */
struct native_suspect {
    enum held held;
    /* The Java class of the owners, or for lost blocks their C++ class; or null. */
    const char *class_name;
    uint64_t bytes;
    uint64_t blocks; /* or mappings */
    uint64_t owners; /* Java objects, library variables, or lost blocks that lead to the rest */
    bool is_mapping;
    uint64_t object;  /* one of the Java owners, or 0 */
    uint64_t example; /* the address of one of the blocks */
    /* From a GC root to `object`, or the library's variable; or null. It quotes no value. */
    const char *path;
    const char *contents; /* what lost blocks begin with, which may be a secret; or null */
    const char *summary;  /* a few sentences, which quote `contents` and the names of files */
};

struct native_suspect_list VECTOR_OF(struct native_suspect);

/* Fills the empty list, largest first. The caller frees it, also after a failure. What the VM holds
 * for itself is never a suspect. */
MUST_USE struct error *find_native_suspects(struct traced_heap *heap,
                                            struct native_suspect_list *suspects);

/* Appends one sentence on how malloc's memory is divided: by Java, native code, and so on. */
void native_totals_append(const struct native_totals *totals, struct text *text);

/* The bytes that malloc has taken, if that is much, and more than `heap_bytes`; otherwise 0, also
 * where it cannot be told. It traces nothing. */
uint64_t native_bytes_outweighing(struct target *target, uint64_t heap_bytes);

#endif
