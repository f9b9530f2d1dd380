#include "cli/query/sql/query_words.h"

#include "cli/query/sql/tokens.h"

#define SPACES " \t\r\n\f\v"

bool command_takes_query(const struct command *command) {
    return command->arguments != NULL && strcmp(command->arguments, "QUERY") == 0;
}

/* It goes on through quoted parts that touch, as a shell's 'a'"'"'b' has them. */
static bool read_quoted(const char **at, struct text *query) {
    const char *next = *at;
    while (*next == '\'' || *next == '"') {
        const char quote = *next++;
        for (; *next != quote || (quote == '\'' && next[1] == quote); next++) {
            if (*next == '\0') {
                *at = next;
                return false;
            }
            next += quote == '\'' ? *next == quote
                                  : *next == '\\' && (next[1] == '"' || next[1] == '\\');
            text_append_bytes(query, next, 1);
        }
        next++;
    }
    *at = next;
    return true;
}

/* To SQL, "--live" would be a comment. */
static bool is_option(const struct command *command, const struct sql_token *token) {
    struct text name = {0};
    text_append_bytes(&name, token->start, strcspn(token->start, SPACES "|;"));
    const bool found = command_find_option(command, text_string(&name)) != NULL;
    text_free(&name);
    return found;
}

static bool read_bare(const struct command *command, const char **at, bool on_own_line,
                      struct text *query) {
    size_t depth = 0;
    struct sql_token token = sql_token_at(*at);
    for (; token.kind != TOKEN_END && !sql_token_is(&token, ";");
         token = sql_token_at(token.start + token.length)) {
        if ((!on_own_line && depth == 0 && sql_token_is(&token, "|")) ||
            (token.kind == TOKEN_COMMENT && is_option(command, &token))) {
            break;
        }
        depth += sql_token_is(&token, "(");
        depth -= depth > 0 && sql_token_is(&token, ")");
    }
    text_append_bytes(query, *at, (size_t)(token.start - *at));
    *at = token.start + (sql_token_is(&token, ";") ? 1 : 0);
    return token.kind != TOKEN_END || !on_own_line;
}

bool query_word_read(const struct command *command, const char **at, bool on_own_line,
                     struct text *query) {
    return **at == '\'' || **at == '"' ? read_quoted(at, query)
                                       : read_bare(command, at, on_own_line, query);
}

/* Null unless the line's command takes a query. Otherwise where that begins, after any options. */
static const char *find_query(const char *line, const struct command **command, bool *on_own_line) {
    const char *at = NULL;
    line += strspn(line, SPACES);
    *command = command_match(line, &at);
    if (*command == NULL || !command_takes_query(*command)) {
        return NULL;
    }
    for (at += strspn(at, " \t"); string_starts_with(at, "--"); at += strspn(at, " \t")) {
        at += strcspn(at, SPACES);
    }
    at += strspn(at, SPACES);
    *on_own_line = memchr(line, '\n', (size_t)(at - line)) != NULL;
    return at;
}

bool line_awaits_query(const char *line) {
    const struct command *command = NULL;
    bool on_own_line = false;
    const char *at = find_query(line, &command, &on_own_line);
    struct text query = {0};
    const bool awaits =
        at != NULL && (*at == '\0' || !query_word_read(command, &at, on_own_line, &query));
    text_free(&query);
    return awaits;
}

bool line_ends_in_query(const char *line, struct text *query) {
    const struct command *command = NULL;
    bool on_own_line = false;
    const char *at = find_query(line, &command, &on_own_line);
    if (at == NULL || *at == '\0') {
        return false;
    }
    if (*at == '\'' || *at == '"') {
        return !read_quoted(&at, query);
    }
    return !read_bare(command, &at, on_own_line, query) || (*at == '\0' && at[-1] != ';');
}
