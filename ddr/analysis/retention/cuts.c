#include "ddr/analysis/retention/cuts.h"

#include <string.h>

#include "core/base/progress.h"
#include "core/base/workers.h"
#include "ddr/analysis/graph/reach.h"
#include "ddr/analysis/objects/class_choice.h"
#include "ddr/analysis/threads/local_paths.h"
#include "ddr/model/hierarchy.h"
#include "ddr/model/lookup.h"

struct error *cut_begin(struct traced_heap *heap, struct cut *cut) {
    *cut = (struct cut){.heap = heap};
    return SCRATCH_SET(heap, cut->nodes);
}

struct error *cut_allow_edges(struct cut *cut) {
    struct traced_heap *heap = cut->heap;
    if (cut->edges == NULL) {
        TRY(SCRATCH_ARRAY(heap, cut->edges, bitmap_words(heap->rows->edge_count), "the cut"));
        cut->fields = arena_allocate(&heap->arena, heap->classes->count, sizeof(*cut->fields));
    }
    return NULL;
}

struct error *cut_object(struct cut *cut, uint64_t address) {
    uint32_t node = 0;
    TRY(object_graph_require_node(cut->heap->graph, address, &node));
    bitmap_set(cut->nodes, node);
    return NULL;
}

struct error *cut_soft_references(struct cut *cut) {
    TRY(cut_allow_edges(cut));
    return target_mark_referent_edges(cut->heap->target, STRENGTH_SOFT, cut->heap->notes,
                                      cut->edges);
}

/* Edges have no names, but those of a row that lead to one target are interchangeable: a field
 * takes any one of them that no other field has taken. */
static void cut_one_edge(const struct cut *cut, uint32_t node, uint64_t target_address) {
    const struct graph *rows = cut->heap->rows;
    const uint32_t target = object_graph_node(cut->heap->graph, target_address);
    const uint64_t start = graph_row_start(rows, node);
    for (uint64_t edge = start; edge < start + graph_degree(rows, node); edge++) {
        if (rows->edges[edge] == target && bitmap_claim(cut->edges, edge)) {
            return;
        }
    }
}

static struct error *cut_static(const struct cut *cut, const struct java_field *field) {
    struct java_value value;
    TRY(vm_read_static(cut->heap->vm, field, &value));
    const uint32_t mirror = object_graph_node(cut->heap->graph, field->owner->mirror);
    if (mirror != GRAPH_NO_NODE) {
        cut_one_edge(cut, mirror, value.bits);
    }
    return NULL;
}

struct field_cutting {
    const struct cut *cut;
    const struct java_field **fields; /* by class index; null for most */
};

static struct error *cut_instance_fields(void *context, uint32_t worker, uint64_t begin,
                                         uint64_t end) {
    (void)worker;
    const struct field_cutting *cutting = context;
    const struct traced_heap *heap = cutting->cut->heap;
    for (uint32_t node = (uint32_t)larger(begin, 1); node < end; node++) {
        const struct java_field *field =
            cutting->fields[graph_shape(heap->rows, node)->class_index];
        if (field != NULL && graph_degree(heap->rows, node) > 0) {
            struct java_object object;
            struct java_value value;
            TRY(vm_object_at(heap->vm, node_address(heap, node), &object));
            TRY(vm_read_field(heap->vm, &object, field, &value));
            cut_one_edge(cutting->cut, node, value.bits);
        }
    }
    progress_advance(end - begin);
    return NULL;
}

/* False if the field was cut already, for a second cut would take another field's edge. */
static bool claim_field(struct cut *cut, const struct java_class *type,
                        const struct java_field *field) {
    for (const struct cut_field *earlier = cut->fields[type->index]; earlier != NULL;
         earlier = earlier->earlier) {
        if (earlier->field == field) {
            return false;
        }
    }
    struct cut_field *claim = arena_allocate(&cut->heap->arena, 1, sizeof(*claim));
    *claim = (struct cut_field){field, cut->fields[type->index]};
    cut->fields[type->index] = claim;
    return true;
}

