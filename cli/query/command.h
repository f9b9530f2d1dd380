/* What a command is, and what it may do while it runs: parse its words, call down, emit records.
 * Help, completion, the manual's reference and the checking of pipes all derive from its entry. */
#ifndef CLI_QUERY_COMMAND_H
#define CLI_QUERY_COMMAND_H

#include "cli/query/record.h"
#include "ddr/target.h"

struct call;

struct command_option {
    const char *name;      /* "--live" */
    const char *arguments; /* "LOW HIGH": it takes as many words as this has. Null for none */
    const char *meaning;
};

enum command_group {
    GROUP_CRASH,
    GROUP_THREADS,
    GROUP_OBJECTS,
    GROUP_HEAP,
    GROUP_RETENTION,
    GROUP_MEMORY,
    GROUP_FILES,
    GROUP_TRACE,
    GROUP_FILTERS,
    GROUP_PROMPT,
};

enum command_needs {
    NEEDS_NOTHING,
    NEEDS_VM,      /* call->vm is set, and its classes are read */
    NEEDS_PROCESS, /* call->process is set */
};

enum command_input {
    INPUT_NONE,
    INPUT_OBJECTS, /* records with a COLUMN_OBJECT, in place of or beside its arguments */
    INPUT_THREADS, /* records that name threads, in place of its argument */
    INPUT_RECORDS, /* any records, and it cannot come first */
};

#define ANY_NUMBER UINT32_MAX

struct command {
    const char *name;    /* "histo": typed with "!" before it, in any letter case */
    const char *aliases; /* as typed, between commas: "!j9object,x/J". May be null */
    enum command_group group;
    /* "CLASS", "[THREAD]", "OBJ...". Completion knows CLASS, OBJ, PATH, THREAD and FILE. */
    const char *arguments;
    uint32_t fewest_arguments; /* waived when objects are piped in */
    uint32_t most_arguments;
    /* Its first `fewest_arguments` words are arguments even if they look like `>` or an option. */
    bool takes_operators;
    const struct command_option *options; /* ends with an empty one. May be null */
    const char *summary;                  /* one line */
    const char *details;                  /* a short paragraph for help and the manual, or null */
    const char *example; /* a line that runs on the demo's core, if the command can */
    enum command_needs needs;
    enum command_input input;
    /* What it emits, the usual one first; ends with null. Null if it passes its input on. */
    const struct schema *const *yields;
    /* On a terminal, unpiped text stops after this many records and says how to see the rest.
     * 0 never stops. */
    uint32_t records_shown;
    struct error *(*run)(struct call *call);
};

#define OPTIONS(...) ((const struct command_option[]){__VA_ARGS__, {NULL, NULL, NULL}})
#define YIELDS(...) ((const struct schema *const[]){__VA_ARGS__, NULL})

/* Defines a command. The linker gathers them all into the command table, so a new file in
 * cli/commands needs no entry anywhere else. */
#define COMMAND(identifier, ...)                                                                   \
    static const struct command identifier##_command = {__VA_ARGS__};                              \
    static const struct command *const identifier##_entry                                          \
        __attribute__((used, section("inquest_commands"))) = &identifier##_command

struct call {
    struct target *target;
    struct vm *vm;                /* null if the target has none */
    struct process *process;      /* likewise */
    const char *const *arguments; /* the words that are not options; ends with null */
    size_t argument_count;
    struct notes *notes; /* for the status of the whole line */
    struct arena *arena; /* lasts until the line ends */
    struct stage *stage; /* the pipeline's own */
};

/* Hands on a record: one value for each of the schema's columns. Return its error at once: that is
 * how `!head`, a closed pipe and Ctrl-C stop a command. */
MUST_USE struct error *call_emit(struct call *call, const struct schema *schema,
                                 const struct value *values);

bool call_has_option(const struct call *call, const char *name);

/* The words of the option's `occurrence`th use, counted from 0; or null. */
const char *const *call_option(const struct call *call, const char *name, size_t occurrence);

/* Leaves `*count` alone if the option is absent. */
MUST_USE struct error *call_count_option(const struct call *call, const char *name,
                                         uint64_t *count);

/* A usage error unless `word` is hexadecimal; or, for a count, decimal or 0x hexadecimal. */
MUST_USE struct error *call_parse_address(const char *word, uint64_t *address);
MUST_USE struct error *call_parse_count(const char *word, uint64_t *count);

/* As call_parse_address, for a word that should point into the dump. One of digits alone is read as
 * a decimal number if only that does, and a warning says which reading was taken. */
MUST_USE struct error *call_parse_pointer(struct call *call, const char *word, uint64_t *address);

enum call_audience {
    AUDIENCE_PERSON, /* text */
    AUDIENCE_JSON,
    AUDIENCE_STAGE, /* a later stage, or a report */
};

/* Who gets this command's records: for choosing how many are worth working out. */
enum call_audience call_audience(const struct call *call);

/* Ends the prompt or the script once this line has finished. */
void call_quit(struct call *call);

/* Whether an earlier stage feeds this one. */
bool call_is_piped(const struct call *call);

typedef struct error *record_visitor(void *context, const struct record *record);
typedef struct error *object_visitor(void *context, const struct java_object *object);

/* Runs the stage before, once, with each of its records going straight to `visit`. A visitor's
 * ERROR_ENOUGH stops that stage and is not returned. */
MUST_USE struct error *call_each_record(struct call *call, record_visitor *visit, void *context);

/* The same for a stage that wants only the first `count` records, which the stage before can learn
 * from call_records_wanted. That is UINT64_MAX where there is no such bound. */
MUST_USE struct error *call_each_first_record(struct call *call, uint64_t count,
                                              record_visitor *visit, void *context);
uint64_t call_records_wanted(const struct call *call);

/* Visits the piped objects, and nothing if there is no pipe. */
MUST_USE struct error *call_each_piped_object(struct call *call, object_visitor *visit,
                                              void *context);

/* Visits the objects that the arguments name, and then the piped ones. */
MUST_USE struct error *call_each_object(struct call *call, object_visitor *visit, void *context);

#endif
