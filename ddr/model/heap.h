/* Walking every object of the heap, a span at a time, so that spans can be walked side by side. */
#ifndef DDR_MODEL_HEAP_H
#define DDR_MODEL_HEAP_H

#include "ddr/model/vm.h"

/* Objects start in [start, end), though the last may end beyond it. Spans ascend and are disjoint;
 * a source cuts them small enough to share among many workers. The object graph spends a byte on
 * every 32 that spans cover, so they leave out wide stretches in which no object starts. */
struct heap_span {
    uint64_t start;
    uint64_t end;
    bool ends_in_use; /* a running thread may not yet have filled the last object's fields */
};

struct span_list VECTOR_OF(struct heap_span);

struct heap_entry {
    uint64_t address; /* a multiple of 4 */
    uint64_t bytes;
    uint32_t class_index;
    /* In a scan, how many of the batch's targets are this object's. */
    uint32_t target_count;
};

/* An object, and the number of the span that it starts in. */
struct heap_location {
    uint64_t address;
    size_t span;
};

enum {
    SCAN_BATCH = 256
};

/* For a source's `scan`: asks for as much of an object as most have. */
static inline __attribute__((always_inline)) void prefetch_object(const uint8_t *bytes) {
    __builtin_prefetch(bytes);
    __builtin_prefetch(bytes + 31);
}

/* Objects, which a walk gives in ascending order. In a scan, `targets` holds, object after object,
 * those references of vm_each_reference that keep their targets alive: all but the weak and the
 * phantom ones. An object whose targets do not fit one batch is the last of one and again the first
 * of the next. */
struct heap_batch {
    const struct heap_entry *entries;
    size_t entry_count;
    const uint64_t *targets;
    size_t target_count;
};

typedef struct error *batch_visitor(void *context, const struct heap_batch *batch);

/* An object that cannot be read, or that can but is not as the VM would have left it. */
struct heap_damage {
    uint64_t address;
    uint64_t skipped_bytes; /* from there to the next object that could be read; may be 0 */
    uint64_t previous;      /* the sound object before it, or 0 */
    const char *problem;    /* lasts for the visit */
};

typedef struct error *damage_visitor(void *context, const struct heap_damage *damage);

/* The regions of one kind, such as "eden", taken together. */
struct heap_space {
    const char *name;
    uint64_t start;
    uint64_t end;
    uint64_t regions;
    uint64_t used_bytes;
    uint64_t capacity_bytes;
};

typedef struct error *space_visitor(void *context, const struct heap_space *space);

/* Both give the same objects. A walk with targets is called a scan. */
enum walk_detail {
    WALK_OBJECTS,
    WALK_WITH_TARGETS,
};

struct heap_operations {
    /* On the main thread, before any walk. The list belongs to the vm. */
    struct error *(*spans)(struct vm *vm, struct notes *notes, const struct span_list **spans);
    /* From any thread. Damage is skipped, and is a gap in `notes`. */
    struct error *(*walk)(struct vm *vm, size_t span, enum walk_detail detail, batch_visitor *visit,
                          void *context, struct notes *notes);
    /* From any thread. Gives up to SCAN_BATCH objects, in their order here, as a walk with targets
     * would. Where no object starts, it gives nothing or whatever the bytes look like. May be null;
     * with it, what is reachable is counted with no graph. */
    struct error *(*scan)(struct vm *vm, const struct heap_location *objects, size_t count,
                          batch_visitor *visit, void *context, struct notes *notes);
    /* Once the spans are read: what the source has marked on its way to them (ddr/model/marker.h),
     * or null. May be null. */
    const struct prior_marking *(*prior_marking)(struct vm *vm);
    /* Like a walk, but slower and more suspicious, and it visits the damage. May be null. */
    struct error *(*check)(struct vm *vm, size_t span, damage_visitor *visit, void *context,
                           struct notes *notes);
    /* May be null. */
    struct error *(*each_space)(struct vm *vm, space_visitor *visit, void *context,
                                struct notes *notes);
    /* A reachable object's reference to no object is damage. A dump that a VM wrote may leave out
     * some of the VM's own objects, and such a reference is then only worth a warning. */
    bool holds_every_object;
};

/* The `spans` operation, or the error that says that this source has no heap. */
MUST_USE struct error *heap_spans(struct vm *vm, struct notes *notes,
                                  const struct span_list **spans);

/* For an answer that is about garbage too: warns if a walk of this heap misses some. */
void heap_warn_of_unseen_garbage(const struct vm *vm, struct notes *notes);

#endif
