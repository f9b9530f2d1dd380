/* The SQL functions that read the dump: text(REF), size(REF), retained(REF) and the others. */
#ifndef CLI_QUERY_SQL_FUNCTIONS_H
#define CLI_QUERY_SQL_FUNCTIONS_H

#include "cli/query/sql/state.h"

/* Returns SQLite's code. */
int sql_register_functions(struct sql_query *query);

/* Null past the last. */
const char *sql_function_name(size_t index);

/* Whether a call of this function gives references. `path` is its last argument, if that is a
 * literal string: field() and static() are judged by what they have given for it so far. */
bool sql_function_gives_objects(const struct sql_query *query, const char *name, const char *path);

#endif
