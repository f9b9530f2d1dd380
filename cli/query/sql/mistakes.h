/* SQLite's failures as errors that say where the mistake is, and what may have been meant. */
#ifndef CLI_QUERY_SQL_MISTAKES_H
#define CLI_QUERY_SQL_MISTAKES_H

#include "cli/query/sql/state.h"

/* The error for a call of SQLite that has just failed: a callback's own, if there is one. */
MUST_USE struct error *sql_failure(struct sql_query *query) __attribute__((returns_nonnull));

/* Puts the line, the column and the words at `place`, which points into the query's text, before
 * the message. A null error passes through. */
MUST_USE struct error *sql_error_at(const struct sql_query *query, const char *place,
                                    struct error *error);

/* If the statement failed for want of a table: the token that names it. Otherwise null. */
const struct sql_token *sql_missing_table(struct sql_query *query);

#endif
