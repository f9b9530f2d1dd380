/* measure COMMAND...: runs it with its output discarded, and prints its wall-clock seconds and its
 * peak of anonymous memory in bytes.
 *
 * The peak that the kernel keeps includes the pages of the mapped dump, which are the page cache's
 * and not the program's. So RssAnon is sampled instead. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "core/base/progress.h"

static uint64_t anonymous_bytes(int status_file) {
    static const char label[] = "RssAnon:";
    char text[4096];
    const ssize_t length = pread(status_file, text, sizeof(text) - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    const char *line = strstr(text, label);
    return line != NULL ? 1024 * strtoull(line + strlen(label), NULL, 10) : 0;
}

int main(int argument_count, char **arguments) {
    if (argument_count < 2) {
        fputs("usage: measure COMMAND...\n", stderr);
        return 2;
    }
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGCHLD);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child = 0;
    const double started = monotonic_seconds();
    const int failure = posix_spawnp(&child, arguments[1], &actions, NULL, arguments + 1, environ);
    if (failure != 0) {
        fprintf(stderr, "measure: %s: %s\n", arguments[1], strerror(failure));
        return 1;
    }
    sigprocmask(SIG_BLOCK, &ending, NULL);
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/status", (int)child);
    const int status_file = open(path, O_RDONLY);
    uint64_t peak = 0;
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        peak = larger(peak, anonymous_bytes(status_file));
        sigtimedwait(&ending, NULL, &(struct timespec){.tv_nsec = 2000000});
    }
    printf("%.4f %" PRIu64 "\n", monotonic_seconds() - started, peak);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
