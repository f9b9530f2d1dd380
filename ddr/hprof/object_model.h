/* How big objects were. An HPROF file records their values and addresses, but not their sizes. */
#ifndef DDR_HPROF_OBJECT_MODEL_H
#define DDR_HPROF_OBJECT_MODEL_H

#include "core/base/error.h"
#include "core/base/text.h"

enum field_packing {
    PACKING_TIGHT = 1, /* since JDK 15, a subclass fills the gaps that its superclass left */
    PACKING_BY_CLASS,
};

/* In a model that the user gave, what was left unsaid is 0. */
struct object_model {
    uint32_t header;    /* bytes before an instance's fields */
    uint32_t array;     /* bytes before an array's elements */
    uint32_t reference; /* bytes of a reference */
    uint32_t alignment;
    enum field_packing packing;
};

/* Reads words between commas: a name (compressed, uncompressed, compact, 32bit), header=N, array=N,
 * reference=N, align=N, and packing=tight or packing=class. */
MUST_USE struct error *object_model_parse(const char *words, struct object_model *model);

/* Appends the words that object_model_parse reads back. */
void object_model_append(struct text *text, const struct object_model *model);

#define OBJECT_MODEL_CANDIDATES 16

/* The layouts that HotSpot has with ids of this width, the commonest first, each changed to agree
 * with `wanted`. Returns how many there are, at least 1. */
size_t object_model_candidates(uint32_t id_bytes, uint32_t alignment,
                               const struct object_model *wanted,
                               struct object_model candidates[OBJECT_MODEL_CANDIDATES]);

/* The room in an instance while its fields are being placed. */
struct field_space {
    uint64_t used;     /* the end of the last field */
    uint64_t holes[3]; /* the offset of a free slot of 1, 2 and 4 bytes, or 0 */
};

/* Where a class's own fields begin. `inherited` is null for java.lang.Object. */
struct field_space field_space_begin(const struct object_model *model,
                                     const struct field_space *inherited);

/* Returns the offset for a field of 1, 2, 4 or 8 bytes. */
uint64_t field_space_take(struct field_space *space, uint32_t bytes);

static inline uint64_t object_model_array_bytes(const struct object_model *model,
                                                uint32_t element_bytes, uint64_t length) {
    return align_up(model->array + element_bytes * length, model->alignment);
}

#endif
