#include "cli/triage.h"

#include <fcntl.h>
#include <jansson.h>
#include <unistd.h>

#include "cli/destination.h"
#include "cli/query/command_table.h"
#include "cli/query/pipeline.h"
#include "cli/render/renderer.h"
#include "cli/script.h"
#include "cli/terminal.h"
#include "core/base/progress.h"
#include "ddr/model/crash.h"

#define VERDICT_COMMAND "!crash"

enum {
    DUMPS_SHOWN = 10,
    HIGHEST_VERSION = 63,
};

struct death {
    const char *signature;
    const char *kind;    /* or null */
    const char *message; /* or null */
    const char *dump;
    uint64_t versions; /* a bit for each version of signatures that it may have been signed by */
};

struct triage {
    struct session *session;
    VECTOR(struct death) deaths;
    struct death pending; /* a verdict that waits for its status, if it has a signature */
    size_t failures;
    size_t partial;
    int64_t ungrouped; /* in the results being merged: dumps that were read, less those in groups */
    bool lost_status;  /* there, a verdict came without the status that names its dump */
    struct arena arena;
};

static const char *keep_text(struct triage *triage, const char *text) {
    return text != NULL ? arena_string(&triage->arena, text) : NULL;
}

static void hold_verdict(struct triage *triage, const char *signature, const char *kind,
                         const char *message, uint64_t versions) {
    triage->pending = (struct death){keep_text(triage, signature), keep_text(triage, kind),
                                     keep_text(triage, message), NULL, versions};
}

static void add_death(struct triage *triage, const char *dump) {
    triage->pending.dump = keep_text(triage, dump);
    VECTOR_PUSH(&triage->deaths, triage->pending);
}

/* Among many dumps, each message has to say which one it is about. */
static void conclude_dump(struct triage *triage, const char *dump, const struct notes *notes,
                          struct error *error) {
    struct notes named = {0};
    notes_merge_under(&named, dump, notes);
    if (error == NULL && triage->pending.signature != NULL) {
        add_death(triage, dump);
    }
    if (error != NULL && strstr(error->message, dump) == NULL) {
        error = error_context(error, "%s", dump);
    }
    triage->pending.signature = NULL;
    triage->failures += error != NULL;
    triage->partial += error == NULL && notes->partial;
    struct session *session = triage->session;
    session->dump = dump;
    session_conclude(session, VERDICT_COMMAND, session->options->json ? notes : &named, error);
    session->dump = NULL;
    notes_free(&named);
}

static struct error *take_verdict(void *context, const struct record *record) {
    if (strcmp(record->schema->type, "crash") == 0) {
        hold_verdict(context, record_text(record, "signature"), record_text(record, "kind"),
                     record_text(record, "message"), UINT64_C(1) << SIGNATURE_VERSION);
    }
    return NULL;
}

static void examine_dump(struct triage *triage, const char *path) {
    struct notes notes = {0};
    struct target *target = NULL;
    struct error *error = target_open(path, &triage->session->options->target, &target);
    if (error == NULL) {
        notes_merge(&notes, &target->opening_notes);
        error = pipeline_run_text(target, VERDICT_COMMAND, &notes, take_verdict, triage);
    }
    if (error == NULL) {
        error = target_check_files(target);
    }
    if (error == NULL && triage->pending.signature == NULL) {
        error = error_create(ERROR_UNSUPPORTED, "it has no crash signature");
    }
    progress_end();
    target_close(target);
    conclude_dump(triage, path, &notes, error);
    notes_free(&notes);
}

static const char *member_text(const json_t *object, const char *name) {
    return json_string_value(json_object_get(object, name));
}

/* However it was typed: !CRASH, !gpinfo, or with filters after it. */
static bool asks_verdict(const char *line) {
    const char *rest = NULL;
    return command_match(line, &rest) == command_match(VERDICT_COMMAND, &rest);
}

static void drop_verdict(struct triage *triage) {
    triage->lost_status |= triage->pending.signature != NULL;
    triage->pending.signature = NULL;
}

