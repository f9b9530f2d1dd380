#include "ddr/analysis/graph/referrer_index.h"

#include "core/base/large.h"
#include "core/base/progress.h"
#include "ddr/analysis/graph/position_index.h"

enum {
    PASSES_BEFORE_INDEXING = 3,
    LONG_ARRAY = 1 << 14, /* elements */
};

static const char purpose[] = "the index of referrers";

/* The graph's rows leave out null elements, so they do not tell an element's index. */
struct long_array {
    struct object_graph *graph;
    uint32_t length;
    uint32_t *elements;      /* their nodes; 0 for none */
    struct node_list others; /* what else the array holds, such as its class */
    struct position_index positions;
    bool is_ready;
    struct long_array *older;
};

struct referrer_index {
    uint32_t calls;
    bool is_ready;
    struct object_graph *graph;
    struct vm *vm;
    struct position_index edges;
    /* A weak reference has no edge to its referent. */
    uint32_t *weak_holders;
    uint32_t *weak_targets;
    uint64_t weak_count;
    struct position_index weak_references;
    struct address_map long_arrays; /* by node */
    struct long_array *newest_array;
};

static void release_index(void *product) {
    struct referrer_index *index = product;
    while (index->newest_array != NULL) {
        struct long_array *array = index->newest_array;
        index->newest_array = array->older;
        position_index_free(&array->positions);
        large_free(array->elements);
        VECTOR_FREE(&array->others);
        free(array);
    }
    address_map_free(&index->long_arrays);
    position_index_free(&index->edges);
    position_index_free(&index->weak_references);
    large_free(index->weak_holders);
    large_free(index->weak_targets);
    *index = (struct referrer_index){0};
}

static const struct lazy_recipe index_recipe = {sizeof(struct referrer_index), NULL, release_index};

static struct error *note_referent(void *context, const struct java_reference *reference) {
    const struct referrer_index *index = context;
    if (reference->strength >= STRENGTH_WEAK) {
        index->weak_targets[index->weak_count] = object_graph_node(index->graph, reference->target);
    }
    return NULL;
}

static struct error *list_weak_references(struct referrer_index *index, struct traced_heap *heap) {
    const struct graph *rows = heap->rows;
    bool *is_weak = arena_allocate(&heap->arena, rows->shape_count, sizeof(*is_weak));
    for (uint32_t shape = 0; shape < rows->shape_count; shape++) {
        const struct java_class *type = heap->classes->items[rows->shapes[shape].class_index];
        is_weak[shape] = type->referent_strength >= STRENGTH_WEAK;
    }
    uint64_t count = 0;
    for (uint32_t node = 1; node < rows->node_count; node++) {
        count += is_weak[rows->node_shapes[node]];
    }
    TRY(LARGE_ALLOCATE(index->weak_holders, count, purpose));
    TRY(LARGE_ALLOCATE(index->weak_targets, count, purpose));
    for (uint32_t node = 1; index->weak_count < count; node++) {
        if (is_weak[rows->node_shapes[node]]) {
            TRY(progress_check());
            TRY(object_graph_each_reference(index->graph, node, note_referent, index));
            index->weak_holders[index->weak_count++] = node;
        }
    }
    return NULL;
}

static struct error *build_index(struct referrer_index *index, struct traced_heap *heap) {
    index->graph = heap->graph;
    index->vm = heap->vm;
    TRY(list_weak_references(index, heap));
    TRY(position_index_build(index->weak_targets, index->weak_count, &index->weak_references));
    return position_index_build(heap->rows->edges, heap->rows->edge_count, &index->edges);
}

struct referrer_index *referrer_index_if_due(struct traced_heap *heap) {
    struct referrer_index *index =
        lazy_infallible(&heap->target->lazies, &index_recipe, heap->target);
    if (!index->is_ready && index->calls++ == PASSES_BEFORE_INDEXING) {
        progress_begin("indexing referrers", 0);
        index->is_ready = succeeded(build_index(index, heap));
        progress_end();
        if (!index->is_ready) {
            release_index(index);
        }
    }
    return index->is_ready ? index : NULL;
}

