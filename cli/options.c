#include "cli/options.h"

#include <ctype.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/query/line.h"
#include "core/base/limits.h"
#include "core/base/suggestion.h"

struct flag {
    const char *name;
    const char *argument; /* null for a switch */
    const char *meaning;
    /* Null where the flag only sets the bool or the string at `offset` in the options. */
    struct error *(*take)(struct options *options, const char *word);
    size_t offset;
};

static struct error *take_line(struct options *options, const char *word) {
    VECTOR_PUSH(&options->sources, (struct command_source){word, false});
    return NULL;
}

static struct error *take_script(struct options *options, const char *word) {
    VECTOR_PUSH(&options->sources, (struct command_source){word, true});
    return NULL;
}

static struct error *take_dump(struct options *options, const char *word) {
    VECTOR_PUSH(&options->dumps, (struct dump_name){.path = word});
    return NULL;
}

static struct error *take_engine(struct options *options, const char *word) {
    static const char *const names[] = {
        [ENGINE_AUTO] = "auto", [ENGINE_CPU] = "cpu", [ENGINE_GPU] = "gpu", [ENGINE_TWIN] = "twin"};
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        if (strcasecmp(word, names[index]) == 0) {
            options->target.engine = (enum engine_choice)index;
            return NULL;
        }
    }
    return error_create(ERROR_USAGE, "%s is not auto, cpu, gpu or twin", word);
}

static struct error *take_jobs(struct options *options, const char *word) {
    if (!succeeded(call_parse_count(word, &options->jobs)) || options->jobs == 0 ||
        options->jobs > LIMIT_WORKERS) {
        return error_create(ERROR_USAGE, "%s is not a number from 1 to %d", word, LIMIT_WORKERS);
    }
    return NULL;
}

bool parse_size(const char *word, uint64_t *bytes) {
    static const char units[] = "KMGT";
    char *rest = NULL;
    double amount = strtod(word, &rest);
    if (rest == word || rest != word + strspn(word, "0123456789.")) {
        return false;
    }
    const char *unit = *rest != '\0' ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    if (unit != NULL) {
        amount *= (double)(UINT64_C(1) << 10 * (unit - units + 1));
        rest += strcasecmp(rest + 1, "iB") == 0 ? 2 : 1;
    }
    if ((*rest != '\0' && strcasecmp(rest, "B") != 0) || amount >= 0x1p63) {
        return false;
    }
    *bytes = (uint64_t)amount;
    return true;
}

static struct error *take_memory(struct options *options, const char *word) {
    if (!parse_size(word, &options->most_memory) || options->most_memory == 0) {
        return error_create(ERROR_USAGE, "%s is not a size such as 512M or 8G", word);
    }
    return NULL;
}

#define SETS(member) NULL, offsetof(struct options, member)

static const struct flag flags[] = {
    {"-c", "COMMAND", "run this line; may be repeated", take_line, 0},
    {"-f", "SCRIPT", "run the lines of a file; - is standard input", take_script, 0},
    {"--json", NULL, "write JSON Lines", SETS(json)},
    {"--fail-fast", NULL, "stop at the first command or dump that fails", SETS(fail_fast)},
    {"--triage", NULL, "group dumps, or saved results, by crash signature", SETS(triage)},
    {"--sysroot", "DIR", "where the files of the crashed machine are", SETS(target.search.sysroot)},
    {"--jdk", "DIR", "where the JDK that crashed is", SETS(target.search.jdk)},
    {"--debuginfod", NULL, "ask the servers of DEBUGINFOD_URLS for missing files",
     SETS(target.search.debuginfod)},
    {"--layout", "FILE", "what !layout save wrote, for a cut-off core", SETS(target.layout_path)},
    {"--with", "DUMP", "the javacore of a PHD, or the other way round", SETS(target.companion)},
    {"--member", "NAME", "which dump of a tar or zip archive to open", SETS(target.member)},
    {"--object-model", "MODEL", "object sizes for an HPROF: compressed, uncompressed, compact",
     SETS(target.object_model)},
    {"--engine", "ENGINE", "auto, cpu, gpu, or twin (the GPU's kernels on the CPU)", take_engine,
     0},
    {"--jobs", "N", "threads to use; by default one for each processor", take_jobs, 0},
    {"--max-memory", "SIZE", "keep big arrays in files beyond this, such as 8G", take_memory, 0},
    {"--cache-dir", "DIR", "where heap indexes are saved", SETS(target.cache_folder)},
    {"--no-cache", NULL, "neither read nor save a heap index", SETS(no_cache)},
    {"--timings", NULL, "show the time of each phase on standard error", SETS(timings)},
    {"-core", "DUMP", "as in jdmpview: the words that follow are a command", take_dump, 0},
    {"-cmdfile", "SCRIPT", "as -f", take_script, 0},
    {"-outfile", "FILE", "write the output to a new file", SETS(output_path)},
    {"-overwrite", NULL, "let -outfile replace a file", SETS(overwrite)},
    {"-append", NULL, "let -outfile extend a file", SETS(append)},
    {"--help", NULL, "show this; with a command's name, explain that command", SETS(help)},
    {"--version", NULL, "show the version", SETS(version)},
};

