/* !monitors. */
#include "ddr/analysis/threads/locks.h"
#include "cli/query/command.h"
#include "cli/render/waits.h"

enum {
    LOCKS_SHOWN = 100
};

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
        class_literal_value(call->vm, &arena, lock->object),
        text_value(lock_kind_name(lock)),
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

COMMAND(monitors, .name = "monitors", .aliases = "info lock", .group = GROUP_THREADS,
        .arguments = "",
        .options = OPTIONS({"--contended", NULL, "only the locks that block a thread"}),
        .summary = "List the locks that are held or wanted, with their threads",
        .details = "Both the monitors of synchronized and java.util.concurrent's locks, those that "
                   "block most threads first. A read lock or a semaphore records no owner; !waits "
                   "finds the readers.",
        .example = "!monitors --contended", .needs = NEEDS_VM, .yields = YIELDS(&monitor_schema),
        .records_shown = LOCKS_SHOWN, .run = run_monitors);
