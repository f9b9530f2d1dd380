/* Telling SQLite's planner how a table can be read, and at what cost. */
#ifndef CLI_QUERY_SQL_PLAN_H
#define CLI_QUERY_SQL_PLAN_H

#include "cli/query/sql/table.h"

/* The `idxNum` of a plan. All but a scan get one value, which a column has to equal. */
enum {
    PLAN_SCAN,
    PLAN_FIND,  /* the kind's `find` */
    PLAN_INDEX, /* and up: through an index of the column whose number is added to this */
};

/* The module's xBestIndex. */
int sql_plan(struct sql_table *table, sqlite3_index_info *request);

/* The error for comparing a reference with the text or the number in its object. */
MUST_USE struct error *sql_mistaken_reference(const char *column, bool with_text)
    __attribute__((returns_nonnull));

#endif
