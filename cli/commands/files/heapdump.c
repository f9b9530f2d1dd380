/* !heapdump: the heap as an HPROF file, for other tools. */
#include "cli/query/command.h"
#include "cli/render/page.h"
#include "core/base/output_file.h"
#include "ddr/export/hprof_writer.h"

static const struct column heapdump_columns[] = {
    {"file", "what was written", NULL, 0},
    {"bytes", "its size", NULL, COLUMN_SIZE},
    {"classes", "how many classes it has", NULL, 0},
    {"objects", "how many instances and arrays, not counting those classes", NULL, 0},
    {"roots", "how many roots", NULL, 0},
    {"threads", "how many threads, each with its stack", NULL, 0},
    {"redacted", "whether primitives were written as zeros", NULL, 0},
};

static void page_heapdump(struct page *page, const struct record *record, void *state) {
    static const char *const counts[] = {"objects", "classes", "roots", "threads"};
    (void)state;
    page_print(page, "wrote %s: ", record_value(record, "file")->text);
    page_size(page, (uint64_t)record_value(record, "bytes")->number);
    for (size_t index = 0; index < COUNT_OF(counts); index++) {
        page_print(page, ", ");
        page_value(page, record_value(record, counts[index]));
        page_print(page, " %s", counts[index]);
    }
    page_end_line(page);
    if (record_value(record, "redacted")->boolean) {
        page_print(page, "Every primitive is zero. Names of classes, fields, methods and source "
                         "files remain, and the lengths of arrays and strings.");
        page_end_line(page);
    }
}

static const struct text_layout heapdump_layout = {0, page_heapdump, NULL};
static const struct schema heapdump_schema = SCHEMA("heapdump", heapdump_columns, &heapdump_layout);

static struct error *run_heapdump(struct call *call) {
    const struct hprof_request request = {.redact = call_has_option(call, "--redact"),
                                          .live = call_has_option(call, "--live")};
    struct output_file file;
    struct hprof_summary summary = {0};
    TRY(output_file_open(call->arguments[0], &file));
    struct error *error = hprof_write(call->target, &request, file.stream, call->notes, &summary);
    TRY(output_file_finish(&file, error != NULL ? error : target_check_files(call->target)));
    const struct value values[] = {
        text_value(call->arguments[0]), count_value(summary.bytes), count_value(summary.classes),
        count_value(summary.objects),   count_value(summary.roots), count_value(summary.threads),
        boolean_value(request.redact),
    };
    return call_emit(call, &heapdump_schema, values);
}

COMMAND(heapdump, .name = "heapdump", .aliases = "heapdump", .group = GROUP_FILES,
        .arguments = "FILE", .fewest_arguments = 1, .most_arguments = 1,
        .options = OPTIONS({"--redact", NULL, "write every primitive as zero, and keep the graph"},
                           {"--live", NULL, "leave out the objects that are not reachable"}),
        .summary = "Write the heap as an HPROF file, with its roots and stacks",
        .details = "For Eclipse MAT, VisualVM and the like. Only its owner can read the file, and "
                   "one that exists is replaced only once the new one is whole.",
        .example = "!heapdump shared.hprof --redact", .needs = NEEDS_VM,
        .yields = YIELDS(&heapdump_schema), .run = run_heapdump);
