#include "cli/query/sql/query.h"

#include <strings.h>

#include "cli/query/sql/catalog.h"
#include "cli/query/sql/functions.h"
#include "cli/query/sql/mistakes.h"
#include "cli/query/sql/result.h"
#include "core/base/progress.h"

enum {
    STEPS_BETWEEN_CHECKS = 4096, /* of SQLite's virtual machine, before it looks for Ctrl-C */
    /* The large arrays take half of --max-memory, and SQLite this part of it. */
    BUDGET_DIVISOR = 4,
    LEAST_BUDGET = 8 << 20,
    MOST_SORTED_BYTES = 64 << 20, /* a larger sort goes on in a temporary file */
};

void sql_set_budget(uint64_t bytes) {
    sqlite3_hard_heap_limit64((int64_t)larger(bytes / BUDGET_DIVISOR, LEAST_BUDGET));
}

static struct error *only_reads(void) {
    return error_create(ERROR_USAGE, "a query only reads: it is one SELECT, and it attaches, "
                                     "writes, sets and loads nothing");
}

static int authorize(void *context, int action, const char *first, const char *second,
                     const char *database, const char *view) {
    (void)database, (void)view;
    const bool allowed =
        action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_RECURSIVE ||
        (action == SQLITE_FUNCTION && strcasecmp(second, "load_extension") != 0 &&
         strcasecmp(second, "fts3_tokenizer") != 0) ||
        /* SQLite asks this while it declares a virtual table. It refuses a user's own UPDATE. */
        (action == SQLITE_UPDATE && strcmp(first, "sqlite_master") == 0);
    if (!allowed) {
        sql_status(context, only_reads());
    }
    return allowed ? SQLITE_OK : SQLITE_DENY;
}

static int is_cancelled(void *context) {
    (void)context;
    return progress_cancelled();
}

