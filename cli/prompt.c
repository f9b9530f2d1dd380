#include "cli/prompt.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include <readline/history.h>
#include <readline/readline.h>

#include "cli/completion.h"
#include "cli/query/sql/query_words.h"
#include "cli/script.h"
#include "cli/terminal.h"
#include "core/base/output_file.h"
#include "core/base/progress.h"
#include "ddr/analysis/crash/verdict.h"
#include "ddr/analysis/findings/findings.h"

#define PROMPT "inquest> "
#define QUERY_PROMPT "    ...> "
#define LINE_QUOTES "\"'"

enum {
    HISTORY_LINES = 2000
};

/* Readline's callbacks take no context. */
static struct target *completed_target;
static struct completion latest;
static struct text unfinished; /* the lines so far of a query that goes on, each with its end */

static char *next_candidate(const char *word, int is_repeat) {
    static size_t next;
    (void)word;
    next = is_repeat ? next + 1 : 0;
    return next < latest.candidates.count ? copy_string(latest.candidates.items[next]) : NULL;
}

static const char *typed_before(struct arena *arena, int end) {
    return arena_format(arena, "%s%.*s", text_string(&unfinished), end, rl_line_buffer);
}

/* Readline asks before it looks for the word. Null keeps the line's own breaks. */
static char *choose_word_breaks(void) {
    static char query_breaks[] = QUERY_WORD_BREAKS;
    struct arena arena = {0};
    struct text query = {0};
    const bool in_query = line_ends_in_query(typed_before(&arena, rl_point), &query);
    text_free(&query);
    arena_free(&arena);
    rl_completer_quote_characters = rl_basic_quote_characters = in_query ? "" : LINE_QUOTES;
    return in_query ? query_breaks : NULL;
}

static char **complete_word(const char *word, int start, int end) {
    latest = (struct completion){
        .target = completed_target, .word = word, .after = rl_line_buffer + end};
    latest.before = typed_before(&latest.arena, start - (rl_completion_quote_character != 0));
    completion_find(&latest);
    char **matches = rl_completion_matches(word, next_candidate);
    rl_attempted_completion_over = !latest.wants_file;
    if (matches != NULL) {
        const char *common = matches[0];
        const bool is_package = common[0] != '\0' && strchr("./", common[strlen(common) - 1]);
        rl_completion_append_character = latest.closes_quote ? '"' : ' ';
        rl_completion_suppress_append = latest.may_go_on || is_package;
        /* Readline puts quotes only around what it takes for a file's name. */
        rl_filename_completion_desired = strpbrk(common, rl_filename_quote_characters) != NULL;
    }
    completion_free(&latest);
    return matches;
}

static const char *usual_prompt(void) {
    return terminal_has_colour(rl_outstream) ? "\001\033[1m\002" PROMPT "\001\033[0m\002" : PROMPT;
}

static int abandon_line(void) {
    if (progress_cancelled()) {
        progress_set_cancelled(false);
        text_clear(&unfinished);
        rl_set_prompt(usual_prompt());
        rl_replace_line("", 1);
        rl_crlf();
        rl_on_new_line();
        rl_redisplay();
    }
    return 0;
}

/* Readline calls its hook only if Ctrl-C finds it waiting, and not if a key follows at once. */
static int read_key(FILE *stream) {
    abandon_line();
    const int key = rl_getc(stream);
    rl_check_signals();
    abandon_line();
    return key;
}

/* Null if it cannot be kept, which costs nothing but the history. */
static const char *open_history(struct arena *arena) {
    const char *folder = user_folder(arena, "XDG_STATE_HOME", ".local/state");
    if (folder == NULL) {
        return NULL;
    }
    const char *path = arena_format(arena, "%s/history", folder);
    make_parent_folders(path);
    const int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (descriptor < 0) {
        return NULL;
    }
    close(descriptor);
    history_truncate_file(path, HISTORY_LINES);
    read_history(path);
    return path;
}

/* Line by line, so that two prompts at once do not lose each other's. */
static void remember(const char *line, const char *history_path) {
    const HIST_ENTRY *newest = history_get(history_base + history_length - 1);
    if (newest == NULL || strcmp(newest->line, line) != 0) {
        add_history(line);
        if (history_path != NULL) {
            append_history(1, history_path);
        }
    }
}

static void prepare_readline(struct session *session) {
    completed_target = session->target;
    rl_readline_name = "inquest";
    rl_outstream = isatty(STDOUT_FILENO) && !session->options->json ? stdout : stderr;
    rl_attempted_completion_function = complete_word;
    rl_completer_word_break_characters = " \t|";
    rl_completion_word_break_hook = choose_word_breaks;
    rl_filename_quote_characters = " |'";
    rl_signal_event_hook = abandon_line;
    rl_getc_function = read_key;
    using_history();
}

/* What was pasted may be several lines. */
static void run_typed(struct session *session, char *typed, const char *history_path) {
    char *rest = NULL;
    progress_set_cancelled(false);
    for (char *part = strtok_r(typed, "\r\n", &rest);
         part != NULL && !session->quit && !progress_cancelled();
         part = strtok_r(NULL, "\r\n", &rest)) {
        text_append(&unfinished, part);
        if (line_awaits_query(unfinished.bytes)) {
            text_append(&unfinished, "\n");
            continue;
        }
        const char *line = script_trim(unfinished.bytes);
        if (line != NULL) {
            remember(line, history_path);
            session_run(session, line, NULL);
        }
        text_clear(&unfinished);
    }
    progress_set_cancelled(false);
}

/* Where the VM did not fail, the verdict has little to say. A heap dump keeps it all the same,
 * since its threads are seldom the question. */
static void show_first_screen(struct session *session) {
    struct target *target = session->target;
    struct arena arena = {0};
    struct notes told_later = {0};
    struct verdict verdict = {0};
    const bool is_uneventful = target->vm != NULL &&
                               (target->process != NULL || target->vm->operations->heap == NULL) &&
                               succeeded(target_verdict(target, &arena, &told_later, &verdict)) &&
                               !verdict_is_failure(target, &verdict);
    if (is_uneventful) {
        terminal_say(STYLE_PLAIN, "verdict", "%s", verdict.message);
    }
    notes_free(&told_later);
    arena_free(&arena);
    session_run(session, is_uneventful ? "!diagnose --quick" : "!crash", NULL);
}

/* Returns whether the dump opened. */
static bool greet(struct session *session) {
    const struct dump_name *dump = &session->options->dumps.items[0];
    if (!session_open(session, dump->path, dump->companion)) {
        return false;
    }
    terminal_catch_interrupts();
    /* It is shown whole, so that the prompt follows it without a key. */
    show_first_screen(session);
    /* Some kinds of dump hold no verdict, and nobody asked for one. */
    if (session->status == EXIT_FAILED) {
        session->status = EXIT_COMPLETE;
        session->stopped = false;
    }
    session->at_prompt = true;
    progress_set_cancelled(false);
    fputs("\n!help lists the commands, Tab completes, and Ctrl-D leaves.\n", stderr);
    return true;
}

void prompt_run(struct session *session) {
    if (greet(session)) {
        struct arena arena = {0};
        prepare_readline(session);
        const char *history_path = open_history(&arena);
        while (!session->quit && !session->stopped) {
            char *typed = readline(unfinished.length > 0 ? QUERY_PROMPT : usual_prompt());
            if (typed == NULL) {
                rl_crlf();
                break;
            }
            run_typed(session, typed, history_path);
            free(typed);
        }
        text_free(&unfinished);
        arena_free(&arena);
    }
    session_close(session);
}
