/* !waits and !pools. */
#include "cli/render/waits.h"
#include "cli/commands/threads/each_stack.h"
#include "core/base/address_map.h"

enum {
    WAITS_SHOWN = 300,
    KIND_COLUMN = 32,
    WORDS_COLUMN = 45,
};

static const struct column wait_columns[] = {
    {"thread", "the thread's name", NULL, 0},
    {"kind",
     "monitor, lock, read_lock, write_lock, join, future, latch, queue, connection, socket, file, "
     "safepoint, running and others",
     NULL, 0},
    {"on", "what it waits for, in words", NULL, 0},
    {"object", "the lock, future, socket or other object that it waits on", "!object",
     COLUMN_OBJECT},
    {"class", "that object's class", NULL, 0},
    {"holders", "the names of the threads that can end the wait; unknown if nothing records them",
     NULL, 0},
    {"role", "what those are: owner, readers, ahead, runner, late, workers, carried or borrowers",
     NULL, 0},
    {"abandoned", "whether a thread has ended while holding the lock", NULL, 0},
    {"timed", "whether the wait has a time limit", NULL, 0},
    {"idle", "whether it only waits for work", NULL, 0},
    {"waiters", "how many other threads wait for this one", NULL, 0},
    {"work", "the next three together", NULL, 0},
    {"request", "the HTTP request that it serves", NULL, 0},
    {"sql", "the statement that it executes", NULL, 0},
    {"url", "the HTTP request that it makes", NULL, 0},
    {"place", "its innermost frame outside the JDK, the pools and the JDBC drivers", NULL, 0},
    {"pool", "the name of the pool of which it is a worker", NULL, 0},
    {"state", "the thread's state", NULL, 0},
    {"tid", "its id in the operating system", NULL, 0},
    {"id", "Thread.threadId()", NULL, 0},
};

static bool is_true(const struct record *record, const char *name) {
    const struct value *value = record_value(record, name);
    return value->kind == VALUE_BOOLEAN && value->boolean;
}

static void page_particulars(struct page *page, const struct record *record) {
    const char *kind = record_text(record, "kind");
    const char *role = record_text(record, "role");
    const struct value *object = record_value(record, "object");
    const int64_t waiters = record_value(record, "waiters")->number;
    if (role != NULL && strcmp(kind, "join") != 0) {
        page_print(page, ", ");
        page_holders(page, role, record_value(record, "holders"));
    }
    page_print(page, is_true(record, "abandoned") ? "; a holder has ended" : "");
    if (is_true(record, "timed") && strcmp(kind, "sleep") != 0) {
        page_print(page, "; can time out");
    } else if (record_value(record, "timed")->kind == VALUE_BOOLEAN &&
               strcmp(kind, "socket") == 0) {
        page_print(page, "; no timeout");
    }
    if (waiters > 0) {
        page_style(page, STYLE_ALARM);
        page_print(page, "; holds up %" PRId64 " thread%s", waiters, waiters == 1 ? "" : "s");
    }
    page_style(page, STYLE_FAINT);
    if (record_text(record, "place") != NULL && strcmp(kind, "running") != 0) {
        page_print(page, "  at %s", record_text(record, "place"));
    }
    if (object->kind == VALUE_ADDRESS) {
        page_print(page, "  ");
        page_pointer(page, "!object", object->address);
    }
}

static void page_wait(struct page *page, const struct record *record, void *state) {
    (void)state;
    const bool idle = is_true(record, "idle");
    page_style(page, idle ? STYLE_FAINT : STYLE_HEADING);
    page_value(page, record_value(record, "thread"));
    page_style(page, idle ? STYLE_FAINT : STYLE_PLAIN);
    page_pad(page, KIND_COLUMN);
    page_print(page, "%s", idle ? "idle" : record_text(record, "kind"));
    page_pad(page, WORDS_COLUMN);
    page_value(page, record_value(record, "on"));
    if (!idle) {
        page_particulars(page, record);
    }
    page_end_line(page);
    if (record_text(record, "work") != NULL) {
        page_pad(page, WORDS_COLUMN);
        page_print(page, "working on %s", record_text(record, "work"));
        page_end_line(page);
    }
}

