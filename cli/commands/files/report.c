/* !report: other commands' answers, gathered in one HTML file. */
#include "cli/query/pipeline.h"
#include "cli/render/html.h"
#include "cli/render/redaction.h"
#include "cli/render/renderer.h"
#include "core/base/output_file.h"

static const struct section {
    const char *id;
    const char *title;
    const char *line;
    const char *redacted_line; /* where most of what `line` shows would be redacted; or null */
    uint64_t most_records;     /* 0: all */
    bool is_tree;
    bool wraps;
    bool has_total; /* of the fields `count` and `bytes`, in all its records */
} sections[] = {
    {.id = "findings", .title = "Findings", .line = "!diagnose", .wraps = true},
    {.id = "verdict", .title = "Verdict", .line = "!crash", .wraps = true},
    {.id = "trap",
     .title = "Trap frame",
     .line = "!trapframe",
     .redacted_line = "!trapframe | !select trap fault_address pc sp instruction"},
    {.id = "stack", .title = "The whole stack", .line = "!stack", .most_records = 500},
    {.id = "deadlocks", .title = "Deadlocks", .line = "!deadlock", .most_records = 100},
    {.id = "waits",
     .title = "Threads that are not idle",
     .line = "!waits | !where idle == false",
     .redacted_line =
         "!waits | !where idle == false | !select thread kind class timed waiters holders",
     .most_records = 1000},
    {.id = "leaks", .title = "Leak suspects", .line = "!leaks", .wraps = true},
    {.id = "native", .title = "Native memory suspects", .line = "!leaks --native"},
    {.id = "dominators",
     .title = "Dominator tree",
     .line = "!dominators --depth 12 --top 30",
     .is_tree = true},
    /* Where no one object is large, the first picture is all remainder. */
    {.id = "classes",
     .title = "The same, merged by class",
     .line = "!dominators --by class --depth 8 --top 30",
     .is_tree = true},
    {.id = "histogram",
     .title = "Histogram",
     .line = "!histo",
     .most_records = 100,
     .has_total = true},
    {.id = "memory", .title = "The process's memory", .line = "!memory"},
    {.id = "stacks",
     .title = "Stacks",
     .line = "!threads --group",
     .most_records = 5000,
     .wraps = true},
    {.id = "exceptions",
     .title = "Exceptions in the heap",
     .line = "!exceptions | !where preallocated == false",
     .redacted_line = "!exceptions | !where preallocated == false | !select count class",
     .most_records = 50},
    {.id = "events", .title = "The VM's last events", .line = "!events"},
    {.id = "vm", .title = "The VM", .line = "!coreinfo"},
};

struct report {
    struct call *call;
    struct redaction *redaction; /* null unless it is redacted */
    struct text html;
    struct text links;
    struct text sections;
    struct notes unanswered; /* why this kind of dump has no such section */
};

struct section_writer {
    struct report *report;
    const struct section *section;
    struct text html;
    struct renderer renderer;
    struct html_tree tree;
    uint64_t records;
    uint64_t private_records;
    struct {
        int64_t classes, objects, bytes;
        bool is_bound;
    } total;
};

static void add_to_total(struct section_writer *writer, const struct record *record) {
    writer->total.classes++;
    writer->total.objects += record_value(record, "count")->number;
    writer->total.bytes += record_value(record, "bytes")->number;
    writer->total.is_bound = record_text(record, "bound") != NULL;
}

static struct error *take_record(void *context, const struct record *record) {
    struct section_writer *writer = context;
    struct record redacted;
    if (writer->report->redaction != NULL) {
        if (!redact_record(writer->report->redaction, record, &redacted)) {
            writer->private_records++;
            return NULL;
        }
        record = &redacted;
    }
    if (writer->section->has_total) {
        add_to_total(writer, record);
    }
    if (writer->records == writer->section->most_records && writer->records > 0) {
        writer->renderer.page.cut_short = true;
        return writer->section->has_total ? NULL
                                          : error_create(ERROR_ENOUGH, "the section is full");
    }
    writer->records++;
    if (!writer->section->is_tree) {
        return renderer_add(&writer->renderer, record);
    }
    html_tree_add(&writer->tree, record);
    return NULL;
}

