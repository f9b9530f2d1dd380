#include "cli/completion.h"

#include <strings.h>

#include "cli/query/sql/catalog.h"
#include "cli/query/sql/functions.h"
#include "cli/query/sql/query_words.h"
#include "cli/render/escape.h"
#include "ddr/analysis/threads/local_paths.h"
#include "ddr/analysis/threads/target_threads.h"
#include "ddr/model/lookup.h"

/* A name from the dump is put on the user's line only if it is plain text. */
static bool is_plain(const char *name) {
    struct text escaped = {0};
    escape_for_terminal(&escaped, name, strlen(name));
    const bool plain = escaped.length == strlen(name) && strchr(name, '"') == NULL;
    text_free(&escaped);
    return plain;
}

static void offer(struct completion *completion, const char *candidate) {
    if (strncmp(candidate, completion->word, strlen(completion->word)) == 0 &&
        is_plain(candidate)) {
        VECTOR_PUSH(&completion->candidates, arena_string(&completion->arena, candidate));
    }
}

/* For our own words, whose letter case does not matter. */
static void offer_keyword(struct completion *completion, const char *keyword) {
    if (strncasecmp(keyword, completion->word, strlen(completion->word)) == 0) {
        VECTOR_PUSH(&completion->candidates, keyword);
    }
}

/* `typed` is the start of a several-word alias, with its space; or empty. */
static void offer_commands(struct completion *completion, const char *typed, bool piped) {
    size_t count = 0;
    const struct command *const *commands = command_table(&count);
    struct word_list spellings = {0};
    for (size_t index = 0; index < count; index++) {
        if (commands[index]->input != (piped ? INPUT_NONE : INPUT_RECORDS)) {
            command_spellings(commands[index], &completion->arena, &spellings);
        }
    }
    for (size_t index = 0; index < spellings.count; index++) {
        const char *spelling = spellings.items[index];
        if (strncasecmp(spelling, typed, strlen(typed)) == 0 && (!piped || spelling[0] == '!')) {
            spelling += strlen(typed);
            offer_keyword(completion,
                          arena_copy(&completion->arena, spelling, strcspn(spelling, " ")));
        }
    }
    VECTOR_FREE(&spellings);
}

static void offer_command_names(struct completion *completion) {
    size_t count = 0;
    const struct command *const *commands = command_table(&count);
    for (size_t index = 0; index < count; index++) {
        offer_keyword(completion,
                      arena_format(&completion->arena, "%s%s",
                                   completion->word[0] == '!' ? "!" : "", commands[index]->name));
    }
}

/* A package at a time, so that the first Tab does not list ten thousand classes. */
static void offer_classes(struct completion *completion, struct vm *vm, const char *ending) {
    struct notes ignored = {0};
    const struct class_list *classes = NULL;
    const size_t typed = strlen(completion->word);
    const bool slashes = strchr(completion->word, '/') != NULL;
    const size_t count = succeeded(vm_classes(vm, &ignored, &classes)) ? classes->count : 0;
    struct text name = {0};
    for (size_t index = 0; index < count; index++) {
        const struct java_class *type = classes->items[index];
        if (type->dormant || strlen(type->name) < typed || (type->name[0] == '[' && typed == 0)) {
            continue;
        }
        const char *dot = strchr(type->name + typed, '.');
        text_clear(&name);
        text_append_bytes(&name, type->name,
                          dot != NULL ? (size_t)(dot + 1 - type->name) : strlen(type->name));
        for (char *at = name.bytes; slashes && (at = strchr(at, '.')) != NULL;) {
            *at = '/';
        }
        text_append(&name, dot == NULL ? ending : "");
        offer(completion, text_string(&name));
    }
    text_free(&name);
    notes_free(&ignored);
}

static void offer_fields(struct completion *completion, const char *prefix,
                         const struct java_class *type, bool statics) {
    struct arena *arena = &completion->arena;
    if (type->kind != CLASS_INSTANCE && !statics) {
        offer(completion, arena_format(arena, "%slength", prefix));
    }
    for (; type != NULL; type = type->super) {
        for (uint32_t index = 0; index < type->field_count; index++) {
            if (field_is_static(&type->fields[index]) == statics) {
                offer(completion, arena_format(arena, "%s%s", prefix, type->fields[index].name));
            }
        }
    }
}

static void offer_statics(struct completion *completion, struct vm *vm, const char *pattern,
                          const char *prefix) {
    struct notes ignored = {0};
    struct class_list found = {0};
    error_free(lookup_classes(vm, pattern, &ignored, &found));
    for (size_t index = 0; index < found.count; index++) {
        offer_fields(completion, prefix, found.items[index], true);
    }
    VECTOR_FREE(&found);
    notes_free(&ignored);
}