/* SQLite's temporary files are for their owner alone, and are unlinked as they are opened. */
static int configure(struct sql_query *query) {
    static const char *const kept_modules[] = {"json_each", "json_tree", NULL};
    sqlite3 *database = query->database;
    const int64_t budget = sqlite3_hard_heap_limit64(-1);
    const uint64_t sorted_bytes =
        budget > 0 ? smaller((uint64_t)budget / 4, MOST_SORTED_BYTES) : MOST_SORTED_BYTES;
    const char *settings =
        arena_format(query->arena, "PRAGMA temp_store = FILE; PRAGMA cache_size = -%" PRIu64,
                     sorted_bytes / 1024);
    int status = sqlite3_exec(database, settings, NULL, NULL, NULL);
    /* Otherwise a misspelled "name" would be taken for a string. */
    status |= sqlite3_db_config(database, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    status |= sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    status |= sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, NULL);
    status |= sqlite3_drop_modules(database, (const char **)kept_modules);
    status |= sqlite3_set_authorizer(database, authorize, query);
    sqlite3_limit(database, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_progress_handler(database, STEPS_BETWEEN_CHECKS, is_cancelled, NULL);
    return status | sql_register_functions(query);
}

/* SQLite would take the table of class a.B for that of a.b. */
static struct error *check_letter_case(struct sql_query *query, const char *name) {
    for (size_t place = 1; place < query->tokens.count; place++) {
        const struct sql_token *token = &query->tokens.items[place];
        const char *other = sql_token_text(query->arena, token);
        const bool may_be_table = token->kind == TOKEN_NAME || sql_token_is(token - 1, "FROM") ||
                                  sql_token_is(token - 1, "JOIN") ||
                                  (place + 1 < query->tokens.count && sql_token_is(token + 1, "("));
        if (may_be_table && strcasecmp(other, name) == 0 && strcmp(other, name) != 0 &&
            (sql_names_a_class(query->vm, name) || sql_names_a_class(query->vm, other))) {
            return error_create(ERROR_USAGE,
                                "SQL cannot tell the tables %s and %s apart: name a class by its "
                                "address, in double quotes",
                                name, other);
        }
    }
    return NULL;
}

static bool is_open(const struct sql_query *query, const char *name) {
    for (size_t index = 0; index < query->tables.count; index++) {
        if (strcasecmp(query->tables.items[index]->name, name) == 0) {
            return true;
        }
    }
    return false;
}

/* A dump has tens of thousands of classes, so a table is made only once SQLite has missed it. */
static struct error *prepare(struct sql_query *query, sqlite3_stmt **statement, const char **rest) {
    while (sqlite3_prepare_v2(query->database, query->text, -1, statement, rest) != SQLITE_OK) {
        const struct sql_token *token = sql_missing_table(query);
        const char *name = token != NULL ? sql_token_text(query->arena, token) : NULL;
        if (name == NULL || is_open(query, name)) {
            return sql_failure(query);
        }
        struct error *error = check_letter_case(query, name);
        error = error != NULL ? error : sql_open_table(query, name);
        if (error != NULL) {
            return error->kind == ERROR_CANCELLED ? error
                                                  : sql_error_at(query, token->start, error);
        }
    }
    return NULL;
}

static bool begins_as_a_query(const struct sql_query *query) {
    static const char *const writers[] = {"INSERT", "REPLACE", "UPDATE", "DELETE",  "CREATE",
                                          "DROP",   "ALTER",   "VACUUM", "REINDEX", "ANALYZE"};
    for (size_t index = 0; query->tokens.count > 0 && index < COUNT_OF(writers); index++) {
        if (sql_token_is(&query->tokens.items[0], writers[index])) {
            return false;
        }
    }
    return true;
}

static struct error *check_statement(const struct sql_query *query, sqlite3_stmt *statement,
                                     const char *rest) {
    if (statement == NULL) {
        return error_create(ERROR_USAGE, "the query is empty");
    }
    if (!sqlite3_stmt_readonly(statement)) {
        return only_reads();
    }
    if (sqlite3_bind_parameter_count(statement) > 0) {
        return error_create(ERROR_USAGE, "the query has a parameter, such as ? or @name, and "
                                         "nothing gives it a value");
    }
    for (size_t place = 0; place < query->tokens.count; place++) {
        const struct sql_token *token = &query->tokens.items[place];
        if (token->start >= rest && !sql_token_is(token, ";")) {
            return sql_error_at(query, token->start,
                                error_create(ERROR_USAGE, "a second query needs its own !sql"));
        }
    }
    return NULL;
}

static struct error *emit_rows(struct sql_query *query, sqlite3_stmt *statement) {
    struct sql_result *result = sql_result_begin(query, statement);
    int status = SQLITE_OK;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
        TRY(sql_result_emit(result));
    }
    return status == SQLITE_DONE ? NULL : sql_failure(query);
}

static struct error *run_query(struct sql_query *query, sqlite3_stmt **statement) {
    /* Only for a plainer message than SQLite's: the authorizer is what refuses. */
    if (!begins_as_a_query(query)) {
        return only_reads();
    }
    if (sqlite3_open_v2(":memory:", &query->database, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK ||
        configure(query) != SQLITE_OK) {
        return error_context(sql_failure(query), "SQLite cannot be set up");
    }
    const char *rest = NULL;
    TRY(prepare(query, statement, &rest));
    TRY(check_statement(query, *statement, rest));
    return emit_rows(query, *statement);
}

struct error *sql_run(struct call *call, const char *text, enum liveness liveness) {
    struct sql_query query = {.call = call,
                              .vm = call->vm,
                              .notes = call->notes,
                              .arena = call->arena,
                              .text = text,
                              .liveness = liveness};
    sql_tokenize(text, &query.tokens);
    sqlite3_stmt *statement = NULL;
    struct error *error = run_query(&query, &statement);
    sqlite3_finalize(statement);
    sqlite3_close(query.database);
    for (size_t index = 0; index < query.tables.count; index++) {
        sql_table_release(query.tables.items[index]);
    }
    if (query.heap != NULL) {
        traced_heap_close(query.heap);
    }
    error_free(query.failure);
    text_free(&query.characters);
    VECTOR_FREE(&query.reference_paths);
    VECTOR_FREE(&query.tables);
    VECTOR_FREE(&query.tokens);
    return error;
}
