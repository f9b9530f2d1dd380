#include "cli/query/line.h"

#include <ctype.h>

#include "cli/commands/memory/structure.h"
#include "cli/query/sql/query_words.h"
#include "core/base/limits.h"
#include "core/base/suggestion.h"

#define SPACES " \t\r\n\f\v"

struct parser {
    const char *at;
    struct target *target;
    struct line *line;
};

/* Skips spaces, and says whether the stage has another word. */
static bool has_word(struct parser *parser) {
    parser->at += strspn(parser->at, SPACES);
    return *parser->at != '\0' && *parser->at != '|';
}

/* Only \" and \\ are escapes, and only between double quotes. */
static struct error *read_quoted(struct parser *parser, struct text *word) {
    const char quote = *parser->at++;
    for (; *parser->at != quote; parser->at++) {
        if (*parser->at == '\0') {
            return error_create(ERROR_USAGE, "a %c quote is not closed", quote);
        }
        if (quote == '"' && parser->at[0] == '\\' &&
            (parser->at[1] == '"' || parser->at[1] == '\\')) {
            parser->at++;
        }
        text_append_bytes(word, parser->at, 1);
    }
    parser->at++;
    return NULL;
}

static struct error *read_word(struct parser *parser, const char **result) {
    struct text word = {0};
    struct error *error = NULL;
    const char *home = strncmp(parser->at, "~/", 2) == 0 ? getenv("HOME") : NULL;
    if (home != NULL) {
        text_append(&word, home);
        parser->at++;
    }
    while (error == NULL && strchr(SPACES "|", *parser->at) == NULL) {
        if (*parser->at == '"' || *parser->at == '\'') {
            error = read_quoted(parser, &word);
        } else {
            text_append_bytes(&word, parser->at++, 1);
        }
    }
    *result = arena_string(&parser->line->arena, text_string(&word));
    text_free(&word);
    return error;
}

static struct error *misuse(const struct command *command, const char *problem) {
    struct text usage = {0};
    command_append_usage(&usage, command);
    struct error *error = error_create(ERROR_USAGE, "%s; usage: %s", problem, text_string(&usage));
    text_free(&usage);
    return error;
}

static struct error *unknown_option(struct parser *parser, const struct command *command,
                                    const char *name) {
    struct suggestion suggestion = {.typed = name};
    for (const struct command_option *option = command->options;
         option != NULL && option->name != NULL; option++) {
        suggestion_offer(&suggestion, option->name);
    }
    if (suggestion.best != NULL) {
        return error_create(ERROR_USAGE, "!%s has no option %s: did you mean %s?", command->name,
                            name, suggestion.best);
    }
    return misuse(command, arena_format(&parser->line->arena, "there is no option %s", name));
}

/* "--depth 3" or "--depth=3". */
static struct error *read_option(struct parser *parser, struct stage_words *stage) {
    struct arena *arena = &parser->line->arena;
    const size_t length = strcspn(parser->at, SPACES "|=");
    const char *name = arena_copy(arena, parser->at, length);
    const struct command_option *option = command_find_option(stage->command, name);
    if (option == NULL) {
        return unknown_option(parser, stage->command, name);
    }
    const size_t count = command_option_words(option);
    parser->at += length;
    if (*parser->at == '=' && count == 0) {
        return error_create(ERROR_USAGE, "%s takes no value", name);
    }
    parser->at += *parser->at == '=';
    const char **words = arena_allocate(arena, count + 1, sizeof(*words));
    for (size_t index = 0; index < count; index++) {
        if (!has_word(parser) || *parser->at == '>') {
            return error_create(ERROR_USAGE, "%s needs %s after it", name, option->arguments);
        }
        TRY(read_word(parser, &words[index]));
    }
    VECTOR_PUSH(&stage->options, (struct option_use){option, words});
    return NULL;
}

static struct error *read_redirection(struct parser *parser) {
    struct line *line = parser->line;
    line->appends = parser->at[1] == '>';
    parser->at += line->appends ? 2 : 1;
    if (!has_word(parser)) {
        return error_create(ERROR_USAGE, "%s needs a file's name after it",
                            line->appends ? ">>" : ">");
    }
    TRY(read_word(parser, &line->output_path));
    if (has_word(parser) || *parser->at == '|') {
        return error_create(ERROR_USAGE,
                            "nothing may follow the file's name %s: quote a name that has spaces",
                            line->output_path);
    }
    return NULL;
}

static struct error *read_query(struct parser *parser, struct stage_words *stage,
                                bool on_own_line) {
    const bool is_quoted = *parser->at == '\'' || *parser->at == '"';
    struct text query = {0};
    const bool is_whole = query_word_read(stage->command, &parser->at, on_own_line, &query);
    VECTOR_PUSH(&stage->arguments, arena_string(&parser->line->arena, text_string(&query)));
    text_free(&query);
    if (!is_whole) {
        return error_create(ERROR_USAGE, "%s",
                            is_quoted ? "the query's quote is not closed"
                                      : "a query that begins on a line of its own ends with a ;");
    }
    if (is_quoted && strchr(SPACES "|", *parser->at) == NULL) {
        return error_create(ERROR_USAGE,
                            "the query's quote closes before %.20s: inside it write '' for ' or "
                            "\\\" for \", or leave the query unquoted",
                            parser->at);
    }
    return NULL;
}

static bool starts_option(const char *word) {
    return word[0] == '-' && (word[1] == '-' || isalpha((unsigned char)word[1]));
}