/* The line is parsed here because the renderer holds on to schemas that live in its arena. */
static struct error *write_answer(struct section_writer *writer, const char *text,
                                  struct notes *notes) {
    char *written = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&written, &length);
    if (stream == NULL) {
        return error_from_errno("cannot make the report");
    }
    struct target *target = writer->report->call->target;
    struct line line = {0};
    struct pipeline pipeline = {&line, target, notes, .audience = AUDIENCE_STAGE};
    writer->renderer.page = (struct page){.stream = stream, .colour = true, .is_searched = true};
    struct error *error = line_parse(text, target, &line);
    error = error != NULL ? error : pipeline_run(&pipeline, take_record, writer);
    renderer_finish(&writer->renderer);
    page_close(&writer->renderer.page);
    html_tree_end(&writer->tree);
    line_free(&line);
    if (fclose(stream) == 0 && length > 0) {
        html_append_page(&writer->html, written);
    }
    free(written);
    return error;
}

/* What the report may say of `notes`, for the caller to free. */
static struct notes notes_to_show(const struct report *report, const struct notes *notes) {
    struct notes shown = {0};
    if (report->redaction != NULL) {
        redact_notes(notes, &shown);
    } else {
        notes_merge(&shown, notes);
    }
    return shown;
}

static void write_total(struct section_writer *writer) {
    struct text text = {0};
    text_append(&text, writer->total.is_bound ? "In all, at most " : "In all, ");
    text_append_count(&text, writer->total.objects);
    text_append(&text, " objects of ");
    text_append_count(&text, writer->total.classes);
    text_append(&text, " classes take ");
    text_append_size(&text, (uint64_t)writer->total.bytes);
    text_append(&text, ", garbage included.");
    html_append_paragraph(&writer->html, "heading", text_string(&text));
    text_free(&text);
}

/* What the records themselves do not show. */
static void write_remarks(struct section_writer *writer, const struct notes *notes) {
    struct arena *arena = writer->report->call->arena;
    if (writer->private_records > 0) {
        html_append_paragraph(&writer->html, "faint",
                              arena_format(arena, "Records that are redacted whole: %" PRIu64 ".",
                                           writer->private_records));
    }
    if (writer->records + writer->private_records == 0) {
        html_append_paragraph(&writer->html, "faint",
                              notes->partial ? "This dump cannot tell." : "None was found.");
    } else if (writer->renderer.page.cut_short) {
        html_append_paragraph(
            &writer->html, "faint",
            arena_format(arena, "Only the first %" PRIu64 " are shown.", writer->records));
    }
    if (writer->total.classes > 0) {
        write_total(writer);
    }
}

static void add_section(struct report *report, const struct section *section, const char *line,
                        const struct text *body, const struct notes *notes) {
    html_append_link(&report->links, section->id, section->title);
    html_begin_section(&report->sections, section->id, section->title, line, section->wraps);
    text_append(&report->sections, text_string(body));
    struct notes shown = notes_to_show(report, notes);
    html_end_section(&report->sections, &shown);
    notes_free(&shown);
    notes_merge(report->call->notes, notes);
}

static struct error *write_section(struct report *report, const struct section *section) {
    const char *line = report->redaction != NULL && section->redacted_line != NULL
                           ? section->redacted_line
                           : section->line;
    struct section_writer writer = {.report = report, .section = section};
    writer.tree.html = &writer.html;
    struct notes notes = {0};
    struct error *error = write_answer(&writer, line, &notes);
    /* That a heap dump has no registers takes nothing away from its report. */
    if (error != NULL && writer.records == 0 &&
        (error->kind == ERROR_UNSUPPORTED || error->kind == ERROR_NOT_FOUND)) {
        notes_warn(&report->unanswered, "%s gave no answer: %s", section->line, error->message);
        error_free(error);
        error = NULL;
    } else {
        if (error != NULL && error->kind != ERROR_CANCELLED) {
            notes_gap(&notes, "%s gave no answer: %s", section->line, error->message);
            error_free(error);
            error = NULL;
        }
        write_remarks(&writer, &notes);
        add_section(report, section, line, &writer.html, &notes);
    }
    text_free(&writer.html);
    notes_free(&notes);
    return error;
}

