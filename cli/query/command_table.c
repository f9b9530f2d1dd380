#include "cli/query/command_table.h"

#include <ctype.h>
#include <strings.h>

#include "core/base/suggestion.h"

extern const struct command *const __start_inquest_commands[];
extern const struct command *const __stop_inquest_commands[];

static int compare_commands(const void *left_entry, const void *right_entry) {
    const struct command *left = *(const struct command *const *)left_entry;
    const struct command *right = *(const struct command *const *)right_entry;
    return left->group != right->group ? compare_unsigned(left->group, right->group)
                                       : strcmp(left->name, right->name);
}

const struct command *const *command_table(size_t *count) {
    static VECTOR(const struct command *) sorted;
    if (sorted.count == 0) {
        for (const struct command *const *entry = __start_inquest_commands;
             entry < __stop_inquest_commands; entry++) {
            VECTOR_PUSH(&sorted, *entry);
        }
        VECTOR_SORT(&sorted, compare_commands);
    }
    *count = sorted.count;
    return sorted.items;
}

void command_spellings(const struct command *command, struct arena *arena,
                       struct word_list *spellings) {
    VECTOR_PUSH(spellings, arena_format(arena, "!%s", command->name));
    for (const char *alias = command->aliases; alias != NULL && *alias != '\0';) {
        const size_t length = strcspn(alias, ",");
        VECTOR_PUSH(spellings, arena_copy(arena, alias, length));
        alias += length + strspn(alias + length, ", ");
    }
}

/* Where `typed` goes on after `spelling`; null if it does not start with those whole words. */
static const char *skip_spelling(const char *typed, const char *spelling) {
    for (; *spelling != '\0'; spelling++) {
        if (*spelling == ' ' && isblank((unsigned char)*typed)) {
            typed += strspn(typed, " \t");
        } else if (tolower((unsigned char)*spelling) == tolower((unsigned char)*typed)) {
            typed++;
        } else {
            return NULL;
        }
    }
    return *typed == '\0' || *typed == '|' || isspace((unsigned char)*typed) ? typed : NULL;
}

const struct command *command_match(const char *typed, const char **rest) {
    size_t count = 0;
    const struct command *const *commands = command_table(&count);
    const struct command *best = NULL;
    struct arena arena = {0};
    struct word_list spellings = {0};
    *rest = typed;
    for (size_t index = 0; index < count; index++) {
        spellings.count = 0;
        command_spellings(commands[index], &arena, &spellings);
        for (size_t place = 0; place < spellings.count; place++) {
            const char *end = skip_spelling(typed, spellings.items[place]);
            if (end != NULL && end > *rest) {
                best = commands[index];
                *rest = end;
            }
        }
    }
    VECTOR_FREE(&spellings);
    arena_free(&arena);
    return best;
}

/* The first word, or the first two where one of the spellings begins with that word and a space. */
static size_t name_length(const char *typed, const struct word_list *spellings) {
    const size_t first = strcspn(typed, " \t|");
    const size_t second = first + strspn(typed + first, " \t");
    const size_t second_length = strcspn(typed + second, " \t|");
    for (size_t index = 0; index < spellings->count && second_length > 0; index++) {
        const char *spelling = spellings->items[index];
        if (strncasecmp(spelling, typed, first) == 0 && spelling[first] == ' ') {
            return second + second_length;
        }
    }
    return first;
}

/* For "!dom", "!histogram" and "statics": the name that the word begins, or that begins it. */
static const char *spelling_by_prefix(const char *typed, const struct word_list *spellings) {
    const char *word = typed + (typed[0] == '!');
    const char *best = NULL;
    for (size_t index = 0; index < spellings->count; index++) {
        const char *name = spellings->items[index] + (spellings->items[index][0] == '!');
        const size_t shared = smaller(strlen(word), strlen(name));
        if (shared >= 3 && strncasecmp(word, name, shared) == 0 &&
            (best == NULL || strlen(word) == strlen(name))) {
            best = spellings->items[index];
        }
    }
    return best;
}

struct error *command_unknown(const char *typed) {
    size_t count = 0;
    const struct command *const *commands = command_table(&count);
    struct arena arena = {0};
    struct word_list spellings = {0};
    for (size_t index = 0; index < count; index++) {
        command_spellings(commands[index], &arena, &spellings);
    }
    struct suggestion suggestion = {.typed =
                                        arena_copy(&arena, typed, name_length(typed, &spellings))};
    for (size_t index = 0; index < spellings.count; index++) {
        suggestion_offer(&suggestion, spellings.items[index]);
    }
    if (suggestion.best == NULL) {
        suggestion.best = spelling_by_prefix(suggestion.typed, &spellings);
    }
    struct error *error =
        suggestion.best != NULL
            ? error_create(ERROR_USAGE, "unknown command %s: did you mean %s?", suggestion.typed,
                           suggestion.best)
            : error_create(ERROR_USAGE, "unknown command %s: !help lists them", suggestion.typed);
    VECTOR_FREE(&spellings);
    arena_free(&arena);
    return error;
}

const struct command_option *command_find_option(const struct command *command, const char *name) {
    for (const struct command_option *option = command->options;
         option != NULL && option->name != NULL; option++) {
        if (strcasecmp(option->name, name) == 0) {
            return option;
        }
    }
    return NULL;
}

size_t command_option_words(const struct command_option *option) {
    size_t count = 0;
    for (const char *at = option->arguments; at != NULL && *at != '\0'; count++) {
        at += strcspn(at, " ");
        at += strspn(at, " ");
    }
    return count;
}

void command_append_usage(struct text *text, const struct command *command) {
    text_format(text, "!%s", command->name);
    if (command->arguments != NULL && command->arguments[0] != '\0') {
        text_format(text, " %s", command->arguments);
    }
    for (const struct command_option *option = command->options;
         option != NULL && option->name != NULL; option++) {
        const bool takes_words = option->arguments != NULL;
        text_format(text, " [%s%s%s]", option->name, takes_words ? " " : "",
                    takes_words ? option->arguments : "");
    }
}
