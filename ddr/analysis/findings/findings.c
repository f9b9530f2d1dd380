/* Runs the parts of the examination, and ranks what they find. */
#include "ddr/analysis/findings/examination.h"
#include "ddr/analysis/graph/reach.h"

static const struct {
    const char *name;
    const char *kind;
    bool takes_memory;
} causes[CAUSE_COUNT] = {
    [CAUSE_CRASH] = {"crash", "crash", false},
    [CAUSE_CORRUPTION] = {"corruption", "damage", false},
    [CAUSE_OUT_OF_MEMORY] = {"out_of_memory", "crash", false},
    [CAUSE_DEADLOCK] = {"deadlock", "hang", false},
    [CAUSE_STARVATION] = {"starvation", "hang", false},
    [CAUSE_SAFEPOINT] = {"safepoint", "hang", false},
    [CAUSE_EXHAUSTED_POOL] = {"exhausted_pool", "hang", false},
    [CAUSE_BLOCKED_LOCK] = {"blocked_lock", "hang", false},
    [CAUSE_BUSY_WORKERS] = {"busy_workers", "hang", false},
    [CAUSE_FINALIZERS] = {"finalizers", "heap", true},
    [CAUSE_LOADER_LEAK] = {"loader_leak", "heap", true},
    [CAUSE_SESSIONS] = {"sessions", "heap", true},
    [CAUSE_FULL_HEAP] = {"full_heap", "heap", true},
    [CAUSE_NATIVE_LEAK] = {"native_leak", "native_memory", true},
    [CAUSE_HEAP_GROWTH] = {"heap_growth", "heap", true},
    [CAUSE_NATIVE_GROWTH] = {"native_growth", "native_memory", true},
    [CAUSE_THRASHING] = {"thrashing", "gc", false},
    [CAUSE_EARLIER_OUT_OF_MEMORY] = {"earlier_out_of_memory", "heap", false},
    [CAUSE_FOOTPRINT] = {"footprint", "native_memory", false},
    [CAUSE_CUT_OFF] = {"cut_off", "damage", false},
};

const char *cause_name(enum cause cause) {
    return causes[cause].name;
}

const char *cause_kind(enum cause cause) {
    return causes[cause].kind;
}

static struct error *trace_heap(struct examination *examination, struct traced_heap *heap) {
    struct target *target = examination->target;
    TRY(traced_heap_open(target, examination->notes, heap));
    TRY(traced_heap_dominators(heap, &examination->tree));
    TRY(target_nodes_alive(target, LIVENESS_STRONG, examination->notes, &examination->strong));
    FOR_EACH_NODE(node, heap, examination->strong) {
        examination->strong_bytes += node != GRAPH_ROOT ? node_bytes(heap, node) : 0;
    }
    examination->heap_limit = heap_limit_of(heap->vm);
    examination->heap = heap;
    return NULL;
}

static struct error *examine_memory(struct examination *examination, struct traced_heap *heap) {
    static const struct {
        struct error *(*examine)(struct examination *examination);
        const char *subject;
    } parts[] = {
        {examine_heap_damage, "damage to the heap"},
        {examine_loaders, "class loaders"},
        {examine_sessions, "HTTP sessions"},
        {examine_finalizers, "the finalizer's queue"},
        {examine_fullness, "how full the heap is"},
        {examine_thrown_errors, "errors that were thrown"},
    };
    TRY(carry_on(examination, trace_heap(examination, heap), "the heap"));
    for (size_t index = 0; examination->heap != NULL && index < COUNT_OF(parts); index++) {
        TRY(carry_on(examination, parts[index].examine(examination), parts[index].subject));
    }
    TRY(carry_on(examination, examine_blocks(examination), "native memory"));
    TRY(carry_on(examination, examine_malloc_damage(examination), "damage to malloc's heap"));
    return carry_on(examination, examine_footprint(examination), "the process's memory");
}

/* Among findings about memory, size goes before the order of causes. */
static bool goes_before(const struct examination *examination, const struct finding *first,
                        const struct finding *second) {
    const bool first_takes = causes[first->cause].takes_memory;
    const bool second_takes = causes[second->cause].takes_memory;
    if (first_takes && second_takes && first->bytes > 0 && second->bytes > 0) {
        const bool first_in_heap = strcmp(cause_kind(first->cause), "heap") == 0;
        const bool second_in_heap = strcmp(cause_kind(second->cause), "heap") == 0;
        return examination->ran_out_of_heap && first_in_heap != second_in_heap
                   ? first_in_heap
                   : first->bytes > second->bytes;
    }
    return examination->ran_out_of_memory && first_takes != second_takes
               ? first_takes
               : first->cause < second->cause;
}

/* An insertion sort, since each part's own order has to stay. */
static void rank(struct examination *examination) {
    struct finding **list = examination->findings->list.items;
    for (size_t sorted = 1; sorted < examination->findings->list.count; sorted++) {
        struct finding *finding = list[sorted];
        size_t place = sorted;
        for (; place > 0 && goes_before(examination, finding, list[place - 1]); place--) {
            list[place] = list[place - 1];
        }
        list[place] = finding;
    }
}

static struct error *examine(struct examination *examination,
                             const struct findings_request *request) {
    /* First, so that the earlier dump's graph has gone before this one's is built. */
    TRY(request->earlier != NULL ? examine_growth(examination, request->earlier) : NULL);
    struct vm *vm = NULL;
    const struct class_list *classes = NULL;
    struct error *error = target_vm(examination->target, &vm);
    error = error != NULL ? error : vm_classes(vm, examination->notes, &classes);
    TRY(carry_on(examination, error, "threads, heap and collections"));
    if (classes != NULL) {
        TRY(carry_on(examination,
                     target_waits(examination->target, examination->notes, &examination->waits),
                     "the threads"));
    }
    TRY(carry_on(examination, examine_death(examination), "why the dump was written"));
    TRY(carry_on(examination, examine_file(examination), "the dump's own state"));
    if (classes == NULL) {
        return NULL;
    }
    if (examination->waits != NULL) {
        TRY(carry_on(examination, examine_threads(examination), "the threads"));
    }
    TRY(carry_on(examination, examine_collections(examination), "garbage collections"));
    if (request->is_quick) {
        examination->findings->has_blind_spots = true;
        notes_warn(examination->notes,
                   "not examined: the heap and native memory. !diagnose looks at those too");
        return NULL;
    }
    struct traced_heap heap = {0};
    error = examine_memory(examination, &heap);
    traced_heap_close(&heap);
    examination->heap = NULL;
    return error;
}

struct error *target_findings(struct target *target, const struct findings_request *request,
                              struct notes *notes, struct findings *findings) {
    struct examination examination = {
        .target = target, .notes = notes, .findings = findings, .arena = &findings->arena};
    TRY(examine(&examination, request));
    rank(&examination);
    return NULL;
}

void findings_free(struct findings *findings) {
    for (size_t index = 0; index < findings->list.count; index++) {
        VECTOR_FREE(&findings->list.items[index]->evidence);
        VECTOR_FREE(&findings->list.items[index]->next);
    }
    VECTOR_FREE(&findings->list);
    VECTOR_FREE(&findings->sound);
    arena_free(&findings->arena);
}
