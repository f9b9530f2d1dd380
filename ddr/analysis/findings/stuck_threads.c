/* The hangs that can be proved, and a safepoint that is not reached. */
#include "ddr/analysis/findings/examination.h"
#include "ddr/analysis/waits/hangs.h"

/* Reaching a safepoint takes microseconds, or milliseconds on a crowded machine. */
#define LATE_SECONDS 0.5

static void append_work(struct text *text, const struct wait *wait) {
    if (wait->request != NULL) {
        text_format(text, "; working on %s", wait->request);
    }
    if (wait->request != NULL && wait->request_age.seconds >= LATE_SECONDS) {
        text_format(text, " for %s%.1f s", wait->request_age.is_exact ? "" : "at least ",
                    wait->request_age.seconds);
    }
    if (wait->sql != NULL) {
        text_format(text, "; SQL: %s", wait->sql);
    }
    if (wait->url != NULL) {
        text_format(text, "; calling %s", wait->url);
    }
}

void cite_wait(struct examination *examination, struct finding *finding, const struct wait *wait) {
    struct text text = {0};
    thread_append_label(&text, wait->thread);
    if (wait->place != NULL) {
        text_format(&text, " at %s", wait->place);
    }
    if (wait->kind == WAIT_RUNNING || wait->kind == WAIT_NATIVE || wait->on == NULL) {
        text_append(&text, " runs");
    } else {
        text_format(&text, " waits for %s", wait->on);
    }
    append_work(&text, wait);
    cite(examination, finding, "%s", keep_text(examination, &text));
}

void suggest_stack(struct examination *examination, struct finding *finding,
                   const struct java_thread *thread) {
    if (thread->tid != 0) {
        suggest(examination, finding, "!stack %" PRIu32, thread->tid);
    } else if (thread->object != 0) {
        suggest(examination, finding, "!stack " ADDRESS_FORMAT, thread->object);
    }
}

static const struct hang_step *find_upgrade(const struct hang *hang) {
    for (size_t index = 0; index < hang->steps.count; index++) {
        const struct hang_step *step = &hang->steps.items[index];
        const struct thread_list *readers = &step->holders->threads;
        for (size_t reader = 0; step->holders->role == HOLDERS_READERS && reader < readers->count;
             reader++) {
            if (readers->items[reader] == step->wait->thread) {
                return step;
            }
        }
    }
    return NULL;
}

static struct finding *add_starvation(struct examination *examination, const struct hang *hang) {
    const struct pool *pool = hang->pool;
    struct finding *finding =
        add_finding(examination, CAUSE_STARVATION, "Pool starvation: %s.",
                    pool != NULL && pool->of_connections
                        ? "all who have one of a pool's connections wait for another"
                        : "every worker of a pool waits for tasks in its own queue");
    if (pool != NULL) {
        explain(examination, finding, "The pool is %s, with %s.",
                pool->name != NULL ? pool->name : pool->library,
                count_words(examination, hang->steps.count, "stuck thread"));
    }
    return finding;
}

static struct finding *add_headline(struct examination *examination, const struct hang *hang) {
    if (hang->kind == HANG_STARVATION) {
        return add_starvation(examination, hang);
    }
    const char *words = hang->steps.count == 1
                            ? "a thread waits for itself"
                            : arena_format(examination->arena, "%zu threads wait for each other",
                                           hang->steps.count);
    if (hang->kind == HANG_ABANDONED) {
        words = "a lock is abandoned, since its holder ended without unlocking it";
    } else if (hang->kind == HANG_PINNED) {
        words = "every carrier is pinned by a virtual thread that waits for one with no carrier";
    } else if (find_upgrade(hang) != NULL) {
        words = "a thread tries to upgrade its read lock to the write lock, which never succeeds";
    }
    return add_finding(examination, CAUSE_DEADLOCK, "Deadlock: %s.", words);
}

