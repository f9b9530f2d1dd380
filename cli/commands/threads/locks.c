/* !monitors and !deadlock. */
#include "ddr/analysis/threads/locks.h"
#include "cli/query/command.h"
#include "cli/render/threads.h"
#include "ddr/analysis/threads/deadlock.h"
#include "ddr/analysis/threads/target_threads.h"
#include "ddr/model/lookup.h"

enum {
    LOCKS_SHOWN = 100,
    DEADLOCK_FRAMES = 8,
};

static const char *lock_kind(const struct lock *lock) {
    return lock->is_monitor          ? "monitor"
           : lock->is_initialisation ? "initialisation"
                                     : "synchronizer";
}

/* The lock of a static synchronized method is told by the class that it stands for. */
static struct value lock_class_value(struct call *call, struct arena *arena,
                                     const struct lock *lock) {
    const struct java_class *type = vm_class_of_mirror(call->vm, lock->object);
    return text_value(type != NULL ? arena_format(arena, "%s.class", type->name) : NULL);
}

static void page_lock_object(struct page *page, const struct value *address,
                             const struct value *class_name, const struct value *mirror_of) {
    page_value(page, mirror_of->kind == VALUE_TEXT ? mirror_of : class_name);
    if (address->kind == VALUE_ADDRESS) {
        page_print(page, "  ");
        page_pointer(page, "!object", address->address);
    }
}

static const struct column monitor_columns[] = {
    {"address", "the object", "!object", COLUMN_OBJECT},
    {"class", "its class", NULL, 0},
    {"literal", "for a Class object, how source code spells it", NULL, 0},
    {"kind",
     "monitor; synchronizer, for a java.util.concurrent lock; or initialisation, of a class", NULL,
     0},
    {"owner", "the name of the thread that holds it", NULL, 0},
    {"owner_state", "that thread's state", NULL, 0},
    {"blocked", "the names of the threads that are trying to take it", NULL, 0},
    {"waiting", "the names of those in Object.wait, or awaiting one of its Conditions", NULL, 0},
};

static void page_lock_threads(struct page *page, const char *label, const struct value *names) {
    if (names->count > 0) {
        page_print(page, "    %s  ", label);
        page_thread_names(page, names);
        page_end_line(page);
    }
}

static void page_monitor(struct page *page, const struct record *record, void *state) {
    (void)state;
    const struct value *owner = record_value(record, "owner");
    const struct value *owner_state = record_value(record, "owner_state");
    page_style(page, STYLE_HEADING);
    page_lock_object(page, record_value(record, "address"), record_value(record, "class"),
                     record_value(record, "literal"));
    page_style(page, STYLE_FAINT);
    page_print(page, "  %s", record_value(record, "kind")->text);
    page_end_line(page);
    if (owner->kind == VALUE_TEXT || owner_state->kind == VALUE_TEXT) {
        page_print(page, "    held by  ");
        page_thread_name(page, owner);
        page_print(page, ", ");
        page_value(page, owner_state);
        page_end_line(page);
    }
    page_lock_threads(page, "blocked", record_value(record, "blocked"));
    page_lock_threads(page, "waiting", record_value(record, "waiting"));
}

static const struct text_layout monitor_layout = {0, page_monitor, NULL};
static const struct schema monitor_schema = SCHEMA("monitor", monitor_columns, &monitor_layout);

static struct error *emit_monitor(struct call *call, const struct lock *lock) {
    struct arena arena = {0};
    const struct value values[] = {
        pointer_value(lock->object),
        text_value(lock_class_name(call->vm, lock)),
        lock_class_value(call, &arena, lock),
        text_value(lock_kind(lock)),
        text_value(lock->owner != NULL ? lock->owner->name : NULL),
        text_value(lock->owner != NULL ? lock->owner->state : NULL),
        thread_names_value(&arena, &lock->blocked),
        thread_names_value(&arena, &lock->waiting),
    };
    struct error *error = call_emit(call, &monitor_schema, values);
    arena_free(&arena);
    return error;
}

