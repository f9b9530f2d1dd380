#include "ddr/analysis/retention/traced_heap.h"

#include <string.h>

#include "core/base/large.h"
#include "ddr/analysis/graph/saved_graph.h"
#include "ddr/analysis/objects/webapps.h"
#include "ddr/model/aliases.h"
#include "ddr/model/java_text.h"

enum {
    NAME_UNITS = 100
};

struct error *traced_heap_open(struct target *target, struct notes *notes,
                               struct traced_heap *heap) {
    *heap = (struct traced_heap){.target = target, .notes = notes};
    TRY(target_vm(target, &heap->vm));
    TRY(vm_classes(heap->vm, notes, &heap->classes));
    TRY(target_graph(target, notes, &heap->graph));
    heap->rows = object_graph_rows(heap->graph);
    heap->mirror_class = vm_class_named(heap->vm, "java.lang.Class");
    saved_graph_save(target, heap->graph, notes);
    return NULL;
}

void traced_heap_release_scratch(struct traced_heap *heap, size_t kept) {
    while (heap->scratch.count > kept) {
        large_free(heap->scratch.items[--heap->scratch.count]);
    }
}

void ranked_paths_free(struct ranked_paths *paths) {
    large_free(paths->previous);
    large_free(paths->firmly_held);
    *paths = (struct ranked_paths){0};
}

void traced_heap_close(struct traced_heap *heap) {
    traced_heap_release_scratch(heap, 0);
    VECTOR_FREE(&heap->scratch);
    address_map_free(&heap->searched_arrays);
    large_free(heap->weighted_tree.retained);
    large_free(heap->element_indexes);
    large_free(heap->last_resorts);
    ranked_paths_free(&heap->short_paths);
    ranked_paths_free(&heap->lasting_paths);
    arena_free(&heap->arena);
}

struct error *traced_heap_allocate(struct traced_heap *heap, uint64_t count, size_t size,
                                   const char *purpose, void *result) {
    void *array = NULL;
    TRY(large_allocate(count, size, purpose, &array));
    VECTOR_PUSH(&heap->scratch, array);
    memcpy(result, &array, sizeof(array));
    return NULL;
}

/* The dominator tree, or the tree of shortest paths, which has only `parents`. */
struct kept_tree {
    struct dominator_tree tree;
    struct index_part *part;
    bool loaded;
};

typedef struct error *tree_finder(struct engine *engine, uint32_t node_count,
                                  struct dominator_tree *tree, struct notes *notes);

static struct error *find_dominators(struct engine *engine, uint32_t node_count,
                                     struct dominator_tree *tree, struct notes *notes) {
    (void)node_count;
    return engine_dominators(engine, tree, notes);
}

static struct error *find_paths(struct engine *engine, uint32_t node_count,
                                struct dominator_tree *tree, struct notes *notes) {
    TRY(LARGE_ALLOCATE(tree->parents, node_count, "the shortest paths"));
    return engine_shortest_paths(engine, tree->parents, notes);
}

static struct error *load_or_find(struct target *target, const char *name, tree_finder *find,
                                  struct kept_tree *kept, struct notes *notes) {
    struct object_graph *graph = NULL;
    TRY(target_graph(target, notes, &graph));
    kept->part = saved_tree_load(target, graph, name, &kept->tree);
    kept->loaded = kept->part != NULL;
    if (!kept->loaded) {
        struct engine *engine = NULL;
        TRY(target_engine(target, notes, &engine));
        TRY(find(engine, object_graph_rows(graph)->node_count, &kept->tree, notes));
        kept->part = saved_tree_save(target, graph, name, &kept->tree, notes);
    }
    return NULL;
}

static struct error *build_dominators(void *owner, void *product, struct notes *notes) {
    return load_or_find(owner, SAVED_DOMINATORS, find_dominators, product, notes);
}

static struct error *build_paths(void *owner, void *product, struct notes *notes) {
    return load_or_find(owner, SAVED_PATHS, find_paths, product, notes);
}

static void release_tree(void *product) {
    struct kept_tree *kept = product;
    index_part_close(kept->part);
    if (!kept->loaded) {
        dominator_tree_free(&kept->tree);
    }
}

static const struct lazy_recipe dominators_recipe = {sizeof(struct kept_tree), build_dominators,
                                                     release_tree};
static const struct lazy_recipe paths_recipe = {sizeof(struct kept_tree), build_paths,
                                                release_tree};

/* Sums from the leaves up: a node is added to its parent once all its children have been. */
static struct error *weigh_tree(struct traced_heap *heap, uint32_t *parents) {
    const uint32_t node_count = heap->rows->node_count;
    uint32_t *waiting = NULL;
    TRY(LARGE_ALLOCATE(waiting, node_count, "the retained sizes"));
    struct error *error =
        LARGE_ALLOCATE(heap->weighted_tree.retained, node_count, "the retained sizes");
    uint64_t *retained = heap->weighted_tree.retained;
    heap->weighted_tree.parents = parents;
    for (uint32_t node = 1; error == NULL && node < node_count; node++) {
        if (parents[node] != GRAPH_NO_NODE) {
            waiting[parents[node]]++;
        }
    }
    for (uint32_t leaf = 1; error == NULL && leaf < node_count; leaf++) {
        for (uint32_t node = leaf; parents[node] != GRAPH_NO_NODE && waiting[node] == 0;
             node = parents[node]) {
            waiting[node] = UINT32_MAX;
            retained[node] += node_bytes(heap, node);
            retained[parents[node]] += retained[node];
            waiting[parents[node]]--;
        }
    }
    large_free(waiting);
    return error;
}

