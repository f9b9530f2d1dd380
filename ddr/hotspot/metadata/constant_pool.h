/* A class's constant pool, and the cache through which its rewritten bytecodes refer to it.
 * An index that is out of range, or an entry of the wrong kind, fails the reader. */
#ifndef DDR_HOTSPOT_METADATA_CONSTANT_POOL_H
#define DDR_HOTSPOT_METADATA_CONSTANT_POOL_H

#include "ddr/hotspot/hotspot.h"

struct constant_pool {
    struct hotspot *hotspot;
    const struct pool_layout *layout;
    struct reader reader;
    uint64_t address;
    uint64_t cache; /* 0 until its class is linked, which is when the bytecodes are rewritten */
    const uint8_t *tags;
    uint32_t length;
    struct arena arena; /* of the strings that are returned */
};

/* A failure shows in the pool's reader. */
void constant_pool_open(struct hotspot *hotspot, uint64_t address, struct constant_pool *pool);

/* Returns the reader's error. */
MUST_USE struct error *constant_pool_close(struct constant_pool *pool);

/* What a rewritten instruction's operand counts. */
enum cache_table {
    CACHE_FIELDS,
    CACHE_METHODS,
    CACHE_CALL_SITES,
    CACHE_OBJECTS,
};

/* The index in the pool that was there before rewriting. */
uint32_t constant_pool_index(struct constant_pool *pool, enum cache_table table, uint32_t operand);

const char *constant_pool_text(struct constant_pool *pool, uint32_t index);

/* The signature of a field, a method, a call site or a dynamic constant. */
const char *constant_pool_signature(struct constant_pool *pool, uint32_t index);

/* What `ldc` pushes for this entry: one of IFJD, or L for a reference. */
char constant_pool_type(struct constant_pool *pool, uint32_t index);

/* Appends the entry much as javap's comments show it. */
void constant_pool_describe(struct constant_pool *pool, uint32_t index, struct text *text);

#endif
