/* The columns of a class's table: `this`, and its instance fields or an array's length. */
#ifndef CLI_QUERY_SQL_CLASS_COLUMNS_H
#define CLI_QUERY_SQL_CLASS_COLUMNS_H

#include "cli/query/sql/table.h"

struct class_column {
    struct sql_column column;
    const struct java_field *field; /* as the first class has it; null for `this` and `length` */
    bool is_hidden;                 /* by a subclass's field of the same name */
};

struct class_columns VECTOR_OF(struct class_column);

/* Whether the table's name ends in SQL_SUBTYPES_MARK. */
bool sql_wants_subtypes(const char *table);

/* As lookup_classes, for a table's name with or without that mark. */
MUST_USE struct error *sql_named_classes(struct vm *vm, const char *table, struct notes *notes,
                                         struct class_list *named);

/* Appends the columns that all of these classes have, under names that SQLite can tell apart. A
 * hidden field is "pkg.Owner.name". Fields whose names differ only in letter case, from each other
 * or from `this`, are "name:1" and "Name:2". */
void class_columns_choose(const struct class_list *named, struct arena *arena,
                          struct class_columns *columns);

/* The column's field in one of those classes; null if it has none of that name and type. */
const struct java_field *class_column_field(const struct class_column *column,
                                            const struct java_class *type);

#endif
