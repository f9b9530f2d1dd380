/* !threads and !vthreads. */
#include "cli/render/threads.h"
#include "cli/commands/threads/each_stack.h"
#include "ddr/analysis/threads/stack_groups.h"
#include "ddr/analysis/threads/target_threads.h"

enum {
    THREADS_SHOWN = 500
};

static const struct column thread_columns[] = {
    {"name", "its name", NULL, 0},
    {"tid", "the operating system's id; a virtual thread has none", NULL, 0},
    {"state", "as java.lang.Thread.State spells it; unknown for the VM's own threads", NULL, 0},
    {"virtual", "whether it is a virtual thread", NULL, 0},
    {"daemon", "whether it is a daemon", NULL, 0},
    {"id", "Thread.threadId()", NULL, 0},
    {"address", "the VM's structure for it", NULL, 0},
    {"object", "its Thread object", "!object", COLUMN_OBJECT},
    {"carrier", "the name of the thread on which a virtual thread is mounted", NULL, 0},
    {"structure", "the command that opens the address", NULL, COLUMN_JSON_ONLY},
};

static bool is_true(const struct record *record, const char *name) {
    const struct value *value = record_value(record, name);
    return value->kind == VALUE_BOOLEAN && value->boolean;
}

static void page_thread_openers(struct page *page, const struct record *record) {
    const struct value *tid = record_value(record, "tid");
    const struct value *address = record_value(record, "address");
    const struct value *object = record_value(record, "object");
    const struct value *id = record_value(record, "id");
    page_style(page, STYLE_COMMAND);
    if (tid->kind == VALUE_NUMBER) {
        page_print(page, "!stack %" PRId64, tid->number);
    } else if (id->kind == VALUE_NUMBER) {
        page_print(page, "!stack #%" PRId64, id->number);
    }
    page_style(page, STYLE_PLAIN);
    page_pad(page, 16);
    if (address->kind == VALUE_ADDRESS && record_value(record, "structure")->kind == VALUE_TEXT) {
        page_pointer(page, record_value(record, "structure")->text, address->address);
    } else if (object->kind == VALUE_ADDRESS) {
        page_pointer(page, "!object", object->address);
    }
}

static void page_thread(struct page *page, const struct record *record, void *state) {
    (void)state;
    const struct value *name = record_value(record, "name");
    const struct value *thread_state = record_value(record, "state");
    const struct value *carrier = record_value(record, "carrier");
    page_thread_openers(page, record);
    page_pad(page, 44);
    const bool blocked =
        thread_state->kind == VALUE_TEXT && strcmp(thread_state->text, "BLOCKED") == 0;
    page_style(page, blocked ? STYLE_ALARM : STYLE_PLAIN);
    page_value(page, thread_state);
    page_style(page, STYLE_PLAIN);
    page_pad(page, 59);
    if (name->kind == VALUE_TEXT) {
        page_print(page, "%s", name->text);
    }
    page_style(page, STYLE_FAINT);
    if (name->kind != VALUE_TEXT) {
        page_print(page, "(no name)");
    }
    if (is_true(record, "virtual")) {
        page_print(page, "  virtual");
    } else if (is_true(record, "daemon")) {
        page_print(page, "  daemon");
    }
    if (carrier->kind == VALUE_TEXT) {
        page_print(page, ", on %s", carrier->text);
    }
    page_end_line(page);
}

static const struct text_layout thread_layout = {0, page_thread, NULL};
static const struct schema thread_schema = SCHEMA("thread", thread_columns, &thread_layout);

static struct error *emit_thread(struct call *call, const struct java_thread *thread) {
    const struct vm *vm = call->target->vm;
    const char *own =
        vm != NULL && vm->operations->threads != NULL ? vm->operations->threads->opener : NULL;
    const char *structure = own != NULL ? own : thread->is_java ? "!JavaThread" : "!Thread";
    const struct value values[] = {
        text_value(thread->name),
        thread->tid != 0 ? number_value(thread->tid) : unknown_value(),
        text_value(thread->state),
        boolean_value(thread->is_virtual),
        thread->state != NULL ? boolean_value(thread->is_daemon) : unknown_value(),
        thread->id != 0 ? count_value(thread->id) : unknown_value(),
        pointer_value(thread->address),
        pointer_value(thread->object),
        text_value(thread->carrier != NULL ? thread->carrier->name : NULL),
        text_value(call->process != NULL && thread->address != 0 ? structure : NULL),
    };
    return call_emit(call, &thread_schema, values);
}

