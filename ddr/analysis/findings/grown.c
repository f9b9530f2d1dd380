/* What has grown since an earlier dump: the evidence that tells a leak from a cache. */
#include "ddr/analysis/findings/examination.h"
#include "ddr/analysis/retention/growth.h"
#include "ddr/analysis/retention/root_path.h"
#include "ddr/model/java_text.h"

enum {
    /* Less than these is a server warming up. */
    LEAST_HEAP_MEBIBYTES = 1,
    LEAST_NATIVE_MEBIBYTES = 4,
    /* Of its own earlier size: a full cache varies a little. */
    LEAST_PERCENT = 5,
};

static const char *holder_words(struct examination *examination,
                                const struct holder_growth *holder) {
    struct text text = {0};
    if (holder->class_name == NULL) {
        return "Blocks that no Java object holds";
    }
    text_append(&text, "What ");
    (holder->class_name[0] == '[' ? java_append_type : text_append)(&text, holder->class_name);
    text_append(&text, " holds");
    return keep_text(examination, &text);
}

/* The two ends of the path. */
static void explain_place(struct examination *examination, struct finding *finding,
                          const char *path) {
    const char *first_arrow = strstr(path, PATH_ARROW);
    const char *last = path;
    for (const char *arrow = first_arrow; arrow != NULL; arrow = strstr(last, PATH_ARROW)) {
        last = arrow + strlen(PATH_ARROW);
    }
    if (first_arrow == NULL) {
        explain(examination, finding, "What holds it is %s.", path);
    } else {
        explain(examination, finding, "That is %s, on a path from %.*s.", last,
                (int)(first_arrow - path), path);
    }
}

static void add_growth(struct examination *examination, const struct holder_growth *holder,
                       enum cause cause) {
    const uint64_t change = holder->after.retained - holder->before.retained;
    struct finding *finding = add_finding(
        examination, cause, "%s%s grew by %s since the earlier dump.",
        holder_words(examination, holder),
        cause == CAUSE_NATIVE_GROWTH && holder->class_name != NULL ? " in native memory" : "",
        size_words(examination, change));
    explain_place(examination, finding, holder->path);
    cite(examination, finding, "It went from %s to %s.",
         size_words(examination, holder->before.retained),
         size_words(examination, holder->after.retained));
    if (holder->before.entries != GROWTH_UNKNOWN && holder->after.entries != GROWTH_UNKNOWN) {
        cite(examination, finding, "It had %s, and now has %s.",
             count_words(examination, holder->before.entries, "item"),
             count_words(examination, holder->after.entries, "item"));
    }
    finding->path = arena_string(examination->arena, holder->path);
    finding->object = holder->address;
    finding->bytes = change;
    if (holder->address != 0) {
        suggest(examination, finding, "!dominators " ADDRESS_FORMAT, holder->address);
    }
    suggest(examination, finding, cause == CAUSE_NATIVE_GROWTH ? "!leaks --native" : "!leaks");
}

static struct error *compare(struct examination *examination, const char *earlier,
                             enum growth_memory memory) {
    const bool of_heap = memory == GROWTH_OF_HEAP;
    const enum cause cause = of_heap ? CAUSE_HEAP_GROWTH : CAUSE_NATIVE_GROWTH;
    const uint64_t least = MEBIBYTES(of_heap ? LEAST_HEAP_MEBIBYTES : LEAST_NATIVE_MEBIBYTES);
    struct growth_list list = {0};
    struct error *error =
        find_growth(examination->target, earlier, memory, examination->notes, &list);
    for (size_t index = 0; error == NULL && index < list.holders.count; index++) {
        const struct holder_growth *holder = &list.holders.items[index];
        const uint64_t change = holder->after.retained - holder->before.retained;
        if (change >= least && percent_of(change, holder->before.retained) >= LEAST_PERCENT &&
            count_findings(examination, cause) < MOST_ALIKE) {
            add_growth(examination, holder, cause);
        }
    }
    if (error == NULL && count_findings(examination, cause) == 0) {
        add_sound(examination, "No holder of %s memory has grown by both %s and %d%%.",
                  of_heap ? "heap" : "native", size_words(examination, least), LEAST_PERCENT);
    }
    growth_list_free(&list);
    return error;
}

struct error *examine_growth(struct examination *examination, const char *earlier) {
    TRY(compare(examination, earlier, GROWTH_OF_HEAP));
    struct error *error = compare(examination, earlier, GROWTH_OF_NATIVE_MEMORY);
    return carry_on(examination, error, "the growth of native memory");
}
