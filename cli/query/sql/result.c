/* A reference is an integer to SQLite, so that it equals a literal such as 0x7f00 and joins are
 * quick. Which columns of a result hold references is told from their declared types, which SQLite
 * traces through subqueries; and for a computed column, from the function that computes it. It is
 * never guessed from a value, since a sum of sizes may well equal an address. */
#include "cli/query/sql/result.h"

#include <math.h>
#include <strings.h>

#include "cli/query/sql/functions.h"
#include "cli/query/sql/query.h"

#define VALUES_COLUMN                                                                              \
    "values",                                                                                      \
        "a key for each column of the query. A later stage can name a column by itself, and "      \
        "takes the first column of references as the object",                                      \
        NULL

static const struct column row_columns[] = {{VALUES_COLUMN, COLUMN_OBJECT}};
const struct schema sql_row_schema = SCHEMA("row", row_columns, NULL);

struct result_column {
    enum sql_type type;
    const char *function; /* whose call the column is, or null */
    const char *path;     /* that call's last argument, if it is a literal string */
};

struct sql_result {
    struct sql_query *query;
    sqlite3_stmt *statement;
    size_t count;
    struct result_column *origins;
    const char **names;
    /* Each has an item for each column of the query, and then one for the map of them all. */
    struct column *columns;
    struct value *values;
    struct schema schema;
};

/* If the tokens before `end` are a whole call, gives the place of the function's name. */
static bool find_call(const struct sql_token *tokens, size_t end, size_t *start) {
    if (end == 0 || !sql_token_is(&tokens[end - 1], ")")) {
        return false;
    }
    size_t depth = 0;
    do {
        end--;
        depth += sql_token_is(&tokens[end], ")");
        depth -= sql_token_is(&tokens[end], "(");
    } while (depth > 0 && end > 0);
    *start = end - 1;
    return end > 0 && tokens[*start].kind == TOKEN_WORD;
}

static void take_call(struct arena *arena, const struct sql_token *tokens, size_t end,
                      struct result_column *origin) {
    size_t start = 0;
    if (!find_call(tokens, end, &start)) {
        return;
    }
    const struct sql_token *before = start > 0 ? &tokens[start - 1] : NULL;
    if (before == NULL || sql_token_is(before, ",") || sql_token_is(before, "SELECT") ||
        sql_token_is(before, "DISTINCT")) {
        origin->function = sql_token_text(arena, &tokens[start]);
        origin->path =
            tokens[end - 2].kind == TOKEN_STRING ? sql_token_text(arena, &tokens[end - 2]) : NULL;
    }
}

/* A column's name is its expression, or else an alias. An alias that is given twice could mean
 * either expression, and its values stay numbers. */
static void find_function(struct sql_query *query, const char *name, struct result_column *origin) {
    struct sql_tokens own = {0};
    sql_tokenize(name, &own);
    take_call(query->arena, own.items, own.count, origin);
    VECTOR_FREE(&own);
    const struct sql_token *tokens = query->tokens.items;
    uint32_t definitions = 0;
    for (size_t place = 1; place < query->tokens.count; place++) {
        const bool after_as = sql_token_is(&tokens[place - 1], "AS");
        if ((after_as || sql_token_is(&tokens[place - 1], ")")) &&
            strcasecmp(sql_token_text(query->arena, &tokens[place]), name) == 0) {
            definitions++;
            take_call(query->arena, tokens, place - (after_as ? 1 : 0), origin);
        }
    }
    origin->function = definitions > 1 ? NULL : origin->function;
}

static struct result_column find_origin(struct sql_query *query, const char *declared,
                                        const char *name) {
    static const enum sql_type special[] = {SQL_BOOLEAN, SQL_ADDRESS, SQL_OBJECT};
    struct result_column origin = {.type = SQL_ANY};
    for (size_t index = 0; declared != NULL && index < COUNT_OF(special); index++) {
        origin.type =
            strcmp(declared, sql_type_name(special[index])) == 0 ? special[index] : origin.type;
    }
    if (declared == NULL) {
        find_function(query, name, &origin);
    }
    return origin;
}

