#include "tests/support/truth.h"

#include <stdlib.h>

#include "core/base/text.h"

long long count_in(json_t *histogram, const char *class_name) {
    json_t *row = find_record(histogram, "class", class_name);
    return row != NULL ? number_of(row, "count") : 0;
}

void assert_planted_counts_of(struct dump dump, json_t *histogram, int least_classes) {
    static const char prefix[] = "truth live.";
    int classes = 0;
    for (const char *line = strstr(dump_text(dump, "output.txt"), prefix); line != NULL;
         line = strstr(line + 1, prefix), classes++) {
        const char *start = line + strlen(prefix);
        const int length = (int)strcspn(start, "=");
        const char *name = format("%.*s", length, start);
        ck_assert_msg(count_in(histogram, name) == atoll(start + length + 1),
                      "%lld of %s are live, not %lld", count_in(histogram, name), name,
                      atoll(start + length + 1));
    }
    ck_assert_int_ge(classes, least_classes);
}

void assert_planted_counts(struct dump dump, json_t *histogram) {
    assert_planted_counts_of(dump, histogram, 26);
}

bool is_java(json_t *frame) {
    const char *kind = text_of(frame, "kind");
    return strcmp(kind, "interpreted") == 0 || strcmp(kind, "compiled") == 0 ||
           strcmp(kind, "inlined") == 0;
}

/* A line of a thread dump: "pkg.Class.name(module/File.java:12)", without the module. */
static void append_as_jcmd(struct text *text, json_t *frame) {
    text_format(text, "%s(", text_of(frame, "method"));
    if (boolean_of(frame, "native_method")) {
        text_append(text, "Native Method");
    } else if (json_is_null(json_object_get(frame, "file"))) {
        text_append(text, "Unknown Source");
    } else {
        text_format(text, "%s:%lld", text_of(frame, "file"), number_of(frame, "line"));
    }
    text_append(text, ")\n");
}

const char *java_frames_of(json_t *frames) {
    struct text text = {0};
    size_t index = 0;
    json_t *frame = NULL;
    json_array_foreach(frames, index, frame) {
        if (is_java(frame)) {
            ck_assert(!boolean_of(frame, "approximate"));
            append_as_jcmd(&text, frame);
        }
    }
    return keep(text_release(&text));
}

/* The frames in this part of a thread dump. */
static const char *jcmd_frames_of(const char *thread, const char *end) {
    struct text text = {0};
    for (const char *line = thread; (line = strstr(line, "\n\tat ")) != NULL && line < end;) {
        line += strlen("\n\tat ");
        const char *place = line + strcspn(line, "(") + 1;
        text_append_bytes(&text, line, (size_t)(place - line));
        if (place[strcspn(place, "/)")] == '/') {
            place = strchr(place, '/') + 1;
        }
        text_append_bytes(&text, place, strcspn(place, "\n") + 1);
    }
    return keep(text_release(&text));
}

/* A carrier's stack begins with the frames of the virtual thread on it. A thread dump has them
 * after the carrier's own, or in JDK 21 not at all. */
static const char *expected_frames(const char *thread, const char *found) {
    static const char border[] = "jdk.internal.vm.Continuation.enterSpecial(Native Method)\n";
    const char *end = strstr(thread, "\n\n");
    const char *mounted = strstr(thread, "Mounted virtual thread");
    const char *carrying = strstr(thread, "Carrying virtual thread");
    if (carrying == NULL || carrying > end) {
        return jcmd_frames_of(thread, end);
    }
    if (mounted != NULL && mounted < end) {
        return format("%s%s%s", jcmd_frames_of(mounted, end), border,
                      jcmd_frames_of(thread, mounted));
    }
    assert_contains(found, border);
    return format("%.*s%s%s", (int)(strstr(found, border) - found), found, border,
                  jcmd_frames_of(thread, end));
}

static bool is_compared(const char *thread_name) {
    static const char *const exempt[] = {
        "main",            /* went on to crash */
        "Attach Listener", /* is ended by that */
        "redefined",       /* the JVM gives no lines for a method that was redefined */
        "Finalizer",       /* ZGC may start a cycle by itself, after the thread dump */
    };
    for (size_t index = 0; index < COUNT_OF(exempt); index++) {
        if (strcmp(thread_name, exempt[index]) == 0) {
            return false;
        }
    }
    return true;
}

size_t compare_with_thread_dump(struct dump dump) {
    json_t *frames = ask(dump.core, "!stack all");
    size_t compared = 0;
    for (const char *thread = dump_text(dump, "threads.txt");
         (thread = strstr(thread, "\n\"")) != NULL;) {
        thread += strlen("\n\"");
        const char *name = format("%.*s", (int)strcspn(thread, "\""), thread);
        if (is_compared(name)) {
            const char *found = java_frames_of(records_with(frames, "thread", name));
            const char *expected = expected_frames(thread, found);
            ck_assert_msg(strcmp(found, expected) == 0, "%s:\n%.1500s\nis not\n%.1500s", name,
                          found, expected);
            compared += expected[0] != '\0';
        }
    }
    return compared;
}
