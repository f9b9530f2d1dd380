/* !crash. */
#include "cli/query/command.h"
#include "cli/render/frames.h"
#include "ddr/analysis/crash/crash_site.h"
#include "ddr/analysis/crash/verdict.h"
#include "ddr/analysis/threads/target_threads.h"
#include "ddr/model/native_frames.h"

enum {
    FRAMES_SHOWN = 10,
    VALUE_COLUMN = 15,
};

static const struct column crash_columns[] = {
    {"kind",
     "memory_fault, stack_overflow, arithmetic, illegal_instruction, out_of_memory, abort, "
     "vm_error, signal or none",
     NULL, 0},
    {"signal", "the signal behind the death, not the abort that followed it", NULL, 0},
    {"fault_address", "the address that could not be used", NULL, 0},
    {"pc", "where it happened", "!disasm", 0},
    {"thread", "the name of the thread that died", NULL, 0},
    {"tid", "its operating system id", NULL, 0},
    {"message", "what happened, in one sentence", NULL, 0},
    {"signature", "the same for the same bug, across addresses, runs and JDKs", NULL, 0},
    {"signal_code", "the signal's si_code, by name", NULL, 0},
    {"sender", "the id of the process that sent the signal", NULL, 0},
    {"instruction", "the one that faulted", NULL, 0},
    {"frames", "the top of the stack, without the crash reporter's own frames", NULL, 0},
    {"more_frames", "how many lie below those", NULL, 0},
    {"advice", "where to look next", NULL, 0},
    {"signature_version", "raised by a release that signs some bug differently", NULL, 0},
};

static bool knows(const struct record *record, const char *name) {
    return record_value(record, name)->kind != VALUE_UNKNOWN;
}

/* Prints the value between two texts, or nothing if it is not known. */
static void page_optional(struct page *page, const struct record *record, const char *before,
                          const char *name, const char *after) {
    const struct value *value = record_value(record, name);
    if (value->kind == VALUE_UNKNOWN) {
        return;
    }
    page_print(page, "%s", before);
    if (value->kind == VALUE_NUMBER) {
        page_print(page, "%" PRId64, value->number);
    } else {
        page_value(page, value);
    }
    page_print(page, "%s", after);
}

static void page_label(struct page *page, const char *label) {
    page_style(page, STYLE_FAINT);
    page_print(page, "  %s", label);
    page_style(page, STYLE_PLAIN);
    page_pad(page, VALUE_COLUMN);
}

static void page_facts(struct page *page, const struct record *record) {
    page_label(page, "kind");
    page_optional(page, record, "", "kind", "");
    page_optional(page, record, ": ", "signal", "");
    page_optional(page, record, " (", "signal_code", ")");
    page_optional(page, record, " at ", "fault_address", "");
    page_end_line(page);
    if (knows(record, "thread") || knows(record, "tid")) {
        page_label(page, "thread");
        page_optional(page, record, "\"", "thread", "\"  ");
        page_print(page, "%s", knows(record, "thread") ? "" : "(no name)  ");
        page_style(page, STYLE_COMMAND);
        page_optional(page, record, "!stack ", "tid", "");
        page_end_line(page);
    }
    if (knows(record, "pc")) {
        page_label(page, knows(record, "instruction") ? "instruction" : "pc");
        page_optional(page, record, "", "instruction", "  ");
        page_pointer(page, "!disasm", record_value(record, "pc")->address);
        page_end_line(page);
    }
    page_label(page, "signature");
    page_optional(page, record, "", "signature", "");
    page_end_line(page);
}

static void page_crash(struct page *page, const struct record *record, void *state) {
    (void)state;
    const struct value *frames = record_value(record, "frames");
    const struct value *more = record_value(record, "more_frames");
    page_style(page, strcmp(record_value(record, "kind")->text, "none") == 0 ? STYLE_HEADING
                                                                             : STYLE_ALARM);
    page_value(page, record_value(record, "message"));
    page_end_line(page);
    page_end_line(page);
    page_facts(page, record);
    if (frames->count > 0) {
        page_end_line(page);
        page_frames(page, frames);
    }
    if (more->number > 0) {
        page_style(page, STYLE_FAINT);
        page_optional(page, record, "  and ", "more_frames", " more: !stack");
        page_end_line(page);
    }
    if (knows(record, "advice")) {
        page_end_line(page);
        page_value(page, record_value(record, "advice"));
        page_end_line(page);
    }
}

static const struct text_layout crash_layout = {0, page_crash, NULL};
static const struct schema crash_schema = SCHEMA("crash", crash_columns, &crash_layout);

/* What lies below a thread's last Java frame only started it. */
static size_t telling_end(const struct stack *stack, size_t first) {
    size_t end = stack->frames.count;
    while (end > first && !frame_is_java(&stack->frames.items[end - 1])) {
        end--;
    }
    return end > first ? end : stack->frames.count;
}

static struct error *emit_crash(struct call *call, const struct verdict *verdict,
                                struct stack *stack) {
    const struct java_thread *thread = verdict->thread;
    struct value frames[FRAMES_SHOWN];
    const size_t first = smaller(verdict->top_frame, stack->frames.count);
    const size_t count = smaller(FRAMES_SHOWN, telling_end(stack, first) - first);
    for (size_t index = 0; index < count; index++) {
        /* libc's lines tell little, and unpacking them takes longer than all the rest. */
        struct frame *frame = &stack->frames.items[first + index];
        if (call->process != NULL && !frame_is_runtime(frame)) {
            frame_add_source_line(call->process, frame);
        }
        frames[index] = frame_map_value(call->arena, thread, stack, first + index);
    }
    const struct value values[] = {
        text_value(verdict->kind),
        text_value(verdict->signal),
        verdict->has_fault_address ? address_value(verdict->fault_address) : unknown_value(),
        verdict->has_pc ? address_value(verdict->pc) : unknown_value(),
        text_value(thread != NULL ? thread->name : NULL),
        thread != NULL && thread->tid != 0 ? number_value(thread->tid) : unknown_value(),
        text_value(verdict->message),
        text_value(verdict->signature),
        text_value(verdict->signal_code),
        verdict->sender != 0 ? number_value(verdict->sender) : unknown_value(),
        text_value(verdict->instruction),
        list_value(frames, count),
        count_value(stack->frames.count - first - count),
        text_value(verdict->advice),
        count_value(SIGNATURE_VERSION),
    };
    return call_emit(call, &crash_schema, values);
}

static struct error *run_crash(struct call *call) {
    struct verdict verdict = {0};
    TRY(target_verdict(call->target, call->arena, call->notes, &verdict));
    struct stack stack = {0};
    struct error *error = NULL;
    if (verdict.thread != NULL) {
        error = notes_absorb(call->notes,
                             target_stack(call->target, verdict.thread, call->notes, &stack),
                             "the stack of the thread that crashed");
    }
    error = error != NULL ? error : emit_crash(call, &verdict, &stack);
    stack_free(&stack);
    return error;
}

COMMAND(crash, .name = "crash", .aliases = "!gpinfo", .group = GROUP_CRASH, .arguments = "",
        .summary = "Say what happened, to which thread, and where",
        .details = "The fault comes from the signal frame on the thread's stack, not from the "
                   "abort that followed it. No hs_err file is needed, and the heap is not read.",
        .example = "!crash", .needs = NEEDS_NOTHING, .yields = YIELDS(&crash_schema),
        .run = run_crash);