static const struct flag *find_flag(const char *word) {
    word = strcmp(word, "-h") == 0 || strcmp(word, "-help") == 0 ? "--help" : word;
    const size_t length = strcspn(word, "=");
    for (size_t index = 0; index < COUNT_OF(flags); index++) {
        if (strncasecmp(flags[index].name, word, length) == 0 && flags[index].name[length] == 0) {
            return &flags[index];
        }
    }
    return NULL;
}

static struct error *unknown_flag(const char *word) {
    struct suggestion suggestion = {.typed = word};
    for (size_t index = 0; index < COUNT_OF(flags); index++) {
        suggestion_offer(&suggestion, flags[index].name);
    }
    return suggestion.best != NULL
               ? error_create(ERROR_USAGE, "unknown option %s: did you mean %s?", word,
                              suggestion.best)
               : error_create(ERROR_USAGE, "unknown option %s", word);
}

struct scanner {
    struct options *options;
    char **next; /* ends with null */
    bool after_core;
    bool after_flags;
    struct text trailing;
};

static struct error *read_flag(struct scanner *scanner, const struct flag *flag, const char *word) {
    char *member = (char *)scanner->options + flag->offset;
    const char *equals = strchr(word, '=');
    if (flag->argument == NULL) {
        *(bool *)member = true;
        return equals == NULL ? NULL : error_create(ERROR_USAGE, "%s takes no value", flag->name);
    }
    if (equals == NULL && *scanner->next == NULL) {
        return error_create(ERROR_USAGE, "%s needs %s after it", flag->name, flag->argument);
    }
    const char *value = equals != NULL ? equals + 1 : *scanner->next++;
    scanner->after_core |= flag->take == take_dump;
    if (flag->take != NULL) {
        return error_context(flag->take(scanner->options, value), "%s", flag->name);
    }
    memcpy(member, &value, sizeof(value));
    return NULL;
}

static bool begins_command(const struct scanner *scanner, const char *word) {
    const struct options *options = scanner->options;
    if (scanner->after_core || options->help) {
        return true;
    }
    if (options->dumps.count == 0 || access(word, F_OK) == 0) {
        return false;
    }
    struct text words = {0};
    const char *rest = NULL;
    text_format(&words, "%s %s", word, *scanner->next != NULL ? *scanner->next : "");
    const bool known = command_match(text_string(&words), &rest) != NULL;
    text_free(&words);
    return known || word[0] == '!';
}

/* The shell has taken the quotes off, so they are put back: a | inside a thread's name must not
 * begin a shell command. */
static void extend_trailing(struct text *trailing, const char *word) {
    text_append(trailing, trailing->length > 0 ? " " : "");
    if (trailing->length > 0 && strcmp(word, "|") != 0 && strpbrk(word, " \t\r\n\f\v|'") != NULL) {
        line_append_word(trailing, word);
    } else {
        text_append(trailing, word);
    }
}

static struct error *read_words(struct scanner *scanner) {
    while (*scanner->next != NULL) {
        const char *word = *scanner->next++;
        const bool dashed = word[0] == '-' && word[1] != '\0' && !scanner->after_flags;
        const struct flag *flag = dashed ? find_flag(word) : NULL;
        if (dashed && strcmp(word, "--") == 0) {
            scanner->after_flags = true;
        } else if (flag != NULL) {
            TRY(read_flag(scanner, flag, word));
        } else if (scanner->trailing.length > 0 || (!dashed && begins_command(scanner, word))) {
            extend_trailing(&scanner->trailing, word);
        } else {
            TRY(dashed ? unknown_flag(word) : take_dump(scanner->options, word));
        }
    }
    return NULL;
}

static struct error *check_output(const struct options *options) {
    if (options->overwrite && options->append) {
        return error_create(ERROR_USAGE, "-overwrite and -append contradict each other");
    }
    const bool permitted = options->overwrite || options->append;
    if (options->output_path == NULL) {
        return permitted ? error_create(ERROR_USAGE, "-overwrite and -append need -outfile") : NULL;
    }
    struct stat status;
    if (!permitted && stat(options->output_path, &status) == 0 && S_ISREG(status.st_mode)) {
        return error_create(ERROR_USAGE, "%s exists: add -overwrite or -append",
                            options->output_path);
    }
    return NULL;
}

