#include "cli/query/sql/mistakes.h"

#include <strings.h>

#include "cli/query/sql/functions.h"
#include "cli/query/sql/table.h"
#include "core/base/output_file.h"
#include "core/base/progress.h"
#include "core/base/suggestion.h"

/* SQLite has one code for all of these, and says which only in its message. */
#define NO_TABLE "no such table: "
#define NO_COLUMN "no such column: "
#define NO_FUNCTION "no such function: "

enum {
    QUOTED_BYTES = 30,
    COLUMNS_LISTED = 24,
};

static bool continues_character(char byte) {
    return (byte & 0xc0) == 0x80;
}

struct error *sql_error_at(const struct sql_query *query, const char *place, struct error *error) {
    size_t line = 1;
    size_t column = 1;
    for (const char *at = query->text; at < place; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + !continues_character(*at);
    }
    const size_t rest = strcspn(place, "\r\n");
    size_t length = smaller(rest, QUOTED_BYTES);
    while (length > 0 && continues_character(place[length])) {
        length--;
    }
    if (*place == '\0') {
        return error_context(error, "at the end of the query");
    }
    return error_context(error, "line %zu, column %zu of the query, at `%.*s%s`", line, column,
                         (int)length, place, length < rest ? "..." : "");
}

static const char *after(const char *message, const char *prefix) {
    return string_starts_with(message, prefix) ? message + strlen(prefix) : NULL;
}

/* A column may be spelled like a table, so a place where a table can stand is preferred. */
static const struct sql_token *find_name(struct sql_query *query, const char *name) {
    const struct sql_token *found = NULL;
    for (size_t place = 1; place < query->tokens.count; place++) {
        const struct sql_token *token = &query->tokens.items[place];
        if (strcmp(sql_token_text(query->arena, token), name) != 0) {
            continue;
        }
        if (sql_token_is(token - 1, "FROM") || sql_token_is(token - 1, "JOIN")) {
            return token;
        }
        found = found != NULL ? found : token;
    }
    return found;
}

const struct sql_token *sql_missing_table(struct sql_query *query) {
    const char *name = after(sqlite3_errmsg(query->database), NO_TABLE);
    return name != NULL && query->failure == NULL ? find_name(query, name) : NULL;
}

static void advise_on_column(const struct sql_query *query, const char *name, struct text *advice) {
    const char *dot = strrchr(name, '.');
    struct suggestion suggestion = {.typed = dot != NULL ? dot + 1 : name};
    struct text known = {0};
    size_t count = 0;
    for (size_t index = 0; index < query->tables.count; index++) {
        const struct sql_table *table = query->tables.items[index];
        for (size_t column = sql_table_is_function(table); column < table->column_count; column++) {
            suggestion_offer(&suggestion, table->columns[column].name);
            if (count++ < COLUMNS_LISTED) {
                text_format(&known, "%s%s", count > 1 ? ", " : "", table->columns[column].name);
            }
        }
    }
    if (suggestion.best != NULL && strcasecmp(suggestion.best, suggestion.typed) != 0) {
        text_format(advice, "; did you mean %s?", suggestion.best);
    } else if (count > 0) {
        text_format(advice, "; the columns are %s%s. A string goes in single quotes",
                    text_string(&known), count > COLUMNS_LISTED ? " and more" : "");
    }
    if (dot != NULL && suggestion.best == NULL) {
        text_append(advice, ", and a path is written field(this, 'customer.name')");
    }
    text_free(&known);
}

static void advise_on_function(struct text *advice) {
    text_append(advice, "; beside SQLite's own there are");
    for (size_t index = 0; sql_function_name(index) != NULL; index++) {
        text_format(advice, "%s %s", index > 0 ? "," : "", sql_function_name(index));
    }
}

static bool follows_a_dot(const struct sql_query *query, const char *place) {
    return place != NULL && (*place == '.' || (place > query->text && place[-1] == '.'));
}

static struct error *explain_mistake(struct sql_query *query) {
    const char *message = sqlite3_errmsg(query->database);
    const int offset = sqlite3_error_offset(query->database);
    const char *place =
        offset >= 0 && (size_t)offset <= strlen(query->text) ? query->text + offset : NULL;
    const char *table = after(message, NO_TABLE);
    struct text advice = {0};
    if (after(message, NO_COLUMN) != NULL) {
        advise_on_column(query, after(message, NO_COLUMN), &advice);
    } else if (after(message, NO_FUNCTION) != NULL) {
        advise_on_function(&advice);
    } else if (table != NULL || follows_a_dot(query, place)) {
        text_append(&advice, "; a class's name goes in double quotes, as in \"shop.Order\"");
        place = table != NULL ? strstr(query->text, table) : place;
    } else if (strcmp(message, "incomplete input") == 0) {
        place = query->text + strlen(query->text);
    }
    struct error *error = error_create(ERROR_USAGE, "%s%s", message, text_string(&advice));
    text_free(&advice);
    return place != NULL ? sql_error_at(query, place, error) : error;
}

struct error *sql_failure(struct sql_query *query) {
    struct error *error = query->failure != NULL ? query->failure : progress_check();
    query->failure = NULL;
    if (error != NULL) {
        return error;
    }
    const int code = sqlite3_errcode(query->database);
    if (code == SQLITE_NOMEM) {
        return error_create(ERROR_NO_MEMORY, "out of memory: the query needs more than %s",
                            sqlite3_hard_heap_limit64(-1) > 0 ? "its share of --max-memory"
                                                              : "there is");
    }
    if (code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_CANTOPEN) {
        return error_create(ERROR_SYSTEM,
                            "the query cannot sort in %s: %s; TMPDIR names another folder",
                            scratch_folder(), sqlite3_errmsg(query->database));
    }
    return explain_mistake(query);
}
