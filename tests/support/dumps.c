#include "tests/support/dumps.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    NO_SUCH_JDK = 77
};

const struct configuration main_configurations[12] = {
    {"17", "-XX:+UseG1GC"},
    {"17", "-XX:+UseParallelGC"},
    {"17", "-XX:+UseSerialGC"},
    {"21", "-XX:+UseG1GC"},
    {"21", "-XX:+UseParallelGC"},
    {"21", "-XX:+UseSerialGC"},
    {"25", "-XX:+UseG1GC"},
    {"25", "-XX:+UseParallelGC"},
    {"25", "-XX:+UseSerialGC"},
    {newest_jdk, "-XX:+UseG1GC"},
    {newest_jdk, "-XX:+UseParallelGC"},
    {newest_jdk, "-XX:+UseSerialGC"},
};

struct dump make_dump(const char *fixture, const char *jdk, const char *words) {
    const struct outcome made = run_shell("fixtures/dump.sh %s %s %s", fixture, jdk, words);
    if (made.status == NO_SUCH_JDK && strcmp(jdk, "openj9") == 0) {
        skip_without_openj9(format("%.*s", (int)strcspn(made.errors, "\n"), made.errors));
    }
    if (made.status == NO_SUCH_JDK) {
        skip_test("%.*s", (int)strcspn(made.errors, "\n"), made.errors);
    }
    assert_status(made, 0);
    const char *folder = format("%.*s", (int)strcspn(made.output, "\n"), made.output);
    return (struct dump){.folder = folder, .core = format("%s/core", folder)};
}

struct dump require_kernel_core(struct dump dump) {
    if (access(format("%s/gdb.txt", dump.folder), F_OK) == 0) {
        skip_test("it needs a core from the kernel, which core_pattern does not let us have");
    }
    return dump;
}

const char *dump_text(struct dump dump, const char *name) {
    return read_file(format("%s/%s", dump.folder, name), NULL);
}

const char *planted(struct dump dump, const char *key) {
    const char *prefix = format("\ntruth %s=", key);
    const char *line = strstr(format("\n%s", dump_text(dump, "output.txt")), prefix);
    ck_assert_msg(line != NULL, "the program in %s reported no %s", dump.folder, key);
    line += strlen(prefix);
    return format("%.*s", (int)strcspn(line, "\n"), line);
}

long long planted_number(struct dump dump, const char *key) {
    return strtoll(planted(dump, key), NULL, 0);
}

struct histogram_row jcmd_histogram_row(struct dump dump, const char *class_name) {
    struct histogram_row total = {0};
    char *rest = (char *)dump_text(dump, "histogram.txt");
    for (const char *line; (line = strsep(&rest, "\n")) != NULL;) {
        struct histogram_row row;
        char name[1024];
        if (sscanf(line, " %*d: %lld %lld %1023s", &row.count, &row.bytes, name) == 3 &&
            strcmp(name, class_name) == 0) {
            total.count += row.count;
            total.bytes += row.bytes;
        }
    }
    return total;
}

const char *sample_path(const char *name) {
    const char *folder = getenv("INQUEST_SAMPLES");
    if (folder == NULL) {
        skip_test("INQUEST_SAMPLES names no folder of sample dumps");
    }
    return format("%s/%s", folder, name);
}
