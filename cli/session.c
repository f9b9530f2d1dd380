#include "cli/session.h"

#include <errno.h>
#include <unistd.h>

#include "cli/destination.h"
#include "cli/output_names.h"
#include "cli/query/pipeline.h"
#include "cli/render/renderer.h"
#include "cli/terminal.h"
#include "core/base/progress.h"

static const struct column status_columns[] = {
    {.name = "dump"},     {.name = "command"}, {.name = "complete"},
    {.name = "warnings"}, {.name = "error"},
};

static void write_status(struct renderer *renderer, const struct session *session,
                         const char *command, const struct notes *notes,
                         const struct error *error) {
    struct notes all = {0};
    if (session->target != NULL) {
        notes_merge(&all, &session->target->opening_notes);
    }
    notes_merge(&all, notes);
    struct value *warnings = allocate(all.messages.count, sizeof(*warnings));
    for (size_t index = 0; index < all.messages.count; index++) {
        warnings[index] = text_value(all.messages.items[index].message);
    }
    const struct value values[] = {
        text_value(session->dump),
        text_value(command),
        boolean_value(error == NULL && !all.partial),
        list_value(warnings, all.messages.count),
        text_value(error != NULL ? error->message : NULL),
    };
    const struct schema schema = {"status", status_columns,
                                  COUNT_OF(status_columns) - (error == NULL ? 1 : 0), NULL};
    error_free(renderer_add(renderer, &(struct record){&schema, values}));
    free(warnings);
    notes_free(&all);
}

static void say_notes(const struct notes *notes) {
    for (size_t index = 0; index < notes->messages.count; index++) {
        terminal_say(STYLE_HEADING, "warning", "%s", notes->messages.items[index].message);
    }
}

static void record_outcome(struct session *session, enum exit_status status) {
    if (status == EXIT_FAILED || session->status == EXIT_COMPLETE) {
        session->status = status;
    }
    session->stopped |= status == EXIT_FAILED && session->options->fail_fast && !session->at_prompt;
}

/* The prompt and --triage have nothing else to work for. */
static void lose_output(struct session *session) {
    session->output_lost = true;
    session->stopped |= session->options->sources.count == 0;
}

static void send_status(struct session *session, const char *command, const struct notes *notes,
                        const struct error *error) {
    struct renderer renderer = {.page = {.stream = stdout}, .json = true};
    write_status(&renderer, session, command, notes, error);
    renderer_finish(&renderer);
    page_close(&renderer.page);
    const int cause = renderer.page.write_errno;
    if (cause != 0 && cause != EPIPE && error == NULL) {
        terminal_say(STYLE_ALARM, "inquest", "cannot write the output: %s", strerror(cause));
        record_outcome(session, EXIT_FAILED);
    }
    if (cause != 0) {
        lose_output(session);
    }
}

void session_conclude(struct session *session, const char *command, const struct notes *notes,
                      struct error *error) {
    static const struct notes no_notes;
    notes = notes != NULL ? notes : &no_notes;
    const bool partial =
        notes->partial || (session->target != NULL && session->target->opening_notes.partial);
    if (session->options->json && !session->output_lost) {
        send_status(session, command, notes, error);
    } else {
        say_notes(notes);
        if (partial && error == NULL) {
            terminal_say(STYLE_ALARM, "partial",
                         "something that this answer needed is missing or damaged");
        }
    }
    if (error != NULL) {
        terminal_say(STYLE_ALARM, session->at_prompt ? "error" : "inquest", "%s", error->message);
    }
    record_outcome(session, error != NULL ? EXIT_FAILED : partial ? EXIT_PARTIAL : EXIT_COMPLETE);
    error_free(error);
}

static void say_time(const struct session *session, double started, const char *work) {
    if (session->options->timings) {
        terminal_say(STYLE_PLAIN, "timing", "%9.4f s  %s", monotonic_seconds() - started, work);
    }
}

bool session_open(struct session *session, const char *dump, const char *companion) {
    struct target_options options = session->options->target;
    options.companion = companion != NULL ? companion : options.companion;
    session->dump = dump;
    session->quit = false;
    const double started = monotonic_seconds();
    struct error *error = target_open(dump, &options, &session->target);
    progress_end();
    if (error != NULL) {
        session_conclude(session, NULL, NULL, error);
        return false;
    }
    say_time(session, started, "opening the dump");
    session->output_name = output_name_of_dump(&session->arena, session->options, dump);
    setenv("INQUEST_DUMP", session->output_name, 1);
    if (!session->options->json) {
        say_notes(&session->target->opening_notes);
    }
    return true;
}

void session_close(struct session *session) {
    target_close(session->target);
    session->target = NULL;
    session->dump = session->output_name = NULL;
    arena_free(&session->arena);
}

