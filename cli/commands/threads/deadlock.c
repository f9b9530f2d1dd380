/* !deadlock. */
#include "cli/query/command.h"
#include "cli/render/waits.h"
#include "ddr/analysis/threads/locks.h"
#include "ddr/analysis/threads/target_threads.h"
#include "ddr/analysis/waits/hangs.h"

enum {
    DEADLOCK_FRAMES = 8,
    STEPS_SHOWN = 3,  /* in text, unless they form a cycle: the rest are much alike */
    HOLDERS_KEPT = 64 /* in a step, since each of a pool's workers has all the others */
};

static const struct column deadlock_columns[] = {
    {"kind", "cycle; abandoned, a lock whose owner has ended; starvation, of a pool; or pinned",
     NULL, 0},
    {"threads",
     "the names of the threads that make it: in a cycle each needs the next; for an abandoned "
     "lock, "
     "its waiters",
     NULL, 0},
    {"steps",
     "for each: its thread and state; how it needs the lock (blocked or waiting); the kind, "
     "address, "
     "class, literal and owner of what it waits for; wait, on, role, holders (at most 64), timed "
     "and work as in !waits; and its frames from where the program began to wait",
     NULL, 0},
    {"behind", "the names of other threads that are stuck because of these", NULL, 0},
    {"can_end", "whether a time limit, or a pool's growth, can end it", NULL, 0},
    {"pool", "the name of the pool that starves", NULL, 0},
    {"backlog", "the tasks or threads that wait for that pool", NULL, 0},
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
    STEP_WAIT,
    STEP_ON,
    STEP_ROLE,
    STEP_HOLDERS,
    STEP_TIMED,
    STEP_WORK,
    STEP_FRAMES,
    STEP_COUNT
};

static const char *const step_names[STEP_COUNT] = {"thread", "state",   "how",   "kind", "address",
                                                   "class",  "literal", "owner", "wait", "on",
                                                   "role",   "holders", "timed", "work", "frames"};

static bool is_text(const struct value *value, const char *text) {
    return value->kind == VALUE_TEXT && strcmp(value->text, text) == 0;
}

static bool is_true(const struct value *value) {
    return value->kind == VALUE_BOOLEAN && value->boolean;
}

/* From the kinds and not from `on`, which a redacted report withholds. */
static const char *need_in_words(const struct value *step) {
    static const char *const words[][2] = {
        {"monitor", "wants the monitor of"},
        {"initialisation", "wants the initialisation of"},
        {"read_lock", "wants the read lock of"},
        {"write_lock", "wants the write lock of"},
        {"connection", "wants a connection from"},
        {"join", "joins"},
        {"future", "waits for the future"},
        {"latch", "waits for the latch"},
        {"semaphore", "waits for the semaphore"},
        {"barrier", "waits at the barrier"},
        {"queue", "waits for the queue"},
        {"carrier", "is ready to run, and wants a carrier from"},
    };
    if (is_text(&step[STEP_HOW], "waiting")) {
        return is_text(&step[STEP_KIND], "monitor") ? "cannot end its wait without the monitor of"
                                                    : "cannot end its wait without the lock";
    }
    for (size_t index = 0; index < COUNT_OF(words); index++) {
        if (is_text(&step[STEP_WAIT], words[index][0])) {
            return words[index][1];
        }
    }
    return "wants the lock";
}

static void page_step_holders(struct page *page, const struct value *step, bool abandoned) {
    const struct value *role = &step[STEP_ROLE];
    if (abandoned && step[STEP_OWNER].kind != VALUE_TEXT) {
        page_print(page, "which a thread held for reading when it ended");
    } else if (abandoned || is_text(role, "owner")) {
        page_print(page, "which ");
        page_thread_name(page, &step[STEP_OWNER]);
        page_print(page, abandoned ? " held when it ended" : " holds");
    } else if (is_text(&step[STEP_WAIT], "join")) {
        page_print(page, "which is ");
        page_thread_name(page, &step[STEP_OWNER]);
    } else {
        page_print(page,
                   is_text(role, "workers") ? "which is left to the queued tasks of a pool " : "");
        page_holders(page, role->text, &step[STEP_HOLDERS]);
    }
    if (is_text(role, "readers") && step[STEP_OWNER].kind == VALUE_TEXT &&
        is_text(&step[STEP_THREAD], step[STEP_OWNER].text)) {
        page_print(page, ": a read lock cannot be upgraded to the write lock");
    }
}

