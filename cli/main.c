#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <unistd.h>

#include "cli/batch.h"
#include "cli/destination.h"
#include "cli/prompt.h"
#include "cli/query/sql/query.h"
#include "cli/render/page_state.h"
#include "cli/terminal.h"
#include "cli/triage.h"
#include "core/base/large.h"
#include "core/base/progress.h"
#include "core/base/workers.h"

static void report_exhaustion(size_t needed_bytes) {
    fflush(stdout);
    fprintf(stderr, "inquest: out of memory: %zu more bytes were needed\n", needed_bytes);
    output_file_abandon_all();
    _exit(EXIT_FAILED);
}

/* With a handler, the write fails and we can say so or end quietly. Unlike SIG_IGN, a handler is
 * not passed on to a shell command. */
static void leave_to_the_write(int signal_number) {
    (void)signal_number;
}

static void die_tidily(int signal_number) {
    output_file_abandon_all();
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

/* A signal that was ignored when we started, as under nohup, stays ignored. */
static void catch_fatal_signals(void) {
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU};
    for (size_t index = 0; index < COUNT_OF(numbers); index++) {
        struct sigaction inherited;
        if (sigaction(numbers[index], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN) {
            sigaction(numbers[index], &(struct sigaction){.sa_handler = die_tidily}, NULL);
        }
    }
}

/* After `>&-`, the next file to be opened would become standard output. Writes still fail. */
static void occupy_closed_streams(void) {
    int descriptor = 0;
    do {
        descriptor = open("/dev/null", O_RDONLY);
    } while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    if (descriptor >= 0) {
        close(descriptor);
    }
}

/* An HPROF file of our own can be made again, and so can be replaced. */
static bool forbids_output(const char *path, enum output_manner manner) {
    return target_is_dump(path) && (manner == OUTPUT_EXTENDS || !target_is_own_export(path));
}

static void prepare_process(const struct options *options) {
    catch_fatal_signals();
    output_file_set_guard(forbids_output);
    const struct sigaction action = {.sa_handler = leave_to_the_write, .sa_flags = SA_RESTART};
    sigaction(SIGPIPE, &action, NULL);
    sigaction(SIGXFSZ, &action, NULL);
    /* We write UTF-8 whatever the locale, and need the widths of its characters. */
    setlocale(LC_CTYPE, "C.UTF-8");
    workers_set_count((uint32_t)options->jobs);
    if (options->most_memory != 0) {
        large_set_budget(options->most_memory, NULL);
        sql_set_budget(options->most_memory);
    }
    terminal_watch_progress(options->timings);
    for (size_t index = 0; index < options->dumps.count; index++) {
        const char *path = options->dumps.items[index].path;
        output_file_protect(strcmp(path, "-") == 0 ? "/dev/stdin" : path);
    }
    if (options->target.companion != NULL) {
        output_file_protect(options->target.companion);
    }
}

static void run(struct session *session) {
    const struct options *options = session->options;
    /* The shell's own >> may have pointed it at a dump. */
    if (!succeeded(output_file_check("/dev/stdout", OUTPUT_EXTENDS))) {
        terminal_say(STYLE_ALARM, "inquest", "standard output is a dump: choose another file");
        session->status = EXIT_FAILED;
    } else if (options->triage) {
        triage_run(session);
    } else if (options->sources.count > 0) {
        batch_run(session);
    } else {
        prompt_run(session);
    }
}

/* Standard output itself is pointed at -outfile, so that a shell command's output goes there too.
 */
static void run_into_file(struct session *session) {
    const struct options *options = session->options;
    struct destination file = {
        .kind = options->append ? DESTINATION_EXTENDED_FILE : DESTINATION_REPLACED_FILE,
        .name = options->output_path,
    };
    struct error *error = destination_open(&file);
    if (error != NULL) {
        session_conclude(session, NULL, NULL, error);
        return;
    }
    dup2(fileno(file.stream), STDOUT_FILENO);
    run(session);
    /* The reason has been given already. What was there is worth more than no output at all. */
    if (ferror(stdout) || progress_cancelled() ||
        (session->status == EXIT_FAILED && ftello(stdout) == 0)) {
        error = error_create(ERROR_ENOUGH, "nothing to keep");
    }
    error = error_unless_enough(destination_close(&file, 0, NULL, error));
    if (error != NULL) {
        session_conclude(session, NULL, NULL, error);
    }
}

static enum exit_status describe_program(const struct options *options) {
    struct page page = {.stream = stdout};
    if (options->version) {
        page_print(&page, "inquest %s", INQUEST_VERSION);
    } else {
        options_print_help(&page);
    }
    page_close(&page);
    return page.write_errno == 0 || page.write_errno == EPIPE ? EXIT_COMPLETE : EXIT_FAILED;
}

int main(int count, char **words) {
    occupy_closed_streams();
    allocate_set_handler(report_exhaustion);
    struct options options = {0};
    struct session session = {.options = &options};
    struct error *error = options_parse(count, words, &options);
    if (error != NULL) {
        terminal_say(STYLE_ALARM, "inquest", "%s", error->message);
        fputs("Usage: inquest DUMP [-c COMMAND]...    `inquest --help` says more.\n", stderr);
        error_free(error);
        session.status = EXIT_USAGE;
    } else if (options.version || (options.help && options.sources.count == 0)) {
        session.status = describe_program(&options);
    } else {
        prepare_process(&options);
        (options.output_path != NULL ? run_into_file : run)(&session);
    }
    options_free(&options);
    /* A shell stops its loop only if we die of the signal. */
    if (progress_cancelled()) {
        raise(SIGINT);
    }
    return (int)session.status;
}
