/* Memory that something has overwritten, and a core that is not whole. */
#include "ddr/analysis/crash/losses.h"
#include "ddr/analysis/findings/examination.h"
#include "ddr/analysis/native/block_misuse.h"
#include "ddr/analysis/objects/verify.h"

struct citation {
    struct examination *examination;
    struct finding *finding;
};

static bool is_cut_off(const struct target *target) {
    return target->process != NULL && target->process->cut_off_bytes > 0;
}

static struct error *cite_loss(void *context, const char *loss, const char *consequence) {
    const struct citation *citation = context;
    cite(citation->examination, citation->finding, "It lacks %s: %s.", loss, consequence);
    return citation->finding->evidence.count < MOST_ALIKE ? NULL
                                                          : error_create(ERROR_ENOUGH, "a sample");
}

struct error *examine_file(struct examination *examination) {
    if (!is_cut_off(examination->target)) {
        return NULL;
    }
    struct citation citation = {
        examination,
        add_finding(examination, CAUSE_CUT_OFF, "The core is cut off, and lacks its last %s.",
                    size_words(examination, examination->target->process->cut_off_bytes))};
    explain(examination, citation.finding, "Other findings may be missing for that.");
    suggest(examination, citation.finding, "!coreinfo");
    return error_unless_enough(target_each_loss(examination->target, cite_loss, &citation));
}

static struct error *cite_damage(void *context, const struct heap_damage *damage) {
    struct citation *citation = context;
    struct examination *examination = citation->examination;
    if (citation->finding == NULL) {
        citation->finding = add_finding(examination, CAUSE_CORRUPTION, "The Java heap is damaged.");
        explain(examination, citation->finding,
                "Native code or Unsafe has written where it should not, or the file has been "
                "changed since.");
        suggest(examination, citation->finding, "!verify");
    }
    cite(examination, citation->finding, "At " ADDRESS_FORMAT ": %s.", damage->address,
         damage->problem);
    return citation->finding->evidence.count < MOST_ALIKE ? NULL
                                                          : error_create(ERROR_ENOUGH, "a sample");
}

/* The graph was built by reading every object, so a second walk pays only if that met trouble. */
struct error *examine_heap_damage(struct examination *examination) {
    struct citation citation = {examination, NULL};
    if (is_cut_off(examination->target) ||
        (!examination->notes->partial &&
         object_graph_broken_nodes(examination->heap->graph) == NULL)) {
        return NULL;
    }
    return error_unless_enough(
        target_verify(examination->target, cite_damage, &citation, examination->notes));
}

struct error *examine_malloc_damage(struct examination *examination) {
    struct process *process = examination->target->process;
    struct text text = {0};
    if (process != NULL && append_malloc_damage(process, &text)) {
        struct finding *finding =
            add_finding(examination, CAUSE_CORRUPTION, "Native code has damaged malloc's heap.");
        cite(examination, finding, "%s", keep_text(examination, &text));
        suggest(examination, finding, "!verify");
    }
    return NULL;
}
