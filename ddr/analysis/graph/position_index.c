#include "ddr/analysis/graph/position_index.h"

#include "core/base/large.h"
#include "core/base/workers.h"

enum {
    PIECE_ITEMS = 1 << 15, /* so that a piece's end fits in 16 bits */
    BUCKET_BITS = 12,
    BUCKETS = 1 << BUCKET_BITS,
};

static uint32_t bucket_of(uint32_t value) {
    return (value * UINT32_C(0x9e3779b1)) >> (32 - BUCKET_BITS);
}

/* A counting sort. */
static struct error *sort_piece(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct position_index *index = context;
    const uint32_t *values = index->values + begin;
    const size_t count = end - begin;
    uint16_t *offsets = index->offsets + begin;
    uint16_t *ends = index->ends + begin / PIECE_ITEMS * BUCKETS;
    uint16_t sizes[BUCKETS] = {0};
    for (size_t offset = 0; offset < count; offset++) {
        sizes[bucket_of(values[offset])]++;
    }
    uint16_t start = 0;
    for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
        ends[bucket] = start;
        start = (uint16_t)(start + sizes[bucket]);
    }
    for (size_t offset = 0; offset < count; offset++) {
        offsets[ends[bucket_of(values[offset])]++] = (uint16_t)offset;
    }
    return NULL;
}

struct error *position_index_build(const uint32_t *values, uint64_t count,
                                   struct position_index *index) {
    static const char purpose[] = "the index of referrers";
    *index = (struct position_index){.values = values, .count = count};
    TRY(LARGE_ALLOCATE(index->offsets, count, purpose));
    TRY(LARGE_ALLOCATE(index->ends, (count / PIECE_ITEMS + 1) * BUCKETS, purpose));
    return workers_for(count, PIECE_ITEMS, sort_piece, index);
}

void position_index_free(struct position_index *index) {
    large_free(index->offsets);
    large_free(index->ends);
    *index = (struct position_index){0};
}

void position_index_find(const struct position_index *index, uint32_t value,
                         position_visitor *visit, void *context) {
    const uint32_t bucket = bucket_of(value);
    for (uint64_t begin = 0; begin < index->count; begin += PIECE_ITEMS) {
        const uint16_t *ends = index->ends + begin / PIECE_ITEMS * BUCKETS;
        for (uint32_t place = bucket > 0 ? ends[bucket - 1] : 0; place < ends[bucket]; place++) {
            const uint64_t position = begin + index->offsets[begin + place];
            if (index->values[position] == value) {
                visit(context, position);
            }
        }
    }
}
