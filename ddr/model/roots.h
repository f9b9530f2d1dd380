/* What keeps objects alive, apart from other objects' fields. */
#ifndef DDR_MODEL_ROOTS_H
#define DDR_MODEL_ROOTS_H

#include "ddr/model/threads.h"

enum root_kind {
    ROOT_FRAME,  /* a local, an operand or a register */
    ROOT_THREAD, /* a Thread object, or what the VM holds for a thread */
    ROOT_JNI_LOCAL,
    ROOT_JNI_GLOBAL,
    ROOT_MONITOR,
    ROOT_CLASS,    /* the mirror of a permanent class, and so its statics */
    ROOT_LOADER,   /* what the VM holds for a loader that is never unloaded */
    ROOT_VM,       /* the VM's own storages */
    ROOT_CODE,     /* a constant in compiled code */
    ROOT_INFERRED, /* the source has no roots, and nothing refers to this object */
    ROOT_UNKNOWN,
    ROOT_FINALIZER, /* it has a finalize() that has yet to run, and the VM keeps it until then */
};

#define ROOT_KIND_COUNT (ROOT_FINALIZER + 1)

struct root {
    uint64_t object; /* not null */
    enum root_kind kind;
    /* A word that may only look like a reference. It counts if an object starts there. */
    bool conservative;
    const struct java_thread *thread; /* or null */
    uint32_t frame;                   /* for ROOT_FRAME: Java frames above it in the stack */
    uint64_t location;                /* where the reference is stored, or 0 */
    const char *detail; /* "local order in shop.Till.ring", "VM Global"; lasts for the visit */
};

typedef struct error *root_visitor(void *context, const struct root *root);

/* Something that lives for as long as `holder` does, though no field of the holder refers to it:
 * a loader's classes, a class's resolved constants, the frames of a parked virtual thread.
 * `label` lasts as long as the vm. */
typedef struct error *holding_visitor(void *context, uint64_t holder, uint64_t target,
                                      const char *label);

struct root_operations {
    /* A kind of root that could not be found is a gap in `notes`. */
    struct error *(*each_root)(struct vm *vm, root_visitor *visit, void *context,
                               struct notes *notes);
    /* May be null. */
    struct error *(*each_holding)(struct vm *vm, holding_visitor *visit, void *context,
                                  struct notes *notes);
    /* The source records no roots beyond what `each_root` gives, so whoever builds the graph adds
     * a ROOT_INFERRED for whatever else nothing refers to. */
    bool needs_inference;
};

/* "frame", "jni_global" and so on. */
const char *root_kind_name(enum root_kind kind);

#endif