struct display {
    struct renderer renderer;
    bool to_file;
    uint64_t shown;
    uint64_t most_shown; /* 0: all */
};

static struct error *show_record(void *context, const struct record *record) {
    struct display *display = context;
    if (display->most_shown != 0 && display->shown == display->most_shown) {
        display->renderer.page.cut_short = true;
        return error_create(ERROR_ENOUGH, "a screenful was shown");
    }
    if (display->shown++ == 0 && !display->to_file) {
        terminal_hide_progress();
    }
    return renderer_add(&display->renderer, record);
}

static struct display make_display(const struct session *session, const struct line *line,
                                   FILE *stream) {
    struct display display = {.renderer = {.page.stream = stream, .json = session->options->json},
                              .to_file = line->output_path != NULL};
    if (stream == stdout && !session->options->json && isatty(STDOUT_FILENO)) {
        display.renderer.page.colour = terminal_has_colour(stdout);
        display.renderer.page.on_terminal = true;
        display.renderer.page.columns = terminal_columns();
        display.renderer.page.admit_line = session->at_prompt ? terminal_admit_paged_line : NULL;
        terminal_start_paging();
        if (line->stages.count == 1) {
            display.most_shown = line->stages.items[0].command->records_shown;
        }
    }
    return display;
}

static void add_closing_line(struct display *display, const char *text, bool found_nothing) {
    struct page *page = &display->renderer.page;
    if (page->cut_short) {
        page_style(page, STYLE_FAINT);
        page_print(page, "... the first %" PRIu64 " are shown. For more: %s | !head %" PRIu64,
                   display->shown, text, 5 * display->shown);
        page_print(page, ", or | less");
    } else if (found_nothing && page->on_terminal) {
        page_style(page, STYLE_FAINT);
        page_print(page, "(none)");
    }
}

static struct destination destination_of(const struct line *line) {
    if (line->shell_command != NULL) {
        return (struct destination){.kind = DESTINATION_SHELL, .name = line->shell_command};
    }
    if (line->output_path != NULL) {
        return (struct destination){.kind = line->appends ? DESTINATION_EXTENDED_FILE
                                                          : DESTINATION_REPLACED_FILE,
                                    .name = line->output_path};
    }
    return (struct destination){.kind = DESTINATION_STANDARD};
}

/* If the dump shrank under a command, that is the cause of whatever else went wrong. */
static struct error *check_dump(const struct target *target, struct error *outcome) {
    struct error *error = target != NULL ? target_check_files(target) : NULL;
    if (error == NULL) {
        return outcome;
    }
    error_free(outcome);
    return error;
}

static struct error *run_parsed(struct session *session, const char *text, struct line *line,
                                struct notes *notes) {
    TRY(output_names_check(line, session->options));
    if (session->output_name != NULL) {
        output_names_expand(line, session->output_name);
    }
    struct destination destination = destination_of(line);
    TRY(destination_open(&destination));
    struct display display = make_display(session, line, destination.stream);
    struct pipeline pipeline = {.line = line,
                                .target = session->target,
                                .notes = notes,
                                .audience =
                                    session->options->json ? AUDIENCE_JSON : AUDIENCE_PERSON};
    /* Nothing is read from a dump that has shrunk, but one can still ask for help, and quit. */
    const bool reads_dump = line->stages.items[0].command->group != GROUP_PROMPT;
    struct error *error = reads_dump ? check_dump(session->target, NULL) : NULL;
    error = error != NULL ? error : pipeline_run(&pipeline, show_record, &display);
    progress_end();
    error = check_dump(session->target, error);
    /* A file of records has to say by itself whether it is whole. */
    if (session->options->json && line->output_path != NULL) {
        write_status(&display.renderer, session, text, notes, error);
    }
    renderer_finish(&display.renderer);
    add_closing_line(&display, text, error == NULL && display.shown == 0 && !pipeline.quit);
    page_close(&display.renderer.page);
    const int write_errno = display.renderer.page.write_errno;
    session->quit |= pipeline.quit;
    if (destination.kind == DESTINATION_STANDARD && write_errno != 0) {
        lose_output(session);
    }
    return destination_close(&destination, write_errno, notes, error);
}

void session_run(struct session *session, const char *text, const char *origin) {
    const double started = monotonic_seconds();
    struct notes notes = {0};
    struct line line = {0};
    terminal_watch_progress(session->options->timings);
    struct error *error = line_parse(text, session->target, &line);
    if (error == NULL && session->output_lost && !line_may_write_files(&line)) {
        line_free(&line);
        return;
    }
    if (error == NULL) {
        error = run_parsed(session, text, &line, &notes);
    }
    if (origin != NULL) {
        error = error_context(error, "%s", origin);
    }
    session_conclude(session, text, &notes, error);
    say_time(session, started, text);
    line_free(&line);
    notes_free(&notes);
}