static void merge_status(struct triage *triage, const json_t *status) {
    const char *dump = member_text(status, "dump");
    const char *command = member_text(status, "command");
    const char *failure = member_text(status, "error");
    if (command == NULL || !asks_verdict(command)) {
        drop_verdict(triage);
    }
    const bool about_verdict = triage->pending.signature != NULL || command == NULL ||
                               (failure != NULL && asks_verdict(command)) ||
                               strcmp(command, VERDICT_COMMAND) == 0;
    if (dump == NULL || !about_verdict) {
        return;
    }
    triage->ungrouped += failure == NULL && triage->pending.signature == NULL;
    struct notes notes = {.partial = !json_is_true(json_object_get(status, "complete"))};
    const json_t *warnings = json_object_get(status, "warnings");
    for (size_t index = 0; index < json_array_size(warnings); index++) {
        const char *warning = json_string_value(json_array_get(warnings, index));
        notes_warn(&notes, "%s", warning != NULL ? warning : "");
    }
    conclude_dump(triage, dump, &notes,
                  failure != NULL ? error_create(ERROR_DAMAGED, "%s", failure) : NULL);
    notes_free(&notes);
}

/* Release 0.1.0 wrote no version. */
static uint64_t version_bit(const json_t *version) {
    return UINT64_C(1) << smaller(larger((uint64_t)json_integer_value(version), 1),
                                  HIGHEST_VERSION);
}

static uint64_t versions_of(const json_t *record) {
    const json_t *listed = json_object_get(record, "signature_versions");
    uint64_t versions = 0;
    for (size_t index = 0; index < json_array_size(listed); index++) {
        versions |= version_bit(json_array_get(listed, index));
    }
    return versions != 0 ? versions : version_bit(json_object_get(record, "signature_version"));
}

/* Returns whether the record has a part in a triage. */
static bool merge_record(struct triage *triage, const char *type, const json_t *record) {
    const char *signature = member_text(record, "signature");
    if (strcmp(type, "status") == 0) {
        merge_status(triage, record);
        return member_text(record, "error") != NULL;
    }
    /* The records of !group have this type too, and name no dumps. */
    const json_t *dumps = json_object_get(record, "dumps");
    const bool is_group = strcmp(type, "group") == 0 && json_is_array(dumps);
    if (signature == NULL || (!is_group && strcmp(type, "crash") != 0)) {
        return false;
    }
    drop_verdict(triage);
    hold_verdict(triage, signature, member_text(record, "kind"), member_text(record, "message"),
                 versions_of(record));
    for (size_t index = 0; is_group && index < json_array_size(dumps); index++) {
        const char *dump = json_string_value(json_array_get(dumps, index));
        add_death(triage, dump != NULL ? dump : "");
        triage->ungrouped--;
    }
    triage->pending.signature = is_group ? NULL : triage->pending.signature;
    return true;
}

static struct error *merge_lines(struct triage *triage, struct script *script) {
    bool useful = false;
    bool ends_with_status = true;
    const char *line = NULL;
    triage->ungrouped = 0;
    triage->lost_status = false;
    TRY(script_next(script, &line));
    while (line != NULL && !triage->session->stopped) {
        json_t *record = json_loads(line, JSON_ALLOW_NUL, NULL);
        const char *type = member_text(record, "type");
        if (type != NULL) {
            useful |= merge_record(triage, type, record);
            ends_with_status = strcmp(type, "status") == 0;
        } else {
            triage->pending.signature = NULL;
            conclude_dump(triage, script->name, &(struct notes){0},
                          error_create(ERROR_FORMAT, "%s:%zu: this line is not a JSON record",
                                       script->name, script->line_number));
        }
        json_decref(record);
        TRY(script_next(script, &line));
    }
    drop_verdict(triage);
    if (!useful) {
        return error_create(ERROR_FORMAT, "it holds no records of --triage or !crash");
    }
    if (!ends_with_status || triage->lost_status || triage->ungrouped > 0) {
        struct notes notes = {0};
        notes_gap(&notes, "a run that wrote it did not finish, so dumps may be missing");
        conclude_dump(triage, script->name, &notes, NULL);
        notes_free(&notes);
    }
    return NULL;
}

