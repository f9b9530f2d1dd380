/* All the commands that the linker gathered, and finding one by what the user typed. */
#ifndef CLI_QUERY_COMMAND_TABLE_H
#define CLI_QUERY_COMMAND_TABLE_H

#include "cli/query/command.h"

struct word_list VECTOR_OF(const char *);

/* Sorted by group, and then by name. */
const struct command *const *command_table(size_t *count);

/* Appends the ways to type it: "!name", and then its aliases. */
void command_spellings(const struct command *command, struct arena *arena,
                       struct word_list *spellings);

/* The command whose name or alias is the longest match for the start of `typed`, in any letter
 * case; or null. `rest` receives where its arguments begin. */
const struct command *command_match(const char *typed, const char **rest);

/* The error for a first word that is no command, with the nearest one if any is near. */
MUST_USE struct error *command_unknown(const char *typed) __attribute__((returns_nonnull));

/* Null if it has none of this name. */
const struct command_option *command_find_option(const struct command *command, const char *name);

/* How many words follow the option. */
size_t command_option_words(const struct command_option *option);

/* Appends "!reach [--from OBJ] [--strong]". */
void command_append_usage(struct text *text, const struct command *command);

#endif
