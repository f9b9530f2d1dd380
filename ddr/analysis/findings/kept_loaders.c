/* Class loaders that the program is done with, and that something still holds. */
#include "ddr/analysis/findings/examination.h"
#include "ddr/analysis/native/metaspace.h"
#include "ddr/analysis/objects/webapps.h"
#include "ddr/analysis/retention/holders.h"

enum {
    /* A tool may close a loader and go on using its classes. Several are a habit. */
    FEWEST_CLOSED_LOADERS = 3
};

struct kept_loaders {
    uint64_t *nodes;
    uint64_t count;
    uint64_t classes;

    uint32_t largest;
};

enum {
    KEPT_STOPPED, /* a webapp's */
    KEPT_CLOSED,  /* a URLClassLoader */
    KEPT_MANY,    /* of the class whose loaders fill metaspace */
    KEPT_KINDS
};

struct loader_search {
    struct examination *examination;
    const struct java_class *filling_metaspace; /* or null */
    uint64_t loaders_in_metaspace;
    struct kept_loaders kept[KEPT_KINDS + 1]; /* the last has all others */
};

static size_t kind_of_loader(const struct loader_search *search, uint32_t node) {
    struct traced_heap *heap = search->examination->heap;
    const uint64_t loader = node_address(heap, node);
    struct webapp webapp;
    int64_t is_closed = 0;
    if (webapp_of_loader(heap->vm, loader, &heap->arena, &webapp)) {
        return webapp.is_stopped ? KEPT_STOPPED : KEPT_KINDS;
    }
    probe_number(&(struct probe){heap->vm, heap->notes}, loader, "ucp.closed", &is_closed);
    return is_closed != 0                                        ? KEPT_CLOSED
           : node_class(heap, node) == search->filling_metaspace ? KEPT_MANY
                                                                 : KEPT_KINDS;
}

/* By way of the classes, since a loader that has defined none costs little. */
static void sort_loaders(struct loader_search *search) {
    const struct examination *examination = search->examination;
    const struct traced_heap *heap = examination->heap;
    const uint64_t *retained = examination->tree->retained;
    struct address_map seen = {0};
    for (size_t index = 0; index < heap->classes->count; index++) {
        const uint64_t loader = heap->classes->items[index]->loader;
        const uint32_t node = loader != 0 ? object_graph_node(heap->graph, loader) : GRAPH_NO_NODE;
        if (node == GRAPH_NO_NODE || !bitmap_test(examination->strong, node)) {
            continue;
        }
        struct kept_loaders *kept = address_map_get(&seen, loader);
        if (kept == NULL) {
            kept = &search->kept[kind_of_loader(search, node)];
            address_map_put(&seen, loader, kept);
            bitmap_set(kept->nodes, node);

            if (kept->count++ == 0 || retained[node] > retained[kept->largest]) {
                kept->largest = node;
            }
        }
        kept->classes += heap->classes->items[index]->kind == CLASS_INSTANCE;
    }
    address_map_free(&seen);
}

static void explain_holders(struct examination *examination, struct finding *finding,
                            const struct kept_loaders *kept, const struct holders *holders) {
    struct text names = {0};
    for (size_t index = 0; index < holders->count; index++) {
        text_format(&names, "%s%s", index == 0 ? "" : "; and by ", holders->items[index].name);
    }
    explain(examination, finding, "%s held by %s.", kept->count == 1 ? "It is" : "They are",
            keep_text(examination, &names));
    if (holders->freed > 0) {
        cite(examination, finding, "Clearing %s would free %s.",
             holders->count == 1 ? "that holder" : "those holders",
             count_words(examination, holders->freed, "loader"));
    } else {
        cite(examination, finding, "There are more holders than these.");
    }
    finding->path = arena_string(examination->arena, holders->items[0].path);
}

