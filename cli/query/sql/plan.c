#include "cli/query/sql/plan.h"

#include <strings.h>

/* No table knows its size before it is scanned, so these only put the choices in order: a look-up
 * needs no memory, an index does, and a scan inside a loop is quadratic. */
#define INDEX_COST 1e3
#define INDEX_ROWS 10
#define SCAN_COST 1e7
#define SCAN_ROWS 100000
#define HUGE_FACTOR 100

struct error *sql_mistaken_reference(const char *column, bool with_text) {
    return error_create(ERROR_USAGE,
                        "%s is a reference, which equals only an address such as 0x7f00: write "
                        "%s(%s) for the %s in its object, or %s IS NULL",
                        column, with_text ? "text" : "unbox", column, with_text ? "text" : "number",
                        column);
}

/* Null unless the column is compared with a literal. */
static sqlite3_value *literal_of(sqlite3_index_info *request, int constraint) {
    sqlite3_value *literal = NULL;
    return sqlite3_vtab_rhs_value(request, constraint, &literal) == SQLITE_OK ? literal : NULL;
}

static bool is_about_a_column(const struct sqlite3_index_constraint *constraint) {
    return constraint->iColumn >= 0 && constraint->op != SQLITE_INDEX_CONSTRAINT_LIMIT &&
           constraint->op != SQLITE_INDEX_CONSTRAINT_OFFSET;
}

/* `name = 'Ada'` is valid SQL, and would silently match nothing. */
static struct error *check_literal(const struct sql_table *table, sqlite3_index_info *request,
                                   int number) {
    const struct sqlite3_index_constraint *constraint = &request->aConstraint[number];
    const struct sql_column *column = &table->columns[constraint->iColumn];
    sqlite3_value *literal = literal_of(request, number);
    const int type = literal != NULL ? sqlite3_value_type(literal) : SQLITE_NULL;
    const bool is_found = constraint->iColumn == 0 && table->kind->find != NULL &&
                          constraint->op == SQLITE_INDEX_CONSTRAINT_EQ;
    if (type == SQLITE_NULL || is_found) {
        return NULL;
    }
    if (type == SQLITE_TEXT && (column->type == SQL_ADDRESS || column->type == SQL_OBJECT)) {
        return error_create(ERROR_USAGE, "%s is an address: write one without quotes, as 0x7f00",
                            column->name);
    }
    struct java_object object;
    if (column->type != SQL_REFERENCE ||
        (type == SQLITE_INTEGER &&
         succeeded(
             vm_object_at(table->query->vm, (uint64_t)sqlite3_value_int64(literal), &object)))) {
        return NULL;
    }
    return sql_mistaken_reference(column->name, type == SQLITE_TEXT);
}

/* Against a literal one scan will do, and needs no memory. */
static int plan_for(const struct sql_table *table, sqlite3_index_info *request, int number) {
    const struct sqlite3_index_constraint *constraint = &request->aConstraint[number];
    if (constraint->op != SQLITE_INDEX_CONSTRAINT_EQ) {
        return PLAN_SCAN;
    }
    if (constraint->iColumn == 0 && table->kind->find != NULL) {
        return PLAN_FIND;
    }
    const enum sql_type type = table->columns[constraint->iColumn].type;
    const bool is_hashed = type != SQL_ANY && type != SQL_REAL && type != SQL_BOOLEAN &&
                           strcasecmp(sqlite3_vtab_collation(request, number), "BINARY") == 0;
    return is_hashed && !sql_table_is_function(table) && literal_of(request, number) == NULL
               ? PLAN_INDEX + constraint->iColumn
               : PLAN_SCAN;
}

/* A reference picks out fewer rows than a number or a name is likely to. */
static int merit(const struct sql_table *table, int plan) {
    if (plan < PLAN_INDEX) {
        return plan == PLAN_FIND ? 3 : 0;
    }
    return table->columns[plan - PLAN_INDEX].type >= SQL_ADDRESS ? 2 : 1;
}

static void estimate(const struct sql_table *table, sqlite3_index_info *request) {
    const int factor = table->kind->is_huge ? HUGE_FACTOR : 1;
    if (request->idxNum == PLAN_FIND) {
        request->estimatedCost = 1;
        request->estimatedRows = 1;
    } else if (request->idxNum == PLAN_SCAN) {
        request->estimatedCost = SCAN_COST * factor;
        request->estimatedRows = SCAN_ROWS * factor;
    } else {
        request->estimatedCost = INDEX_COST * factor;
        request->estimatedRows = INDEX_ROWS;
    }
}

int sql_plan(struct sql_table *table, sqlite3_index_info *request) {
    int chosen = -1;
    bool has_argument = false;
    request->idxNum = PLAN_SCAN;
    for (int number = 0; number < request->nConstraint; number++) {
        if (!is_about_a_column(&request->aConstraint[number])) {
            continue;
        }
        if (sql_status(table->query, check_literal(table, request, number)) != SQLITE_OK) {
            return SQLITE_ERROR;
        }
        const int plan = plan_for(table, request, number);
        has_argument |= plan == PLAN_FIND;
        if (request->aConstraint[number].usable &&
            merit(table, plan) > merit(table, request->idxNum)) {
            request->idxNum = plan;
            chosen = number;
        }
    }
    if (chosen >= 0) {
        request->aConstraintUsage[chosen].argvIndex = 1;
        request->aConstraintUsage[chosen].omit = request->idxNum == PLAN_FIND;
    } else if (sql_table_is_function(table) && has_argument) {
        return SQLITE_CONSTRAINT;
    }
    estimate(table, request);
    return SQLITE_OK;
}
