/* !coreinfo. */
#include "cli/query/command.h"
#include "cli/render/page.h"
#include "core/coresight/snapshot.h"
#include "ddr/analysis/crash/losses.h"
#include "ddr/analysis/history/lifetime.h"

static const struct column fact_columns[] = {
    {"name", "what the fact is about", NULL, 0},
    {"value", "the fact", NULL, 0},
};

static void page_fact(struct page *page, const struct record *record, void *state) {
    (void)state;
    page_style(page, STYLE_FAINT);
    page_value(page, record_value(record, "name"));
    page_style(page, STYLE_PLAIN);
    page_pad(page, 16);
    page_value(page, record_value(record, "value"));
    page_end_line(page);
}

static const struct text_layout fact_layout = {0, page_fact, NULL};
static const struct schema fact_schema = SCHEMA("fact", fact_columns, &fact_layout);

static const struct column flag_columns[] = {
    {"name", "the -XX flag's name", NULL, 0},
    {"value", "its value", NULL, 0},
    {"origin", "who set it: default, command line, ergonomic and so on", NULL, 0},
};

static void page_flag(struct page *page, const struct record *record, void *state) {
    bool *follows = state;
    page_style(page, STYLE_FAINT);
    page_print(page, *follows ? "" : "flags");
    page_style(page, STYLE_PLAIN);
    *follows = true;
    page_pad(page, 16);
    page_print(page, "%s=", record_value(record, "name")->text);
    page_value(page, record_value(record, "value"));
    page_style(page, STYLE_FAINT);
    page_print(page, "  (%s)", record_value(record, "origin")->text);
    page_end_line(page);
}

static const struct text_layout flag_layout = {sizeof(bool), page_flag, NULL};
static const struct schema flag_schema = SCHEMA("flag", flag_columns, &flag_layout);

static const struct column loss_columns[] = {
    {"what", "something that the core lacks", NULL, 0},
    {"consequence", "which commands suffer, and the way out", NULL, 0},
};

static void page_loss(struct page *page, const struct record *record, void *state) {
    (void)state;
    page_style(page, STYLE_ALARM);
    page_print(page, "missing");
    page_style(page, STYLE_PLAIN);
    page_pad(page, 16);
    page_value(page, record_value(record, "what"));
    page_end_line(page);
    page_pad(page, 18);
    page_style(page, STYLE_FAINT);
    page_value(page, record_value(record, "consequence"));
    page_end_line(page);
}

static const struct text_layout loss_layout = {0, page_loss, NULL};
static const struct schema loss_schema = SCHEMA("missing", loss_columns, &loss_layout);

static struct error *emit_loss(void *context, const char *loss, const char *consequence) {
    const struct value values[] = {text_value(loss), text_value(consequence)};
    return call_emit(context, &loss_schema, values);
}

static struct error *emit_fact(void *context, const char *name, const char *value) {
    struct call *call = context;
    if (value == NULL) {
        notes_gap(call->notes, "the dump has lost its %s", name);
    }
    const struct value values[] = {text_value(name), text_value(value)};
    return call_emit(call, &fact_schema, values);
}

static struct error *emit_flag(void *context, const char *name, const char *value,
                               const char *origin) {
    struct call *call = context;
    const struct value values[] = {text_value(name), text_value(value), text_value(origin)};
    return call_has_option(call, "--flags") || strcmp(origin, "default") != 0
               ? call_emit(call, &flag_schema, values)
               : NULL;
}

static struct error *emit_snapshot(struct call *call, const struct snapshot *snapshot) {
    TRY(emit_fact(call, "kind", "an Arm CoreSight snapshot"));
    for (size_t index = 0; index < snapshot->cores.count; index++) {
        const struct snapshot_core *core = &snapshot->cores.items[index];
        TRY(emit_fact(call, "core", arena_format(call->arena, "%s (%s)", core->name, core->type)));
    }
    for (size_t index = 0; index < snapshot->sources.count; index++) {
        const struct trace_source *source = &snapshot->sources.items[index];
        TRY(emit_fact(call, "trace",
                      arena_format(call->arena, "0x%x: %s (%s) of %s, in %s", source->id,
                                   source->name, source->type,
                                   source->core != NULL ? source->core->name : "an unknown core",
                                   source->buffer_name)));
    }
    notes_merge(call->notes, &snapshot->notes);
    return NULL;
}

static struct error *emit_process(struct call *call, const struct process *process) {
    TRY(emit_fact(call, "processor", process->processor->name));
    if (process->threads.count == 0) {
        return NULL; /* its notes are lost, which is listed among what is missing */
    }
    TRY(emit_fact(call, "pid", arena_format(call->arena, "%" PRIu32, process->pid)));
    TRY(emit_fact(call, "threads", arena_format(call->arena, "%zu", process->threads.count)));
    return emit_fact(call, "command_line", process->command_line);
}

static struct error *emit_facts(struct call *call) {
    const struct target *target = call->target;
    TRY(emit_fact(call, "dump", target->path));
    if (target->file != NULL) {
        struct text size = {0};
        text_append_size(&size, target->file->size);
        struct error *error = emit_fact(call, "size", text_string(&size));
        text_free(&size);
        TRY(error);
    }
    if (target->process != NULL) {
        TRY(emit_process(call, target->process));
    }
    if (target->snapshot != NULL) {
        return emit_snapshot(call, target->snapshot);
    }
    if (target->vm == NULL) {
        return emit_fact(call, "java", target->vm_absence->message);
    }
    TRY(emit_fact(call, "kind", target->vm->operations->source_name));
    TRY(vm_each_fact(target->vm, emit_fact, call));
    return target_each_time(call->target, call->arena, emit_fact, call);
}

static struct error *run(struct call *call) {
    const bool has_flags = call->vm != NULL && call->vm->operations->each_flag != NULL;
    if (call_has_option(call, "--flags")) {
        TRY(target_vm(call->target, &call->vm));
        return has_flags ? call->vm->operations->each_flag(call->vm, emit_flag, call)
                         : vm_lacks(call->vm, "flags");
    }
    TRY(emit_facts(call));
    TRY(target_each_loss(call->target, emit_loss, call));
    return has_flags ? notes_absorb(call->notes,
                                    call->vm->operations->each_flag(call->vm, emit_flag, call),
                                    "no flags are shown")
                     : NULL;
}

COMMAND(coreinfo, .name = "coreinfo", .aliases = "info system,info proc", .group = GROUP_CRASH,
        .arguments = "",
        .options = OPTIONS({"--flags", NULL, "list every -XX flag, and only those"}),
        .summary = "Show the VM's version, command line, uptime and flags, and what the dump lacks",
        .details = "Of the flags, it shows those that are not at their defaults.",
        .example = "!coreinfo", .needs = NEEDS_NOTHING,
        .yields = YIELDS(&fact_schema, &loss_schema, &flag_schema), .run = run);