/* A leak often holds a class or an instance, and then the loader dominates little. */
static struct error *weigh_loaders(struct traced_heap *heap, const struct kept_loaders *kept,
                                   uint64_t *bytes) {
    struct cut cut;
    const struct total *freed = NULL;
    TRY(cut_begin(heap, &cut));
    for (size_t index = 0; index < heap->classes->count; index++) {
        const struct java_class *type = heap->classes->items[index];
        const uint32_t loader = object_graph_node(heap->graph, type->loader);
        const uint32_t mirror = object_graph_node(heap->graph, type->mirror);
        if (loader != GRAPH_NO_NODE && bitmap_test(kept->nodes, loader)) {
            bitmap_set(cut.nodes, loader);
            bitmap_set(cut.nodes, mirror != GRAPH_NO_NODE ? mirror : loader);
        }
    }
    TRY(cut_freed(&cut, &freed));
    for (size_t index = 0; index < heap->classes->count; index++) {
        *bytes += freed[index].bytes;
    }
    return NULL;
}

static struct error *judge_loaders(struct examination *examination, const struct kept_loaders *kept,
                                   const char *circumstance) {
    struct traced_heap *heap = examination->heap;
    struct holder_search search;
    struct holders holders;
    TRY(holder_search_open(heap, &search));
    TRY(find_holders(&search, kept->nodes, HOLDERS_OUTER, &holders));
    if (holders.count == 0) {
        return NULL;
    }
    uint64_t bytes = 0;
    TRY(weigh_loaders(heap, kept, &bytes));
    struct finding *finding = add_finding(
        examination, CAUSE_LOADER_LEAK, "A class loader leak: %s %s, with %s and %s.",
        count_words(examination, kept->count, "loader"), circumstance,
        count_words(examination, kept->classes, "class"), size_words(examination, bytes));
    struct text name = {0};
    node_append_name(heap, kept->largest, &name);
    explain(examination, finding, "One is %s.", keep_text(examination, &name));
    explain_holders(examination, finding, kept, &holders);
    finding->object = node_address(heap, kept->largest);
    finding->bytes = bytes;
    suggest(examination, finding, "!rootpath " ADDRESS_FORMAT, finding->object);
    suggest(examination, finding, "!loaders");
    return NULL;
}

/* Only a core has metaspace. */
static void find_metaspace_suspect(struct loader_search *search) {
    struct loader_kind_list kinds = {0};
    struct notes told_later = {0};
    const struct loader_kind *kind =
        succeeded(metaspace_by_loader_class(search->examination->heap->vm, &told_later, &kinds))
            ? metaspace_suspect(&kinds)
            : NULL;
    if (kind != NULL) {
        search->filling_metaspace = kind->type;
        search->loaders_in_metaspace = kind->loaders;
    }
    notes_free(&told_later);
    VECTOR_FREE(&kinds);
}

static struct error *search_loaders(struct loader_search *search) {
    struct examination *examination = search->examination;
    const struct kept_loaders *kept = search->kept;
    for (size_t kind = 0; kind < COUNT_OF(search->kept); kind++) {
        TRY(SCRATCH_SET(examination->heap, search->kept[kind].nodes));
    }
    find_metaspace_suspect(search);
    sort_loaders(search);
    if (kept[KEPT_STOPPED].count > 0) {
        TRY(judge_loaders(examination, &kept[KEPT_STOPPED],
                          "still held after a redeploy or the stop of a webapp"));
    }
    if (kept[KEPT_CLOSED].count >= FEWEST_CLOSED_LOADERS) {
        TRY(judge_loaders(examination, &kept[KEPT_CLOSED], "still held after being closed"));
    }
    return kept[KEPT_MANY].count > search->loaders_in_metaspace / 2
               ? judge_loaders(examination, &kept[KEPT_MANY], "of one class, filling metaspace")
               : NULL;
}

struct error *examine_loaders(struct examination *examination) {
    struct traced_heap *heap = examination->heap;
    if (heap->vm->operations->read_field == NULL) {
        return vm_lacks(heap->vm, "field values");
    }
    const size_t scratch_before = heap->scratch.count;
    struct error *error = search_loaders(&(struct loader_search){.examination = examination});
    traced_heap_release_scratch(heap, scratch_before);
    return error;
}