static struct error *run_monitors(struct call *call) {
    const bool contended_only = call_has_option(call, "--contended");
    const struct lock_list *locks = NULL;
    TRY(target_locks(call->target, !contended_only, call->notes, &locks));
    for (size_t index = 0; index < locks->count; index++) {
        if (!contended_only || locks->items[index].blocked.count > 0) {
            TRY(emit_monitor(call, &locks->items[index]));
        }
    }
    return NULL;
}

static const struct column deadlock_columns[] = {
    {"threads", "the names of the threads: each needs what the next one holds", NULL, 0},
    {"steps",
     "for each: its thread, state, how it needs the lock (blocked or waiting), the lock's kind, "
     "address, class, literal and owner, and its frames from where the program asked for the lock",
     NULL, 0},
    {"behind", "the names of other threads that are stuck because of these", NULL, 0},
};

enum {
    STEP_THREAD,
    STEP_STATE,
    STEP_HOW,
    STEP_KIND,
    STEP_ADDRESS,
    STEP_CLASS,
    STEP_LITERAL,
    STEP_OWNER,
    STEP_FRAMES,
    STEP_COUNT
};

static const char *const step_names[STEP_COUNT] = {"thread", "state",   "how",   "kind",  "address",
                                                   "class",  "literal", "owner", "frames"};

static bool is_text(const struct value *value, const char *text) {
    return value->kind == VALUE_TEXT && strcmp(value->text, text) == 0;
}

static void page_step(struct page *page, const struct value *step) {
    const bool waiting = is_text(&step[STEP_HOW], "waiting");
    page_end_line(page);
    page_style(page, STYLE_HEADING);
    page_thread_name(page, &step[STEP_THREAD]);
    page_style(page, STYLE_PLAIN);
    page_print(page, " %s the %s ", waiting ? "cannot end its wait without" : "wants",
               is_text(&step[STEP_KIND], "monitor")        ? "monitor of"
               : is_text(&step[STEP_KIND], "synchronizer") ? "lock"
                                                           : "initialisation of");
    page_lock_object(page, &step[STEP_ADDRESS], &step[STEP_CLASS], &step[STEP_LITERAL]);
    page_end_line(page);
    page_print(page, "which ");
    page_thread_name(page, &step[STEP_OWNER]);
    page_print(page, " holds%s",
               !waiting && is_text(&step[STEP_STATE], "TIMED_WAITING")
                   ? "; the attempt has a time limit, so this deadlock can end by itself"
                   : "");
    page_end_line(page);
    page_frames(page, &step[STEP_FRAMES]);
}

static void page_deadlock(struct page *page, const struct record *record, void *state) {
    size_t *count = state;
    const struct value *steps = record_value(record, "steps");
    const struct value *behind = record_value(record, "behind");
    if (++*count > 1) {
        page_end_line(page);
    }
    page_style(page, STYLE_ALARM);
    page_print(page, "Deadlock of %zu thread%s: ", steps->count, steps->count == 1 ? "" : "s");
    page_thread_names(page, record_value(record, "threads"));
    page_end_line(page);
    for (size_t index = 0; index < steps->count; index++) {
        page_step(page, steps->items[index].items);
    }
    if (behind->count > 0) {
        page_end_line(page);
        page_print(page, "Stuck behind them: ");
        page_thread_names(page, behind);
        page_end_line(page);
    }
}

static const struct text_layout deadlock_layout = {sizeof(size_t), page_deadlock, NULL};
static const struct schema deadlock_schema = SCHEMA("deadlock", deadlock_columns, &deadlock_layout);

static bool is_platform_method(const char *method) {
    return method == NULL || name_matches("java.*", method) || name_matches("jdk.*", method) ||
           name_matches("sun.*", method);
}

/* How the JDK parks a thread takes many frames. Of those only the one that was called is telling.
 */
static size_t first_frame_of_interest(const struct stack *stack) {
    size_t called = 0;
    for (size_t index = 0; index < stack->frames.count; index++) {
        const struct frame *frame = &stack->frames.items[index];
        if (frame_is_java(frame) && !is_platform_method(frame->method)) {
            return called;
        }
        called = frame_is_java(frame) ? index : called;
    }
    return 0;
}

