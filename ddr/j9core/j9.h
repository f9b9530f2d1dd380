/* An OpenJ9 VM in a system core: the state that the files of this folder share, and how they read
 * the VM's structures. No offset or flag is compiled in: each is asked of the DDR blob by name. */
#ifndef DDR_J9CORE_J9_H
#define DDR_J9CORE_J9_H

#include "core/base/address_range.h"
#include "core/base/bytes.h"
#include "core/dump/list_guard.h"
#include "core/dump/process.h"
#include "ddr/j9core/blob.h"
#include "ddr/model/vm.h"

enum j9_policy {
    POLICY_UNKNOWN,
    POLICY_GENCON,
    POLICY_OPTTHRUPUT,
    POLICY_OPTAVGPAUSE,
    POLICY_BALANCED,
    POLICY_METRONOME,
    POLICY_NOGC,
};

enum j9_collection {
    COLLECTION_NONE,
    COLLECTION_RUNNING, /* objects may have been copied, and references to them not yet updated */
    COLLECTION_COMPACTING,
};

/* How objects and references are encoded. An object's header is one reference wide: the address of
 * its J9Class, with flags in the low bits. */
struct j9_format {
    uint32_t reference_bytes; /* 4 if compressed, otherwise 8 */
    uint32_t reference_shift;
    uint64_t alignment;
    uint64_t least_bytes; /* of any object */
    uint64_t class_mask;
    uint64_t moved_flag; /* it was hashed and then moved, so it stores its hash code */
    uint64_t hole_flag;  /* this is free memory, and no object */
    uint64_t forwarded_flag;
    uint64_t contiguous_header; /* of an array */
    uint64_t discontiguous_header;
    /* Under the balanced policy, a larger array keeps its elements in arraylet leaves or off-heap.
     */
    uint64_t largest_spine;
    uint64_t leaf_bytes;
    bool off_heap;
    bool has_hybrid_arraylets; /* the last, partial leaf may lie in the spine */
};

struct j9 {
    struct vm vm; /* first: a lazy product's owner is both */
    struct process *process;
    const struct memory *memory;
    struct blob blob;
    uint64_t ras;              /* the J9RAS */
    uint64_t java_vm;          /* the J9JavaVM */
    uint64_t extensions;       /* the MM_GCExtensions */
    struct address_range heap; /* as reserved */
    uint32_t release;          /* of Java: 21 */
    enum j9_policy policy;
    enum j9_collection collection;
    bool may_be_forwarded; /* a reference may lead to a forwarding pointer */
    struct j9_format format;
    const struct j9_classes *classes; /* null until j9_classes has succeeded */
};

/* Null if the vm, which may itself be null, came from another source. */
struct j9 *j9_of(struct vm *vm);

/* "gencon", "balanced" and so on. */
const char *j9_policy_name(enum j9_policy policy);

static inline struct reader j9_reader(const struct j9 *j9) {
    return (struct reader){.memory = j9->memory};
}

/* Names are as blob.h has them. Each call costs a hash lookup, and is safe on any thread. A name
 * that the blob lacks fails the reader with ERROR_UNSUPPORTED, and gives 0. */

/* The field "J9Class.romClass" of the structure at `base`: a number, sign-extended if its type is
 * signed; the target of a pointer or an SRP; the address of an embedded structure or array. */
uint64_t j9_read(const struct j9 *j9, struct reader *reader, uint64_t base, const char *field);

/* The same, but 0 for a field that this VM does not have. */
uint64_t j9_read_optional(const struct j9 *j9, struct reader *reader, uint64_t base,
                          const char *field);

uint64_t j9_read_stored(struct reader *reader, uint64_t address, struct storage storage);
uint64_t j9_offset(const struct j9 *j9, struct reader *reader, const char *field);
uint64_t j9_size(const struct j9 *j9, struct reader *reader, const char *structure);
uint64_t j9_constant(const struct j9 *j9, struct reader *reader, const char *name);

/* Whether `bits` has any bit of the constant of this name. */
static inline bool j9_flagged(const struct j9 *j9, struct reader *reader, uint64_t bits,
                              const char *flag) {
    return (bits & j9_constant(j9, reader, flag)) != 0;
}

/* The target of the 32-bit self-relative pointer at `address`, or 0. */
static inline uint64_t j9_read_srp(struct reader *reader, uint64_t address) {
    return j9_read_stored(reader, address, (struct storage){STORED_RELATIVE, 4});
}

/* The text of the J9UTF8 at `address`, copied into `arena`. "" if the reader has failed. */
const char *j9_read_utf8(struct reader *reader, uint64_t address, struct arena *arena);

/* Appends the address of each J9VMThread, the main thread's first. Damage fails the reader, and
 * leaves those before it. */
void j9_list_vm_threads(const struct j9 *j9, struct reader *reader, struct address_list *threads);

/* Appends the address of each J9MemorySegment of the J9MemorySegmentList at `list`. */
void j9_list_segments(const struct j9 *j9, struct reader *reader, uint64_t list,
                      struct address_list *segments);

/* Appends the address of each element in use of the J9Pool at `pool`, which may be 0. */
void j9_list_pool(const struct j9 *j9, struct reader *reader, uint64_t pool,
                  struct address_list *elements);

/* Appends the address of each entry of the J9HashTable at `table`, which may be 0. */
void j9_list_hash_table(const struct j9 *j9, struct reader *reader, uint64_t table,
                        struct address_list *entries);

/* Where the collector has copied the object at `address`; or `address`. Safe on any word. */
uint64_t j9_follow_forwarding(const struct j9 *j9, uint64_t address);

/* The object that a full-width reference means: one in a VM structure, a static or a frame. */
static inline uint64_t j9_resolve(const struct j9 *j9, uint64_t reference) {
    return j9->may_be_forwarded && reference != 0 ? j9_follow_forwarding(j9, reference) : reference;
}

/* The object that a reference stored in the heap means: `stored` is `reference_bytes` wide. */
static inline uint64_t j9_decode(const struct j9 *j9, uint64_t stored) {
    return j9_resolve(j9, stored << j9->format.reference_shift);
}

/* The object in a j9object_t field of the structure at `base`. */
static inline uint64_t j9_read_object(const struct j9 *j9, struct reader *reader, uint64_t base,
                                      const char *field) {
    return j9_resolve(j9, j9_read(j9, reader, base, field));
}

#endif
