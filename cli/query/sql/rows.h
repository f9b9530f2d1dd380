/* The rows that a virtual table has in hand, and a hash index over them. Both may grow with the
 * heap, so both are arrays of core/base/large.h and obey --max-memory. */
#ifndef CLI_QUERY_SQL_ROWS_H
#define CLI_QUERY_SQL_ROWS_H

#include "core/base/error.h"

/* Begin with `{.row_bytes = size}`. */
struct sql_rows {
    size_t row_bytes;
    uint8_t *bytes;
    uint64_t count;
    uint64_t capacity;
};

/* Copies the row. It may move the others. */
MUST_USE struct error *sql_rows_add(struct sql_rows *rows, const void *row);
void sql_rows_free(struct sql_rows *rows);

static inline const void *sql_rows_at(const struct sql_rows *rows, uint64_t place) {
    return rows->bytes + place * rows->row_bytes;
}

#define SQL_NO_ROW UINT64_MAX

/* Chains of the rows whose keys hash alike. A chain may hold other keys too. */
struct sql_index {
    uint32_t *heads; /* null until it is opened. Both hold a row's place + 1, or 0 */
    uint32_t *links;
    uint32_t hash_shift;
};

/* It must be freed, also after a failure. */
MUST_USE struct error *sql_index_open(struct sql_index *index, uint64_t row_count);
void sql_index_free(struct sql_index *index);

/* Puts the row at the front of its chain. */
void sql_index_add(struct sql_index *index, uint64_t key, uint64_t place);

/* Each gives a row's place, or SQL_NO_ROW at the end of the chain. */
uint64_t sql_index_first(const struct sql_index *index, uint64_t key);
uint64_t sql_index_next(const struct sql_index *index, uint64_t place);

#endif