static void add_hang(struct examination *examination, const struct hang *hang) {
    struct finding *finding = add_headline(examination, hang);
    const struct hang_step *upgrade = find_upgrade(hang);
    const struct wait *first = (upgrade != NULL ? upgrade : hang->steps.items)->wait;
    struct text label = {0};
    thread_append_label(&label, first->thread);
    if (first->place != NULL) {
        text_format(&label, " is stuck at %s", first->place);
    } else {
        text_append(&label, " is stuck");
    }
    if (first->request != NULL) {
        text_format(&label, ", in %s", first->request);
    }
    explain(examination, finding, "%s.", keep_text(examination, &label));
    if (hang->behind.count > 0) {
        explain(examination, finding, "It holds up %s.",
                count_words(examination, hang->behind.count, "other thread"));
    }
    if (hang->can_end) {
        explain(examination, finding, "A time limit, or a pool's growth, can still end it.");
    }
    for (size_t index = 0; index < smaller(hang->steps.count, MOST_ALIKE); index++) {
        cite_wait(examination, finding, hang->steps.items[index].wait);
    }
    finding->object = first->object;
    suggest(examination, finding, "!deadlock");
    suggest_stack(examination, finding, first->thread);
}

static void mark_hang(const struct hang *hang, struct address_map *explained) {
    for (size_t index = 0; index < hang->steps.count; index++) {
        address_map_put(explained, (uintptr_t)hang->steps.items[index].wait->thread, hang);
    }
    for (size_t index = 0; index < hang->behind.count; index++) {
        address_map_put(explained, (uintptr_t)hang->behind.items[index], hang);
    }
}

static bool is_late(const struct safepoint *safepoint, const struct java_thread *thread) {
    for (size_t index = 0; index < safepoint->late.count; index++) {
        if (safepoint->late.items[index] == thread) {
            return true;
        }
    }
    return false;
}

/* A thread that crashes is late for every safepoint while its report is written. */
static void judge_safepoint(struct examination *examination) {
    const struct waits *waits = examination->waits;
    const struct safepoint *safepoint = waits->safepoint;
    const struct age age = waits->safepoint_age;
    if (safepoint == NULL || (age.is_exact && age.seconds < LATE_SECONDS) ||
        examination->has_faulted) {
        return;
    }
    struct finding *finding =
        add_finding(examination, CAUSE_SAFEPOINT,
                    "The VM is stopping its threads for %s, and still waits for %s.",
                    safepoint->operation != NULL ? safepoint->operation : "a safepoint",
                    count_words(examination, safepoint->late.count, "thread"));
    if (age.seconds >= LATE_SECONDS) {
        explain(examination, finding, "It asked %.1f s ago.", age.seconds);
    } else {
        explain(examination, finding,
                "The dump does not tell since when: if the VM did not hang, it is chance.");
    }
    for (size_t index = 0; index < waits->list.count; index++) {
        if (is_late(safepoint, waits->list.items[index]->thread) &&
            finding->evidence.count < MOST_ALIKE) {
            cite_wait(examination, finding, waits->list.items[index]);
        }
    }
    suggest(examination, finding, "!deadlock");
    suggest_stack(examination, finding, safepoint->late.items[0]);
}

struct error *examine_threads(struct examination *examination) {
    const struct hang_list *hangs = NULL;

    TRY(target_hangs(examination->target, examination->notes, &hangs));
    struct address_map explained = {0};
    for (size_t index = 0; index < hangs->count; index++) {
        mark_hang(hangs->items[index], &explained);
        if (index < MOST_ALIKE) {
            add_hang(examination, hangs->items[index]);
        }
    }
    if (hangs->count > MOST_ALIKE) {
        notes_warn(examination->notes, "%d of %zu hangs are shown: !deadlock has all", MOST_ALIKE,
                   hangs->count);
    }
    judge_safepoint(examination);
    struct error *error = examine_stalls(examination, &explained);
    address_map_free(&explained);
    if (error == NULL && examination->findings->list.count == 0) {
        add_sound(examination, "Of %s, none is in a deadlock or behind a pool that stands still.",
                  count_words(examination, examination->waits->list.count, "thread"));
        note_unjudged_waits(examination->waits, examination->notes);
    }
    return error;
}
