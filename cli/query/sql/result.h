/* The rows of a statement as records. */
#ifndef CLI_QUERY_SQL_RESULT_H
#define CLI_QUERY_SQL_RESULT_H

#include "cli/query/sql/table.h"

/* It lives in the query's arena. */
struct sql_result;

struct sql_result *sql_result_begin(struct sql_query *query, sqlite3_stmt *statement);

/* Emits the row at which the statement stands. */
MUST_USE struct error *sql_result_emit(struct sql_result *result);

#endif
