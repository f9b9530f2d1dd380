/* Runs one SQL query over a dump. SQLite parses, plans, joins and sorts; the tables are virtual
 * ones that read the dump, and there is no database. docs/sql.md describes them. */
#ifndef CLI_QUERY_SQL_QUERY_H
#define CLI_QUERY_SQL_QUERY_H

#include "cli/query/command.h"
#include "ddr/analysis/graph/reach.h"

/* What help says of a row. The records that a query emits also have each of its columns as a field
 * of their own, for the table and for later stages. */
extern const struct schema sql_row_schema;

/* Emits the query's rows. The tables of objects hold those of this liveness. */
MUST_USE struct error *sql_run(struct call *call, const char *text, enum liveness liveness);

/* Keeps SQLite within its share of --max-memory, for the rest of the process. */
void sql_set_budget(uint64_t bytes);

#endif