/* Looks at the first bytes without taking them, also from a pipe, which may carry a core. */
static bool holds_json(int descriptor) {
    char start[64];
    int copy[2];
    ssize_t length = pread(descriptor, start, sizeof(start), 0);
    if (length < 0 && pipe(copy) == 0) {
        length = tee(descriptor, copy[1], sizeof(start), 0);
        length = length > 0 ? read(copy[0], start, sizeof(start)) : 0;
        close(copy[0]);
        close(copy[1]);
    }
    /* Spaces, the bytes of byte-order marks, and UTF-16's zeros. */
    ssize_t at = 0;
    while (at < length && strchr(" \t\r\n\xef\xbb\xbf\xfe\xff", start[at]) != NULL) {
        at++;
    }
    return at < length && start[at] == '{';
}

static void take_argument(struct triage *triage, const char *path) {
    struct script script;
    if (succeeded(script_open(path, &script)) && holds_json(fileno(script.stream))) {
        struct error *error = merge_lines(triage, &script);
        if (error != NULL) {
            conclude_dump(triage, script.name, &(struct notes){0}, error);
        }
    } else {
        examine_dump(triage, path);
    }
    script_close(&script);
}

static void print_group(struct page *page, const struct record *record, void *state) {
    const struct value *dumps = record_value(record, "dumps");
    if ((*(size_t *)state)++ > 0) {
        page_end_line(page);
    }
    page_style(page, STYLE_HEADING);
    page_print(page, "%zu %s: %s", dumps->count, dumps->count == 1 ? "dump" : "dumps",
               record_text(record, "signature"));
    page_end_line(page);
    if (record_text(record, "message") != NULL) {
        page_print(page, "  %s%s", dumps->count > 1 ? "The first: " : "",
                   record_text(record, "message"));
        page_end_line(page);
    }
    const struct value *versions = record_value(record, "signature_versions");
    if (versions->count > 1 || versions->items[0].number != SIGNATURE_VERSION) {
        page_print(page, "  %s by another release of inquest.",
                   versions->count > 1 ? "Partly signed" : "Signed");
        page_end_line(page);
    }
    const size_t shown = page->on_terminal ? smaller(dumps->count, DUMPS_SHOWN) : dumps->count;
    for (size_t index = 0; index < shown; index++) {
        page_print(page, "    %s", dumps->items[index].text);
        page_end_line(page);
    }
    if (shown < dumps->count) {
        page_style(page, STYLE_FAINT);
        page_print(page, "    ... and %zu more; | less shows them all", dumps->count - shown);
        page_end_line(page);
    }
}

static const struct column group_columns[] = {
    {.name = "signature"}, {.name = "count"}, {.name = "kind"},
    {.name = "message"},   {.name = "dumps"}, {.name = "signature_versions"},
};
static const struct text_layout group_layout = {.state_size = sizeof(size_t), .add = print_group};
static const struct schema group_schema = SCHEMA("group", group_columns, &group_layout);

struct death_group {
    const struct death *deaths;
    size_t count;
};

static int compare_deaths(const void *left_entry, const void *right_entry) {
    const struct death *left = left_entry;
    const struct death *right = right_entry;
    const int order = strcmp(left->signature, right->signature);
    return order != 0 ? order : strcmp(left->dump, right->dump);
}

static int compare_groups(const void *left_entry, const void *right_entry) {
    const struct death_group *left = left_entry;
    const struct death_group *right = right_entry;
    return left->count != right->count ? compare_unsigned(right->count, left->count)
                                       : compare_deaths(left->deaths, right->deaths);
}

static uint64_t versions_among(struct death_group group) {
    uint64_t versions = 0;
    for (size_t index = 0; index < group.count; index++) {
        versions |= group.deaths[index].versions;
    }
    return versions;
}

