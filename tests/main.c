/* Runs the suites that the arguments name, by name or by folder ("tests/gpu"), or all of them.
 * After --files, it only prints the source files of those suites. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/progress.h"
#include "core/base/suggestion.h"
#include "core/base/workers.h"
#include "tests/support/suite.h"

enum {
    /* Only to end a hang: no test measures time. */
    TIMEOUT_SECONDS = 600,
    REPEATED_FAILURES = 10,
    FAILURE_LENGTH = 600
};

extern const struct suite_entry *const __start_inquest_suites[];
extern const struct suite_entry *const __stop_inquest_suites[];

/* Shared by the processes that run suites side by side. */
struct tally {
    atomic_int next_suite;
    atomic_int passed;
    atomic_int failed;
    atomic_int skipped;
    /* The last lines of a run repeat its first failures, since a long log is read from its end. */
    char failures[REPEATED_FAILURES][FAILURE_LENGTH];
};

/* A path has to match in whole parts, so that "test" does not stand for everything. */
static bool names_suite(const char *word, const struct suite_entry *entry) {
    const size_t length = strlen(word);
    return strcmp(word, entry->name) == 0 ||
           (length > 0 && strncmp(word, entry->file, length) == 0 &&
            (word[length - 1] == '/' || strchr("/.", entry->file[length]) != NULL));
}

static bool is_known(const char *word) {
    struct suggestion suggestion = {.typed = word};
    for (const struct suite_entry *const *entry = __start_inquest_suites;
         entry < __stop_inquest_suites; entry++) {
        if (names_suite(word, *entry)) {
            return true;
        }
        suggestion_offer(&suggestion, (*entry)->name);
    }
    fprintf(stderr, "there is no suite %s", word);
    if (suggestion.best != NULL) {
        fprintf(stderr, ": did you mean %s?", suggestion.best);
    }
    fputs("\n", stderr);
    return false;
}

static bool is_chosen(const struct suite_entry *entry, char **words) {
    for (char **word = words; *word != NULL; word++) {
        if (names_suite(*word, entry)) {
            return true;
        }
    }
    return words[0] == NULL;
}

/* Returns whether the test failed. To Check, a skipped one has failed too. */
static bool report(TestResult *result, struct tally *tally) {
    if (tr_rtype(result) == CK_PASS) {
        tally->passed++;
        return false;
    }
    const bool skipped = strncmp(tr_msg(result), "skipped: ", strlen("skipped: ")) == 0;
    if (skipped) {
        tally->skipped++;
        printf("%s: %s\n", tr_tcname(result), tr_msg(result));
        return false;
    }
    const int earlier = tally->failed++;
    if (earlier < REPEATED_FAILURES) {
        snprintf(tally->failures[earlier], FAILURE_LENGTH, "%s: %s:%d: %s", tr_tcname(result),
                 tr_lfile(result), tr_lno(result), tr_msg(result));
    }
    return true;
}

static void run_suite(const struct suite_entry *entry, struct tally *tally) {
    const double started = monotonic_seconds();
    Suite *suite = suite_create(entry->name);
    TCase *tests = tcase_create(entry->name);
    tcase_set_timeout(tests, TIMEOUT_SECONDS);
    tcase_add_checked_fixture(tests, begin_test, end_test);
    entry->add_tests(tests);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_SILENT);
    TestResult **results = srunner_results(runner);
    const int count = srunner_ntests_run(runner);
    bool any_failed = false;
    for (int index = 0; index < count; index++) {
        any_failed |= report(results[index], tally);
    }
    /* Only Check's own report names the test and its index. */
    if (any_failed) {
        srunner_print(runner, CK_NORMAL);
    }
    printf("%-28s %4d tests %6.1f s\n", entry->name, count, monotonic_seconds() - started);
    fflush(stdout);
    free(results);
    srunner_free(runner);
}

static void take_suites(char **words, struct tally *tally) {
    const int count = (int)(__stop_inquest_suites - __start_inquest_suites);
    for (int index; (index = atomic_fetch_add(&tally->next_suite, 1)) < count;) {
        if (is_chosen(__start_inquest_suites[index], words)) {
            run_suite(__start_inquest_suites[index], tally);
        }
    }
}

static void print_files(char **words) {
    for (const struct suite_entry *const *entry = __start_inquest_suites;
         entry < __stop_inquest_suites; entry++) {
        if (is_chosen(*entry, words)) {
            puts((*entry)->file);
        }
    }
}

int main(int argument_count, char **arguments) {
    const bool lists_files = argument_count > 1 && strcmp(arguments[1], "--files") == 0;
    char **words = arguments + (lists_files ? 2 : 1);
    for (char **word = words; *word != NULL; word++) {
        if (!is_known(*word)) {
            return 2;
        }
    }
    if (lists_files) {
        print_files(words);
        return 0;
    }
    struct tally *tally =
        mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (tally == MAP_FAILED || getenv("INQUEST_SCRATCH") == NULL) {
        fputs("run the tests with `make test` or tests/run.sh\n", stderr);
        return 2;
    }
    check_set_max_msg_size(1 << 20);
    /* Each runner may start a JVM, so many processors do not mean as many runners. */
    for (uint64_t runner = 0; runner < smaller(workers_count(), 4); runner++) {
        if (fork() == 0) {
            take_suites(words, tally);
            return 0;
        }
    }
    int lost_runners = 0;
    for (int status = 0; wait(&status) > 0;) {
        lost_runners += status != 0;
    }
    for (int index = 0; index < tally->failed && index < REPEATED_FAILURES; index++) {
        printf("failed: %s\n", tally->failures[index]);
    }
    if (lost_runners > 0) {
        printf("failed: %d of the processes that run suites died\n", lost_runners);
        tally->failed += lost_runners;
    }
    printf("%d passed, %d failed, %d skipped\n", tally->passed, tally->failed, tally->skipped);
    return tally->failed > 0 || tally->passed == 0;
}
