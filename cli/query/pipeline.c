#include "cli/query/pipeline.h"

#include "core/base/progress.h"

static struct error *meet_needs(struct call *call, enum command_needs needs) {
    if (needs == NEEDS_PROCESS) {
        return target_process(call->target, &call->process);
    }
    if (needs == NEEDS_VM) {
        const struct class_list *classes = NULL;
        TRY(target_vm(call->target, &call->vm));
        return vm_classes(call->vm, call->notes, &classes);
    }
    return NULL;
}

static struct error *run_stage(struct pipeline *pipeline, size_t place, uint64_t wanted,
                               record_visitor *visit, void *context) {
    const struct stage_words *words = &pipeline->line->stages.items[place];
    struct target *target = pipeline->target;
    struct stage stage = {pipeline, place, words, visit, context, wanted};
    struct call call = {
        .target = target,
        .arguments = words->arguments.items,
        .argument_count = words->arguments.count,
        .notes = pipeline->notes,
        .arena = &pipeline->line->arena,
        .stage = &stage,
    };
    const enum command_group group = words->command->group;
    if (target != NULL) {
        call.vm = target->vm;
        call.process = target->process;
        TRY(meet_needs(&call, words->command->needs));
    } else if (group != GROUP_PROMPT && group != GROUP_FILTERS) {
        return error_create(ERROR_USAGE, "!%s needs a dump", words->command->name);
    }
    return error_unless_enough(words->command->run(&call));
}

struct error *pipeline_run(struct pipeline *pipeline, record_visitor *visit, void *context) {
    return run_stage(pipeline, pipeline->line->stages.count - 1, UINT64_MAX, visit, context);
}

struct error *pipeline_run_text(struct target *target, const char *text, struct notes *notes,
                                record_visitor *visit, void *context) {
    struct line line = {0};
    struct pipeline pipeline = {
        .line = &line, .target = target, .notes = notes, .audience = AUDIENCE_STAGE};
    struct error *error = line_parse(text, target, &line);
    if (error == NULL) {
        error = pipeline_run(&pipeline, visit, context);
    }
    line_free(&line);
    return error;
}

struct error *call_emit(struct call *call, const struct schema *schema,
                        const struct value *values) {
    struct stage *stage = call->stage;
    TRY(progress_check());
    if (stage->wanted > 0) {
        stage->wanted -= stage->wanted != UINT64_MAX;
        struct error *error = stage->consume(stage->consumer, &(struct record){schema, values});
        stage->wanted = error != NULL && error->kind == ERROR_ENOUGH ? 0 : stage->wanted;
        TRY(error);
    }
    return stage->wanted > 0 ? NULL : error_create(ERROR_ENOUGH, "the next stage wants no more");
}

uint64_t call_records_wanted(const struct call *call) {
    return call->stage->wanted;
}

enum call_audience call_audience(const struct call *call) {
    const struct pipeline *pipeline = call->stage->pipeline;
    return call->stage->place + 1 < pipeline->line->stages.count ? AUDIENCE_STAGE
                                                                 : pipeline->audience;
}

void call_quit(struct call *call) {
    call->stage->pipeline->quit = true;
}

bool call_is_piped(const struct call *call) {
    return call->stage->place > 0;
}

struct error *call_each_first_record(struct call *call, uint64_t count, record_visitor *visit,
                                     void *context) {
    const struct stage *stage = call->stage;
    return call_is_piped(call) && count > 0
               ? run_stage(stage->pipeline, stage->place - 1, count, visit, context)
               : NULL;
}

struct error *call_each_record(struct call *call, record_visitor *visit, void *context) {
    return call_each_first_record(call, UINT64_MAX, visit, context);
}