static const struct text_layout wait_layout = {0, page_wait, NULL};
static const struct schema wait_schema = SCHEMA("wait", wait_columns, &wait_layout);

static struct error *emit_wait(struct call *call, const struct wait *wait) {
    const struct java_thread *thread = wait->thread;
    const struct holders_of_wait *holders = wait->holders;
    struct arena arena = {0};
    const struct value values[] = {
        text_value(thread->name),
        text_value(wait_kind_name(wait->kind)),
        text_value(wait->on),
        pointer_value(wait->object),
        text_value(wait->class_name),
        holders != NULL ? thread_names_value(&arena, &holders->threads) : unknown_value(),
        text_value(holders != NULL ? holder_role_name(holders->role) : NULL),
        boolean_value(holders != NULL && holders->is_abandoned),
        time_limit_value(wait->limit),
        boolean_value(wait->is_idle),
        count_value(wait->waiters),
        work_value(&arena, wait),
        text_value(wait->request),
        text_value(wait->sql),
        text_value(wait->url),
        text_value(wait->place),
        text_value(wait->pool != NULL ? wait->pool->name : NULL),
        text_value(thread->state),
        thread->tid != 0 ? count_value(thread->tid) : unknown_value(),
        thread->id != 0 ? count_value(thread->id) : unknown_value(),
    };
    struct error *error = call_emit(call, &wait_schema, values);
    arena_free(&arena);
    return error;
}

static const struct column pool_columns[] = {
    {"name", "its own, or what its threads' names have in common", NULL, 0},
    {"of", "threads or connections", NULL, 0},
    {"size", "how many it has", NULL, 0},
    {"limit", "how many it may have; for a ForkJoinPool, its parallelism", NULL, 0},
    {"busy", "how many are in use", NULL, 0},
    {"backlog", "the queued tasks, or the threads that wait for a connection", NULL, 0},
    {"scheduled", "whether the backlog has tasks that are not yet due", NULL, 0},
    {"threads", "the names of its workers, or of the threads that have borrowed from it", NULL, 0},
    {"unheld", "the connections in use that no thread's frames hold: leaked, or kept in a field",
     NULL, 0},
    {"library", "such as JDK, Tomcat, Jetty, DBCP or HikariCP", NULL, 0},
    {"class", "its class", NULL, 0},
    {"address", "the pool", "!object", COLUMN_OBJECT},
};

static void page_count(struct page *page, const struct record *record, const char *before,
                       const char *column, const char *after) {
    const struct value *count = record_value(record, column);
    if (count->kind == VALUE_NUMBER) {
        page_print(page, "%s", before);
        page_value(page, count);
        page_print(page, "%s", after);
    }
}

static void page_pool(struct page *page, const struct record *record, void *state) {
    (void)state;
    const bool of_threads = strcmp(record_text(record, "of"), "threads") == 0;
    const bool scheduled = is_true(record, "scheduled");
    const struct value *backlog = record_value(record, "backlog");
    const struct value *unheld = record_value(record, "unheld");
    const char *name = record_text(record, "name");
    page_style(page, STYLE_HEADING);
    page_print(page, "%s", name != NULL ? name : record_text(record, "library"));
    page_style(page, STYLE_PLAIN);
    page_pad(page, KIND_COLUMN);
    page_print(page, "pool");
    page_pad(page, WORDS_COLUMN);
    page_print(page, "%s: ", record_text(record, "of"));
    page_value(page, record_value(record, "size"));
    page_count(page, record, " (limit ", "limit", ")");
    page_count(page, record, ", busy: ", "busy", "");
    const bool behind = !scheduled && backlog->kind == VALUE_NUMBER && backlog->number > 0;
    page_style(page, behind ? STYLE_ALARM : STYLE_PLAIN);
    page_print(page, ", %s: ",
               scheduled    ? "scheduled tasks"
               : of_threads ? "queued tasks"
                            : "waiting threads");
    page_value(page, backlog);
    page_style(page, STYLE_PLAIN);
    if (unheld->kind == VALUE_NUMBER && unheld->number > 0) {
        page_count(page, record, ", in no thread's frames: ", "unheld", "");
    }
    page_print(page, "  ");
    page_pointer(page, "!object", record_object(record));
    page_end_line(page);
}

