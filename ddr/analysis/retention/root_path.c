#include "ddr/analysis/retention/root_path.h"

#include <string.h>

#include "core/base/large.h"
#include "ddr/analysis/retention/path_search.h"
#include "ddr/analysis/threads/target_threads.h"
#include "ddr/model/aliases.h"

enum {
    LONGEST_PERIOD = 4, /* of classes that repeat along a path */
    SHORTEST_FOLD = 6,
    STEPS_ON_A_LINE = 16,
    LARGE_ARRAY = 256,
    SEARCHES_BEFORE_INDEXING = 8,
};

static bool repeats_a_class(const struct traced_heap *heap, const struct path *path, size_t step) {
    const struct java_class *type = node_class(heap, path->items[step].node);
    for (size_t period = 1; period <= LONGEST_PERIOD && period <= step; period++) {
        if (node_class(heap, path->items[step - period].node) == type) {
            return true;
        }
    }
    return false;
}

/* Of each long stretch of repeating steps, keeps the first and the last. */
static void fold_repeats(const struct traced_heap *heap, struct path *path) {
    size_t run = 0;
    for (size_t step = 0; step <= path->count; step++) {
        if (step < path->count && repeats_a_class(heap, path, step)) {
            run++;
            continue;
        }
        if (run >= SHORTEST_FOLD) {
            path->items[step - 1].skipped = (uint32_t)run - 2;
        }
        run = 0;
    }
    size_t kept = path->count;
    for (size_t step = path->count; step > 0; step -= 1 + path->items[kept].skipped) {
        path->items[--kept] = path->items[step - 1];
    }
    path->count -= kept;
    memmove(path->items, path->items + kept, path->count * sizeof(*path->items));
}

static void fold_middle(struct path *path, size_t most_steps) {
    struct path_step *gap = path->items + most_steps / 2;
    const size_t dropped = path->count - most_steps;
    for (size_t index = 0; index < dropped; index++) {
        gap[dropped].skipped += 1 + gap[index].skipped;
    }
    memmove(gap, gap + dropped, (most_steps - most_steps / 2) * sizeof(*gap));
    path->count = most_steps;
}

void path_find(const struct traced_heap *heap, const uint32_t *previous, uint32_t node,
               size_t most_steps, struct path *path) {
    for (; previous[node] != GRAPH_NO_NODE; node = previous[node]) {
        VECTOR_PUSH(path, (struct path_step){node, 0});
    }
    for (size_t step = 0; step < path->count / 2; step++) {
        const struct path_step swapped = path->items[step];
        path->items[step] = path->items[path->count - 1 - step];
        path->items[path->count - 1 - step] = swapped;
    }
    if (path->count > most_steps) {
        fold_repeats(heap, path);
    }
    if (path->count > most_steps) {
        fold_middle(path, most_steps);
    }
}

struct root_order {
    uint32_t node;
    uint32_t rank;
    const struct root *root;
};

/* What lasts explains more than what passes, and what is certain more than a guess. */
static uint32_t root_rank(const struct root *root) {
    static const enum root_kind best_first[] = {ROOT_CLASS, ROOT_THREAD,    ROOT_JNI_GLOBAL,
                                                ROOT_FRAME, ROOT_JNI_LOCAL, ROOT_MONITOR};
    uint32_t rank = 0;
    while (rank < COUNT_OF(best_first) && best_first[rank] != root->kind) {
        rank++;
    }
    return root_is_last_resort(root) ? rank + (uint32_t)COUNT_OF(best_first) + 1 : rank;
}

static int compare_root_order(const void *left_item, const void *right_item) {
    const struct root_order *left = left_item;
    const struct root_order *right = right_item;
    int order = compare_unsigned(left->node, right->node);
    order = order != 0 ? order : compare_unsigned(left->rank, right->rank);
    /* The outermost frame is where the object is at home: inner ones have only borrowed it. */
    order = order != 0 ? order : compare_unsigned(right->root->frame, left->root->frame);
    return order != 0 ? order : compare_unsigned((uintptr_t)left->root, (uintptr_t)right->root);
}