void traced_heap_add_extra_bytes(const struct traced_heap *heap, const uint64_t *included,
                                 const uint64_t *excluded, struct total *totals) {
    for (uint32_t node = 1; heap->extra_bytes != NULL && node < heap->rows->node_count; node++) {
        if (heap->extra_bytes[node] > 0 && (included == NULL || bitmap_test(included, node)) &&
            (excluded == NULL || !bitmap_test(excluded, node))) {
            totals[graph_shape(heap->rows, node)->class_index].bytes += heap->extra_bytes[node];
        }
    }
}

struct error *traced_heap_dominators(struct traced_heap *heap, const struct dominator_tree **tree) {
    struct kept_tree *kept = NULL;
    TRY(lazy_get(&heap->target->lazies, &dominators_recipe, heap->target, heap->notes, &kept));
    if (heap->extra_bytes != NULL && heap->weighted_tree.retained == NULL) {
        TRY(weigh_tree(heap, kept->tree.parents));
    }
    *tree = heap->extra_bytes != NULL ? &heap->weighted_tree : &kept->tree;
    return NULL;
}

struct error *traced_heap_paths(struct traced_heap *heap, const uint32_t **previous) {
    struct kept_tree *kept = NULL;
    TRY(lazy_get(&heap->target->lazies, &paths_recipe, heap->target, heap->notes, &kept));
    *previous = kept->tree.parents;
    return NULL;
}

struct error *traced_heap_complete_index(struct traced_heap *heap) {
    const struct kept_tree *dominators = lazy_peek(&heap->target->lazies, &dominators_recipe);
    const uint32_t *previous = NULL;
    const bool saving = dominators != NULL && dominators->part != NULL && !dominators->loaded;
    return saving ? traced_heap_paths(heap, &previous) : NULL;
}

void sample_nodes(const struct traced_heap *heap, const uint64_t *set, const uint64_t *other_set,
                  uint64_t stride, struct node_list *sample) {
    uint64_t to_pass = 0;
    for (uint64_t word = 0; word < bitmap_words(heap->rows->node_count); word++) {
        uint64_t bits = set[word] & other_set[word];
        const uint64_t count = (uint64_t)__builtin_popcountll(bits);
        if (count <= to_pass) {
            to_pass -= count;
            continue;
        }
        for (; bits != 0; bits &= bits - 1) {
            if (to_pass-- == 0) {
                VECTOR_PUSH(sample, (uint32_t)(64 * word) + (uint32_t)__builtin_ctzll(bits));
                to_pass = stride - 1;
            }
        }
    }
}

const struct java_class *node_mirrored(const struct traced_heap *heap, uint32_t node) {
    return node_class(heap, node) == heap->mirror_class
               ? vm_class_of_mirror(heap->vm, node_address(heap, node))
               : NULL;
}

const bool *traced_heap_subclasses(struct traced_heap *heap, const char *class_name) {
    bool *extends = arena_allocate(&heap->arena, heap->classes->count, sizeof(*extends));
    for (size_t index = 0; index < heap->classes->count; index++) {
        extends[index] = class_extends(heap->classes->items[index], class_name);
    }
    return extends;
}

void class_append_name(const struct java_class *type, struct text *text) {
    if (type->name[0] == '[') {
        java_append_type(text, type->name);
    } else {
        text_append(text, type->name);
    }
}

/* The name is an ornament, so one that cannot be read is left out. */
static void append_own_name(const struct traced_heap *heap, uint32_t node, struct text *text) {
    struct java_object object;
    struct java_object name;
    struct text characters = {0};
    if (succeeded(vm_object_at(heap->vm, node_address(heap, node), &object)) &&
        succeeded(vm_follow(heap->vm, &object, "name", &name)) && name.address != 0 &&
        java_is_string(&name) &&
        succeeded(java_append_string(heap->vm, &name, NAME_UNITS, &characters, NULL)) &&
        characters.length > 0) {
        text_format(text, " \"%s\"", text_string(&characters));
    }
    text_free(&characters);
}

void node_append_name(const struct traced_heap *heap, uint32_t node, struct text *text) {
    const struct java_class *type = node_class(heap, node);
    const struct java_class *mirrored = node_mirrored(heap, node);
    text_append(text, mirrored != NULL ? "class " : "");
    class_append_name(mirrored != NULL ? mirrored : type, text);
    const bool is_thread = class_extends(type, "java.lang.Thread");
    if (!is_thread && !class_extends(type, "java.lang.ClassLoader")) {
        return;
    }
    struct aliases *aliases = heap->target->aliases;
    if (aliases == NULL) {
        append_own_name(heap, node, text);
        webapp_append_label(heap->vm, is_thread ? 0 : node_address(heap, node), text);
    } else {
        const uint64_t object = node_address(heap, node);
        text_format(text, " \"%s\"",
                    is_thread ? alias_of_thread_object(aliases, object)
                              : alias_of_loader(aliases, object));
    }
}
