#include "cli/query/sql/rows.h"

#include <string.h>

#include "core/base/large.h"
#include "core/base/limits.h"

enum {
    FIRST_CAPACITY = 64
};

struct error *sql_rows_add(struct sql_rows *rows, const void *row) {
    if (rows->count == rows->capacity) {
        const uint64_t capacity = larger(2 * rows->capacity, FIRST_CAPACITY);
        uint8_t *bytes = NULL;
        TRY(large_allocate(capacity, rows->row_bytes, "the rows of a table", &bytes));
        if (rows->count > 0) {
            memcpy(bytes, rows->bytes, rows->count * rows->row_bytes);
        }
        large_free(rows->bytes);
        rows->bytes = bytes;
        rows->capacity = capacity;
    }
    memcpy(rows->bytes + rows->count++ * rows->row_bytes, row, rows->row_bytes);
    return NULL;
}

void sql_rows_free(struct sql_rows *rows) {
    large_free(rows->bytes);
    *rows = (struct sql_rows){.row_bytes = rows->row_bytes};
}

struct error *sql_index_open(struct sql_index *index, uint64_t row_count) {
    if (row_count > LIMIT_OBJECTS) {
        return error_create(ERROR_LIMIT,
                            "a table of %" PRIu64 " rows is too large to join by value", row_count);
    }
    index->hash_shift = (uint32_t)__builtin_clzll(row_count | 1);
    TRY(LARGE_ALLOCATE(index->links, row_count, "an index for a join"));
    return LARGE_ALLOCATE(index->heads, (UINT64_MAX >> index->hash_shift) + 1,
                          "an index for a join");
}

void sql_index_free(struct sql_index *index) {
    large_free(index->heads);
    large_free(index->links);
    *index = (struct sql_index){0};
}

static uint32_t *head_of(const struct sql_index *index, uint64_t key) {
    return &index->heads[(key * UINT64_C(0x9e3779b97f4a7c15)) >> index->hash_shift];
}

void sql_index_add(struct sql_index *index, uint64_t key, uint64_t place) {
    uint32_t *head = head_of(index, key);
    index->links[place] = *head;
    *head = (uint32_t)place + 1;
}

uint64_t sql_index_first(const struct sql_index *index, uint64_t key) {
    return (uint64_t)*head_of(index, key) - 1;
}

uint64_t sql_index_next(const struct sql_index *index, uint64_t place) {
    return (uint64_t)index->links[place] - 1;
}
