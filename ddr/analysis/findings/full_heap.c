/* What fills the heap, where that has become a problem. One dump cannot tell a leak from a cache,
 * so the largest holder of a heap with room to spare is no finding. */
#include "ddr/analysis/findings/examination.h"
#include "ddr/analysis/retention/leaks.h"
#include "ddr/model/lookup.h"

enum {
    /* After an OutOfMemoryError: a growing table needs its old and its new array at once, and
     * with less than this, one huge request is to blame. */
    STRAINED_PERCENT = 30,
    /* Of the reachable heap, for a holder after the first. */
    LESSER_HOLDER_PERCENT = 20,
    LONG_FINALIZER_QUEUE = 1000,
};

static const struct wait *finalizer_wait(const struct examination *examination) {
    const struct waits *waits = examination->waits;
    for (size_t index = 0; waits != NULL && index < waits->list.count; index++) {
        const char *name = waits->list.items[index]->thread->name;
        if (name != NULL && strcmp(name, "Finalizer") == 0) {
            return waits->list.items[index];
        }
    }
    return NULL;
}

/* A collection fills the queue at once, so a long one counts only if its thread is held up. */
struct error *examine_finalizers(struct examination *examination) {
    const struct wait *wait = finalizer_wait(examination);
    struct java_value length = {0};
    if (wait == NULL || wait->is_idle || wait->place == NULL ||
        (wait->kind >= WAIT_RUNNING && wait->kind != WAIT_SLEEP)) {
        return NULL;
    }
    TRY(lookup_value(examination->heap->vm, "java.lang.ref.Finalizer.queue.queueLength",
                     examination->notes, &length));
    if (length.bits >= LONG_FINALIZER_QUEUE) {
        struct finding *finding =
            add_finding(examination, CAUSE_FINALIZERS,
                        "The finalizer thread is held up, with %s queued for finalize().",
                        count_words(examination, length.bits, "object"));
        explain(examination, finding, "It waits at %s.", wait->place);
        cite_wait(examination, finding, wait);
        suggest_stack(examination, finding, wait->thread);
        suggest(examination, finding, "!leaks");
    }
    return NULL;
}

static const char *fullness_words(struct examination *examination) {
    const char *live = size_words(examination, examination->strong_bytes);
    return examination->heap_limit == 0
               ? arena_format(examination->arena, "live objects take %s", live)
               : arena_format(examination->arena, "live objects take %s, %.0f%% of its limit of %s",
                              live, percent_of(examination->strong_bytes, examination->heap_limit),
                              size_words(examination, examination->heap_limit));
}

static const char *strain_sentence(struct examination *examination) {
    return arena_format(examination->arena, "%s %s.",
                        examination->ran_out_of_heap ? "In the heap, at an OutOfMemoryError,"
                                                     : "The heap is nearly full:",
                        fullness_words(examination));
}

/* The finding of a known cause that has at least half of the heap, or null. */
static struct finding *known_cause(const struct examination *examination) {
    for (size_t index = 0; index < examination->findings->list.count; index++) {
        struct finding *finding = examination->findings->list.items[index];
        if ((finding->cause == CAUSE_LOADER_LEAK || finding->cause == CAUSE_SESSIONS) &&
            finding->bytes >= examination->strong_bytes / 2) {
            return finding;
        }
    }
    return NULL;
}

static struct error *explain_suspect(struct examination *examination, struct finding *finding,
                                     const struct suspect *suspect) {
    struct diagnosis diagnosis;
    TRY(diagnose_suspect(examination->heap, suspect, &diagnosis));
    if (finding->object != 0) {
        cite(examination, finding, "%s", diagnosis.summary);
        return NULL;
    }
    explain(examination, finding, "%s", diagnosis.summary);
    finding->path = arena_string(examination->arena, diagnosis.path);
    finding->object = node_address(examination->heap, suspect->node);
    suggest(examination, finding, "!dominators " ADDRESS_FORMAT, finding->object);
    return NULL;
}

static struct error *add_full_heap(struct examination *examination) {
    struct suspect suspects[MOST_SUSPECTS];
    size_t count = 0;
    struct finding *finding =
        add_finding(examination, CAUSE_FULL_HEAP, "%s", strain_sentence(examination));
    finding->bytes = examination->strong_bytes;
    suggest(examination, finding, "!leaks");
    TRY(find_suspects(examination->heap, suspects, &count));
    for (size_t index = 0; index < count; index++) {
        if (index == 0 || percent_of(suspects[index].retained, examination->strong_bytes) >=
                              LESSER_HOLDER_PERCENT) {
            TRY(explain_suspect(examination, finding, &suspects[index]));
        }
    }
    if (count == 0) {
        explain(examination, finding, "No one holder stands out, so it may just be too small.");
    }
    cite(examination, finding,
         "Live objects are those that even the clearing of soft references would leave. With "
         "garbage, the heap has %s.",
         size_words(examination, object_graph_bytes(examination->heap->graph)));
    suggest(examination, finding, "!histo --live");
    return NULL;
}

/* With no limit to judge it by, the reader has to. */
static struct error *mention_largest_holder(struct examination *examination) {
    struct suspect suspects[MOST_SUSPECTS];
    struct diagnosis diagnosis;
    size_t count = 0;
    TRY(find_suspects(examination->heap, suspects, &count));
    if (count > 0) {
        TRY(diagnose_suspect(examination->heap, suspects, &diagnosis));
        add_sound(examination, "If the heap was full, this is why. %s", diagnosis.summary);
    }
    return vm_lacks(examination->heap->vm, "heap limit");
}

struct error *examine_fullness(struct examination *examination) {
    const bool is_strained = examination->ran_out_of_heap || examination->is_thrashing;
    const bool is_full = examination->heap_limit == 0
                             ? is_strained
                             : percent_of(examination->strong_bytes, examination->heap_limit) >=
                                   (is_strained ? STRAINED_PERCENT : FULL_PERCENT);
    struct finding *known = known_cause(examination);
    if (is_full && known != NULL) {
        explain(examination, known, "%s", strain_sentence(examination));
        return NULL;
    }
    if (is_full) {
        return add_full_heap(examination);
    }
    add_sound(examination,
              "In the heap, %s. !leaks shows the largest holders, and !diagnose --diff "
              "EARLIER whether they grow.",
              fullness_words(examination));
    return examination->heap_limit == 0 ? mention_largest_holder(examination) : NULL;
}
