#include "tests/support/jdks.h"

#include <stdio.h>
#include <string.h>

#include "tests/support/run.h"

char newest_jdk[16];

static struct jdk jdks[64];
static int jdk_count;

static void choose_newest(void) {
    const struct jdk *newest = &jdks[0];
    for (int index = 1; index < jdk_count; index++) {
        newest = jdks[index].release > newest->release ? &jdks[index] : newest;
    }
    memcpy(newest_jdk, newest->name, sizeof(newest_jdk));
}

__attribute__((constructor)) static void read_list(void) {
    FILE *file = fopen("fixtures/jdks.txt", "r");
    if (file == NULL) {
        perror("fixtures/jdks.txt");
        return;
    }
    char line[256];
    while (jdk_count < (int)COUNT_OF(jdks) && fgets(line, sizeof(line), file) != NULL) {
        struct jdk *jdk = &jdks[jdk_count];
        char tested[16];
        char source[32];
        if (line[0] != '#' &&
            sscanf(line, "%15s %d %15s %31s", jdk->name, &jdk->release, tested, source) == 4) {
            jdk->is_broad = strcmp(tested, "broadly") == 0;
            jdk->is_emulated = strstr(source, "arm64") != NULL;
            jdk_count++;
        }
    }
    fclose(file);
    choose_newest();
}

const struct jdk *listed_jdk(int index) {
    return index < jdk_count ? &jdks[index] : NULL;
}

const char *require_jdk(const char *name) {
    const struct outcome found = run_shell(
        "[ -z \"$INQUEST_INSTALL\" ] || fixtures/jdk.sh --install %s >&2; fixtures/jdk.sh %s", name,
        name);
    if (found.status != 0 && strcmp(name, "openj9") == 0) {
        skip_without_openj9("OPENJ9_HOME names no OpenJ9 JDK");
    }
    if (found.status != 0) {
        skip_test("JDK %s is not installed", name);
    }
    return format("%.*s", (int)strcspn(found.output, "\n"), found.output);
}

const char *broad_jdk(int index) {
    const struct jdk *jdk;
    for (int listed = 0; (jdk = listed_jdk(listed)) != NULL; listed++) {
        if (jdk->is_broad && index-- == 0) {
            return jdk->name;
        }
    }
    return NULL;
}

int broad_jdk_count(void) {
    int count = 0;
    while (broad_jdk(count) != NULL) {
        count++;
    }
    return count;
}
