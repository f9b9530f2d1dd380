/* Memory outside the heap that is lost, or out of proportion. Each threshold lies well above what
 * the buffer pools and the open jars of a healthy server come to. */
#include "ddr/analysis/findings/examination.h"
#include "ddr/analysis/native/footprint.h"
#include "ddr/analysis/native/native_leaks.h"

enum {
    /* Fewer lost blocks than this are more likely tables whose addresses are kept in another form.
     */
    FEWEST_LOST = 8,
    /* So many small objects with memory behind each are no pool, but were never closed. */
    FEWEST_UNCLOSED = 64,
    UNCLOSED_MEBIBYTES = 32,
    WEIGHTY_MEBIBYTES = 64,
    FOOTPRINT_MEBIBYTES = 256,
};

static bool outweighs(const struct native_suspect *suspect, uint64_t bytes) {
    return suspect->bytes >= larger(bytes, MEBIBYTES(WEIGHTY_MEBIBYTES));
}

/* Direct buffers are a pool or a cache as often as a leak, but they have a limit. Reaching it makes
 * the VM collect, which frees those that are garbage. */
static const char *judge_buffers(const struct examination *examination,
                                 const struct native_suspect *suspect) {
    const uint64_t limit = direct_limit_of(examination->heap->vm);
    if (suspect->held == HELD_JAVA && limit > 0 &&
        percent_of(suspect->bytes, limit) >= FULL_PERCENT) {
        return "direct buffers are near their limit, with";
    }
    return examination->heap_limit > 0 && outweighs(suspect, examination->heap_limit + 1)
               ? "direct buffers take more than the whole heap may, with"
               : NULL;
}

/* The words that lead up to its size, or null if it is within reason. */
static const char *judge_suspect(const struct examination *examination,
                                 const struct native_suspect *suspect) {
    const uint64_t live = examination->strong_bytes;
    if (suspect->held == HELD_NOTHING) {
        return suspect->owners >= FEWEST_LOST || outweighs(suspect, 0) ? "native code has lost"
                                                                       : NULL;
    }
    if (suspect->held == HELD_NATIVE) {
        return outweighs(suspect, live) && suspect->blocks >= FEWEST_UNCLOSED ? "native code keeps"
                                                                              : NULL;
    }
    if (suspect->is_mapping) {
        return NULL;
    }
    if (string_starts_with(suspect->class_name, "java.nio.Direct")) {
        return judge_buffers(examination, suspect);
    }
    const bool are_many = suspect->owners >= FEWEST_UNCLOSED &&
                          suspect->bytes >= larger(MEBIBYTES(UNCLOSED_MEBIBYTES), live / 4);
    if (suspect->held == HELD_GARBAGE) {
        return are_many || outweighs(suspect, live)
                   ? "objects that were dropped and not closed hold"
                   : NULL;
    }
    if (are_many) {
        return "objects that are kept and not closed hold";
    }
    return examination->heap_limit > 0 && outweighs(suspect, examination->heap_limit + 1)
               ? "a few objects hold more than the whole heap may, with"
               : NULL;
}

static void add_suspect(struct examination *examination, const struct native_suspect *suspect,
                        const char *words, const struct native_totals *totals) {
    struct finding *finding =
        add_finding(examination, CAUSE_NATIVE_LEAK, "A probable native memory leak: %s %s.", words,
                    size_words(examination, suspect->bytes));
    struct text division = {0};
    native_totals_append(totals, &division);
    explain(examination, finding, "%s", suspect->summary);
    cite(examination, finding, "The Java heap has %s of live objects; %s.",
         size_words(examination, examination->strong_bytes), keep_text(examination, &division));
    finding->path = suspect->path != NULL ? arena_string(examination->arena, suspect->path) : NULL;
    finding->object = suspect->object;
    finding->bytes = suspect->bytes;
    suggest(examination, finding, "!leaks --native");
    suggest(examination, finding, "%s " ADDRESS_FORMAT,
            suspect->object != 0 ? "!object" : "!hexdump",
            suspect->object != 0 ? suspect->object : suspect->example);
    suggest(examination, finding, "!memory");
}

static struct error *judge_suspects(struct examination *examination,
                                    struct native_suspect_list *suspects) {
    const struct native_graph *graph = NULL;
    TRY(find_native_suspects(examination->heap, suspects));
    TRY(target_native_graph(examination->target, examination->notes, &graph));
    for (size_t index = 0;
         index < suspects->count && count_findings(examination, CAUSE_NATIVE_LEAK) < MOST_ALIKE;
         index++) {
        const char *words = judge_suspect(examination, &suspects->items[index]);
        if (words != NULL) {
            add_suspect(examination, &suspects->items[index], words, native_graph_totals(graph));
        }
    }
    if (count_findings(examination, CAUSE_NATIVE_LEAK) > 0) {
        notes_warn(examination->notes, CONSERVATIVE_WARNING);
    } else {
        add_sound(examination, "malloc has %s in use, and no group of blocks is out of proportion.",
                  size_words(examination, native_heap_totals(native_graph_heap(graph)).used_bytes));
    }
    return NULL;
}

struct error *examine_blocks(struct examination *examination) {
    struct process *process = NULL;
    const struct native_heap *blocks = NULL;
    TRY(target_process(examination->target, &process));
    TRY(process_native_heap(process, examination->notes, &blocks));
    TRY(native_heap_require_blocks(blocks));
    if (examination->heap == NULL) {
        return error_create(ERROR_UNSUPPORTED, "its owners are in the Java heap");
    }
    struct native_suspect_list suspects = {0};
    struct error *error = judge_suspects(examination, &suspects);
    VECTOR_FREE(&suspects);
    return error;
}

/* Blocks in use and metaspace have been judged by their owners. */
struct error *examine_footprint(struct examination *examination) {
    static const enum footprint_row_number judged[] = {FOOTPRINT_MALLOC_FREE, FOOTPRINT_UNEXPLAINED,
                                                       FOOTPRINT_CODE_CACHE};
    const struct footprint *footprint = NULL;
    if (examination->target->process == NULL) {
        return NULL;
    }
    TRY(target_footprint(examination->target, examination->notes, &footprint));
    for (size_t index = 0; index < COUNT_OF(judged); index++) {
        const struct footprint_row *row = &footprint->rows[judged[index]];
        const uint64_t least = smaller(MEBIBYTES(FOOTPRINT_MEBIBYTES),
                                       larger(footprint->total.touched / 3, MEBIBYTES(128)));
        if (row->finding != NULL &&
            (judged[index] == FOOTPRINT_CODE_CACHE || row->amount.touched >= least)) {
            struct finding *finding = add_finding(examination, CAUSE_FOOTPRINT, "%s", row->finding);
            finding->bytes = row->amount.touched;
            cite(examination, finding, "%s has %s of the process's %s.", row->owner,
                 size_words(examination, row->amount.touched),
                 size_words(examination, footprint->total.touched));
            suggest(examination, finding, "%s", row->next);
            suggest(examination, finding, "!memory");
        }
    }
    return NULL;
}
