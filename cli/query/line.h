/* The grammar of a line: `!a WORDS | !b WORDS > FILE`, or `!a WORDS | shell command`. */
#ifndef CLI_QUERY_LINE_H
#define CLI_QUERY_LINE_H

#include "cli/query/command_table.h"

struct option_use {
    const struct command_option *option;
    const char *const *words; /* ends with null */
};

struct stage_words {
    const struct command *command;
    struct word_list arguments; /* a null follows the last, and is not counted */
    VECTOR(struct option_use) options;
};

struct line {
    VECTOR(struct stage_words) stages;
    const char *shell_command; /* or null */
    const char *output_path;   /* or null */
    bool appends;
    struct arena arena; /* holds the words; commands may use it too */
};

/* Fills the zeroed `line`, and checks it against the command table: every stage has the words
 * that it needs and can take what the one before yields. Free the line whatever the outcome.
 * `target` tells `!Structure` from a mistake, and may be null. */
MUST_USE struct error *line_parse(const char *text, struct target *target, struct line *line);
void line_free(struct line *line);

/* Appends a word so that it is read back as that one word. */
void line_append_word(struct text *text, const char *word);

#endif
