/* The interface is that of SQLite's "The Virtual Table Mechanism". Each table is an eponymous one:
 * a module of the table's own name, so that no CREATE statement ever quotes a name from a dump. */
#include "cli/query/sql/table.h"

#include <xxhash.h>

#include "cli/query/sql/plan.h"
#include "core/base/progress.h"
#include "ddr/model/heap.h"

enum {
    /* A query may well name a table twice. One that scans it more often does so in a loop. */
    SCANS_BEFORE_KEEPING = 2
};

struct connection {
    sqlite3_vtab base;
    struct sql_table *table;
};

struct cursor {
    sqlite3_vtab_cursor base;
    struct sql_table *table;
    struct sql_rows own;
    const struct sql_rows *rows;   /* its own, or the table's kept ones */
    const struct sql_index *index; /* whose chain it follows, or null */
    uint64_t place;
    uint64_t next_part;
    bool has_last_part;
};

const char *sql_type_name(enum sql_type type) {
    static const char *const names[] = {
        [SQL_ANY] = "BLOB",      [SQL_INTEGER] = "INTEGER",  [SQL_REAL] = "REAL",
        [SQL_TEXT] = "TEXT",     [SQL_BOOLEAN] = "BOOLEAN",  [SQL_ADDRESS] = "ADDRESS",
        [SQL_OBJECT] = "OBJECT", [SQL_REFERENCE] = "OBJECT",
    };
    return names[type];
}

static int connect_table(sqlite3 *database, void *context, int count, const char *const *words,
                         sqlite3_vtab **result, char **message) {
    (void)count, (void)words;
    struct sql_table *table = context;
    sqlite3_str *declaration = sqlite3_str_new(database);
    sqlite3_str_appendall(declaration, "CREATE TABLE x(");
    for (size_t index = 0; index < table->column_count; index++) {
        sqlite3_str_appendf(declaration, "%s\"%w\" %s%s", index > 0 ? ", " : "",
                            table->columns[index].name, sql_type_name(table->columns[index].type),
                            index == 0 && sql_table_is_function(table) ? " HIDDEN" : "");
    }
    sqlite3_str_appendall(declaration, ")");
    char *text = sqlite3_str_finish(declaration);
    const int status = text != NULL ? sqlite3_declare_vtab(database, text) : SQLITE_NOMEM;
    sqlite3_free(text);
    if (status != SQLITE_OK) {
        *message =
            sqlite3_mprintf("%s cannot be a table: %s", table->name, sqlite3_errmsg(database));
        return status;
    }
    struct connection *connection = allocate(1, sizeof(*connection));
    connection->table = table;
    *result = &connection->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *connection) {
    free(connection);
    return SQLITE_OK;
}

static int choose_plan(sqlite3_vtab *connection, sqlite3_index_info *request) {
    return sql_plan(((struct connection *)connection)->table, request);
}

static int open_cursor(sqlite3_vtab *connection, sqlite3_vtab_cursor **result) {
    struct cursor *cursor = allocate(1, sizeof(*cursor));
    cursor->table = ((struct connection *)connection)->table;
    cursor->own.row_bytes = cursor->table->kept.row_bytes;
    *result = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base) {
    sql_rows_free(&((struct cursor *)base)->own);
    free(base);
    return SQLITE_OK;
}

static struct error *load_parts(struct cursor *cursor) {
    while (!cursor->has_last_part && cursor->place >= cursor->own.count) {
        cursor->place = cursor->own.count = 0;
        TRY(progress_check());
        TRY(cursor->table->kind->scan(cursor->table, cursor->next_part++, &cursor->own,
                                      &cursor->has_last_part));
    }
    return NULL;
}

static struct error *keep_rows(struct sql_table *table) {
    for (uint64_t part = 0; !table->is_kept; part++) {
        TRY(progress_check());
        TRY(table->kind->scan(table, part, &table->kept, &table->is_kept));
    }
    return NULL;
}

/* Last row first, so that each chain is in the order of a scan. */
static struct error *build_index(struct sql_table *table, size_t column) {
    struct sql_index *index = &table->indexes[column];
    TRY(sql_index_open(index, table->kept.count));
    for (uint64_t place = table->kept.count; place-- > 0;) {
        struct value value;
        TRY(progress_check());
        TRY(table->kind->read(table, sql_rows_at(&table->kept, place), column, &value));
        if (value.kind == VALUE_TEXT) {
            sql_index_add(index, XXH3_64bits(value.text, value.length), place);
        } else if (value.kind != VALUE_UNKNOWN) {
            sql_index_add(index, value.address, place);
        }
    }
    return NULL;
}

/* SQLite compares each row again, so giving too many is safe. That is left to it wherever it would
 * convert one side. */
static struct error *use_index(struct cursor *cursor, size_t column, sqlite3_value *wanted) {
    struct sql_table *table = cursor->table;
    const int type = sqlite3_value_type(wanted);
    if (type != (table->columns[column].type == SQL_TEXT ? SQLITE_TEXT : SQLITE_INTEGER)) {
        return NULL;
    }
    TRY(table->indexes[column].heads == NULL ? build_index(table, column) : NULL);
    const uint8_t *text = type == SQLITE_TEXT ? sqlite3_value_text(wanted) : NULL;
    cursor->index = &table->indexes[column];
    cursor->place = sql_index_first(
        cursor->index, text != NULL ? XXH3_64bits(text, (size_t)sqlite3_value_bytes(wanted))
                                    : (uint64_t)sqlite3_value_int64(wanted));
    return NULL;
}