static const struct text_layout pool_layout = {0, page_pool, NULL};
static const struct schema pool_schema = SCHEMA("pool", pool_columns, &pool_layout);

static struct value known_count(int64_t count) {
    return count != COUNT_UNKNOWN ? number_value(count) : unknown_value();
}

static struct error *emit_pools(struct call *call, const struct pool_list *pools) {
    for (size_t index = 0; index < pools->count; index++) {
        const struct pool *pool = pools->items[index];
        const struct value values[] = {
            text_value(pool->name),
            text_value(pool->of_connections ? "connections" : "threads"),
            known_count(pool->size),
            known_count(pool->limit),
            known_count(pool->busy),
            known_count(pool->backlog),
            boolean_value(pool->is_scheduled),
            thread_names_value(call->arena, &pool->threads),
            known_count(pool->unheld),
            text_value(pool->library),
            text_value(pool->class_name),
            pointer_value(pool->object),
        };
        TRY(call_emit(call, &pool_schema, values));
    }
    return NULL;
}

static struct error *emit_chosen_waits(struct call *call, const struct wait_list *waits) {
    struct thread_list threads = {0};
    struct address_map chosen = {0};
    struct error *error = call_threads(call, "all", &threads);
    for (size_t index = 0; index < threads.count; index++) {
        address_map_put(&chosen, (uintptr_t)threads.items[index], threads.items[index]);
    }
    for (size_t index = 0; index < waits->count && error == NULL; index++) {
        if (address_map_get(&chosen, (uintptr_t)waits->items[index]->thread) != NULL) {
            error = emit_wait(call, waits->items[index]);
        }
    }
    address_map_free(&chosen);
    VECTOR_FREE(&threads);
    return error;
}

static struct error *run_waits(struct call *call) {
    const struct waits *waits = NULL;
    TRY(target_waits(call->target, call->notes, &waits));
    /* Scripts and pipes get records of one type. */
    if (call_audience(call) == AUDIENCE_PERSON && call->argument_count == 0 &&
        !call_is_piped(call)) {
        TRY(emit_pools(call, &waits->pools));
    }
    return emit_chosen_waits(call, &waits->list);
}

static struct error *run_pools(struct call *call) {
    const struct pool_list *pools = NULL;
    TRY(target_pools(call->target, call->notes, &pools));
    if (pools->count == 0) {
        notes_warn(call->notes, "only the pools of the JDK, Tomcat and Jetty that have a thread "
                                "are found, and those of DBCP, HikariCP and Tomcat JDBC");
    }
    return emit_pools(call, pools);
}

COMMAND(waits, .name = "waits", .group = GROUP_THREADS, .arguments = "[THREAD]",
        .most_arguments = 1,
        .summary = "What each thread waits for, who can end the wait, and what it is working on",
        .details = "A lock, a join, a future, a latch, a queue, a pooled connection, a socket with "
                   "its peer, a file or a safepoint; and the HTTP request or the SQL statement. "
                   "Threads that hold up others come first, and idle ones last. Text begins with "
                   "the pools.",
        .example = "!waits", .needs = NEEDS_VM, .input = INPUT_THREADS,
        .yields = YIELDS(&wait_schema), .records_shown = WAITS_SHOWN, .run = run_waits);

COMMAND(pools, .name = "pools", .group = GROUP_THREADS, .arguments = "",
        .summary = "List the thread pools and connection pools, with size, busy count and backlog",
        .details = "ThreadPoolExecutor, ForkJoinPool and the pools of Tomcat and Jetty, if they "
                   "have a thread; and the connection pools of DBCP, HikariCP and Tomcat JDBC.",
        .example = "!pools", .needs = NEEDS_VM, .yields = YIELDS(&pool_schema),
        .records_shown = WAITS_SHOWN, .run = run_pools);