static struct error *read_words(struct parser *parser, struct stage_words *stage) {
    const struct command *command = stage->command;
    const char *words = parser->at;
    while (has_word(parser)) {
        const bool operand =
            command->takes_operators && stage->arguments.count < command->fewest_arguments;
        const bool wants_query = command_takes_query(command) && stage->arguments.count == 0;
        const bool on_own_line =
            wants_query && memchr(words, '\n', (size_t)(parser->at - words)) != NULL;
        if (wants_query && (on_own_line || !starts_option(parser->at))) {
            TRY(read_query(parser, stage, on_own_line));
        } else if (!operand && *parser->at == '>') {
            TRY(read_redirection(parser));
        } else if (!operand && starts_option(parser->at)) {
            TRY(read_option(parser, stage));
        } else {
            const char *word = NULL;
            TRY(read_word(parser, &word));
            VECTOR_PUSH(&stage->arguments, word);
        }
    }
    VECTOR_PUSH(&stage->arguments, NULL);
    stage->arguments.count--;
    return NULL;
}

/* `!Name` is `!structure Name` where no command has that name. So are `!Method 0x...` and
 * `!J9Class 0x...`, which are spelled as the VM spells its structures, and not as the commands. */
static const struct command *match_command(struct parser *parser) {
    const char *start = parser->at;
    const struct command *command = command_match(start, &parser->at);
    if (start[0] != '!' || parser->target == NULL) {
        return command;
    }
    const char *name = arena_copy(&parser->line->arena, start + 1, strcspn(start + 1, SPACES "|"));
    const bool meant_as_structure = isupper((unsigned char)name[0]) &&
                                    !isupper((unsigned char)name[1]) && has_word(parser) &&
                                    strncasecmp(parser->at, "0x", 2) == 0;
    if ((command != NULL && !meant_as_structure) || !structure_is_known(parser->target, name)) {
        return command;
    }
    parser->at = start + 1;
    const char *rest = NULL;
    return command_match("!structure", &rest);
}

static bool yields_objects(const struct command *command) {
    for (const struct schema *const *schema = command->yields; *schema != NULL; schema++) {
        if (schema_object_column(*schema) < (*schema)->column_count) {
            return true;
        }
    }
    return false;
}

static struct error *check_input(const struct line *line, size_t place) {
    const struct command *command = line->stages.items[place].command;
    if (place == 0) {
        return command->input != INPUT_RECORDS
                   ? NULL
                   : error_create(ERROR_USAGE, "!%s needs a command before it, as in: %s",
                                  command->name, command->example);
    }
    if (command->input == INPUT_NONE) {
        return error_create(ERROR_USAGE, "!%s takes nothing from a pipe, so it has to come first",
                            command->name);
    }
    const struct command *producer = NULL;
    do {
        producer = line->stages.items[--place].command;
    } while (place > 0 && producer->yields == NULL);
    if (command->input == INPUT_OBJECTS && producer->yields != NULL && !yields_objects(producer)) {
        return error_create(ERROR_USAGE, "!%s takes objects, and !%s yields none", command->name,
                            producer->name);
    }
    return NULL;
}

static struct error *check_argument_count(const struct stage_words *stage, bool piped) {
    const struct command *command = stage->command;
    const bool waived = piped && command->input == INPUT_OBJECTS;
    if (stage->arguments.count < command->fewest_arguments && !waived) {
        return misuse(command, "too few words");
    }
    if (stage->arguments.count > command->most_arguments) {
        return misuse(command, "too many words (quotes keep a word whole)");
    }
    return NULL;
}

static struct error *read_stage(struct parser *parser) {
    struct line *line = parser->line;
    const size_t place = line->stages.count;
    if (place == LIMIT_STAGES) {
        return error_create(ERROR_LIMIT, "a pipe has at most %d stages", LIMIT_STAGES);
    }
    const struct command *command = match_command(parser);
    if (command == NULL) {
        return command_unknown(parser->at);
    }
    VECTOR_PUSH(&line->stages, (struct stage_words){.command = command});
    TRY(check_input(line, place));
    TRY(read_words(parser, &line->stages.items[place]));
    return check_argument_count(&line->stages.items[place], place > 0);
}

struct error *line_parse(const char *text, struct target *target, struct line *line) {
    struct parser parser = {.at = text, .target = target, .line = line};
    for (;;) {
        if (!has_word(&parser)) {
            return error_create(ERROR_USAGE, "a command is missing%s",
                                strchr(text, '|') != NULL ? " beside a |" : "");
        }
        if (line->stages.count > 0 && *parser.at != '!') {
            line->shell_command = arena_string(&line->arena, parser.at);
            return NULL;
        }
        TRY(read_stage(&parser));
        if (*parser.at == '\0') {
            return NULL;
        }
        parser.at++;
    }
}

void line_free(struct line *line) {
    for (size_t index = 0; index < line->stages.count; index++) {
        VECTOR_FREE(&line->stages.items[index].arguments);
        VECTOR_FREE(&line->stages.items[index].options);
    }
    VECTOR_FREE(&line->stages);
    arena_free(&line->arena);
}

void line_append_word(struct text *text, const char *word) {
    if (word[0] != '\0' && word[0] != '>' && word[0] != '~' && !starts_option(word) &&
        strpbrk(word, SPACES "|'\"") == NULL) {
        text_append(text, word);
        return;
    }
    text_append(text, "\"");
    for (; *word != '\0'; word++) {
        text_append(text, *word == '"' || *word == '\\' ? "\\" : "");
        text_append_bytes(text, word, 1);
    }
    text_append(text, "\"");
}
