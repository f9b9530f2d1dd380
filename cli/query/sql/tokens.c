#include "cli/query/sql/tokens.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static bool is_word_byte(char byte) {
    return (unsigned char)byte >= 0x80 || isalnum((unsigned char)byte) || byte == '_' ||
           byte == '$';
}

static char closing_quote(char opening) {
    return (char)(opening == '[' ? ']' : opening);
}

/* Inside quotes, but not brackets, a doubled quote stands for one. */
static struct sql_token quoted_token(const char *start) {
    const char closing = closing_quote(*start);
    const char *end = strchr(start + 1, closing);
    while (end != NULL && closing != ']' && end[1] == closing) {
        end = strchr(end + 2, closing);
    }
    return (struct sql_token){*start == '\'' ? TOKEN_STRING : TOKEN_NAME, start,
                              end != NULL ? (size_t)(end + 1 - start) : strlen(start), end == NULL};
}

struct sql_token sql_token_at(const char *text) {
    text += strspn(text, " \t\r\n\f\v");
    struct sql_token token = {.kind = TOKEN_END, .start = text};
    if (*text == '\0') {
        return token;
    }
    if (strchr("'\"`[", *text) != NULL) {
        return quoted_token(text);
    }
    if (strncmp(text, "--", 2) == 0) {
        return (struct sql_token){TOKEN_COMMENT, text, strcspn(text, "\n"), false};
    }
    if (strncmp(text, "/*", 2) == 0) {
        const char *end = strstr(text + 2, "*/");
        return (struct sql_token){TOKEN_COMMENT, text,
                                  end != NULL ? (size_t)(end + 2 - text) : strlen(text),
                                  end == NULL};
    }
    while (is_word_byte(text[token.length])) {
        token.length++;
    }
    token.kind = token.length > 0 ? TOKEN_WORD : TOKEN_SIGN;
    if (token.kind == TOKEN_SIGN) {
        token.length = strncmp(text, "||", 2) == 0 ? 2 : 1;
    }
    return token;
}

void sql_tokenize(const char *text, struct sql_tokens *tokens) {
    for (struct sql_token token = sql_token_at(text); token.kind != TOKEN_END;
         token = sql_token_at(token.start + token.length)) {
        if (token.kind != TOKEN_COMMENT) {
            VECTOR_PUSH(tokens, token);
        }
    }
}

bool sql_token_is(const struct sql_token *token, const char *spelling) {
    return (token->kind == TOKEN_WORD || token->kind == TOKEN_SIGN) &&
           token->length == strlen(spelling) &&
           strncasecmp(token->start, spelling, token->length) == 0;
}

char *sql_token_text(struct arena *arena, const struct sql_token *token) {
    if (token->kind != TOKEN_NAME && token->kind != TOKEN_STRING) {
        return arena_copy(arena, token->start, token->length);
    }
    char *text = arena_allocate(arena, token->length, 1);
    const size_t end = token->length - (token->is_open ? 0 : 1);
    for (size_t from = 1, to = 0; from < end; from++) {
        text[to++] = token->start[from];
        from += token->start[from] == closing_quote(token->start[0]);
    }
    return text;
}
