/* !events and !counters. */
#include "cli/query/command.h"
#include "cli/render/page.h"
#include "ddr/model/history.h"
#include "ddr/model/lookup.h"

enum {
    LOG_COLUMN = 12,
    TEXT_COLUMN = 38,
};

static const struct column event_columns[] = {
    {"seconds", "when it happened, since the VM started", NULL, 0},
    {"log", "the title of its log, as in an hs_err file", NULL, 0},
    {"text", "what the VM wrote; it may have several lines", NULL, 0},
    {"thread", "the VM's structure for the thread that wrote it, which may have ended", NULL, 0},
};

static void page_event(struct page *page, const struct record *record, void *state) {
    (void)state;
    page_print(page, "%10.3f", record_value(record, "seconds")->real);
    page_pad(page, LOG_COLUMN);
    page_style(page, STYLE_FAINT);
    page_value(page, record_value(record, "log"));
    page_style(page, STYLE_PLAIN);
    for (const char *line = record_text(record, "text");; line++) {
        const size_t length = strcspn(line, "\n");
        page_pad(page, TEXT_COLUMN);
        page_print(page, "%.*s", (int)length, line);
        line += length;
        if (*line == '\0') {
            break;
        }
        page_end_line(page);
    }
    if (record_value(record, "thread")->kind == VALUE_ADDRESS) {
        page_style(page, STYLE_FAINT);
        page_print(page, "  (thread " ADDRESS_FORMAT ")", record_value(record, "thread")->address);
    }
    page_end_line(page);
}

static const struct text_layout event_layout = {0, page_event, NULL};
static const struct schema event_schema = SCHEMA("event", event_columns, &event_layout);

static bool is_wanted(const struct call *call, const char *title) {
    bool wanted = call->argument_count == 0;
    for (size_t index = 0; index < call->argument_count; index++) {
        wanted = wanted || strcasestr(title, call->arguments[index]) != NULL;
    }
    return wanted;
}

static struct error *check_words(const struct call *call, const struct event_history *history) {
    for (size_t word = 0; word < call->argument_count; word++) {
        const char *titles = "";
        bool found = false;
        for (size_t index = 0; index < history->logs.count; index++) {
            const char *title = history->logs.items[index].title;
            found = found || strcasestr(title, call->arguments[word]) != NULL;
            titles = arena_format(call->arena, "%s%s%s", titles, index > 0 ? ", " : "", title);
        }
        if (!found) {
            return error_create(ERROR_NOT_FOUND, "no log has \"%s\" in its title; this VM has: %s",
                                call->arguments[word], titles);
        }
    }
    return NULL;
}

static void warn_of_full_logs(struct call *call, const struct event_history *history) {
    struct text titles = {0};
    for (size_t index = 0; index < history->logs.count; index++) {
        const struct event_log *log = &history->logs.items[index];
        if (log->is_full && is_wanted(call, log->title)) {
            text_format(&titles, "%s%s", titles.length > 0 ? ", " : "", log->title);
        }
    }
    if (titles.length > 0) {
        notes_warn(call->notes, "these logs are full, and keep only their latest events: %s",
                   text_string(&titles));
    }
    text_free(&titles);
}

static struct error *run_events(struct call *call) {
    struct vm *vm = NULL;
    const struct event_history *history = NULL;
    TRY(target_vm(call->target, &vm));
    if (vm_history(vm)->events == NULL) {
        return vm_lacks(vm, "event logs");
    }
    TRY(vm_history(vm)->events(vm, call->notes, &history));
    TRY(check_words(call, history));
    warn_of_full_logs(call, history);
    for (size_t index = 0; index < history->events.count; index++) {
        const struct vm_event *event = &history->events.items[index];
        const struct value values[] = {real_value(event->seconds), text_value(event->log),
                                       text_value(event->text), pointer_value(event->thread)};
        TRY(is_wanted(call, event->log) ? call_emit(call, &event_schema, values) : NULL);
    }
    return NULL;
}

COMMAND(events, .name = "events", .group = GROUP_CRASH, .arguments = "[LOG...]",
        .most_arguments = ANY_NUMBER,
        .summary = "Show the VM's last collections, exceptions, compilations and operations",
        .details = "These are the event logs of an hs_err file, merged and oldest first, and they "
                   "are in every core. A LOG is any part of a title: gc, exception, deopt, compil, "
                   "operation.",
        .example = "!events compil", .needs = NEEDS_NOTHING, .yields = YIELDS(&event_schema),
        .run = run_events);

static const struct column counter_columns[] = {
    {"name", "the counter's name", NULL, 0},
    {"value", "a number or a text", NULL, 0},
    {"units", "bytes, events, hertz, or ticks of sun.os.hrt.frequency", NULL, 0},
};

static void page_counter(struct page *page, const struct record *record, void *state) {
    (void)state;
    page_value(page, record_value(record, "name"));
    page_print(page, " = ");
    page_value(page, record_value(record, "value"));
    if (record_text(record, "units") != NULL) {
        page_style(page, STYLE_FAINT);
        page_print(page, " %s", record_text(record, "units"));
    }
    page_end_line(page);
}

static const struct text_layout counter_layout = {0, page_counter, NULL};
static const struct schema counter_schema = SCHEMA("counter", counter_columns, &counter_layout);

static struct error *emit_counter(void *context, const struct vm_counter *counter) {
    struct call *call = context;
    const struct value values[] = {text_value(counter->name),
                                   counter->text != NULL ? text_value(counter->text)
                                                         : number_value(counter->number),
                                   text_value(counter->units)};
    return call->argument_count == 0 || name_matches(call->arguments[0], counter->name)
               ? call_emit(call, &counter_schema, values)
               : NULL;
}

static struct error *run_counters(struct call *call) {
    struct vm *vm = NULL;
    TRY(target_vm(call->target, &vm));
    return vm_history(vm)->each_counter != NULL
               ? vm_history(vm)->each_counter(vm, emit_counter, call, call->notes)
               : vm_lacks(vm, "performance counters");
}

COMMAND(counters, .name = "counters", .group = GROUP_CRASH, .arguments = "[NAME]",
        .most_arguments = 1,
        .summary = "Show the VM's performance counters, which jstat and jcmd read",
        .details = "In a NAME, * stands for any run of characters.",
        .example = "!counters sun.gc.collector.*", .needs = NEEDS_NOTHING,
        .yields = YIELDS(&counter_schema), .run = run_counters);
