/* !diagnose. */
#include "cli/query/command.h"
#include "cli/render/paragraph.h"
#include "cli/render/suspects.h"
#include "ddr/analysis/findings/findings.h"

static void page_finding(struct page *page, const struct record *record, void *state) {
    const struct value *evidence = record_value(record, "evidence");
    const struct value *next = record_value(record, "next");
    page_suspect_summary(page, state, record_text(record, "summary"));
    for (size_t index = 0; index < evidence->count; index++) {
        page_suspect_prose(page, index == 0 ? "evidence" : "", evidence->items[index].text);
    }
    if (record_text(record, "path") != NULL) {
        page_suspect_path(page, "path", record_text(record, "path"));
    }
    for (size_t index = 0; index < next->count; index++) {
        page_suspect_title(page, index == 0 ? "next" : "");
        page_style(page, STYLE_COMMAND);
        page_value(page, &next->items[index]);
        page_end_line(page);
    }
}

static const struct column finding_columns[] = {
    {"kind", "crash, hang, heap, native_memory, gc or damage", NULL, 0},
    {"cause", "a finer word, such as exhausted_pool or loader_leak", NULL, 0},
    {"summary", "what is wrong, in a few sentences", NULL, 0},
    {"headline", "their beginning, which quotes none of the program's data", NULL, 0},
    {"evidence", "what in the dump shows it", NULL, 0},
    {"path", "from a GC root to what holds the memory", NULL, 0},
    {"next", "the commands to type next", NULL, 0},
    {"address", "the lock, pool or holder that it is about", "!object", COLUMN_OBJECT},
    {"bytes", "the memory that it is about", NULL, COLUMN_SIZE},
};
static const struct text_layout finding_layout = {sizeof(uint32_t), page_finding, NULL};
static const struct schema finding_schema = SCHEMA("finding", finding_columns, &finding_layout);

static void page_no_finding(struct page *page, const struct record *record, void *state) {
    (void)state;
    const struct value *sound = record_value(record, "sound");
    page_style(page, STYLE_HEADING);
    page_print(page, "Nothing wrong was found%s.",
               record_value(record, "complete")->boolean ? "" : " in what was examined");
    page_end_line(page);
    for (size_t index = 0; index < sound->count; index++) {
        page_print(page, "- ");
        page_paragraph(page, 2, sound->items[index].text);
    }
}

/* For a person, silence would be a poor answer. Scripts count records, and never get this one. */
static const struct column no_finding_columns[] = {{"sound", "what was examined", NULL, 0},
                                                   {"complete", "whether all was read", NULL, 0}};
static const struct text_layout no_finding_layout = {0, page_no_finding, NULL};
static const struct schema no_finding_schema =
    SCHEMA("no_finding", no_finding_columns, &no_finding_layout);

static struct value sentences_value(struct arena *arena, const struct sentence_list *list) {
    struct value *items = arena_allocate(arena, list->count, sizeof(*items));
    for (size_t index = 0; index < list->count; index++) {
        items[index] = text_value(list->items[index]);
    }
    return list_value(items, list->count);
}

static struct error *emit_findings(struct call *call, const struct findings *findings) {
    for (size_t index = 0; index < findings->list.count; index++) {
        const struct finding *finding = findings->list.items[index];
        const struct value values[] = {
            text_value(cause_kind(finding->cause)),
            text_value(cause_name(finding->cause)),
            text_value(finding->summary),
            text_value(finding->headline),
            sentences_value(call->arena, &finding->evidence),
            text_value(finding->path),
            sentences_value(call->arena, &finding->next),
            pointer_value(finding->object),
            finding->bytes > 0 ? count_value(finding->bytes) : unknown_value(),
        };
        TRY(call_emit(call, &finding_schema, values));
    }
    const struct value values[] = {
        sentences_value(call->arena, &findings->sound),
        boolean_value(!call->notes->partial && !findings->has_blind_spots)};
    return findings->list.count == 0 && call_audience(call) == AUDIENCE_PERSON
               ? call_emit(call, &no_finding_schema, values)
               : NULL;
}

static struct error *run_diagnose(struct call *call) {
    const char *const *earlier = call_option(call, "--diff", 0);
    const struct findings_request request = {.is_quick = call_has_option(call, "--quick"),
                                             .earlier = earlier != NULL ? earlier[0] : NULL};
    if (request.is_quick && request.earlier != NULL) {
        return error_create(ERROR_USAGE, "--diff traces both heaps, which --quick forbids");
    }
    struct findings findings = {0};
    struct error *error = target_findings(call->target, &request, call->notes, &findings);
    error = error != NULL ? error : emit_findings(call, &findings);
    findings_free(&findings);
    return error;
}

COMMAND(diagnose, .name = "diagnose", .group = GROUP_CRASH, .arguments = "",
        .options = OPTIONS({"--quick", NULL, "leave out the heap and native memory"},
                           {"--diff", "FILE", "also what has grown since that earlier dump"}),
        .summary = "Look at everything, and say what is wrong, most important first",
        .details = "It examines the death, the threads, the collections, the heap, native memory "
                   "and damage. Each finding has its evidence and the commands to type next. A "
                   "healthy VM gets none, and neither a signal from outside nor a large cache is "
                   "one. A warning names whatever could not be examined.",
        .example = "!diagnose", .needs = NEEDS_NOTHING, .yields = YIELDS(&finding_schema),
        .run = run_diagnose);