static struct value versions_value(struct arena *arena, uint64_t versions) {
    struct value *items =
        arena_allocate(arena, (size_t)__builtin_popcountll(versions), sizeof(*items));
    size_t count = 0;
    for (; versions != 0; versions &= versions - 1) {
        items[count++] = number_value(__builtin_ctzll(versions));
    }
    return list_value(items, count);
}

/* The message is that of the first dump by name, so the order of merging makes no difference. */
static void show_group(struct triage *triage, struct renderer *renderer, struct death_group group) {
    struct value *dumps = arena_allocate(&triage->arena, group.count, sizeof(*dumps));
    for (size_t index = 0; index < group.count; index++) {
        dumps[index] = text_value(group.deaths[index].dump);
    }
    const struct value values[] = {
        text_value(group.deaths->signature), count_value(group.count),
        text_value(group.deaths->kind),      text_value(group.deaths->message),
        list_value(dumps, group.count),      versions_value(&triage->arena, versions_among(group)),
    };
    error_free(renderer_add(renderer, &(struct record){&group_schema, values}));
}

static struct error *show_groups(struct triage *triage) {
    VECTOR(struct death_group) groups = {0};
    VECTOR_SORT(&triage->deaths, compare_deaths);
    for (size_t index = 0; index < triage->deaths.count; index++) {
        const struct death *death = &triage->deaths.items[index];
        if (index == 0 || strcmp(death[-1].signature, death->signature) != 0) {
            VECTOR_PUSH(&groups, (struct death_group){death, 0});
        }
        groups.items[groups.count - 1].count++;
    }
    VECTOR_SORT(&groups, compare_groups);
    struct renderer renderer = {
        .page = {.stream = stdout,
                 .colour = terminal_has_colour(stdout),
                 .on_terminal = isatty(STDOUT_FILENO)},
        .json = triage->session->options->json,
    };
    for (size_t index = 0; index < groups.count; index++) {
        show_group(triage, &renderer, groups.items[index]);
    }
    VECTOR_FREE(&groups);
    renderer_finish(&renderer);
    page_close(&renderer.page);
    return destination_close(&(struct destination){.name = "the output"}, renderer.page.write_errno,
                             NULL, NULL);
}

/* One path may be two machines' dumps, so a repeat is counted. The deaths have been sorted. */
static void warn_of_repeats(const struct triage *triage, struct notes *notes) {
    for (size_t index = 1; index < triage->deaths.count; index++) {
        const struct death *death = &triage->deaths.items[index];
        if (compare_deaths(death - 1, death) == 0) {
            notes_warn(notes, "a dump that comes more than once, such as %s, is counted each time",
                       death->dump);
            return;
        }
    }
}

static void warn_of_versions(const struct triage *triage, struct notes *notes) {
    const struct death_group all = {triage->deaths.items, triage->deaths.count};
    if (__builtin_popcountll(versions_among(all)) > 1) {
        notes_warn(notes,
                   "these results come from releases that sign some bugs differently, so one "
                   "bug may stand in two groups: run --triage again on the older dumps");
    }
}

void triage_run(struct session *session) {
    struct triage triage = {.session = session};
    for (size_t index = 0; index < session->options->dumps.count && !session->stopped; index++) {
        take_argument(&triage, session->options->dumps.items[index].path);
    }
    struct notes notes = {0};
    if (triage.partial > 0) {
        notes_gap(&notes, "inputs with something missing or damaged: %zu", triage.partial);
    }
    struct error *error = show_groups(&triage);
    warn_of_repeats(&triage, &notes);
    warn_of_versions(&triage, &notes);
    if (error == NULL && session->stopped && session->options->fail_fast) {
        error = error_create(
            ERROR_DAMAGED,
            "--fail-fast stopped the run, so the groups leave out that input and any after it");
    } else if (error == NULL && triage.failures > 0) {
        error = error_create(ERROR_DAMAGED, "the groups leave out %zu %s that could not be read",
                             triage.failures, triage.failures == 1 ? "input" : "inputs");
    }
    session_conclude(session, "--triage", &notes, error);
    notes_free(&notes);
    VECTOR_FREE(&triage.deaths);
    arena_free(&triage.arena);
}
