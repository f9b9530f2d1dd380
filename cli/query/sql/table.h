/* A table of the dump, and the one SQLite module that serves them all. A kind of table only lists
 * rows and reads their columns; planning, cursors and indexes for joins are shared. */
#ifndef CLI_QUERY_SQL_TABLE_H
#define CLI_QUERY_SQL_TABLE_H

#include "cli/query/sql/rows.h"
#include "cli/query/sql/state.h"

enum sql_type {
    SQL_ANY,
    SQL_INTEGER,
    SQL_REAL,
    SQL_TEXT,
    SQL_BOOLEAN,
    SQL_ADDRESS,   /* of anything but a Java object */
    SQL_OBJECT,    /* the Java object that the row is about */
    SQL_REFERENCE, /* one that it refers to, which a user may mistake for its text or its number */
};

/* What SQLite is told, and says back about a column of a result. */
const char *sql_type_name(enum sql_type type);

struct sql_column {
    const char *name;
    enum sql_type type;
};

/* A row is a structure of the kind's own. It begins with a uint64_t that no other row has. */
struct sql_table_kind {
    /* Appends the rows of one part, so that a scan holds few at a time. Null for a table-valued
     * function, whose first column is its argument, and for a table that begins with `is_kept`. */
    struct error *(*scan)(struct sql_table *table, uint64_t part, struct sql_rows *rows,
                          bool *is_last);
    /* Appends the rows whose first column is this object. May be null. */
    struct error *(*find)(struct sql_table *table, const struct java_object *object,
                          struct sql_rows *rows);
    /* What cannot be read is a gap. The value lasts until the next one is read. */
    struct error *(*read)(struct sql_table *table, const void *row, size_t column,
                          struct value *value);
    bool is_huge; /* it has a row for every object of the heap, or more */
};

/* In the query's arena. A kind's own structure may begin with this one. */
struct sql_table {
    const struct sql_table_kind *kind;
    struct sql_query *query;
    const char *name;
    const struct sql_column *columns;
    size_t column_count;
    /* Every row, once `is_kept`: a table that is scanned again and again is not worked out again.
     * The kind sets `row_bytes`. */
    struct sql_rows kept;
    bool is_kept;
    uint32_t scans;
    struct sql_index *indexes; /* by column, over the kept rows */
};

static inline bool sql_table_is_function(const struct sql_table *table) {
    return table->kind->scan == NULL && table->kind->find != NULL;
}

/* Makes the table known to SQLite under its name. The query then owns it, also after a failure. */
MUST_USE struct error *sql_table_register(struct sql_table *table);
void sql_table_release(struct sql_table *table);

#endif
