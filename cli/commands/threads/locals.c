/* !locals. */
#include "cli/commands/threads/each_stack.h"
#include "cli/render/frames.h"
#include "cli/render/java_values.h"

enum {
    NAME_COLUMN = 6,
    TYPE_COLUMN = 24,
    VALUE_COLUMN = 48,
    STRING_BYTES_SHOWN = 200,
};

static const struct column columns[] = {
    {"thread", "the thread's name", NULL, 0},
    {"frame", "the frame's number in !stack", NULL, 0},
    {"method", "pkg.Class.name", NULL, 0},
    {"name", "the variable's, or \"slot 3\" where the class has none", NULL, 0},
    {"signature", "its declared type", NULL, 0},
    {"value", "its value, \"optimised away\", or a scalar-replaced object's fields", NULL, 0},
    {"live", "false if the method no longer has it; the raw word is then shown", NULL, 0},
    {"address", "the object that it refers to", "!object", COLUMN_OBJECT},
    {"class", "that object's class, or the primitive's type", NULL, 0},
    {"kind", "the frame's kind", NULL, 0},
    {"line", "the frame's source line", NULL, 0},
    {"approximate", "whether the frame is a best guess", NULL, 0},
    {"tid", "the thread's id in the operating system", NULL, 0},
    CONSTANT_COLUMN,
};

struct locals_page {
    struct text thread;
    int64_t frame;
};

static void page_frame_heading(struct page *page, const struct record *record) {
    const struct value *line = record_value(record, "line");
    page_print(page, "  #%" PRId64 " ", record_value(record, "frame")->number);
    page_style(page, STYLE_HEADING);
    page_value(page, record_value(record, "method"));
    page_style(page, STYLE_FAINT);
    if (line->kind == VALUE_NUMBER) {
        page_print(page, ", line %" PRId64, line->number);
    }
    page_print(page, ", %s%s", record_value(record, "kind")->text,
               record_value(record, "approximate")->boolean ? ", approximate" : "");
    page_end_line(page);
}

static void page_local(struct page *page, const struct record *record, void *state) {
    struct locals_page *shown = state;
    const int64_t frame = record_value(record, "frame")->number;
    const bool follows = shown->thread.length > 0;
    const bool other_thread =
        is_new_thread(record, &shown->thread) ||
        (frame < shown->frame && record_value(record, "tid")->kind == VALUE_UNKNOWN);
    if (other_thread) {
        page_thread_heading(page, record, follows);
    }
    if (other_thread || frame != shown->frame) {
        page_frame_heading(page, record);
    }
    shown->frame = frame;
    const struct value *signature = record_value(record, "signature");
    const struct java_columns held = java_columns_of(record, "value", "address", "class");
    const bool live = record_value(record, "live")->boolean;
    page_style(page, live ? STYLE_PLAIN : STYLE_FAINT);
    page_pad(page, NAME_COLUMN);
    page_value(page, record_value(record, "name"));
    page_pad(page, TYPE_COLUMN);
    if (signature->kind == VALUE_TEXT) {
        page_java_type(page, signature->text);
    }
    page_pad(page, VALUE_COLUMN);
    if (live) {
        page_java_value(page, held, STRING_BYTES_SHOWN);
    } else if (held.value.kind != VALUE_TEXT) {
        page_print(page, "not recorded at this pc");
    } else {
        page_print(page, "%s", held.value.text[0] == '0' ? "dead: " : "");
        page_value(page, &held.value);
    }
    page_end_line(page);
}

static void finish_locals(struct page *page, void *state) {
    (void)page;
    text_free(&((struct locals_page *)state)->thread);
}

static const struct text_layout layout = {sizeof(struct locals_page), page_local, finish_locals};
static const struct schema schema = SCHEMA("local", columns, &layout);

struct emitting {
    struct call *call;
    const struct java_thread *thread;
    const struct frame *frame;
    size_t index;
    struct text buffer;
    struct error *stop; /* from further down the pipe, and so not the dump's fault */
};

static struct error *emit_local(void *context, const struct local *local) {
    struct emitting *emitting = context;
    struct call *call = emitting->call;
    const struct frame *frame = emitting->frame;
    struct java_columns held = {.value = text_value(local->substitute)};
    if (local->substitute == NULL && local->live) {
        TRY(java_columns_read(call->vm, local->value, &emitting->buffer, call->notes, &held));
    }
    const struct value values[] = {
        text_value(emitting->thread->name),
        count_value(emitting->index),
        text_value(frame->method),
        text_value(local->name),
        text_value(local->signature),
        held.value,
        boolean_value(local->live),
        held.object,
        held.type,
        text_value(frame_kind_name(frame->kind)),
        frame->line != FRAME_UNKNOWN ? number_value(frame->line) : unknown_value(),
        boolean_value(frame->approximate),
        emitting->thread->tid != 0 ? count_value(emitting->thread->tid) : unknown_value(),
        held.constant,
    };
    emitting->stop = call_emit(call, &schema, values);
    return emitting->stop != NULL ? error_create(ERROR_ENOUGH, "enough") : NULL;
}

static struct error *emit_locals(struct call *call, const struct java_thread *thread,
                                 struct stack *stack) {
    uint64_t wanted = UINT64_MAX;
    TRY(call_count_option(call, "--frame", &wanted));
    struct emitting emitting = {.call = call, .thread = thread};
    for (size_t index = 0; index < stack->frames.count && emitting.stop == NULL; index++) {
        emitting.frame = &stack->frames.items[index];
        emitting.index = index;
        if (!frame_is_java(emitting.frame) || (wanted != UINT64_MAX && wanted != index)) {
            continue;
        }
        struct error *error = error_unless_enough(call->vm->operations->threads->each_local(
            call->vm, stack, index, emit_local, &emitting, call->notes));
        if (error != NULL) {
            emitting.stop = notes_absorb(call->notes, error, "the variables of frame %zu", index);
        }
    }
    text_free(&emitting.buffer);
    return emitting.stop;
}

static struct error *run_locals(struct call *call) {
    const struct thread_operations *threads = call->vm->operations->threads;
    if (threads == NULL || threads->each_local == NULL) {
        return vm_lacks(call->vm, "local variables");
    }
    return call_each_stack(call, emit_locals);
}

COMMAND(locals, .name = "locals", .group = GROUP_THREADS, .arguments = "[THREAD]",
        .most_arguments = 1,
        .options = OPTIONS({"--frame", "N", "only the frame with this number in !stack"}),
        .summary = "The arguments and local variables of a thread's Java frames",
        .details = "They have names where the class was compiled with -g, and are otherwise shown "
                   "by slot. Compiled code keeps only the values that it still needs, and records "
                   "them only where it makes a call or polls for a safepoint.",
        .example = "!locals checkout", .needs = NEEDS_VM, .input = INPUT_THREADS,
        .yields = YIELDS(&schema), .records_shown = 2000, .run = run_locals);