const struct root *root_of_node(struct traced_heap *heap, uint32_t node) {
    size_t count = 0;
    const struct root *roots = object_graph_roots(heap->graph, &count);
    if (heap->root_order == NULL) {
        heap->root_order = arena_allocate(&heap->arena, count, sizeof(*heap->root_order));
        for (size_t index = 0; index < count; index++) {
            heap->root_order[index] = (struct root_order){heap->rows->edges[index],
                                                          root_rank(&roots[index]), &roots[index]};
        }
        qsort(heap->root_order, count, sizeof(*heap->root_order), compare_root_order);
    }
    size_t low = 0;
    for (size_t high = count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (heap->root_order[middle].node < node) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < count && heap->root_order[low].node == node ? heap->root_order[low].root : NULL;
}

void root_append_text(const struct traced_heap *heap, const struct root *root, struct text *text) {
    static const char *const phrases[] = {
        [ROOT_FRAME] = "a stack frame",
        [ROOT_THREAD] = "a live thread",
        [ROOT_JNI_LOCAL] = "a JNI local reference",
        [ROOT_JNI_GLOBAL] = "a JNI global reference",
        [ROOT_MONITOR] = "a monitor in use",
        [ROOT_CLASS] = "a class that is never unloaded",
        [ROOT_LOADER] = "a loader that is never unloaded",
        [ROOT_VM] = "the VM",
        [ROOT_CODE] = "compiled code",
        [ROOT_INFERRED] = "an inferred root",
        [ROOT_UNKNOWN] = "a root of unknown kind",
        [ROOT_FINALIZER] = "the finalizer",
    };
    const bool detailed = root->detail != NULL && root->kind != ROOT_CLASS &&
                          root->kind != ROOT_LOADER && root->kind != ROOT_JNI_GLOBAL;
    if (root->thread != NULL) {
        struct aliases *aliases = heap->target->aliases;
        const char *name =
            aliases != NULL ? alias_of_thread(aliases, root->thread) : root->thread->name;
        text_format(text, "thread \"%s\"", name != NULL ? name : "");
    }
    if (root->thread != NULL && root->kind == ROOT_FRAME) {
        const size_t frame = target_frame_number(heap->target, root->thread, root->frame);
        if (frame != NO_FRAME) {
            text_format(text, ", frame #%zu", frame);
        }
    } else if (root->thread == NULL || root->kind != ROOT_THREAD) {
        text_format(text, "%s%s", root->thread != NULL ? ", " : "", phrases[root->kind]);
    }
    if (detailed && (root->thread == NULL || root->object != root->thread->object ||
                     root->kind != ROOT_THREAD)) {
        text_format(text, ": %s", root->detail);
    }
    text_append(text, root->conservative ? " (a guess: it may be stale)" : "");
}

void reference_append_text(const struct java_reference *reference, struct text *text) {
    const struct java_field *field = reference->field;
    if (field != NULL && field_is_static(field)) {
        text_format(text, "static %s.%s", field->owner->name, field->name);
    } else if (field != NULL || reference->label != NULL) {
        text_append(text, field != NULL ? field->name : reference->label);
    } else {
        text_format(text, "[%" PRIu32 "]", reference->index);
    }
    if (reference->strength != STRENGTH_STRONG) {
        text_format(text, " (%s)", strength_name(reference->strength));
    }
}

struct reference_search {
    uint64_t target;
    struct java_reference *found;
};

static struct error *consider_reference(void *context, const struct java_reference *reference) {
    const struct reference_search *search = context;
    if (reference->target != search->target || reference->strength >= STRENGTH_WEAK) {
        return NULL;
    }
    *search->found = *reference;
    return reference->strength == STRENGTH_STRONG ? error_create(ERROR_ENOUGH, "found") : NULL;
}

static struct error *index_element(void *context, const struct java_reference *reference) {
    const struct traced_heap *heap = context;
    const uint32_t node = object_graph_node(heap->graph, reference->target);
    if (node != GRAPH_NO_NODE && reference->label == NULL) {
        heap->element_indexes[node] = reference->index;
    }
    return NULL;
}

/* Looks the node up in the index of a large array, which is made once it has been searched a few
 * times. False leaves it to a plain search, which meets and reports any failure of this one. */
static bool find_element(struct traced_heap *heap, uint32_t holder, uint32_t node,
                         struct java_reference *reference) {
    if (node_class(heap, holder)->kind != CLASS_OBJECT_ARRAY ||
        graph_degree(heap->rows, holder) < LARGE_ARRAY) {
        return false;
    }
    uint32_t *searches = address_map_get(&heap->searched_arrays, holder);
    if (searches == NULL) {
        searches = arena_allocate(&heap->arena, 1, sizeof(*searches));
        address_map_put(&heap->searched_arrays, holder, searches);
    }
    if (++*searches < SEARCHES_BEFORE_INDEXING ||
        (heap->element_indexes == NULL &&
         !succeeded(LARGE_ALLOCATE(heap->element_indexes, heap->rows->node_count, "indexes")))) {
        return false;
    }
    if (*searches == SEARCHES_BEFORE_INDEXING &&
        !succeeded(object_graph_each_reference(heap->graph, holder, index_element, heap))) {
        return false;
    }
    struct java_object array;
    struct java_value element;
    if (!succeeded(vm_object_at(heap->vm, node_address(heap, holder), &array)) ||
        !succeeded(vm_read_element(heap->vm, &array, heap->element_indexes[node], &element)) ||
        element.bits != node_address(heap, node)) {
        *searches = 0; /* Another array that also holds the node was indexed since. */
        return false;
    }
    *reference =
        (struct java_reference){.target = element.bits, .index = heap->element_indexes[node]};
    return true;
}

struct error *find_reference(struct traced_heap *heap, uint32_t holder, uint32_t node,
                             struct java_reference *reference) {
    *reference = (struct java_reference){0};
    if (find_element(heap, holder, node, reference)) {
        return NULL;
    }
    struct reference_search search = {node_address(heap, node), reference};
    struct error *error = error_unless_enough(
        object_graph_each_reference(heap->graph, holder, consider_reference, &search));
    return notes_absorb(heap->notes, error, "a step of the path cannot be named");
}

struct error *via_append_text(struct traced_heap *heap, uint32_t holder, uint32_t node,
                              struct text *text) {
    const struct root *root = holder == GRAPH_ROOT ? root_of_node(heap, node) : NULL;
    struct java_reference reference = {0};
    TRY(holder != GRAPH_ROOT ? find_reference(heap, holder, node, &reference) : NULL);
    if (root != NULL) {
        root_append_text(heap, root, text);
    } else if (reference.target != 0) {
        reference_append_text(&reference, text);
    } else {
        text_append(text, "<unknown>");
    }
    return NULL;
}

/* A permanent class is no news when the next step is its static, which names it. */
static struct error *first_telling_step(struct traced_heap *heap, const struct path *path,
                                        size_t *step) {
    const struct root *root = path->count > 1 ? root_of_node(heap, path->items[0].node) : NULL;
    struct java_reference reference = {0};
    if (root != NULL && root->kind == ROOT_CLASS) {
        TRY(find_reference(heap, path->items[0].node, path->items[1].node, &reference));
    }
    *step = reference.field != NULL && field_is_static(reference.field) ? 1 : 0;
    return NULL;
}

static struct error *append_steps(struct traced_heap *heap, const uint32_t *previous,
                                  const struct path *path, struct text *text) {
    size_t index = 0;
    TRY(first_telling_step(heap, path, &index));
    for (; index < path->count; index++) {
        const struct path_step step = path->items[index];
        if (step.skipped > 0) {
            text_append(text, "... ");
            text_append_count(text, step.skipped);
            text_append(text, " more steps" PATH_ARROW);
        }
        TRY(via_append_text(heap, previous[step.node], step.node, text));
        text_append(text, " (");
        node_append_name(heap, step.node, text);
        text_append(text, index + 1 < path->count ? ")" PATH_ARROW : ")");
    }
    return NULL;
}

struct error *path_append_text(struct traced_heap *heap, const uint32_t *previous, uint32_t node,
                               struct text *text) {
    struct path path = {0};
    path_find(heap, previous, node, STEPS_ON_A_LINE, &path);
    text_append(text, path.count == 0 ? "unreachable" : "");
    struct error *error = append_steps(heap, previous, &path, text);
    VECTOR_FREE(&path);
    return error;
}