struct marking {
    const struct referrer_index *index;
    uint64_t *holders;
};

static void mark_source(void *context, uint64_t edge) {
    const struct marking *marking = context;
    const uint32_t source = graph_edge_source(object_graph_rows(marking->index->graph), edge);
    if (source != GRAPH_ROOT) {
        bitmap_set(marking->holders, source);
    }
}

static void mark_weak_holder(void *context, uint64_t position) {
    const struct marking *marking = context;
    bitmap_set(marking->holders, marking->index->weak_holders[position]);
}

void referrer_index_mark_holders(const struct referrer_index *index, uint32_t target,
                                 uint64_t *holders) {
    struct marking marking = {.index = index};
    marking.holders = holders;
    position_index_find(&index->edges, target, mark_source, &marking);
    position_index_find(&index->weak_references, target, mark_weak_holder, &marking);
}

static struct error *note_element(void *context, const struct java_reference *reference) {
    struct long_array *array = context;
    const uint32_t node = object_graph_node(array->graph, reference->target);
    if (reference->field == NULL && reference->label == NULL && reference->index < array->length) {
        array->elements[reference->index] = node;
    } else {
        VECTOR_PUSH(&array->others, node);
    }
    return NULL;
}

static struct error *read_array(struct long_array *array, uint32_t node) {
    TRY(LARGE_ALLOCATE(array->elements, array->length, purpose));
    TRY(object_graph_each_reference(array->graph, node, note_element, array));
    return position_index_build(array->elements, array->length, &array->positions);
}

/* Null unless the node is a long array that could be read. */
static const struct long_array *find_array(struct referrer_index *index, uint32_t node) {
    struct long_array *array = address_map_get(&index->long_arrays, node);
    struct java_object object;
    if (array == NULL &&
        succeeded(vm_object_at(index->vm, object_graph_address(index->graph, node), &object)) &&
        object.type->kind == CLASS_OBJECT_ARRAY && object.length >= LONG_ARRAY) {
        array = allocate(1, sizeof(*array));
        *array = (struct long_array){
            .graph = index->graph, .length = object.length, .older = index->newest_array};
        index->newest_array = array;
        address_map_put(&index->long_arrays, node, array);
        array->is_ready = succeeded(read_array(array, node));
    }
    return array != NULL && array->is_ready ? array : NULL;
}

static bool share_a_node(const struct node_list *left, const struct node_list *right) {
    for (size_t left_place = 0; left_place < left->count; left_place++) {
        for (size_t right_place = 0; right_place < right->count; right_place++) {
            if (left->items[left_place] == right->items[right_place]) {
                return true;
            }
        }
    }
    return false;
}

static void mark_element(void *context, uint64_t position) {
    bitmap_set(context, position);
}

static struct error *each_element(const struct long_array *array, const struct node_list *targets,
                                  reference_visitor *visit, void *context) {
    uint64_t *wanted = NULL;
    TRY(LARGE_ALLOCATE(wanted, bitmap_words(array->length), purpose));
    for (size_t place = 0; place < targets->count; place++) {
        position_index_find(&array->positions, targets->items[place], mark_element, wanted);
    }
    struct error *error = NULL;
    for (uint64_t element = bitmap_next(wanted, 0, array->length);
         element < array->length && error == NULL;
         element = bitmap_next(wanted, element + 1, array->length)) {
        const struct java_reference reference = {
            .target = object_graph_address(array->graph, array->elements[element]),
            .index = (uint32_t)element,
        };
        error = visit(context, &reference);
    }
    large_free(wanted);
    return error;
}

struct error *referrer_index_each_reference(struct referrer_index *index, uint32_t holder,
                                            const struct node_list *targets,
                                            reference_visitor *visit, void *context) {
    const struct long_array *array = find_array(index, holder);
    return array != NULL && !share_a_node(&array->others, targets)
               ? each_element(array, targets, visit, context)
               : object_graph_each_reference(index->graph, holder, visit, context);
}
