/* !environment and !properties. */
#include "ddr/analysis/history/settings.h"

#include "cli/query/command.h"
#include "cli/render/page.h"
#include "ddr/model/lookup.h"

static const struct column columns[] = {
    {"name", "its name", NULL, 0},
    {"value", "its value", NULL, 0},
};

static void page_setting(struct page *page, const struct record *record, void *state) {
    (void)state;
    page_style(page, STYLE_HEADING);
    page_value(page, record_value(record, "name"));
    page_style(page, STYLE_PLAIN);
    if (record_text(record, "value") != NULL) {
        page_print(page, "=%s", record_text(record, "value"));
    }
    page_end_line(page);
}

static const struct text_layout layout = {0, page_setting, NULL};
static const struct schema variable_schema = SCHEMA("variable", columns, &layout);
static const struct schema property_schema = SCHEMA("property", columns, &layout);

struct listing {
    struct call *call;
    const struct schema *schema;
};

static struct error *emit_setting(void *context, const char *name, const char *value) {
    const struct listing *listing = context;
    struct call *call = listing->call;
    const struct value values[] = {text_value(name), text_value(value)};
    return call->argument_count == 0 || name_matches(call->arguments[0], name)
               ? call_emit(call, listing->schema, values)
               : NULL;
}

static struct error *run_environment(struct call *call) {
    struct listing listing = {call, &variable_schema};
    return target_each_variable(call->target, emit_setting, &listing, call->notes);
}

static struct error *run_properties(struct call *call) {
    struct listing listing = {call, &property_schema};
    return vm_each_property(call->vm, emit_setting, &listing, call->notes);
}

COMMAND(environment, .name = "environment", .group = GROUP_CRASH, .arguments = "[NAME]",
        .most_arguments = 1, .summary = "Show the process's environment variables",
        .details = "In a NAME, * stands for any run of characters. Values often hold passwords, so "
                   "no report includes them.",
        .example = "!environment *PATH", .needs = NEEDS_NOTHING, .yields = YIELDS(&variable_schema),
        .run = run_environment);

COMMAND(properties, .name = "properties", .group = GROUP_CRASH, .arguments = "[NAME]",
        .most_arguments = 1, .summary = "Show the system properties, as they were at the end",
        .details = "In a NAME, * stands for any run of characters. Values often hold passwords, so "
                   "no report includes them.",
        .example = "!properties java.vm.*", .needs = NEEDS_VM, .yields = YIELDS(&property_schema),
        .run = run_properties);
