/* !exceptions. */
#include "ddr/analysis/history/exceptions.h"

#include "cli/query/command.h"
#include "cli/render/page.h"

enum {
    FRAMES_SHOWN = 8,
    TITLE_COLUMN = 9,
    FRAME_COLUMN = 13,
};

static const struct column columns[] = {
    {"class", "the Throwables' class", NULL, 0},
    {"message", "their detail message", NULL, 0},
    {"count", "how many are alike in these two, in their frames and in their causes", NULL, 0},
    {"frames", "their stack trace, innermost first", NULL, 0},
    {"cause", "the class and message of their cause, which has a record too", NULL, 0},
    {"address", "one of them", "!print", COLUMN_OBJECT},
    {"cause_address", "that one's cause", "!print", 0},
    {"root_cause", "the class and message of the last of its causes", NULL, 0},
    {"preallocated", "whether the VM made them in advance, so that they prove no failure", NULL, 0},
};

static void page_remark(struct page *page, const char *remark) {
    page_pad(page, FRAME_COLUMN);
    page_style(page, STYLE_FAINT);
    page_print(page, "%s", remark);
    page_end_line(page);
}

static void page_trace(struct page *page, const struct value *frames) {
    if (frames->kind != VALUE_LIST || frames->count == 0) {
        page_remark(page, frames->kind == VALUE_LIST ? "(no stack trace was recorded)"
                                                     : "(the stack trace cannot be read)");
        return;
    }
    for (size_t index = 0; index < smaller(frames->count, FRAMES_SHOWN); index++) {
        page_pad(page, FRAME_COLUMN);
        page_print(page, "at %s", frames->items[index].text);
        page_end_line(page);
    }
    if (frames->count > FRAMES_SHOWN) {
        page_pad(page, FRAME_COLUMN);
        page_style(page, STYLE_FAINT);
        page_print(page, "... %zu more", frames->count - FRAMES_SHOWN);
        page_end_line(page);
    }
}

static void page_cause(struct page *page, const char *caption, const char *title) {
    page_pad(page, TITLE_COLUMN);
    page_print(page, "%s: %s", caption, title);
    page_end_line(page);
}

static void page_exception(struct page *page, const struct record *record, void *state) {
    bool *among_preallocated = state;
    const bool preallocated = record_value(record, "preallocated")->boolean;
    const char *message = record_text(record, "message");
    const char *cause = record_text(record, "cause");
    const char *root_cause = record_text(record, "root_cause");
    if (preallocated && !*among_preallocated) {
        page_style(page, STYLE_FAINT);
        page_print(page, "Made by the VM in advance, whether or not they were ever thrown:");
        page_end_line(page);
    }
    *among_preallocated = preallocated;
    page_style(page, preallocated ? STYLE_FAINT : STYLE_HEADING);
    page_print(page, "%7" PRId64, record_value(record, "count")->number);
    page_pad(page, TITLE_COLUMN);
    page_print(page, "%s%s%s  ", record_text(record, "class"), message != NULL ? ": " : "",
               message != NULL ? message : "");
    page_pointer(page, "!print", record_object(record));
    page_end_line(page);
    if (preallocated) {
        return;
    }
    page_trace(page, record_value(record, "frames"));
    if (cause != NULL) {
        page_cause(page, "Caused by", cause);
    }
    if (cause != NULL && root_cause != NULL && strcmp(cause, root_cause) != 0) {
        page_cause(page, "Root cause", root_cause);
    }
    page_end_line(page);
}

static const struct text_layout layout = {sizeof(bool), page_exception, NULL};
static const struct schema schema = SCHEMA("exception", columns, &layout);

static struct error *emit_group(struct call *call, const struct exception_group *group) {
    const size_t count = group->trace != NULL ? group->trace->count : 0;
    struct value *frames = allocate(count + 1, sizeof(*frames));
    for (size_t index = 0; index < count; index++) {
        frames[index] = text_value(group->trace->frames[index]);
    }
    const struct value values[] = {
        text_value(group->type->name),
        text_value(group->message),
        count_value(group->count),
        group->trace != NULL ? list_value(frames, count) : unknown_value(),
        text_value(group->cause),
        address_value(group->address),
        pointer_value(group->cause_address),
        text_value(group->root_cause),
        boolean_value(group->is_preallocated),
    };
    struct error *error = call_emit(call, &schema, values);
    free(frames);
    return error;
}

static struct error *run(struct call *call) {
    struct exception_list groups = {0};
    struct error *error = vm_exceptions(call->vm, call->arena, call->notes, &groups);
    for (size_t index = 0; index < groups.count && error == NULL; index++) {
        error = emit_group(call, groups.items[index]);
    }
    VECTOR_FREE(&groups);
    return error;
}

COMMAND(exceptions, .name = "exceptions", .group = GROUP_CRASH, .arguments = "",
        .summary = "List the Throwables in the heap, with their causes and stack traces",
        .details = "Garbage is included, so an exception that was swallowed since the last "
                   "collection is found. Equal ones are grouped, the most frequent first. !print "
                   "shows one in full.",
        .example = "!exceptions | !head 5", .needs = NEEDS_VM, .yields = YIELDS(&schema),
        .records_shown = 30, .run = run);