static void offer_paths(struct completion *completion, struct vm *vm) {
    const char *word = completion->word;
    const char *dot = strrchr(word, '.');
    completion->may_go_on = true;
    offer_classes(completion, vm, ".");
    if (dot == NULL) {
        return;
    }
    const char *owner = arena_copy(&completion->arena, word, (size_t)(dot - word));
    const char *prefix = arena_format(&completion->arena, "%s.", owner);
    struct notes ignored = {0};
    struct java_object object;
    if (succeeded(target_lookup_object(completion->target, owner, &ignored, &object))) {
        offer_fields(completion, prefix, object.type, false);
    } else {
        /* The class itself is already typed, so it is no candidate. */
        completion->candidates.count =
            dot[1] == '\0' && vm_class_named(vm, owner) != NULL ? 0 : completion->candidates.count;
        offer_statics(completion, vm, owner, prefix);
    }
    notes_free(&ignored);
}

static void offer_threads(struct completion *completion) {
    struct notes ignored = {0};
    const struct thread_list *threads = NULL;
    offer(completion, "all");
    if (succeeded(target_threads(completion->target, false, &ignored, &threads))) {
        for (size_t index = 0; index < threads->count; index++) {
            if (threads->items[index]->name != NULL) {
                offer(completion, threads->items[index]->name);
            }
        }
    }
    notes_free(&ignored);
}

/* The class that a field is declared to hold; null for a primitive, or a class that is not loaded.
 */
static const struct java_class *declared_class(struct completion *completion,
                                               const struct java_field *field) {
    if (field == NULL || field_type(field) != 'L') {
        return NULL;
    }
    const char *signature = field->signature;
    char *name = signature[0] == '['
                     ? arena_string(&completion->arena, signature)
                     : arena_copy(&completion->arena, signature + 1, strcspn(signature + 1, ";"));
    for (char *at = name; (at = strchr(at, '/')) != NULL;) {
        *at = '.';
    }
    return vm_class_named(completion->target->vm, name);
}

/* A filter has no one object to ask, so a path such as customer.name follows declared types. */
static void offer_declared_path(struct completion *completion, const struct java_class *type) {
    struct arena *arena = &completion->arena;
    const char *word = completion->word;
    const char *step = word + (word[0] == '.');
    for (const char *dot; type != NULL && (dot = strchr(step, '.')) != NULL; step = dot + 1) {
        type = declared_class(
            completion, class_instance_field(type, arena_copy(arena, step, (size_t)(dot - step))));
    }
    if (type != NULL) {
        offer_fields(completion, arena_copy(arena, word, (size_t)(step - word)), type, false);
    }
}

static void offer_declared_paths(struct completion *completion, const char *pattern) {
    struct notes ignored = {0};
    struct class_list found = {0};
    error_free(lookup_classes(completion->target->vm, pattern, &ignored, &found));
    for (size_t index = 0; index < found.count; index++) {
        offer_declared_path(completion, found.items[index]);
    }
    VECTOR_FREE(&found);
    notes_free(&ignored);
}

/* The columns of what the line's first command yields, and the fields of the class that it names.
 */
static void offer_record_fields(struct completion *completion) {
    const char *rest = NULL;
    const char *line = completion->before + strspn(completion->before, " \t");
    const struct command *producer = command_match(line, &rest);
    if (producer == NULL || producer->yields == NULL) {
        return;
    }
    const struct schema *schema = producer->yields[0];
    for (size_t index = 0; index < schema->column_count; index++) {
        offer_keyword(completion, schema->columns[index].name);
    }
    if (completion->target->vm != NULL && strcmp(schema->type, "object") == 0) {
        rest += strspn(rest, " \t");
        offer_declared_paths(completion,
                             arena_copy(&completion->arena, rest, strcspn(rest, " \t|")));
    }
}

/* `wanted` is what the command table says may come here: "[THREAD]", "OBJ...". */
static void offer_arguments(struct completion *completion, const char *wanted) {
    struct vm *vm = completion->target->vm;
    if (strstr(wanted, "THREAD") != NULL) {
        offer_threads(completion);
    } else if (strstr(wanted, "COMMAND") != NULL) {
        offer_command_names(completion);
    } else if (vm != NULL && (strstr(wanted, "OBJ") != NULL || strstr(wanted, "PATH") != NULL)) {
        offer_paths(completion, vm);
    } else if (vm != NULL && strstr(wanted, "CLASS") != NULL) {
        offer_classes(completion, vm, "");
    } else if (strstr(wanted, "FIELD") != NULL) {
        offer_record_fields(completion);
    } else {
        completion->wants_file = strstr(wanted, "FILE") != NULL || strstr(wanted, "DUMP") != NULL;
    }
}