static struct error *cut_in_instances(struct cut *cut, const struct java_field **named) {
    struct traced_heap *heap = cut->heap;
    const size_t class_count = heap->classes->count;
    struct field_cutting cutting = {cut, arena_allocate(&heap->arena, class_count, sizeof(*named))};
    for (size_t index = 0; index < class_count; index++) {
        const struct java_class *type = heap->classes->items[index];
        const struct java_class *ancestor = type;
        while (ancestor != NULL && named[ancestor->index] == NULL) {
            ancestor = ancestor->super;
        }
        const struct java_field *field = ancestor != NULL ? named[ancestor->index] : NULL;
        if (field != NULL && field_strength(type, field) < STRENGTH_WEAK &&
            claim_field(cut, type, field)) {
            cutting.fields[index] = field;
        }
    }
    progress_begin("finding the fields", heap->rows->node_count);
    struct error *error =
        workers_for(heap->rows->node_count, 1 << 16, cut_instance_fields, &cutting);
    progress_end();
    return error;
}

/* `*found` says whether any of the classes has a reference field of that name. */
static struct error *cut_field(struct cut *cut, const struct class_list *classes, const char *name,
                               bool *found) {
    struct traced_heap *heap = cut->heap;
    const size_t class_count = heap->classes->count;
    TRY(cut_allow_edges(cut));
    const struct java_field **named = arena_allocate(&heap->arena, class_count, sizeof(*named));
    const struct java_field *primitive = NULL;
    bool in_instances = false;
    *found = false;
    for (size_t index = 0; index < classes->count; index++) {
        const struct java_class *type = classes->items[index];
        const struct java_field *field = class_instance_field(type, name);
        TRY(field == NULL ? vm_static_field(heap->vm, type, name, &field) : NULL);
        if (field == NULL || field_type(field) != 'L') {
            primitive = field != NULL ? field : primitive;
            continue;
        }
        *found = true;
        if (!field_is_static(field)) {
            named[type->index] = field;
            in_instances = true;
        } else if (claim_field(cut, field->owner, field)) {
            TRY(cut_static(cut, field));
        }
    }
    if (!*found && primitive != NULL) {
        return error_create(ERROR_USAGE, "%s.%s is a primitive, which holds no object",
                            primitive->owner->name, name);
    }
    return in_instances ? cut_in_instances(cut, named) : NULL;
}

struct error *cut_named(struct cut *cut, const char *word) {
    struct traced_heap *heap = cut->heap;
    const char *dot = strrchr(word, '.');
    bool is_field = false;
    if (dot != NULL) {
        const char *class_name = arena_copy(&heap->arena, word, (size_t)(dot - word));
        struct class_list classes = {0};
        struct error *error = match_classes(heap->vm, class_name, heap->notes, &classes);
        if (error == NULL && classes.count > 0) {
            error = cut_field(cut, &classes, dot + 1, &is_field);
        }
        VECTOR_FREE(&classes);
        TRY(error);
    }
    if (is_field) {
        return NULL;
    }
    struct java_object object;
    TRY(target_lookup_object(heap->target, word, heap->notes, &object));
    return cut_object(cut, object.address);
}

static void cut_instances(struct cut *cut, const struct class_list *classes) {
    struct traced_heap *heap = cut->heap;
    const bool *is_cut = mark_chosen_classes(&heap->arena, heap->classes, classes);
    for (uint32_t node = 1; node < heap->rows->node_count; node++) {
        if (is_cut[graph_shape(heap->rows, node)->class_index]) {
            bitmap_set(cut->nodes, node);
        }
    }
}

struct error *cut_named_or_instances(struct cut *cut, const char *word) {
    struct class_list classes = {0};
    /* The address of a Class object would name its class too. */
    struct error *error = parse_address(word, &(uint64_t){0})
                              ? NULL
                              : match_classes(cut->heap->vm, word, cut->heap->notes, &classes);
    if (error == NULL && classes.count > 0) {
        classes.count = 0;
        error = choose_classes(cut->heap->vm, word, true, cut->heap->notes, &classes);
        cut_instances(cut, &classes);
    } else if (error == NULL) {
        error = cut_named(cut, word);
    }
    VECTOR_FREE(&classes);
    return error;
}

