/* Which tables there are, and their columns. A query opens only those that it names. */
#ifndef CLI_QUERY_SQL_CATALOG_H
#define CLI_QUERY_SQL_CATALOG_H

#include "cli/query/sql/table.h"

/* After a class's name: its subclasses and implementers too. */
#define SQL_SUBTYPES_MARK '+'

/* A table that is not a class's. It has a kind and columns, or else is the records of a line. */
struct sql_fixed_table {
    const char *name;
    const struct sql_table_kind *kind;
    size_t row_bytes;
    const struct sql_column *columns;
    size_t column_count;
    const char *line;
};

extern const struct sql_fixed_table sql_objects_table, sql_refs_table, sql_items_table,
    sql_entries_table, sql_elements_table;

/* Null past the last. */
const struct sql_fixed_table *sql_fixed_table(size_t index);

/* Whether this spelling is that of a class's table. Unlike SQLite, Java minds letter case. */
bool sql_names_a_class(struct vm *vm, const char *name);

/* Each makes a table and registers it. The first takes any name. */
MUST_USE struct error *sql_open_table(struct sql_query *query, const char *name);
MUST_USE struct error *sql_open_class_table(struct sql_query *query, const char *name);
MUST_USE struct error *sql_open_record_table(struct sql_query *query, const char *name,
                                             const char *line);

/* Appends the names of a table's columns, if there is such a table. It never walks the heap. */
void sql_column_names(struct vm *vm, const char *table, struct arena *arena,
                      struct word_list *names);

/* The schema of the records that make a table of this line. */
const struct schema *sql_schema_of_line(const char *line);

#endif