static const struct column group_columns[] = {
    {"count", "how many threads have this stack", NULL, 0},
    {"state", "their state", NULL, 0},
    {"threads", "their names", NULL, 0},
    {"frames", "the frames that they share, innermost first", NULL, 0},
};

static void page_group(struct page *page, const struct record *record, void *state) {
    bool *follows = state;
    const struct value *names = record_value(record, "threads");
    const struct value *thread_state = record_value(record, "state");
    if (*follows) {
        page_end_line(page);
    }
    *follows = true;
    page_style(page, STYLE_HEADING);
    page_value(page, record_value(record, "count"));
    page_print(page, names->count == 1 ? " thread" : " threads");
    if (thread_state->kind == VALUE_TEXT) {
        page_print(page, ", %s", thread_state->text);
    }
    page_style(page, STYLE_PLAIN);
    page_print(page, ": ");
    page_thread_names(page, names);
    page_end_line(page);
    page_frames(page, record_value(record, "frames"));
}

static const struct text_layout group_layout = {sizeof(bool), page_group, NULL};
static const struct schema group_schema = SCHEMA("thread_group", group_columns, &group_layout);

struct group_report {
    struct call *call;
    uint64_t depth;
};

static struct error *emit_group(void *context, const struct thread_list *threads,
                                const struct stack *stack) {
    const struct group_report *report = context;
    struct arena arena = {0};
    const struct value values[] = {
        count_value(threads->count),
        text_value(threads->items[0]->state),
        thread_names_value(&arena, threads),
        telling_frames_value(&arena, threads->items[0], stack, 0, report->depth),
    };
    struct error *error = call_emit(report->call, &group_schema, values);
    arena_free(&arena);
    return error;
}

static struct error *show_threads(struct call *call, const struct thread_list *threads) {
    if (call_has_option(call, "--group") || call_has_option(call, "--depth")) {
        struct group_report report = {call, UINT64_MAX};
        TRY(call_count_option(call, "--depth", &report.depth));
        return group_stacks(call->target, threads, report.depth, emit_group, &report, call->notes);
    }
    for (size_t index = 0; index < threads->count; index++) {
        TRY(emit_thread(call, threads->items[index]));
    }
    return NULL;
}

static struct error *run_threads(struct call *call) {
    struct thread_list threads = {0};
    struct error *error = call_threads(call, "all", &threads);
    if (error == NULL) {
        error = show_threads(call, &threads);
    }
    VECTOR_FREE(&threads);
    return error;
}

static struct error *run_virtual_threads(struct call *call) {
    const struct thread_list *all = NULL;
    TRY(target_threads(call->target, true, call->notes, &all));
    struct thread_list threads = {0};
    for (size_t index = 0; index < all->count; index++) {
        if (all->items[index]->is_virtual) {
            VECTOR_PUSH(&threads, all->items[index]);
        }
    }
    struct error *error = show_threads(call, &threads);
    VECTOR_FREE(&threads);
    return error;
}

#define GROUP_OPTIONS                                                                              \
    OPTIONS({"--group", NULL,                                                                      \
             "show each stack once, with the threads that share it, commonest first"},             \
            {"--depth", "N", "group by the innermost N frames alone, and show only those"})

COMMAND(
    threads, .name = "threads", .aliases = "info thread", .group = GROUP_THREADS,
    .arguments = "[THREAD]", .most_arguments = 1, .options = GROUP_OPTIONS,
    .summary = "List the threads with their states",
    .details =
        "Java threads come first, then the VM's own and any others, then virtual "
        "threads. A THREAD is a name, with any *; an OS id; # and a Java thread id; an address; or "
        "all. Threads can also be piped in. With --group, threads in the same state with the same "
        "Java frames are "
        "folded together; those that have no Java frame are told apart by their C "
        "frames.",
    .example = "!threads --group", .needs = NEEDS_NOTHING, .input = INPUT_THREADS,
    .yields = YIELDS(&thread_schema, &group_schema), .records_shown = THREADS_SHOWN,
    .run = run_threads);

COMMAND(vthreads, .name = "vthreads", .group = GROUP_THREADS, .arguments = "",
        .options = GROUP_OPTIONS, .summary = "List the virtual threads, mounted or not",
        .details = "Those that have started and not ended. They are found by walking the heap.",
        .example = "!vthreads", .needs = NEEDS_VM, .yields = YIELDS(&thread_schema, &group_schema),
        .records_shown = THREADS_SHOWN, .run = run_virtual_threads);