/* The keys of a JSON object have to differ: a second `this` is "this:2". */
static const char *distinct_name(const struct sql_result *result, size_t column, const char *name) {
    const char *candidate = arena_string(result->query->arena, name);
    for (size_t earlier = 0, number = 2; earlier < column; earlier++) {
        if (strcasecmp(result->names[earlier], candidate) == 0) {
            candidate = arena_format(result->query->arena, "%s:%zu", name, number++);
        }
    }
    return candidate;
}

struct sql_result *sql_result_begin(struct sql_query *query, sqlite3_stmt *statement) {
    const size_t count = (size_t)sqlite3_column_count(statement);
    struct sql_result *result = arena_allocate(query->arena, 1, sizeof(*result));
    *result = (struct sql_result){
        .query = query,
        .statement = statement,
        .count = count,
        .origins = arena_allocate(query->arena, count, sizeof(*result->origins)),
        .names = arena_allocate(query->arena, count, sizeof(*result->names)),
        .columns = arena_allocate(query->arena, count + 1, sizeof(*result->columns)),
        .values = arena_allocate(query->arena, count + 1, sizeof(*result->values)),
    };
    for (size_t column = 0; column < count; column++) {
        const char *name = sqlite3_column_name(statement, (int)column);
        name = name != NULL ? name : "";
        result->origins[column] =
            find_origin(query, sqlite3_column_decltype(statement, (int)column), name);
        result->names[column] = distinct_name(result, column, name);
        result->columns[column] = (struct column){.name = result->names[column],
                                                  .flags = COLUMN_NOT_IN_JSON | COLUMN_ALL_DIGITS};
    }
    result->columns[count] = (struct column){VALUES_COLUMN, COLUMN_JSON_ONLY};
    result->values[count] = map_value(result->names, result->values, count);
    result->schema = (struct schema){sql_row_schema.type, result->columns, count + 1, NULL};
    return result;
}

static struct value integer_value(enum sql_type type, int64_t number) {
    if (type == SQL_OBJECT || type == SQL_ADDRESS) {
        return address_value((uint64_t)number);
    }
    return type == SQL_BOOLEAN && (number == 0 || number == 1) ? boolean_value(number == 1)
                                                               : number_value(number);
}

static struct value read_value(const struct sql_result *result, size_t column) {
    sqlite3_stmt *statement = result->statement;
    const int place = (int)column;
    const int type = sqlite3_column_type(statement, place);
    if (type == SQLITE_INTEGER) {
        return integer_value(result->origins[column].type, sqlite3_column_int64(statement, place));
    }
    if (type == SQLITE_FLOAT) {
        const double real = sqlite3_column_double(statement, place);
        /* JSON has no number for them. */
        return isinf(real) ? text_value(real > 0 ? "Infinity" : "-Infinity") : real_value(real);
    }
    const char *text = (const char *)sqlite3_column_text(statement, place);
    return text != NULL ? counted_text_value(text, (size_t)sqlite3_column_bytes(statement, place))
                        : unknown_value();
}

struct error *sql_result_emit(struct sql_result *result) {
    for (size_t column = 0; column < result->count; column++) {
        struct result_column *origin = &result->origins[column];
        if (origin->type == SQL_ANY && origin->function != NULL &&
            sql_function_gives_objects(result->query, origin->function, origin->path)) {
            origin->type = SQL_OBJECT;
        }
        if (origin->type == SQL_OBJECT) {
            result->columns[column].opener = "!object";
            result->columns[column].flags |= COLUMN_OBJECT;
        }
        result->values[column] = read_value(result, column);
    }
    if (sqlite3_errcode(result->query->database) == SQLITE_NOMEM) {
        return error_create(ERROR_NO_MEMORY, "out of memory: a row does not fit in --max-memory");
    }
    return call_emit(result->query->call, &result->schema, result->values);
}