static struct value step_value(struct call *call, struct arena *arena,
                               const struct deadlock_step *step, const struct stack *stack) {
    const struct value items[STEP_COUNT] = {
        text_value(step->thread->name),
        text_value(step->thread->state),
        text_value(step->waiting ? "waiting" : "blocked"),
        text_value(lock_kind(step->lock)),
        pointer_value(step->lock->object),
        text_value(lock_class_name(call->vm, step->lock)),
        lock_class_value(call, arena, step->lock),
        text_value(step->lock->owner->name),
        telling_frames_value(arena, step->thread, stack, first_frame_of_interest(stack),
                             DEADLOCK_FRAMES),
    };
    return map_value(step_names, arena_copy(arena, items, sizeof(items)), STEP_COUNT);
}

struct deadlock_report {
    struct call *call;
    bool found;
};

static struct error *emit_deadlock(void *context, const struct deadlock *deadlock) {
    struct deadlock_report *report = context;
    struct call *call = report->call;
    report->found = true;
    const size_t count = deadlock->step_count;
    struct arena arena = {0};
    struct stack *stacks = arena_allocate(&arena, count, sizeof(*stacks));
    struct value *names = arena_allocate(&arena, count, sizeof(*names));
    struct value *steps = arena_allocate(&arena, count, sizeof(*steps));
    struct error *error = NULL;
    for (size_t index = 0; index < count && error == NULL; index++) {
        const struct deadlock_step *step = &deadlock->steps[index];
        error = notes_absorb(call->notes,
                             target_stack(call->target, step->thread, call->notes, &stacks[index]),
                             "a thread's frames are missing");
        names[index] = text_value(step->thread->name);
        steps[index] = step_value(call, &arena, step, &stacks[index]);
    }
    const struct value values[] = {list_value(names, count), list_value(steps, count),
                                   thread_names_value(&arena, &deadlock->behind)};
    error = error != NULL ? error : call_emit(call, &deadlock_schema, values);
    for (size_t index = 0; index < count; index++) {
        stack_free(&stacks[index]);
    }
    arena_free(&arena);
    return error;
}

static void page_no_deadlock(struct page *page, const struct record *record, void *state) {
    (void)record, (void)state;
    page_print(page, "No deadlock was found. !monitors lists the locks.");
    page_end_line(page);
}

/* For a person, silence would be a poor answer. Scripts count records, and so never get this one.
 */
static const struct column no_deadlock_columns[] = {{"locks", "how many were searched", NULL, 0}};
static const struct text_layout no_deadlock_layout = {0, page_no_deadlock, NULL};
static const struct schema no_deadlock_schema =
    SCHEMA("no_deadlock", no_deadlock_columns, &no_deadlock_layout);

static struct error *run_deadlock(struct call *call) {
    const struct lock_list *locks = NULL;
    TRY(target_locks(call->target, false, call->notes, &locks));
    struct deadlock_report report = {.call = call};
    TRY(each_deadlock(locks, emit_deadlock, &report));
    const struct value values[] = {count_value(locks->count)};
    return report.found || call_audience(call) != AUDIENCE_PERSON
               ? NULL
               : call_emit(call, &no_deadlock_schema, values);
}

COMMAND(monitors, .name = "monitors", .aliases = "info lock", .group = GROUP_THREADS,
        .arguments = "",
        .options = OPTIONS({"--contended", NULL, "only the locks that block a thread"}),
        .summary = "List the locks that are held or wanted, with their threads",
        .details = "Both the monitors of synchronized and java.util.concurrent's locks, those that "
                   "block most threads first. A read lock or a semaphore records no owner.",
        .example = "!monitors --contended", .needs = NEEDS_VM, .yields = YIELDS(&monitor_schema),
        .records_shown = LOCKS_SHOWN, .run = run_monitors);

COMMAND(deadlock, .name = "deadlock", .aliases = "deadlock", .group = GROUP_THREADS,
        .arguments = "", .summary = "Find cycles of threads that wait for each other's locks",
        .details = "Over monitors, java.util.concurrent locks, static initialisers and mixtures of "
                   "them, among "
                   "platform and virtual threads. A thread in Object.wait or Condition.await "
                   "counts as needing its lock, since it cannot return without it.",
        .example = "!deadlock", .needs = NEEDS_VM, .yields = YIELDS(&deadlock_schema),
        .run = run_deadlock);
