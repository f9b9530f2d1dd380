/* The last collections, from the heap summaries that GCHeapLog (collectedHeap.cpp) keeps before and
 * after each. Every collector has wording of its own:
 *
 *     {Heap after GC invocations=3 (full 1):
 *      PSYoungGen      total 18944K, used 2528K [...
 *       eden space 16384K, 0% used [...
 *      ParOldGen       total 44032K, used 8K [...
 *      Metaspace       used 932K, ...
 */
#include <ctype.h>
#include <strings.h>

#include "ddr/hotspot/flags.h"
#include "ddr/hotspot/history/history.h"

struct summary {
    uint32_t generations;
    uint64_t used;
    uint64_t total; /* 0 where the wording has none */
};

/* "2528K" */
static bool parse_size(const char *word, uint64_t *bytes) {
    static const char units[] = "BKMGT";
    char *end = NULL;
    const uint64_t number = isdigit((unsigned char)*word) ? strtoull(word, &end, 10) : 0;
    const char *unit = end != NULL && *end != '\0' ? strchr(units, *end) : NULL;
    *bytes = unit != NULL ? number << (10 * (unit - units)) : 0;
    return unit != NULL;
}

static bool size_after(const char *line, const char *label, uint64_t *bytes) {
    const char *found = strstr(line, label);
    return found != NULL && parse_size(found + strlen(label), bytes);
}

static bool size_before(const char *line, const char *label, uint64_t *bytes) {
    const char *start = strstr(line, label);
    while (start != NULL && start > line && start[-1] != ' ') {
        start--;
    }
    return start != NULL && parse_size(start, bytes);
}

/* The lines of generations are indented by at most one space, and their parts by more. */
static struct summary parse_summary(const char *text) {
    struct summary summary = {0};
    char *lines = copy_string(text);
    char *rest = lines;
    for (const char *line; (line = strsep(&rest, "\n")) != NULL;) {
        uint64_t bytes = 0;
        if (strstr(line, "Metaspace") != NULL) {
            break;
        }
        if (!string_starts_with(line, "  ") &&
            (size_after(line, " used ", &bytes) || size_before(line, " used", &bytes))) {
            summary.generations++;
            summary.used += bytes;
            summary.total += size_after(line, " total ", &bytes) ? bytes : 0;
        }
    }
    free(lines);
    return summary;
}

static bool has_heading(const char *text, const char *heading) {
    return strncasecmp(text + (*text == '{'), heading, strlen(heading)) == 0;
}

static struct error *build_history(void *owner, void *product, struct notes *notes) {
    struct hotspot *hotspot = owner;
    struct gc_history *history = product;
    const struct event_history *events = NULL;
    TRY(hotspot_events(&hotspot->vm, notes, &events));
    /* JDK 25 cuts a summary after 511 bytes, which could lose the second. */
    const uint32_t generations =
        hotspot->collector == COLLECTOR_SERIAL || hotspot->collector == COLLECTOR_PARALLEL ? 2 : 1;
    uint64_t largest_total = 0;
    for (size_t index = 0; index < events->events.count; index++) {
        const struct vm_event *event = &events->events.items[index];
        if (has_heading(event->text, "Heap before GC")) {
            history->running_since =
                history->running_since > 0 ? history->running_since : event->seconds;
        } else if (has_heading(event->text, "Heap after GC")) {
            const struct summary summary = parse_summary(event->text);
            if (summary.generations < generations) {
                return error_create(
                    ERROR_UNSUPPORTED,
                    "the GC log's summary of the heap is cut short, or not understood");
            }
            const double start =
                history->running_since > 0 ? history->running_since : event->seconds;
            VECTOR_PUSH(&history->cycles, (struct gc_cycle){start, event->seconds, summary.used});
            history->running_since = 0;
            largest_total = larger(largest_total, summary.total);
        }
    }
    if (history->cycles.count == 0 && hotspot->collector == COLLECTOR_SHENANDOAH) {
        return error_create(ERROR_UNSUPPORTED, "Shenandoah has logged no heap sizes");
    }
    /* A survivor space stays empty, so a heap that has grown to its limit holds less than -Xmx. */
    const uint64_t limit = (uint64_t)hotspot_flag(hotspot, "MaxHeapSize", 0);
    history->limit_bytes =
        generations > 1 && largest_total >= limit - limit / 4 ? largest_total : limit;
    history->is_concurrent =
        hotspot->collector == COLLECTOR_Z || hotspot->collector == COLLECTOR_SHENANDOAH;
    return history->limit_bytes != 0 ? NULL : vm_lacks(&hotspot->vm, "heap limit");
}

static void release_history(void *product) {
    VECTOR_FREE(&((struct gc_history *)product)->cycles);
}

struct error *hotspot_collections(struct vm *vm, struct notes *notes,
                                  const struct gc_history **history) {
    static const struct lazy_recipe recipe = {sizeof(struct gc_history), build_history,
                                              release_history};
    return lazy_get(&vm->lazies, &recipe, vm, notes, history);
}
