/* Help, and the manual's reference: both are views of the command table. */
#include <strings.h>

#include "cli/query/command_table.h"
#include "cli/render/manual.h"

static const char *const group_titles[] = {
    [GROUP_CRASH] = "What happened",
    [GROUP_THREADS] = "Threads, stacks and locks",
    [GROUP_OBJECTS] = "Classes and objects",
    [GROUP_HEAP] = "The heap",
    [GROUP_RETENTION] = "Who holds the memory",
    [GROUP_MEMORY] = "Memory, code and the VM's structures",
    [GROUP_FILES] = "Writing files",
    [GROUP_TRACE] = "Arm trace",
    [GROUP_FILTERS] = "Filters",
    [GROUP_PROMPT] = "The prompt",
};

static const struct column command_columns[] = {
    {.name = "name", .meaning = "without its !"},
    {.name = "group", .meaning = "the heading that it is listed under"},
    {.name = "aliases", .meaning = "other ways to type it"},
    {.name = "arguments", .meaning = "the words that it takes"},
    {.name = "usage", .meaning = "the same with its name and options"},
    {.name = "summary", .meaning = "one line"},
    {.name = "details", .meaning = "a paragraph"},
    {.name = "options", .meaning = "each option, with its meaning"},
    {.name = "input", .meaning = "what it takes from a pipe: objects, threads, records or null"},
    {.name = "yields", .meaning = "for each type of record, each field with its meaning"},
    {.name = "example", .meaning = "a line that runs"},
};

static const struct schema listed_schema = SCHEMA("command", command_columns, &manual_list_layout);
static const struct schema explained_schema =
    SCHEMA("command", command_columns, &manual_entry_layout);
static const struct schema markdown_schema =
    SCHEMA("command", command_columns, &manual_markdown_layout);

static struct value aliases_of(struct arena *arena, const struct command *command) {
    struct word_list spellings = {0};
    command_spellings(command, arena, &spellings);
    const size_t count = spellings.count - 1;
    struct value *items = arena_allocate(arena, count, sizeof(*items));
    for (size_t index = 0; index < count; index++) {
        items[index] = text_value(spellings.items[index + 1]);
    }
    VECTOR_FREE(&spellings);
    return list_value(items, count);
}

static struct value options_of(struct arena *arena, const struct command *command) {
    size_t count = 0;
    while (command->options != NULL && command->options[count].name != NULL) {
        count++;
    }
    const char **names = arena_allocate(arena, count, sizeof(*names));
    struct value *items = arena_allocate(arena, count, sizeof(*items));
    for (size_t index = 0; index < count; index++) {
        const struct command_option *option = &command->options[index];
        names[index] = option->arguments != NULL
                           ? arena_format(arena, "%s %s", option->name, option->arguments)
                           : option->name;
        items[index] = text_value(option->meaning);
    }
    return map_value(names, items, count);
}

/* The fields of `known`, and after them those that only `schema` has. */
static struct value add_fields(struct arena *arena, struct value known,
                               const struct schema *schema) {
    const char **names = arena_allocate(arena, known.count + schema->column_count, sizeof(*names));
    struct value *items = arena_allocate(arena, known.count + schema->column_count, sizeof(*items));
    size_t count = 0;
    for (; count < known.count; count++) {
        names[count] = known.names[count];
        items[count] = known.items[count];
    }
    for (size_t index = 0; index < schema->column_count; index++) {
        size_t place = 0;
        while (place < count && strcmp(names[place], schema->columns[index].name) != 0) {
            place++;
        }
        if (place == count) {
            names[count] = schema->columns[index].name;
            items[count++] = text_value(schema->columns[index].meaning);
        }
    }
    return map_value(names, items, count);
}

/* Where several schemas share a type, a field has the meaning that the most usual one gives it. */
static struct value yields_of(struct arena *arena, const struct command *command) {
    size_t schemas = 0;
    while (command->yields != NULL && command->yields[schemas] != NULL) {
        schemas++;
    }
    const char **names = arena_allocate(arena, schemas, sizeof(*names));
    struct value *items = arena_allocate(arena, schemas, sizeof(*items));
    size_t count = 0;
    for (size_t index = 0; index < schemas; index++) {
        const struct schema *schema = command->yields[index];
        size_t place = 0;
        while (place < count && strcmp(names[place], schema->type) != 0) {
            place++;
        }
        names[place] = schema->type;
        items[place] =
            add_fields(arena, place < count ? items[place] : map_value(NULL, NULL, 0), schema);
        count += place == count;
    }
    return map_value(names, items, count);
}

static struct error *emit_command(struct call *call, const struct schema *schema,
                                  const struct command *command) {
    static const char *const inputs[] = {[INPUT_NONE] = NULL,
                                         [INPUT_OBJECTS] = "objects",
                                         [INPUT_THREADS] = "threads",
                                         [INPUT_RECORDS] = "records"};
    struct text usage = {0};
    command_append_usage(&usage, command);
    const struct value values[] = {
        text_value(command->name),
        text_value(group_titles[command->group]),
        aliases_of(call->arena, command),
        text_value(command->arguments != NULL ? command->arguments : ""),
        text_value(text_string(&usage)),
        text_value(command->summary),
        text_value(command->details),
        options_of(call->arena, command),
        text_value(inputs[command->input]),
        yields_of(call->arena, command),
        text_value(command->example),
    };
    struct error *error = call_emit(call, schema, values);
    text_free(&usage);
    return error;
}

static struct error *explain(struct call *call, const struct schema *schema) {
    const char *second = call->argument_count > 1 ? call->arguments[1] : "";
    const char *marked = arena_format(call->arena, "!%s %s", call->arguments[0], second);
    const char *rest = NULL;
    const struct command *command = command_match(marked + 1, &rest);
    if (command == NULL) {
        command = command_match(marked, &rest);
    }
    return command != NULL ? emit_command(call, schema, command) : command_unknown(marked + 1);
}

static struct error *run_help(struct call *call) {
    const bool markdown = call_has_option(call, "--markdown");
    if (call->argument_count > 0 && strcasecmp(call->arguments[0], "all") != 0) {
        return explain(call, markdown ? &markdown_schema : &explained_schema);
    }
    size_t count = 0;
    const struct command *const *commands = command_table(&count);
    for (size_t index = 0; index < count; index++) {
        TRY(emit_command(call, markdown ? &markdown_schema : &listed_schema, commands[index]));
    }
    return NULL;
}

COMMAND(help, .name = "help", .aliases = "!j9help,help,?", .group = GROUP_PROMPT,
        .arguments = "[COMMAND]", .most_arguments = 2,
        .options = OPTIONS({"--markdown", NULL, "write it as the manual's reference"}),
        .summary = "List the commands, or explain one", .example = "!help where",
        .yields = YIELDS(&listed_schema), .run = run_help);
