/* Gathers objects and their targets into the batches of ddr/model/heap.h, for sources that read
 * files. */
#ifndef DDR_MODEL_BATCH_BUILDER_H
#define DDR_MODEL_BATCH_BUILDER_H

#include "ddr/model/heap.h"

enum {
    BATCH_ENTRIES = 512,
    BATCH_TARGETS = 2048
};

/* Set `visit` and `context`, and leave the rest zero. */
struct batch_builder {
    batch_visitor *visit;
    void *context;
    struct error *error; /* the visitor's first; nothing is delivered after it */
    size_t entry_count;
    size_t target_count;
    struct heap_entry entries[BATCH_ENTRIES];
    uint64_t targets[BATCH_TARGETS];
};

/* The same without clearing its arrays, for a builder that may get only a few objects. */
static inline void batch_begin(struct batch_builder *builder, batch_visitor *visit, void *context) {
    builder->visit = visit;
    builder->context = context;
    builder->error = NULL;
    builder->entry_count = builder->target_count = 0;
}

static inline void batch_deliver(struct batch_builder *builder) {
    if (builder->error == NULL && builder->entry_count > 0) {
        const struct heap_batch batch = {builder->entries, builder->entry_count, builder->targets,
                                         builder->target_count};
        builder->error = builder->visit(builder->context, &batch);
    }
    builder->entry_count = builder->target_count = 0;
}

static inline void batch_add_object(struct batch_builder *builder, uint64_t address, uint64_t bytes,
                                    uint32_t class_index) {
    if (builder->entry_count == BATCH_ENTRIES) {
        batch_deliver(builder);
    }
    builder->entries[builder->entry_count++] = (struct heap_entry){address, bytes, class_index, 0};
}

/* Adds a target to the latest object, unless it is null. */
static inline void batch_add_target(struct batch_builder *builder, uint64_t target) {
    if (target == 0) {
        return;
    }
    if (builder->target_count == BATCH_TARGETS) {
        const struct heap_entry latest = builder->entries[builder->entry_count - 1];
        batch_deliver(builder);
        batch_add_object(builder, latest.address, latest.bytes, latest.class_index);
    }
    builder->targets[builder->target_count++] = target;
    builder->entries[builder->entry_count - 1].target_count++;
}

/* A reference_visitor that adds each reference that keeps its target alive. */
static inline struct error *batch_add_reference(void *builder,
                                                const struct java_reference *reference) {
    if (reference->strength < STRENGTH_WEAK) {
        batch_add_target(builder, reference->target);
    }
    return NULL;
}

MUST_USE static inline struct error *batch_finish(struct batch_builder *builder) {
    batch_deliver(builder);
    return builder->error;
}

#endif