static void page_step(struct page *page, const struct value *step, bool abandoned) {
    page_end_line(page);
    page_style(page, STYLE_HEADING);
    page_thread_name(page, &step[STEP_THREAD]);
    page_style(page, STYLE_PLAIN);
    page_print(page, " %s ", need_in_words(step));
    page_lock_object(page, &step[STEP_ADDRESS], &step[STEP_CLASS], &step[STEP_LITERAL]);
    page_end_line(page);
    page_step_holders(page, step, abandoned);
    if (is_true(&step[STEP_TIMED]) && is_text(&step[STEP_HOW], "blocked")) {
        page_print(page, "; the attempt has a time limit");
    }
    page_end_line(page);
    if (step[STEP_WORK].kind == VALUE_TEXT) {
        page_print(page, "while working on %s", step[STEP_WORK].text);
        page_end_line(page);
    }
    page_frames(page, &step[STEP_FRAMES]);
}

static void page_heading(struct page *page, const struct record *record) {
    static const char *const headings[] = {
        [HANG_CYCLE] = "Deadlock of",
        [HANG_ABANDONED] = "Abandoned lock, wanted by",
        [HANG_STARVATION] = "Pool starvation of",
        [HANG_PINNED] = "Every carrier is pinned, in a deadlock of",
    };
    const struct value *names = record_value(record, "threads");
    const struct value *backlog = record_value(record, "backlog");
    page_style(page, STYLE_ALARM);
    for (enum hang_kind kind = 0; kind < COUNT_OF(headings); kind++) {
        if (is_text(record_value(record, "kind"), hang_kind_name(kind))) {
            page_print(page, "%s %zu thread%s: ", headings[kind], names->count,
                       names->count == 1 ? "" : "s");
        }
    }
    page_thread_names(page, names);
    page_end_line(page);
    if (backlog->kind == VALUE_NUMBER) {
        const char *pool = record_text(record, "pool");
        page_print(page, "The pool%s%s has a backlog of ", pool != NULL ? " " : "",
                   pool != NULL ? pool : "");
        page_value(page, backlog);
        page_print(page, ".");
        page_end_line(page);
    }
    if (is_true(record_value(record, "can_end"))) {
        page_print(page, "A wait has a time limit%s, so this deadlock can end by itself.",
                   backlog->kind == VALUE_NUMBER ? ", or the pool can still grow" : "");
        page_end_line(page);
    }
}

