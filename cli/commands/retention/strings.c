/* The heap's strings: listed, searched, or grouped by their text. */
#include <fnmatch.h>

#include "cli/commands/retention/retention.h"
#include "core/base/limits.h"
#include "ddr/analysis/objects/duplicate_strings.h"
#include "ddr/analysis/objects/histogram.h"
#include "ddr/model/java_text.h"

enum {
    BYTES_FOR_A_PERSON = 200
};

static const struct column string_columns[] = {
    {"address", "the String", "!object", COLUMN_OBJECT},
    {"length", "as String.length() gives it", NULL, 0},
    {"value", "its text", NULL, 0},
};

static const struct column duplicate_columns[] = {
    {"wasted", "the bytes that keeping only one would save", NULL, COLUMN_SIZE},
    {"count", "how many reachable Strings have this text", NULL, 0},
    {"address", "one of them", "!object", COLUMN_OBJECT},
    {"length", "as String.length() gives it", NULL, COLUMN_JSON_ONLY},
    {"value", "the text", NULL, 0},
};

static const struct schema string_schema = SCHEMA("string", string_columns, NULL);
static const struct schema duplicate_schema = SCHEMA("duplicate", duplicate_columns, NULL);

struct string_search {
    struct call *call;
    struct text text;
    uint32_t length;
    uint64_t unreadable;
};

static bool is_wanted(const struct call *call, const struct text *text) {
    if (call->argument_count == 0) {
        return true;
    }
    const char *wanted = call->arguments[0];
    const bool any_case = call_has_option(call, "--ignore-case");
    /* A Java string may hold NULs, so each stretch between them is tried. */
    for (size_t start = 0; start <= text->length;) {
        const char *part = text_string(text) + start;
        if ((any_case ? strcasestr(part, wanted) : strstr(part, wanted)) != NULL ||
            (strchr(wanted, '*') != NULL &&
             fnmatch(wanted, part, any_case ? FNM_CASEFOLD : 0) == 0)) {
            return true;
        }
        start += strlen(part) + 1;
    }
    return false;
}

/* Leaves the text in `search`, as it is to be shown, and says whether it is wanted. */
static bool read_string(struct string_search *search, const struct java_object *string) {
    struct call *call = search->call;
    struct text *text = &search->text;
    text_clear(text);
    if (!succeeded(
            java_append_string(call->vm, string, LIMIT_STRING_UNITS, text, &search->length))) {
        search->unreadable++;
        return false;
    }
    if (search->length > LIMIT_STRING_UNITS) {
        notes_gap(call->notes, "only the first %" PRIu32 " characters of a string are read",
                  LIMIT_STRING_UNITS);
    }
    if (!is_wanted(call, text)) {
        return false;
    }
    if (text->length > BYTES_FOR_A_PERSON && call_audience(call) == AUDIENCE_PERSON &&
        !call_has_option(call, "--whole")) {
        for (text->length = BYTES_FOR_A_PERSON; (text->bytes[text->length] & 0xc0) == 0x80;) {
            text->length--;
        }
        text_append(text, "... (--whole shows all)");
    }
    return true;
}

static struct error *finish_search(struct string_search *search, struct error *error) {
    if (search->unreadable > 0) {
        notes_gap(search->call->notes, "the text of %" PRIu64 " strings cannot be read",
                  search->unreadable);
    }
    text_free(&search->text);
    return error;
}

static struct error *emit_string(void *context, const struct java_object *string) {
    struct string_search *search = context;
    if (!read_string(search, string)) {
        return NULL;
    }
    const struct value values[] = {address_value(string->address), count_value(search->length),
                                   whole_text_value(&search->text)};
    return call_emit(search->call, &string_schema, values);
}

static struct error *emit_duplicate(struct string_search *search, uint64_t address,
                                    const struct duplicate_string *duplicate) {
    struct java_object string;
    TRY(vm_object_at(search->call->vm, address, &string));
    if (!read_string(search, &string)) {
        return NULL;
    }
    const struct value values[] = {count_value(duplicate->wasted), count_value(duplicate->count),
                                   address_value(address), count_value(search->length),
                                   whole_text_value(&search->text)};
    return call_emit(search->call, &duplicate_schema, values);
}

static struct error *ask_duplicates(struct call *call, struct traced_heap *heap) {
    const struct duplicate_string *duplicates = NULL;
    size_t count = 0;
    struct string_search search = {.call = call};
    struct error *error = find_duplicate_strings(heap, &duplicates, &count);
    for (size_t index = 0; error == NULL && index < count; index++) {
        error = emit_duplicate(&search, node_address(heap, duplicates[index].first),
                               &duplicates[index]);
    }
    return finish_search(&search, error);
}

static struct error *run_strings(struct call *call) {
    const struct java_class *type = vm_class_named(call->vm, "java.lang.String");
    if (type == NULL || call->vm->operations->read_primitives == NULL) {
        return vm_lacks(call->vm, "text of strings");
    }
    if (call_has_option(call, "--duplicates")) {
        return ask_heap(call, false, ask_duplicates);
    }
    struct string_search search = {.call = call};
    const struct class_list classes = {.items = &type, .count = 1};
    const enum liveness liveness = call_has_option(call, "--live") ? LIVENESS_LIVE : LIVENESS_ANY;
    return finish_search(&search, target_each_instance(call->target, &classes, liveness,
                                                       emit_string, &search, call->notes));
}

COMMAND(strings, .name = "strings", .group = GROUP_RETENTION, .arguments = "[TEXT]",
        .most_arguments = 1,
        .options =
            OPTIONS({"--duplicates", NULL, "group the reachable ones by text, most wasteful first"},
                    {"--live", NULL, "only what a full collection would keep"},
                    {"--ignore-case", NULL, "take ASCII capitals and small letters as the same"},
                    {"--whole", NULL, "do not shorten long ones in text"}),
        .summary = "List the strings, or those that contain TEXT",
        .details = "A TEXT with * in it also matches as a glob over the whole string.",
        .example = "!strings --duplicates", .needs = NEEDS_VM,
        .yields = YIELDS(&string_schema, &duplicate_schema), .records_shown = 30,
        .run = run_strings);
