/* HTTP sessions that take much of the heap. Unlike a cache they grow with the number of visitors,
 * so they are a fault before the heap is full. */
#include "ddr/analysis/findings/examination.h"
#include "ddr/analysis/objects/collections.h"
#include "ddr/analysis/retention/path_search.h"
#include "ddr/analysis/retention/root_path.h"

#define SESSION_CLASSES                                                                            \
    "org.apache.catalina.session.StandardSession|org.eclipse.jetty.*.SessionData"
#define ATTRIBUTES_PATH "attributes|_attributes"

enum {
    LEAST_MEBIBYTES = 4,
    LEAST_PERCENT = 25, /* of the reachable heap */
    /* A session with a login and a basket has one or two kilobytes. */
    BLOATED_BYTES = 16 * 1024,
    CROWDED_PERCENT = 33, /* of the heap's limit */
};

struct attribute_search {
    const struct examination *examination;
    uint64_t name;
    uint32_t value;
    uint64_t bytes;
};

static struct error *weigh_attribute(void *context, const struct collection_item *item) {
    struct attribute_search *search = context;
    const struct examination *examination = search->examination;
    const uint32_t node = object_graph_node(examination->heap->graph, item->value.bits);
    if (node != GRAPH_NO_NODE && examination->tree->retained[node] > search->bytes) {
        *search = (struct attribute_search){examination, item->key.bits, node,
                                            examination->tree->retained[node]};
    }
    return NULL;
}

static struct error *explain_attribute(struct examination *examination, struct finding *finding,
                                       uint32_t session) {
    struct traced_heap *heap = examination->heap;
    const struct probe probe = {heap->vm, heap->notes};
    struct attribute_search search = {.examination = examination};
    struct java_object attributes;
    if (!probe_object(&probe, probe_reference(&probe, finding->object, ATTRIBUTES_PATH),
                      &attributes)) {
        return NULL;
    }
    TRY(collection_each_item(heap->vm, &attributes, weigh_attribute, &search));
    const char *name = probe_text(&probe, search.name, "{}", examination->arena);
    if (name != NULL) {
        struct text type = {0};
        class_append_name(node_class(heap, search.value), &type);
        explain(examination, finding, "In the largest, the attribute \"%s\", a %s, has %s of %s.",
                name, keep_text(examination, &type), size_words(examination, search.bytes),
                size_words(examination, examination->tree->retained[session]));
        suggest(examination, finding, "!print " ADDRESS_FORMAT, node_address(heap, search.value));
    }
    return NULL;
}

static struct error *add_sessions(struct examination *examination, struct total sessions,
                                  uint32_t largest) {
    struct traced_heap *heap = examination->heap;
    struct finding *finding = add_finding(
        examination, CAUSE_SESSIONS, "Session bloat: %s hold%s %s, %.0f%% of the reachable heap.",
        count_words(examination, sessions.objects, "HTTP session"),
        sessions.objects == 1 ? "s" : "", size_words(examination, sessions.bytes),
        percent_of(sessions.bytes, examination->tree->retained[GRAPH_ROOT]));
    finding->object = node_address(heap, largest);
    finding->bytes = sessions.bytes;
    cite(examination, finding, "Each %s has %s on average.", node_class(heap, largest)->name,
         size_words(examination, sessions.bytes / sessions.objects));
    if (examination->heap_limit > examination->strong_bytes) {
        cite(examination, finding, "The heap's limit of %s leaves room for %s.",
             size_words(examination, examination->heap_limit),
             count_words(examination,
                         (examination->heap_limit - examination->strong_bytes) /
                             (sessions.bytes / sessions.objects),
                         "more such session"));
    }
    suggest(examination, finding, "!dominators " ADDRESS_FORMAT, finding->object);
    TRY(explain_attribute(examination, finding, largest));
    suggest(examination, finding, "!leaks");
    const uint32_t *previous = NULL;
    struct text path = {0};
    TRY(best_path(heap, PATHS_LASTING, largest, &previous));
    struct error *error = path_append_text(heap, previous, largest, &path);
    finding->path = keep_text(examination, &path);
    return error;
}

struct error *examine_sessions(struct examination *examination) {
    struct traced_heap *heap = examination->heap;
    const uint64_t *retained = examination->tree->retained;
    bool *is_session = arena_allocate(&heap->arena, heap->classes->count, sizeof(*is_session));
    bool has_any = false;
    for (size_t index = 0; index < heap->classes->count; index++) {
        has_any |= is_session[index] = class_fits(heap->classes->items[index], SESSION_CLASSES);
    }
    if (!has_any) {
        return NULL;
    }
    struct total sessions = {0};
    uint32_t largest = GRAPH_NO_NODE;
    FOR_EACH_NODE(node, heap, examination->strong) {
        if (node != GRAPH_ROOT && is_session[node_class(heap, node)->index]) {
            sessions.bytes += retained[node];
            largest =
                sessions.objects++ == 0 || retained[node] > retained[largest] ? node : largest;
        }
    }
    const bool are_many = examination->heap_limit > 0 &&
                          percent_of(sessions.bytes, examination->heap_limit) >= CROWDED_PERCENT;
    return sessions.objects > 0 && sessions.bytes >= MEBIBYTES(LEAST_MEBIBYTES) &&
                   percent_of(sessions.bytes, retained[GRAPH_ROOT]) >= LEAST_PERCENT &&
                   (are_many || sessions.bytes / sessions.objects >= BLOATED_BYTES)
               ? add_sessions(examination, sessions, largest)
               : NULL;
}