static struct error *settle_sources(struct options *options) {
    if (options->dumps.count == 0) {
        return error_create(ERROR_USAGE, "name a dump to open");
    }
    if (options->triage) {
        return options->sources.count == 0 ? NULL
                                           : error_create(ERROR_USAGE, "--triage runs no commands");
    }
    size_t input_uses = 0;
    for (size_t index = 0; index < options->dumps.count; index++) {
        input_uses += strcmp(options->dumps.items[index].path, "-") == 0;
    }
    for (size_t index = 0; index < options->sources.count; index++) {
        const struct command_source *source = &options->sources.items[index];
        input_uses += source->is_script && strcmp(source->text, "-") == 0;
    }
    if (input_uses > 1) {
        return error_create(ERROR_USAGE, "standard input can be read only once");
    }
    if (options->sources.count > 0) {
        return NULL;
    }
    if (input_uses == 0 && !isatty(STDIN_FILENO)) {
        return take_script(options, "-");
    }
    return input_uses > 0 || options->dumps.count > 1 ? take_line(options, "!crash") : NULL;
}

/* A portable heap dump and its javacore, named together, are one dump. */
static void pair_dumps(struct options *options) {
    struct dump_name *dumps = options->dumps.items;
    size_t kept = 0;
    for (size_t index = 0; index < options->dumps.count; index++) {
        size_t earlier = 0;
        while (earlier < kept && (dumps[earlier].companion != NULL ||
                                  !target_paths_pair(dumps[earlier].path, dumps[index].path))) {
            earlier++;
        }
        if (earlier < kept) {
            dumps[earlier].companion = dumps[index].path;
        } else {
            dumps[kept++] = dumps[index];
        }
    }
    options->dumps.count = kept;
}

const char *user_folder(struct arena *arena, const char *variable, const char *fallback) {
    const char *base = getenv(variable);
    if (base != NULL && base[0] == '/') {
        return arena_format(arena, "%s/inquest", base);
    }
    const char *home = getenv("HOME");
    return home != NULL && home[0] == '/' ? arena_format(arena, "%s/%s/inquest", home, fallback)
                                          : NULL;
}

static void settle_cache(struct options *options) {
    if (options->no_cache) {
        options->target.cache_folder = NULL;
    } else if (options->target.cache_folder == NULL) {
        options->target.cache_folder = user_folder(&options->arena, "XDG_CACHE_HOME", ".cache");
    }
}

struct error *options_parse(int count, char **words, struct options *options) {
    struct scanner scanner = {.options = options, .next = count > 0 ? words + 1 : words};
    struct error *error = read_words(&scanner);
    if (error == NULL && scanner.trailing.length > 0) {
        error =
            take_line(options, arena_format(&options->arena, "%s%s", options->help ? "!help " : "",
                                            text_string(&scanner.trailing)));
    }
    text_free(&scanner.trailing);
    if (error != NULL || options->help || options->version) {
        return error;
    }
    if (!options->triage && options->target.companion == NULL &&
        options->dumps.count <= LIMIT_PAIRED_DUMPS) {
        pair_dumps(options);
    }
    settle_cache(options);
    TRY(check_output(options));
    TRY(target_check_options(&options->target));
    return settle_sources(options);
}

void options_free(struct options *options) {
    VECTOR_FREE(&options->dumps);
    VECTOR_FREE(&options->sources);
    arena_free(&options->arena);
}

void options_print_help(struct page *page) {
    static const char *const introduction[] = {
        "Usage: inquest DUMP                    what is wrong, then a prompt",
        "       inquest DUMP... -c COMMAND...   run commands on each dump",
        "       inquest --triage DUMP...        group dumps by the bug that they show",
        "",
        "A DUMP is a core (also compressed, or - for a pipe), an HPROF file, an OpenJ9",
        "portable heap dump or javacore, or the folder of an Arm trace snapshot.",
        "",
    };
    for (size_t index = 0; index < COUNT_OF(introduction); index++) {
        page_print(page, "%s", introduction[index]);
        page_end_line(page);
    }
    for (size_t index = 0; index < COUNT_OF(flags); index++) {
        const struct flag *flag = &flags[index];
        page_print(page, "  %s %s", flag->name, flag->argument != NULL ? flag->argument : "");
        page_pad(page, 24);
        page_print(page, "%s", flag->meaning);
        page_end_line(page);
    }
    page_end_line(page);
    page_print(page, "Exit status: 0 complete, 1 failed, 2 bad usage, 3 answered in part.");
    page_end_line(page);
    page_print(page, "`inquest --help all` lists the commands.");
    page_end_line(page);
}
