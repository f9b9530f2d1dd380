/* The tokens of an SQL query, as SQLite's tokenize.c cuts them. SQLite does the parsing: this only
 * serves to find where a query ends, where a name stands in it, and what is being typed. */
#ifndef CLI_QUERY_SQL_TOKENS_H
#define CLI_QUERY_SQL_TOKENS_H

#include "core/base/arena.h"
#include "core/base/vector.h"

enum sql_token_kind {
    TOKEN_END,
    TOKEN_WORD,   /* a keyword, a number or a bare name */
    TOKEN_NAME,   /* in double quotes, backticks or brackets */
    TOKEN_STRING, /* in single quotes */
    TOKEN_COMMENT,
    TOKEN_SIGN,
};

struct sql_token {
    enum sql_token_kind kind;
    const char *start;
    size_t length;
    bool is_open; /* the text ends before its closing quote */
};

struct sql_tokens VECTOR_OF(struct sql_token);

/* The first token at or after `text`. */
struct sql_token sql_token_at(const char *text);

/* Appends all but the comments and the end. */
void sql_tokenize(const char *text, struct sql_tokens *tokens);

/* Whether it is this sign or, in any letter case, this bare word. */
bool sql_token_is(const struct sql_token *token, const char *spelling);

/* What it stands for, without its quotes. */
char *sql_token_text(struct arena *arena, const struct sql_token *token);

#endif