static void page_deadlock(struct page *page, const struct record *record, void *state) {
    size_t *count = state;
    const struct value *kind = record_value(record, "kind");
    const struct value *steps = record_value(record, "steps");
    const struct value *behind = record_value(record, "behind");
    const size_t shown = is_text(kind, "cycle") ? steps->count : smaller(steps->count, STEPS_SHOWN);
    if (++*count > 1) {
        page_end_line(page);
    }
    page_heading(page, record);
    for (size_t index = 0; index < shown; index++) {
        page_step(page, steps->items[index].items, is_text(kind, "abandoned"));
    }
    if (shown < steps->count) {
        page_end_line(page);
        page_print(page, "And %zu more: !deadlock | !waits", steps->count - shown);
        page_end_line(page);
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

static struct value step_value(struct call *call, struct arena *arena, const struct hang_step *step,
                               const struct stack *stack) {
    const struct wait *wait = step->wait;
    const bool retakes = step->holders == wait->retake_from;
    const struct lock *lock = retakes || !wait->must_retake ? wait->lock : NULL;
    const uint64_t object = retakes ? wait->lock->object : wait->object;
    struct thread_list holders = step->holders->threads;
    holders.count = smaller(holders.count, HOLDERS_KEPT);
    const struct value items[STEP_COUNT] = {
        text_value(wait->thread->name),
        text_value(wait->thread->state),
        text_value(retakes ? "waiting" : "blocked"),
        text_value(lock != NULL && lock->object == object ? lock_kind_name(lock)
                                                          : wait_kind_name(wait->kind)),
        pointer_value(object),
        text_value(retakes ? lock_class_name(call->vm, wait->lock) : wait->class_name),
        class_literal_value(call->vm, arena, object),
        text_value(step->holder != NULL ? step->holder->name : NULL),
        text_value(wait_kind_name(wait->kind)),
        text_value(wait->on),
        text_value(holder_role_name(step->holders->role)),
        thread_names_value(arena, &holders),
        time_limit_value(wait->limit),
        work_value(arena, wait),
        telling_frames_value(arena, wait->thread, stack, first_telling_frame(stack),
                             DEADLOCK_FRAMES),
    };
    return map_value(step_names, arena_copy(arena, items, sizeof(items)), STEP_COUNT);
}

static struct error *emit_deadlock(struct call *call, const struct hang *hang) {
    const size_t count = hang->steps.count;
    const struct pool *pool = hang->pool;
    struct arena arena = {0};
    struct stack *stacks = arena_allocate(&arena, count, sizeof(*stacks));
    struct value *names = arena_allocate(&arena, count, sizeof(*names));
    struct value *steps = arena_allocate(&arena, count, sizeof(*steps));
    struct error *error = NULL;
    for (size_t index = 0; index < count && error == NULL; index++) {
        const struct hang_step *step = &hang->steps.items[index];
        const struct java_thread *thread = step->wait->thread;
        error = notes_absorb(call->notes,
                             target_stack(call->target, thread, call->notes, &stacks[index]),
                             "a thread's frames are missing");
        names[index] = text_value(thread->name);
        steps[index] = step_value(call, &arena, step, &stacks[index]);
    }
    const struct value values[] = {
        text_value(hang_kind_name(hang->kind)),
        list_value(names, count),
        list_value(steps, count),
        thread_names_value(&arena, &hang->behind),
        boolean_value(hang->can_end),
        text_value(pool == NULL         ? NULL
                   : pool->name != NULL ? pool->name
                                        : pool->library),
        pool != NULL && pool->backlog != COUNT_UNKNOWN ? number_value(pool->backlog)
                                                       : unknown_value(),
    };
    error = error != NULL ? error : call_emit(call, &deadlock_schema, values);
    for (size_t index = 0; index < count; index++) {
        stack_free(&stacks[index]);
    }
    arena_free(&arena);
    return error;
}

static void page_no_deadlock(struct page *page, const struct record *record, void *state) {
    (void)state;
    page_print(page, "No deadlock was found among ");
    page_value(page, record_value(record, "threads"));
    page_print(page, " threads. One dump cannot show a livelock or an endless loop.");
    page_end_line(page);
    page_print(page, "!waits says what each thread waits for.");
    page_end_line(page);
}

/* For a person, silence would be a poor answer. Scripts count records, and so never get this one.
 */
static const struct column no_deadlock_columns[] = {{"threads", "how many were searched", NULL, 0}};
static const struct text_layout no_deadlock_layout = {0, page_no_deadlock, NULL};
static const struct schema no_deadlock_schema =
    SCHEMA("no_deadlock", no_deadlock_columns, &no_deadlock_layout);

static void page_safepoint(struct page *page, const struct record *record, void *state) {
    (void)state;
    const char *operation = record_text(record, "operation");
    page_style(page, STYLE_ALARM);
    page_print(page, "The VM was stopping its threads for %s, and was still waiting for ",
               operation != NULL ? operation : "an operation that is not known");
    page_thread_names(page, record_value(record, "threads"));
    page_print(page, ".");
    page_end_line(page);
    page_print(page, "Reaching a safepoint takes an instant. If the VM hung, this is why: see "
                     "!deadlock | !stack.");
    page_end_line(page);
}

static const struct column safepoint_columns[] = {
    {"operation", "the VM operation for which the VM was stopping its threads", NULL, 0},
    {"threads", "the names of those that had not yet stopped", NULL, 0},
    {"behind", "the names of those that had", NULL, 0},
};
static const struct text_layout safepoint_layout = {0, page_safepoint, NULL};
static const struct schema safepoint_schema =
    SCHEMA("safepoint", safepoint_columns, &safepoint_layout);

static struct error *run_deadlock(struct call *call) {
    const struct waits *waits = NULL;
    const struct hang_list *hangs = NULL;
    TRY(target_waits(call->target, call->notes, &waits));
    TRY(target_hangs(call->target, call->notes, &hangs));
    if (hangs->count == 0) {
        note_unjudged_waits(waits, call->notes);
    }
    for (size_t index = 0; index < hangs->count; index++) {
        TRY(emit_deadlock(call, hangs->items[index]));
    }
    if (waits->safepoint != NULL) {
        const struct value values[] = {text_value(waits->safepoint->operation),
                                       thread_names_value(call->arena, &waits->safepoint->late),
                                       thread_names_value(call->arena, &waits->safepoint->stopped)};
        return call_emit(call, &safepoint_schema, values);
    }
    const struct value values[] = {count_value(waits->list.count)};
    return hangs->count > 0 || call_audience(call) != AUDIENCE_PERSON
               ? NULL
               : call_emit(call, &no_deadlock_schema, values);
}

COMMAND(deadlock, .name = "deadlock", .aliases = "deadlock", .group = GROUP_THREADS,
        .arguments = "", .summary = "Find deadlocks and other waits that can never end",
        .details = "Cycles through monitors, java.util.concurrent locks, read locks, static "
                   "initialisers, joins and futures; locks whose owner has ended; pools whose "
                   "workers all wait for their own queue; and carriers that are all pinned. A "
                   "thread in Object.wait or Condition.await counts as needing its lock, since it "
                   "cannot return without it. It also names the threads that were late for a "
                   "safepoint.",
        .example = "!deadlock", .needs = NEEDS_VM,
        .yields = YIELDS(&deadlock_schema, &safepoint_schema), .run = run_deadlock);
