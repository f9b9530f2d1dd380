#include "cli/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/query/command_table.h"

/* Standard output or standard error, if `path` is the file behind it; otherwise -1. */
static int standard_descriptor_of(const char *path) {
    struct stat named;
    struct stat own;
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        if (stat(path, &named) == 0 && fstat(descriptor, &own) == 0 && own.st_dev == named.st_dev &&
            own.st_ino == named.st_ino) {
            return descriptor;
        }
    }
    return -1;
}

bool destination_would_replace(const char *path) {
    struct stat status;
    return stat(path, &status) != 0 ||
           (S_ISREG(status.st_mode) && standard_descriptor_of(path) < 0);
}

static struct error *open_extended(struct destination *destination, int standard) {
    TRY(output_file_check(destination->name, OUTPUT_EXTENDS));
    const int descriptor =
        standard >= 0
            ? fcntl(standard, F_DUPFD_CLOEXEC, 0)
            : open(destination->name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
    destination->stream = descriptor >= 0 ? fdopen(descriptor, "a") : NULL;
    return destination->stream != NULL ? NULL
                                       : error_from_errno("cannot write %s", destination->name);
}

static struct error *open_file(struct destination *destination) {
    /* Replacing the log behind /dev/stderr would lose what it holds, and all that follows. */
    const int standard = standard_descriptor_of(destination->name);
    if (standard >= 0 || destination->kind == DESTINATION_EXTENDED_FILE) {
        destination->kind = DESTINATION_EXTENDED_FILE;
        return open_extended(destination, standard);
    }
    TRY(output_file_open(destination->name, &destination->replacement));
    destination->stream = destination->replacement.stream;
    return NULL;
}

struct error *destination_open(struct destination *destination) {
    switch (destination->kind) {
    case DESTINATION_STANDARD:
        destination->name = "the output";
        destination->stream = stdout;
        return NULL;
    case DESTINATION_REPLACED_FILE:
    case DESTINATION_EXTENDED_FILE:
        return open_file(destination);
    case DESTINATION_SHELL:
        fflush(stdout);
        destination->stream = popen(destination->name, "we");
        break;
    }
    return destination->stream != NULL ? NULL
                                       : error_from_errno("cannot run %s", destination->name);
}

/* The two usual slips: a filter without its mark, and one behind a shell command. */
static void append_advice(struct text *message, const char *shell_command) {
    struct text marked = {0};
    const char *rest = NULL;
    text_format(&marked, "!%s", shell_command);
    const struct command *command = command_match(text_string(&marked), &rest);
    text_free(&marked);
    if (command != NULL && command->input != INPUT_NONE) {
        text_format(message, ": did you mean !%s?", command->name);
        return;
    }
    for (const char *bar = strchr(shell_command, '|'); bar != NULL; bar = strchr(bar + 1, '|')) {
        const char *stage = bar + 1 + strspn(bar + 1, " \t");
        command = stage[0] == '!' ? command_match(stage, &rest) : NULL;
        if (command != NULL) {
            text_format(message,
                        ": the shell takes the rest of the line, so !%s has to come before it",
                        command->name);
            return;
        }
    }
}

static struct error *shell_failure(const char *shell_command, int status) {
    struct text message = {0};
    text_format(&message, "the shell command `%s` ended with status %d", shell_command, status);
    append_advice(&message, shell_command);
    struct error *error = error_create(ERROR_SYSTEM, "%s", text_string(&message));
    text_free(&message);
    return error;
}

/* The part of a shell command that decides its status: what follows the last unquoted | or ;. */
static const char *last_part(const char *shell_command) {
    const char *part = shell_command;
    char quote = '\0';
    for (const char *at = shell_command; *at != '\0'; at++) {
        if (*at == '\\' && quote != '\'' && at[1] != '\0') {
            at++;
        } else if (quote != '\0') {
            quote = (char)(*at == quote ? '\0' : quote);
        } else if (*at == '"' || *at == '\'') {
            quote = *at;
        } else if (*at == '|' || *at == ';') {
            part = at + 1;
        }
    }
    return part;
}

/* For these programs status 1 means "no", which is an answer. For gzip, tee and most others it is
 * how they fail. */
static bool can_say_no(const char *shell_command) {
    static const char *const programs[] = {"grep", "egrep", "fgrep", "zgrep", "rg",
                                           "ag",   "diff",  "cmp",   "jq"};
    const char *word = last_part(shell_command);
    size_t length = 0;
    do { /* past settings such as LC_ALL=C */
        word += length + strspn(word + length, " \t");
        length = strcspn(word, " \t<>&");
    } while (memchr(word, '=', length) != NULL);
    const char *slash = memrchr(word, '/', length);
    const char *name = slash != NULL ? slash + 1 : word;
    length -= (size_t)(name - word);
    for (size_t index = 0; index < COUNT_OF(programs); index++) {
        if (strlen(programs[index]) == length && strncmp(name, programs[index], length) == 0) {
            return true;
        }
    }
    return false;
}

static struct error *close_shell(struct destination *destination, struct notes *notes) {
    const int ending = pclose(destination->stream);
    if (ending < 0) {
        return error_from_errno("cannot wait for %s", destination->name);
    }
    const int status = WIFEXITED(ending) ? WEXITSTATUS(ending) : 128 + WTERMSIG(ending);
    if (status == 1 && can_say_no(destination->name)) {
        notes_warn(notes, "the shell command ended with status 1");
    } else if (status != 0 && status != 128 + SIGPIPE) {
        return shell_failure(destination->name, status);
    }
    return NULL;
}

struct error *destination_close(struct destination *destination, int write_errno,
                                struct notes *notes, struct error *outcome) {
    if (outcome == NULL && write_errno != 0 && write_errno != EPIPE) {
        errno = write_errno;
        outcome = error_from_errno("cannot write %s", destination->name);
    }
    struct error *error = NULL;
    if (destination->kind == DESTINATION_REPLACED_FILE) {
        return output_file_finish(&destination->replacement, outcome);
    }
    if (destination->kind == DESTINATION_SHELL) {
        error = close_shell(destination, notes);
    } else if (destination->kind == DESTINATION_EXTENDED_FILE && fclose(destination->stream) != 0) {
        error = error_from_errno("cannot write %s", destination->name);
    }
    if (outcome == NULL) {
        return error;
    }
    error_free(error);
    return outcome;
}