static const char *last_word(struct completion *completion, const char *words) {
    size_t end = strlen(words);
    while (end > 0 && words[end - 1] == ' ') {
        end--;
    }
    size_t start = end;
    while (start > 0 && words[start - 1] != ' ') {
        start--;
    }
    return arena_copy(&completion->arena, words + start, end - start);
}

static void offer_words(struct completion *completion, const struct command *command,
                        const char *words) {
    const char *previous = last_word(completion, words);
    const struct command_option *option = command_find_option(command, previous);
    if (command->takes_operators && previous[0] != '\0') {
        return;
    }
    if (previous[0] == '>') {
        completion->wants_file = true;
    } else if (option != NULL && option->arguments != NULL) {
        offer_arguments(completion, option->arguments);
    } else if (completion->word[0] == '-' || command->most_arguments == 0) {
        for (option = command->options; option != NULL && option->name != NULL; option++) {
            offer_keyword(completion, option->name);
        }
    } else if (command->arguments != NULL) {
        offer_arguments(completion, command->arguments);
    }
}

static bool is_bare_name(const char *name) {
    const struct sql_token token = sql_token_at(name);
    return token.kind == TOKEN_WORD && token.length == strlen(name);
}

/* Those of every table that the query names, before the word or after it. */
static void offer_query_columns(struct completion *completion, const char *query, bool is_quoted) {
    struct arena *arena = &completion->arena;
    const char *dot = is_quoted ? NULL : strrchr(completion->word, '.');
    const int alias_length = dot != NULL ? (int)(dot + 1 - completion->word) : 0;
    struct sql_tokens tokens = {0};
    struct word_list names = {0};
    sql_tokenize(arena_format(arena, "%s %s", query, completion->after), &tokens);
    for (size_t place = 1; place < tokens.count; place++) {
        const struct sql_token *token = &tokens.items[place];
        if (sql_token_is(token - 1, "FROM") || sql_token_is(token - 1, "JOIN") ||
            sql_token_is(token - 1, ",")) {
            sql_column_names(completion->target->vm, sql_token_text(arena, token), arena, &names);
        }
    }
    for (size_t index = 0; index < names.count; index++) {
        if (is_quoted || is_bare_name(names.items[index])) {
            offer(completion, arena_format(arena, "%.*s%s", alias_length, completion->word,
                                           names.items[index]));
        }
    }
    VECTOR_FREE(&names);
    VECTOR_FREE(&tokens);
}

/* `query` is what stands before the word. */
static void offer_query_words(struct completion *completion, const char *query) {
    struct arena *arena = &completion->arena;
    struct sql_tokens tokens = {0};
    sql_tokenize(query, &tokens);
    const struct sql_token none = {0};
    const struct sql_token last = tokens.count > 0 ? tokens.items[tokens.count - 1] : none;
    const bool wants_table = sql_token_is(&last, "FROM") || sql_token_is(&last, "JOIN");
    VECTOR_FREE(&tokens);
    completion->closes_quote = last.is_open && last.kind == TOKEN_NAME;
    completion->may_go_on = !completion->closes_quote;
    if (last.is_open) {
        offer_classes(completion, completion->target->vm, completion->closes_quote ? "" : ".");
        offer_query_columns(completion, arena_copy(arena, query, (size_t)(last.start - query)),
                            true);
    } else if (wants_table) {
        for (size_t index = 0; sql_fixed_table(index) != NULL; index++) {
            offer_keyword(completion, sql_fixed_table(index)->name);
        }
    } else {
        offer_query_columns(completion, query, false);
        for (size_t index = 0; sql_function_name(index) != NULL; index++) {
            offer_keyword(completion, arena_format(arena, "%s(", sql_function_name(index)));
        }
    }
}

static void offer_line_words(struct completion *completion) {
    const char *bar = strrchr(completion->before, '|');
    const char *stage = bar != NULL ? bar + 1 : completion->before;
    stage += strspn(stage, " \t");
    const char *words = NULL;
    const struct command *command = command_match(stage, &words);
    if (bar != NULL && stage[0] != '\0' && stage[0] != '!') {
        completion->wants_file = true;
    } else if (command == NULL) {
        offer_commands(completion, stage, bar != NULL);
    } else {
        offer_words(completion, command, words);
    }
}

void completion_find(struct completion *completion) {
    struct text query = {0};
    if (completion->target->vm != NULL && line_ends_in_query(completion->before, &query)) {
        offer_query_words(completion, text_string(&query));
    } else {
        offer_line_words(completion);
    }
    text_free(&query);
}

void completion_free(struct completion *completion) {
    VECTOR_FREE(&completion->candidates);
    arena_free(&completion->arena);
}