static void write_heading(struct report *report) {
    struct call *call = report->call;
    if (report->redaction != NULL) {
        html_begin_document(&report->html, "Inquest report, redacted",
                            "Made by inquest " INQUEST_VERSION ". It keeps figures, addresses, and "
                            "the names of classes, fields, methods, source files and libraries. "
                            "Threads and class loaders are numbered. All other text from the dump "
                            "is left out, and so are registers and flags.");
    } else {
        html_begin_document(&report->html,
                            arena_format(call->arena, "Inquest on %s", call->target->path),
                            "Made by inquest " INQUEST_VERSION ". It may quote the program's data; "
                            "--redact leaves that out.");
    }
    struct notes opening = notes_to_show(report, &call->target->opening_notes);
    for (size_t index = 0; index < opening.messages.count; index++) {
        html_append_paragraph(&report->html, "warning", opening.messages.items[index].message);
    }
    notes_free(&opening);
}

static struct error *write_document(struct report *report) {
    static const struct section unanswered = {.id = "unanswered", .title = "Not in this dump"};
    struct call *call = report->call;
    for (size_t index = 0; index < COUNT_OF(sections); index++) {
        TRY(write_section(report, &sections[index]));
    }
    if (report->unanswered.messages.count > 0) {
        add_section(report, &unanswered, "", &(struct text){0}, &report->unanswered);
    }
    write_heading(report);
    html_append_navigation(&report->html, &report->links);
    text_append(&report->html, text_string(&report->sections));
    html_end_document(&report->html);
    return call->target->file != NULL ? dump_file_check(call->target->file) : NULL;
}

static struct error *write_redacted(struct report *report) {
    struct redaction redaction;
    report->redaction = &redaction;
    struct error *error = redaction_begin(&redaction, report->call->target);
    error = error != NULL ? error : write_document(report);
    redaction_end(&redaction);
    report->redaction = NULL;
    return error;
}

static const struct column report_columns[] = {
    {.name = "path", .meaning = "the file that was written"},
    {.name = "bytes", .meaning = "its size", .flags = COLUMN_SIZE},
    {.name = "redacted", .meaning = "whether values were left out"},
};

static void page_report(struct page *page, const struct record *record, void *state) {
    (void)state;
    page_print(page, "Wrote %s (", record_text(record, "path"));
    page_size(page, (uint64_t)record_value(record, "bytes")->number);
    page_print(page, "%s)", record_value(record, "redacted")->boolean ? ", redacted" : "");
    page_end_line(page);
}

static const struct text_layout report_layout = {.add = page_report};
static const struct schema report_schema = SCHEMA("report", report_columns, &report_layout);

static struct error *run_report(struct call *call) {
    struct output_file file;
    TRY(output_file_open(call->arguments[0], &file));
    struct report report = {.call = call};
    const bool redacts = call_has_option(call, "--redact");
    struct error *error = redacts ? write_redacted(&report) : write_document(&report);
    if (error == NULL) {
        fputs(text_string(&report.html), file.stream);
    }
    const struct value values[] = {text_value(call->arguments[0]), count_value(report.html.length),
                                   boolean_value(redacts)};
    text_free(&report.html);
    text_free(&report.links);
    text_free(&report.sections);
    notes_free(&report.unanswered);
    TRY(output_file_finish(&file, error));
    return call_emit(call, &report_schema, values);
}

COMMAND(
    report, .name = "report", .group = GROUP_FILES, .arguments = "FILE", .fewest_arguments = 1,
    .most_arguments = 1,
    .options = OPTIONS({"--redact", NULL, "keep only figures, addresses and the names of code"}),
    .summary = "Write one HTML file to attach to a ticket",
    .details =
        "It opens with the findings of !diagnose. Then come the verdict, the trap frame and its "
        "stack, deadlocks, waits, "
        "leak suspects, zoomable pictures of the dominator tree, the histogram, memory by owner, "
        "grouped stacks, exceptions, events and the VM's details. It loads nothing from anywhere. "
        "A redacted one numbers threads and loaders, "
        "and has no Java values, messages, signature, registers, flags or paths.",
    .example = "!report ticket.html --redact", .yields = YIELDS(&report_schema), .run = run_report);