static struct error *trace_survivors(const struct cut *cut, uint64_t **survivors) {
    struct traced_heap *heap = cut->heap;
    struct engine *engine = NULL;
    TRY(target_engine(heap->target, heap->notes, &engine));
    TRY(SCRATCH_SET(heap, *survivors));
    const struct trace_request request = {.cut_nodes = cut->nodes, .cut_edges = cut->edges};
    return engine_trace(engine, &request, *survivors, heap->notes);
}

struct error *cut_freed(const struct cut *cut, const struct total **totals) {
    struct traced_heap *heap = cut->heap;
    struct engine *engine = NULL;
    const uint64_t *live = NULL;
    uint64_t *survivors = NULL;
    TRY(target_engine(heap->target, heap->notes, &engine));
    TRY(target_live_nodes(heap->target, heap->notes, &live));
    uint64_t garbage = 0;
    for (uint64_t word = 0; word < bitmap_words(heap->rows->node_count); word++) {
        garbage += (uint64_t)__builtin_popcountll(cut->nodes[word] & ~live[word]);
    }
    if (garbage > 0) {
        notes_warn(heap->notes,
                   "not counted, being unreachable already: %" PRIu64 " of the objects given",
                   garbage);
    }
    TRY(trace_survivors(cut, &survivors));
    struct total *freed = arena_allocate(&heap->arena, heap->classes->count, sizeof(*freed));
    *totals = freed;
    TRY(engine_class_totals(engine, live, survivors, freed, heap->notes));
    traced_heap_add_extra_bytes(heap, live, survivors, freed);
    return NULL;
}

/* A node's label only rises, from none to one owner to shared, so it is pushed at most twice. */
#define LABEL_NONE UINT32_C(0)
#define LABEL_SHARED UINT32_MAX

struct labelling {
    const struct cut *cut;
    uint64_t *survivors;
    uint32_t *labels; /* an owner's is its number plus one */
    uint32_t *stack;
    uint64_t depth;
};

static void offer_label(struct labelling *labelling, uint32_t node, uint32_t label) {
    const uint32_t before = labelling->labels[node];
    if (before != label && before != LABEL_SHARED && !bitmap_test(labelling->survivors, node)) {
        labelling->labels[node] = before == LABEL_NONE ? label : LABEL_SHARED;
        labelling->stack[labelling->depth++] = node;
    }
}

static struct error *spread_labels(struct labelling *labelling) {
    const struct traced_heap *heap = labelling->cut->heap;
    while (labelling->depth > 0 && !progress_cancelled()) {
        const uint32_t node = labelling->stack[--labelling->depth];
        const uint32_t *edges = node_edges(heap, node);
        for (uint32_t edge = graph_degree(heap->rows, node); edge-- > 0;) {
            if (!bitmap_test(labelling->cut->nodes, edges[edge])) {
                offer_label(labelling, edges[edge], labelling->labels[node]);
            }
        }
    }
    return progress_check();
}

struct error *cut_freed_by_owner(const struct cut *cut, const struct owner_part_list *parts,
                                 struct total *totals) {
    struct traced_heap *heap = cut->heap;
    const uint64_t node_count = heap->rows->node_count;
    const uint64_t *live = NULL;
    struct labelling labelling = {.cut = cut};
    TRY(target_live_nodes(heap->target, heap->notes, &live));
    TRY(trace_survivors(cut, &labelling.survivors));
    TRY(SCRATCH_ARRAY(heap, labelling.labels, node_count, "the owners of objects"));
    TRY(SCRATCH_ARRAY(heap, labelling.stack, 2 * node_count, "the owners of objects"));
    for (size_t index = 0; index < parts->count; index++) {
        if (bitmap_test(live, parts->items[index].node)) {
            offer_label(&labelling, parts->items[index].node, parts->items[index].owner + 1);
        }
    }
    progress_begin("finding owners", 0);
    struct error *error = spread_labels(&labelling);
    progress_end();
    for (uint32_t node = 1; node < node_count; node++) {
        const uint32_t label = labelling.labels[node];
        if (label != LABEL_NONE && label != LABEL_SHARED) {
            totals[label - 1].objects++;
            totals[label - 1].bytes += node_bytes(heap, node);
        }
    }
    return error;
}
