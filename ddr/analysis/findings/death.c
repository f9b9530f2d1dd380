/* How the VM ended, and what its last seconds show. */
#include <ctype.h>

#include "ddr/analysis/crash/verdict.h"
#include "ddr/analysis/findings/examination.h"
#include "ddr/analysis/history/exceptions.h"
#include "ddr/analysis/history/heap_trend.h"

#define OUT_OF_MEMORY_CLASS "java.lang.OutOfMemoryError"

bool verdict_is_failure(const struct target *target, const struct verdict *verdict) {
    if (strcmp(verdict->kind, "signal") != 0) {
        return strcmp(verdict->kind, "none") != 0;
    }
    /* The kernel sends these for a limit that was passed, or a system call that is forbidden. */
    return (verdict->signal != NULL &&
            pattern_matches("SIGXCPU|SIGXFSZ|SIGSYS", verdict->signal)) ||
           (target->process != NULL && verdict->sender != 0 &&
            verdict->sender == target->process->pid);
}

static const char *as_sentence(struct examination *examination, const char *clause) {
    const size_t length = strlen(clause);
    char *sentence = arena_format(examination->arena, "%s%s", clause,
                                  length > 0 && clause[length - 1] == '.' ? "" : ".");
    if (!string_starts_with(sentence, "abort()")) {
        sentence[0] = (char)toupper((unsigned char)sentence[0]);
    }
    return sentence;
}

static void cite_verdict(struct examination *examination, struct finding *finding,
                         const struct verdict *verdict) {
    explain(examination, finding, "%s", as_sentence(examination, verdict->message));
    if (verdict->thread != NULL) {
        struct text label = {0};
        thread_append_label(&label, verdict->thread);
        cite(examination, finding, "It happened in %s%s.",
             verdict->thread->name != NULL ? "the thread " : "", keep_text(examination, &label));
    }
    const struct wait_list *waits = examination->waits != NULL ? &examination->waits->list : NULL;
    for (size_t index = 0; waits != NULL && index < waits->count; index++) {
        const struct wait *wait = waits->items[index];
        if (verdict->thread != NULL && wait->request != NULL &&
            (wait->thread == verdict->thread || wait->thread == verdict->thread->mounted)) {
            cite(examination, finding, "That thread was working on %s.", wait->request);
        }
    }
    if (verdict->instruction != NULL) {
        cite(examination, finding, "The instruction is %s.", verdict->instruction);
    }
    if (verdict->advice != NULL) {
        cite(examination, finding, "%s", verdict->advice);
    }
}

/* Only a core's message has the error's reason. A heap dump is nearly always for the heap. */
static bool blames_the_heap(const struct verdict *verdict) {
    return !pattern_matches("*Metaspace*|*class space*|*native memory*|*native thread*|*create a "
                            "thread*|*buffer memory*|*exceeds VM limit*",
                            verdict->message);
}

struct error *examine_death(struct examination *examination) {
    struct verdict verdict = {0};
    TRY(target_verdict(examination->target, examination->arena, examination->notes, &verdict));
    if (!verdict_is_failure(examination->target, &verdict)) {
        return NULL;
    }
    examination->has_faulted = !pattern_matches("signal|vm_error", verdict.kind);
    const bool of_memory = strcmp(verdict.kind, "out_of_memory") == 0;
    examination->ran_out_of_memory = of_memory;
    examination->ran_out_of_heap = of_memory && blames_the_heap(&verdict);
    struct finding *finding =
        of_memory ? add_finding(examination, CAUSE_OUT_OF_MEMORY, "The VM ran out of memory.")
                  : add_finding(examination, CAUSE_CRASH, "The process crashed%s%s.",
                                verdict.signal != NULL ? " with " : "",
                                verdict.signal != NULL ? verdict.signal : "");
    cite_verdict(examination, finding, &verdict);
    suggest(examination, finding, "!crash");
    if (verdict.thread != NULL) {
        suggest_stack(examination, finding, verdict.thread);
    }
    if (examination->target->process != NULL) {
        suggest(examination, finding, "%s",
                !of_memory                     ? "!trapframe"
                : examination->ran_out_of_heap ? "!events gc"
                                               : "!memory");
    }
    return NULL;
}

struct error *examine_collections(struct examination *examination) {
    struct gc_pressure pressure;
    TRY(vm_gc_pressure(examination->target->vm, examination->arena, examination->notes, &pressure));
    examination->is_thrashing = pressure.is_thrashing;
    if (!pressure.is_thrashing) {
        add_sound(examination, "%s",
                  pressure.collections == 0
                      ? pressure.summary
                      : arena_format(examination->arena,
                                     "Garbage collections ran for %.0f%% of the last %.1f s.",
                                     100 * pressure.time_share, pressure.seconds));
    } else if (!examination->ran_out_of_heap) {
        struct finding *finding =
            add_finding(examination, CAUSE_THRASHING,
                        "The VM spends its time in garbage collections that free little.");
        cite(examination, finding, "%s", pressure.summary);
        suggest(examination, finding, "!events gc");
        suggest(examination, finding, "!leaks");
    }
    return NULL;
}

static void add_thrown_error(struct examination *examination, const struct exception_group *group) {
    struct finding *finding = add_finding(examination, CAUSE_EARLIER_OUT_OF_MEMORY,
                                          "An OutOfMemoryError was thrown, and the VM ran on.");
    explain(examination, finding, "Its message is \"%s\". The work that it ended may be half done.",
            group->message);
    cite(examination, finding, "The heap has %s like it, thrown at %s.",
         count_words(examination, group->count, "error"), group->trace->frames[0]);
    finding->object = group->address;
    suggest(examination, finding, "!print " ADDRESS_FORMAT, group->address);
    suggest(examination, finding, "!exceptions");
}

/* Some libraries make one in advance, in a static initialiser and often with no message. A heap
 * dump may not tell the method. */
static bool was_thrown(const struct exception_group *group) {
    return !group->is_preallocated && group->message != NULL && group->trace != NULL &&
           group->trace->count > 0 &&
           !pattern_matches("*.<clinit>(*|*.?(*", group->trace->frames[0]);
}

struct error *examine_thrown_errors(struct examination *examination) {
    if (examination->ran_out_of_memory) {
        return NULL;
    }
    struct exception_list groups = {0};
    struct error *error = vm_exceptions_of_class(examination->target->vm, OUT_OF_MEMORY_CLASS,
                                                 examination->arena, examination->notes, &groups);
    for (size_t index = 0; error == NULL && index < groups.count; index++) {
        if (was_thrown(groups.items[index])) {
            add_thrown_error(examination, groups.items[index]);
            break;
        }
    }
    VECTOR_FREE(&groups);
    return error;
}
