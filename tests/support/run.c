#include "tests/support/run.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/base/vector.h"

static json_t *kept_array(void) {
    return keep(json_array());
}

struct outcome run_program(const char *const *arguments, const char *input) {
    const char *paths[] = {scratch_path("input"), scratch_path("output"), scratch_path("errors")};
    write_file(paths[0], input != NULL ? input : "", input != NULL ? strlen(input) : 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int descriptor = 0; descriptor < 3; descriptor++) {
        const int mode = descriptor == 0 ? O_RDONLY : O_WRONLY | O_CREAT | O_TRUNC;
        posix_spawn_file_actions_addopen(&actions, descriptor, paths[descriptor], mode, 0600);
    }
    pid_t child = 0;
    const int failure =
        posix_spawnp(&child, arguments[0], &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    ck_assert_msg(failure == 0, "cannot run %s: %s", arguments[0], strerror(failure));
    int status = 0;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return (struct outcome){
        .status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
        .output = read_file(paths[1], NULL),
        .errors = read_file(paths[2], NULL),
    };
}

struct outcome run_shell(const char *format, ...) {
    struct text command = {0};
    TEXT_APPEND_ARGUMENTS(&command, format);
    return RUN("bash", "-o", "pipefail", "-c", keep(text_release(&command)));
}

static json_t *parse_lines(const char *output) {
    json_t *records = kept_array();
    while (*output != '\0') {
        const size_t length = strcspn(output, "\n");
        json_error_t problem;
        json_t *record = json_loadb(output, length, JSON_ALLOW_NUL, &problem);
        if (record == NULL) {
            ck_abort_msg("not JSON (%s): %.300s", problem.text, output);
        }
        json_array_append_new(records, record);
        output += length + (output[length] == '\n');
    }
    return records;
}

struct outcome run_inquest(const char *const *arguments, const char *input) {
    VECTOR(const char *) words = {0};
    bool json = false;
    VECTOR_PUSH(&words, getenv("INQUEST"));
    for (; *arguments != NULL; arguments++) {
        json |= strcmp(*arguments, "--json") == 0;
        VECTOR_PUSH(&words, *arguments);
    }
    VECTOR_PUSH(&words, NULL);
    struct outcome outcome = run_program(keep(words.items), input);
    ck_assert_msg(outcome.status <= 3, "inquest died with status %d:\n%.6000s", outcome.status,
                  outcome.errors);
    outcome.records = json ? parse_lines(outcome.output) : NULL;
    return outcome;
}

json_t *ask(const char *dump, const char *format, ...) {
    struct text text = {0};
    TEXT_APPEND_ARGUMENTS(&text, format);
    const char *line = keep(text_release(&text));
    const struct outcome outcome = INQUEST(dump, "--json", "-c", line);
    const size_t count = json_array_size(outcome.records);
    if (outcome.status != 0 || count == 0) {
        ck_abort_msg("%s on %s: exit status %d: %s %s", line, dump, outcome.status, outcome.errors,
                     json_dumps(json_array_get(outcome.records, count - 1), 0));
    }
    ck_assert_str_eq(text_of(json_array_get(outcome.records, count - 1), "type"), "status");
    json_array_remove(outcome.records, count - 1);
    return outcome.records;
}

static bool has_text(json_t *record, const char *name, const char *value) {
    const char *text = json_string_value(json_object_get(record, name));
    return text != NULL && strcmp(text, value) == 0;
}

json_t *records_of_type(json_t *records, const char *type) {
    json_t *chosen = kept_array();
    for (size_t index = 0; index < json_array_size(records); index++) {
        if (has_text(json_array_get(records, index), "type", type)) {
            json_array_append(chosen, json_array_get(records, index));
        }
    }
    return chosen;
}

json_t *find_record(json_t *records, const char *name, const char *value) {
    for (size_t index = 0; index < json_array_size(records); index++) {
        if (has_text(json_array_get(records, index), name, value)) {
            return json_array_get(records, index);
        }
    }
    return NULL;
}

json_t *require_record(json_t *records, const char *name, const char *value) {
    json_t *record = find_record(records, name, value);
    if (record == NULL) {
        ck_abort_msg("no record has %s \"%s\" in %.3000s", name, value, json_dumps(records, 0));
    }
    return record;
}

json_t *only_record(json_t *records) {
    if (json_array_size(records) != 1) {
        ck_abort_msg("not exactly one record: %.3000s", json_dumps(records, 0));
    }
    return json_array_get(records, 0);
}

static json_t *field_of_type(json_t *record, const char *name, json_type type, json_type other) {
    json_t *field = json_object_get(record, name);
    if (field == NULL || (json_typeof(field) != type && json_typeof(field) != other)) {
        ck_abort_msg("%s is missing or of the wrong kind in %.3000s", name, json_dumps(record, 0));
    }
    return field;
}

const char *text_of(json_t *record, const char *name) {
    return json_string_value(field_of_type(record, name, JSON_STRING, JSON_STRING));
}

long long number_of(json_t *record, const char *name) {
    return json_integer_value(field_of_type(record, name, JSON_INTEGER, JSON_INTEGER));
}

uint64_t address_of(json_t *record, const char *name) {
    return strtoull(text_of(record, name), NULL, 16);
}

bool boolean_of(json_t *record, const char *name) {
    return json_is_true(field_of_type(record, name, JSON_TRUE, JSON_FALSE));
}

json_t *records_with(json_t *records, const char *name, const char *value) {
    json_t *found = records_of_type(records, "");
    size_t index = 0;
    json_t *record = NULL;
    json_array_foreach(records, index, record) {
        const char *text = json_string_value(json_object_get(record, name));
        if (text != NULL && strcmp(text, value) == 0) {
            json_array_append(found, record);
        }
    }
    return found;
}
