#include "cli/output_names.h"

#include "cli/destination.h"

#define PLACEHOLDER "{dump}"

/* A snapshot's folder may have been typed with a slash after it. */
static const char *file_name_of(struct arena *arena, const char *path) {
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/') {
        end--;
    }
    const char *slash = memrchr(path, '/', end);
    const char *start = slash != NULL ? slash + 1 : path;
    return arena_copy(arena, start, (size_t)(path + end - start));
}

const char *output_name_of_dump(struct arena *arena, const struct options *options,
                                const char *dump) {
    const char *name = file_name_of(arena, dump);
    struct arena others = {0};
    size_t namesakes = 0;
    for (size_t index = 0; index < options->dumps.count && namesakes < 2; index++) {
        const char *other = options->dumps.items[index].path;
        namesakes += strstr(other, name) != NULL && strcmp(file_name_of(&others, other), name) == 0;
    }
    arena_free(&others);
    if (namesakes < 2) {
        return strcmp(name, "-") == 0 ? "stdin" : name;
    }
    char *whole = arena_string(arena, dump + strspn(dump, "./"));
    for (char *slash = strchr(whole, '/'); slash != NULL; slash = strchr(slash, '/')) {
        *slash = '_';
    }
    return whole;
}

/* A command of GROUP_FILES writes the file that its last argument names. */
static const char **file_of_stage(struct stage_words *stage) {
    return stage->command->group == GROUP_FILES && stage->arguments.count > 0
               ? &stage->arguments.items[stage->arguments.count - 1]
               : NULL;
}

static void expand(struct arena *arena, const char **path, const char *dump_name) {
    if (path == NULL || *path == NULL) {
        return;
    }
    struct text expanded = {0};
    const char *rest = *path;
    for (const char *mark; (mark = strstr(rest, PLACEHOLDER)) != NULL;
         rest = mark + strlen(PLACEHOLDER)) {
        text_append_bytes(&expanded, rest, (size_t)(mark - rest));
        text_append(&expanded, dump_name);
    }
    *path = arena_format(arena, "%s%s", text_string(&expanded), rest);
    text_free(&expanded);
}

void output_names_expand(struct line *line, const char *dump_name) {
    for (size_t index = 0; index < line->stages.count; index++) {
        expand(&line->arena, file_of_stage(&line->stages.items[index]), dump_name);
    }
    expand(&line->arena, &line->output_path, dump_name);
}

static int compare_names(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static struct error *check_distinct(struct arena *arena, const struct options *options) {
    const size_t count = options->dumps.count;
    const char **names = arena_allocate(arena, count, sizeof(*names));
    for (size_t index = 0; index < count; index++) {
        names[index] = output_name_of_dump(arena, options, options->dumps.items[index].path);
    }
    qsort(names, count, sizeof(*names), compare_names);
    for (size_t index = 1; index < count; index++) {
        if (strcmp(names[index - 1], names[index]) == 0) {
            return error_create(ERROR_USAGE,
                                PLACEHOLDER " would be %s for two of the dumps: name each dump "
                                            "once, or run them separately",
                                names[index]);
        }
    }
    return NULL;
}

static struct error *check_file(struct line *line, const struct options *options,
                                const char *path) {
    if (strstr(path, PLACEHOLDER) != NULL) {
        return check_distinct(&line->arena, options);
    }
    return destination_would_replace(path)
               ? error_create(ERROR_USAGE,
                              "each of the %zu dumps would replace %s: put " PLACEHOLDER
                              " in the file's name, which stands for the dump's",
                              options->dumps.count, path)
               : NULL;
}

struct error *output_names_check(struct line *line, const struct options *options) {
    if (options->dumps.count < 2) {
        return NULL;
    }
    for (size_t index = 0; index < line->stages.count; index++) {
        const char **path = file_of_stage(&line->stages.items[index]);
        TRY(path != NULL ? check_file(line, options, *path) : NULL);
    }
    return line->output_path != NULL && !line->appends
               ? check_file(line, options, line->output_path)
               : NULL;
}

bool line_may_write_files(struct line *line) {
    bool writes = line->output_path != NULL || line->shell_command != NULL;
    for (size_t index = 0; index < line->stages.count; index++) {
        writes |= file_of_stage(&line->stages.items[index]) != NULL;
    }
    return writes;
}
