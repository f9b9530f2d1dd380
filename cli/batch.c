#include "cli/batch.h"

#include <unistd.h>

#include "cli/output_names.h"
#include "cli/render/page_state.h"
#include "cli/script.h"
#include "cli/terminal.h"
#include "core/base/progress.h"

struct batch_line {
    const char *text;
    const char *origin; /* or null */
};

struct batch {
    struct session *session;
    VECTOR(struct batch_line) lines;
    bool ran_line;
    bool writes_files; /* some line does, or may */
    struct arena arena;
};

typedef void line_taker(struct batch *batch, const char *text, const char *origin);

static void keep_line(struct batch *batch, const char *text, const char *origin) {
    VECTOR_PUSH(&batch->lines,
                (struct batch_line){arena_string(&batch->arena, text),
                                    origin != NULL ? arena_string(&batch->arena, origin) : NULL});
}

/* Ctrl-C ends the run, but lets the command remove a half-written file first. */
static void run_line(struct batch *batch, const char *text, const char *origin) {
    batch->ran_line = true;
    terminal_catch_interrupts();
    session_run(batch->session, text, origin);
    terminal_release_interrupts();
    batch->session->stopped |= progress_cancelled();
}

static bool goes_on(const struct session *session) {
    return !session->quit && !session->stopped;
}

static struct error *take_script(struct batch *batch, const char *path, line_taker *take) {
    struct script script;
    TRY(script_open(path, &script));
    struct text origin = {0};
    struct error *error = NULL;
    while (goes_on(batch->session)) {
        const char *text = NULL;
        size_t line_number = 0;
        error = script_next_command(&script, &text, &line_number);
        if (error != NULL || text == NULL) {
            break;
        }
        text_clear(&origin);
        text_format(&origin, "%s:%zu", script.name, line_number);
        take(batch, text, text_string(&origin));
    }
    text_free(&origin);
    script_close(&script);
    return error;
}

/* With one dump, standard input is read line by line as it comes, and not beforehand. */
static bool follows_input(const struct options *options) {
    return options->sources.count == 1 && options->dumps.count == 1 &&
           options->sources.items[0].is_script && strcmp(options->sources.items[0].text, "-") == 0;
}

static struct error *gather_lines(struct batch *batch) {
    const struct options *options = batch->session->options;
    for (size_t index = 0; index < options->sources.count; index++) {
        const struct command_source *source = &options->sources.items[index];
        if (source->is_script) {
            TRY(take_script(batch, source->text, keep_line));
            continue;
        }
        const char *text = script_trim(arena_string(&batch->arena, source->text));
        if (text != NULL) {
            keep_line(batch, text, NULL);
        }
    }
    return NULL;
}

/* What will go wrong with the files is said before hours are spent. A line that does not parse
 * without its dump, as `!JavaThread` does not, is checked when its turn comes. */
static struct error *check_files(struct batch *batch) {
    struct error *error = NULL;
    for (size_t index = 0; index < batch->lines.count && error == NULL; index++) {
        const struct batch_line *typed = &batch->lines.items[index];
        struct line line = {0};
        const bool parsed = succeeded(line_parse(typed->text, NULL, &line));
        batch->writes_files |= !parsed || line_may_write_files(&line);
        error = parsed ? output_names_check(&line, batch->session->options) : NULL;
        if (typed->origin != NULL) {
            error = error_context(error, "%s", typed->origin);
        }
        line_free(&line);
    }
    return error;
}

static bool prepare(struct batch *batch) {
    struct session *session = batch->session;
    struct error *error = follows_input(session->options) ? NULL : gather_lines(batch);
    if (error != NULL) {
        session_conclude(session, NULL, NULL, error);
        return false;
    }
    error = check_files(batch);
    if (error != NULL) {
        session_conclude(session, NULL, NULL, error);
        session->status = EXIT_USAGE;
        return false;
    }
    return true;
}

static void announce(const char *dump, bool first) {
    struct page page = {.stream = stdout, .colour = terminal_has_colour(stdout)};
    if (!first) {
        page_end_line(&page);
    }
    page_style(&page, STYLE_HEADING);
    page_print(&page, "==> %s <==", dump);
    page_close(&page);
}

static void run_on_dump(struct batch *batch) {
    struct session *session = batch->session;
    if (follows_input(session->options)) {
        struct error *error = take_script(batch, "-", run_line);
        if (error != NULL) {
            session_conclude(session, NULL, NULL, error);
        }
    }
    for (size_t index = 0; index < batch->lines.count && goes_on(session); index++) {
        run_line(batch, batch->lines.items[index].text, batch->lines.items[index].origin);
    }
    /* Under cron, or in a container with no terminal, silence would look like a clean dump. */
    if (!batch->ran_line && session->status == EXIT_COMPLETE) {
        terminal_say(STYLE_HEADING, "warning",
                     "no command was given: -c '!crash' shows the verdict");
    }
}

void batch_run(struct session *session) {
    const struct options *options = session->options;
    struct batch batch = {.session = session};
    if (!prepare(&batch)) {
        session->stopped = true;
    } else if (options->dumps.count == 0) {
        run_on_dump(&batch);
    }
    for (size_t index = 0; index < options->dumps.count && !session->stopped; index++) {
        const struct dump_name *dump = &options->dumps.items[index];
        if (options->dumps.count > 1 && !options->json) {
            announce(dump->path, index == 0);
        }
        if (session_open(session, dump->path, dump->companion)) {
            run_on_dump(&batch);
        }
        session_close(session);
        session->stopped |= session->output_lost && !batch.writes_files;
    }
    VECTOR_FREE(&batch.lines);
    arena_free(&batch.arena);
}