static struct error *find_rows(struct cursor *cursor, sqlite3_value *wanted) {
    struct sql_table *table = cursor->table;
    uint64_t address = 0;
    struct java_object object;
    TRY(sql_address_in(wanted, table->name, &address));
    struct vm *vm = table->query->vm;
    struct error *error = vm_object_at(vm, address, &object);
    /* A scan would not have it either, and the plan must not change the answer. */
    const bool is_left_out = error != NULL && error->kind == ERROR_NOT_FOUND &&
                             !sql_table_is_function(table) && vm->operations->heap != NULL &&
                             !vm->operations->heap->holds_every_object;
    const bool is_found = succeeded(error);
    if (is_left_out) {
        notes_warn(table->query->notes, "some references lead to objects that the dump leaves out");
        return NULL;
    }
    TRY(is_found ? NULL : sql_object_at(table->query, address, &object));
    return object.address != 0 ? table->kind->find(table, &object, &cursor->own) : NULL;
}

static struct error *start_cursor(struct cursor *cursor, int plan, sqlite3_value *wanted) {
    struct sql_table *table = cursor->table;
    cursor->rows = &cursor->own;
    cursor->index = NULL;
    cursor->place = cursor->own.count = cursor->next_part = 0;
    cursor->has_last_part = true;
    if (plan != PLAN_SCAN && sqlite3_value_type(wanted) == SQLITE_NULL) {
        return NULL;
    }
    if (plan == PLAN_FIND) {
        return find_rows(cursor, wanted);
    }
    if (sql_table_is_function(table)) {
        return error_create(ERROR_USAGE, "%s needs an argument: %s(%s)", table->name, table->name,
                            table->columns[0].name);
    }
    const size_t column = plan >= PLAN_INDEX ? (size_t)(plan - PLAN_INDEX) : 0;
    if (plan >= PLAN_INDEX && table->columns[column].type == SQL_REFERENCE &&
        sqlite3_value_type(wanted) == SQLITE_TEXT) {
        return sql_mistaken_reference(table->columns[column].name, true);
    }
    if (!table->is_kept && table->scans++ < SCANS_BEFORE_KEEPING) {
        cursor->has_last_part = false;
        return load_parts(cursor);
    }
    TRY(keep_rows(table));
    cursor->rows = &table->kept;
    return plan >= PLAN_INDEX ? use_index(cursor, column, wanted) : NULL;
}

static int filter(sqlite3_vtab_cursor *base, int plan, const char *unused, int count,
                  sqlite3_value **values) {
    (void)unused;
    struct cursor *cursor = (struct cursor *)base;
    return sql_status(cursor->table->query,
                      start_cursor(cursor, plan, count > 0 ? values[0] : NULL));
}

static int advance(sqlite3_vtab_cursor *base) {
    struct cursor *cursor = (struct cursor *)base;
    cursor->place =
        cursor->index != NULL ? sql_index_next(cursor->index, cursor->place) : cursor->place + 1;
    return cursor->place < cursor->rows->count || cursor->has_last_part
               ? SQLITE_OK
               : sql_status(cursor->table->query, load_parts(cursor));
}

static int is_at_end(sqlite3_vtab_cursor *base) {
    const struct cursor *cursor = (const struct cursor *)base;
    return cursor->place >= cursor->rows->count;
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column) {
    const struct cursor *cursor = (const struct cursor *)base;
    struct sql_table *table = cursor->table;
    struct value value;
    struct error *error =
        table->kind->read(table, sql_rows_at(cursor->rows, cursor->place), (size_t)column, &value);
    if (error != NULL) {
        return sql_status(table->query, error);
    }
    sql_give(context, &value);
    return SQLITE_OK;
}

/* SQLite tells rows apart by it where it runs the branches of an OR one after another. */
static int read_row_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id) {
    const struct cursor *cursor = (const struct cursor *)base;
    memcpy(id, sql_rows_at(cursor->rows, cursor->place), sizeof(*id));
    return SQLITE_OK;
}

struct error *sql_table_register(struct sql_table *table) {
    static const sqlite3_module module = {
        .xConnect = connect_table,
        .xBestIndex = choose_plan,
        .xDisconnect = disconnect_table,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = filter,
        .xNext = advance,
        .xEof = is_at_end,
        .xColumn = read_column,
        .xRowid = read_row_id,
    };
    struct sql_query *query = table->query;
    table->indexes = arena_allocate(query->arena, table->column_count, sizeof(*table->indexes));
    VECTOR_PUSH(&query->tables, table);
    return sqlite3_create_module(query->database, table->name, &module, table) == SQLITE_OK
               ? NULL
               : error_create(ERROR_SYSTEM, "SQLite: %s", sqlite3_errmsg(query->database));
}

void sql_table_release(struct sql_table *table) {
    for (size_t column = 0; column < table->column_count; column++) {
        sql_index_free(&table->indexes[column]);
    }
    sql_rows_free(&table->kept);
}
