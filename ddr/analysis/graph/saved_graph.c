#include "ddr/analysis/graph/saved_graph.h"

#include <string.h>
#include <xxhash.h>

#include "core/base/address_map.h"
#include "core/base/bitmap.h"
#include "ddr/analysis/graph/object_graph_state.h"

enum {
    /* Below this, building takes a few hundredths of a second. */
    FEWEST_NODES_SAVED = 200000
};

enum graph_array {
    ARRAY_SCALARS,
    ARRAY_ROW_STARTS,
    ARRAY_BLOCK_STARTS,
    ARRAY_EDGES,
    ARRAY_NODE_SHAPES,
    ARRAY_SHAPES,
    ARRAY_CELLS,
    ARRAY_ZONES,
    ARRAY_SPANS,
    ARRAY_BROKEN_NODES,
    ARRAY_ROOTS,
    ARRAY_THREADS,
    ARRAY_HOLDINGS,
    ARRAY_STRINGS,
    GRAPH_ARRAYS,
};

struct saved_scalars {
    uint64_t total_bytes;
    struct index_zone largest_zone;
    uint32_t granule_shift;
    uint32_t class_count;
};

/* In these three, a string is its offset plus one and a thread its number plus one; 0 is null. */
struct saved_root {
    struct root root;
    uint64_t thread;
    uint64_t detail;
};

struct saved_thread {
    struct java_thread thread;
    uint64_t name;
    uint64_t state;
};

struct saved_holding {
    uint32_t holder;
    uint32_t target;
    uint64_t label;
};

#define ARRAY_OF(items, count) ((struct index_array){items, (uint64_t)(count) * sizeof(*(items))})

/* Points `pointer` at a loaded array, and gives the number of its items. */
#define ADOPT(pointer, array)                                                                      \
    ((pointer) = (void *)(array).items, (array).bytes / sizeof(*(pointer)))

/* Shapes name classes by their places in the list, so the graph is good only for the same list. */
static bool digest_classes(struct vm *vm, uint64_t *digest) {
    const struct class_list *classes = NULL;
    if (!succeeded(vm_classes(vm, NULL, &classes))) {
        return false;
    }
    *digest = 0;
    for (size_t index = 0; index < classes->count; index++) {
        const uint64_t address = classes->items[index]->address;
        *digest = XXH3_64bits_withSeed(&address, sizeof(address), *digest);
    }
    return true;
}

static const char *loaded_string(const struct index_array *arrays, uint64_t place) {
    return place != 0 ? (const char *)arrays[ARRAY_STRINGS].items + place - 1 : NULL;
}

static void load_roots(struct object_graph *graph, const struct index_array *arrays) {
    const struct saved_thread *saved_threads = NULL;
    const size_t thread_count = ADOPT(saved_threads, arrays[ARRAY_THREADS]);
    struct java_thread *threads = arena_allocate(&graph->arena, thread_count, sizeof(*threads));
    for (size_t index = 0; index < thread_count; index++) {
        threads[index] = saved_threads[index].thread;
        threads[index].name = loaded_string(arrays, saved_threads[index].name);
        threads[index].state = loaded_string(arrays, saved_threads[index].state);
    }
    const struct saved_root *roots = NULL;
    const size_t root_count = ADOPT(roots, arrays[ARRAY_ROOTS]);
    for (size_t index = 0; index < root_count; index++) {
        struct root root = roots[index].root;
        root.thread = roots[index].thread != 0 ? &threads[roots[index].thread - 1] : NULL;
        root.detail = loaded_string(arrays, roots[index].detail);
        VECTOR_PUSH(&graph->roots, root);
    }
    const struct saved_holding *holdings = NULL;
    const size_t holding_count = ADOPT(holdings, arrays[ARRAY_HOLDINGS]);
    for (size_t index = 0; index < holding_count; index++) {
        VECTOR_PUSH(&graph->holdings,
                    (struct holding){holdings[index].holder, holdings[index].target,
                                     loaded_string(arrays, holdings[index].label)});
    }
}

bool saved_graph_load(const struct target *target, struct object_graph *graph,
                      struct notes *notes) {
    struct index_array arrays[GRAPH_ARRAYS];
    struct index_contents contents = {"graph", 0, arrays, GRAPH_ARRAYS};
    if (digest_classes(graph->vm, &contents.basis)) {
        graph->saved.part = index_part_load(target, contents, notes);
    }
    if (graph->saved.part == NULL) {
        return false;
    }
    graph->saved.loaded = true;
    const struct saved_scalars *scalars = arrays[ARRAY_SCALARS].items;
    struct graph *rows = &graph->rows;
    struct node_index *index = &graph->index;
    graph->total_bytes = scalars->total_bytes;
    rows->class_count = scalars->class_count;
    rows->row_starts = (uint32_t *)arrays[ARRAY_ROW_STARTS].items;
    rows->block_starts = (uint64_t *)arrays[ARRAY_BLOCK_STARTS].items;
    rows->edge_count = ADOPT(rows->edges, arrays[ARRAY_EDGES]);
    rows->node_count = (uint32_t)ADOPT(rows->node_shapes, arrays[ARRAY_NODE_SHAPES]);
    rows->shape_count = (uint32_t)ADOPT(rows->shapes, arrays[ARRAY_SHAPES]);
    index->granule_shift = scalars->granule_shift;
    index->largest_zone = scalars->largest_zone;
    index->cell_count = ADOPT(index->cells, arrays[ARRAY_CELLS]);
    index->zones.count = ADOPT(index->zones.items, arrays[ARRAY_ZONES]);
    index->spans.count = ADOPT(index->spans.items, arrays[ARRAY_SPANS]);
    if (arrays[ARRAY_BROKEN_NODES].bytes > 0) {
        graph->broken_nodes = (uint64_t *)arrays[ARRAY_BROKEN_NODES].items;
    }
    load_roots(graph, arrays);
    return true;
}

static uint64_t save_string(struct text *strings, const char *string) {
    if (string == NULL) {
        return 0;
    }
    const uint64_t place = strings->length + 1;
    text_append_bytes(strings, string, strlen(string) + 1);
    return place;
}

static void flatten_roots(struct object_graph *graph, struct text *strings,
                          struct index_array *arrays) {
    const size_t count = graph->roots.count;
    struct saved_root *roots = arena_allocate(&graph->arena, count, sizeof(*roots));
    VECTOR(struct saved_thread) threads = {0};
    struct address_map first_roots = {0}; /* by thread */
    for (size_t index = 0; index < count; index++) {
        const struct root *root = &graph->roots.items[index];
        struct saved_root *saved = &roots[index];
        *saved = (struct saved_root){*root, 0, save_string(strings, root->detail)};
        if (root->thread == NULL) {
            continue;
        }
        const struct saved_root *first = address_map_get(&first_roots, (uintptr_t)root->thread);
        if (first == NULL) {
            struct saved_thread thread = {.thread = *root->thread};
            thread.thread.carrier = NULL;
            thread.name = save_string(strings, root->thread->name);
            thread.state = save_string(strings, root->thread->state);
            VECTOR_PUSH(&threads, thread);
            address_map_put(&first_roots, (uintptr_t)root->thread, saved);
        }
        saved->thread = first != NULL ? first->thread : threads.count;
    }
    arrays[ARRAY_ROOTS] = ARRAY_OF(roots, count);
    arrays[ARRAY_THREADS] = ARRAY_OF(threads.items, threads.count);
    if (threads.count > 0) {
        arrays[ARRAY_THREADS].items =
            arena_copy(&graph->arena, threads.items, arrays[ARRAY_THREADS].bytes);
    }
    VECTOR_FREE(&threads);
    address_map_free(&first_roots);
}

static void flatten_holdings(struct object_graph *graph, struct text *strings,
                             struct index_array *arrays) {
    const size_t count = graph->holdings.count;
    struct saved_holding *holdings = arena_allocate(&graph->arena, count, sizeof(*holdings));
    struct address_map first_holdings = {0}; /* by label */
    for (size_t index = 0; index < count; index++) {
        const struct holding *holding = &graph->holdings.items[index];
        const struct saved_holding *first =
            address_map_get(&first_holdings, (uintptr_t)holding->label);
        holdings[index] = (struct saved_holding){
            holding->holder, holding->target,
            first != NULL ? first->label : save_string(strings, holding->label)};
        address_map_put(&first_holdings, (uintptr_t)holding->label, &holdings[index]);
    }
    arrays[ARRAY_HOLDINGS] = ARRAY_OF(holdings, count);
    address_map_free(&first_holdings);
}

static void flatten(struct object_graph *graph, struct index_array *arrays) {
    const struct graph *rows = &graph->rows;
    const struct node_index *index = &graph->index;
    struct saved_scalars *scalars = arena_allocate(&graph->arena, 1, sizeof(*scalars));
    *scalars = (struct saved_scalars){graph->total_bytes, index->largest_zone, index->granule_shift,
                                      rows->class_count};
    arrays[ARRAY_SCALARS] = ARRAY_OF(scalars, 1);
    arrays[ARRAY_ROW_STARTS] = ARRAY_OF(rows->row_starts, rows->node_count + 1);
    arrays[ARRAY_BLOCK_STARTS] =
        ARRAY_OF(rows->block_starts, (rows->node_count >> GRAPH_BLOCK_SHIFT) + 1);
    arrays[ARRAY_EDGES] = ARRAY_OF(rows->edges, rows->edge_count);
    arrays[ARRAY_NODE_SHAPES] = ARRAY_OF(rows->node_shapes, rows->node_count);
    arrays[ARRAY_SHAPES] = ARRAY_OF(rows->shapes, rows->shape_count);
    arrays[ARRAY_CELLS] = ARRAY_OF(index->cells, index->cell_count);
    arrays[ARRAY_ZONES] = ARRAY_OF(index->zones.items, index->zones.count);
    arrays[ARRAY_SPANS] = ARRAY_OF(index->spans.items, index->spans.count);
    arrays[ARRAY_BROKEN_NODES] = ARRAY_OF(
        graph->broken_nodes, graph->broken_nodes != NULL ? bitmap_words(rows->node_count) : 0);
    struct text strings = {0};
    flatten_roots(graph, &strings, arrays);
    flatten_holdings(graph, &strings, arrays);
    arrays[ARRAY_STRINGS] = (struct index_array){
        arena_copy(&graph->arena, text_string(&strings), strings.length), strings.length};
    text_free(&strings);
}

static bool is_worth_saving(const struct object_graph *graph) {
    return graph->rows.node_count >= FEWEST_NODES_SAVED;
}

void saved_graph_save(struct target *target, struct object_graph *graph, struct notes *notes) {
    if (graph->saved.loaded || graph->saved.attempted || target->options.cache_folder == NULL ||
        !is_worth_saving(graph)) {
        return;
    }
    struct index_array arrays[GRAPH_ARRAYS];
    struct index_contents contents = {"graph", 0, arrays, GRAPH_ARRAYS};
    struct notes kept_notes = {0};
    graph->saved.attempted = true;
    if (digest_classes(graph->vm, &contents.basis) &&
        succeeded(target_graph(target, &kept_notes, &graph))) {
        flatten(graph, arrays);
        graph->saved.part = index_part_save(target, contents, &kept_notes, notes);
    }
    notes_free(&kept_notes);
}

static uint64_t digest_graph(const struct object_graph *graph) {
    const uint64_t facts[] = {graph->rows.node_count, graph->rows.edge_count, graph->total_bytes,
                              graph->roots.count};
    return XXH3_64bits(facts, sizeof(facts));
}

struct index_part *saved_tree_load(const struct target *target, const struct object_graph *graph,
                                   const char *name, struct dominator_tree *tree) {
    /* Whoever names another engine wants to see that engine's answer. */
    if (target->options.engine != ENGINE_AUTO && target->options.engine != ENGINE_CPU) {
        return NULL;
    }
    struct index_array arrays[2];
    struct notes none = {0};
    struct index_part *part = index_part_load(
        target, (struct index_contents){name, digest_graph(graph), arrays, 2}, &none);
    if (part != NULL) {
        tree->parents = (uint32_t *)arrays[0].items;
        tree->retained = (uint64_t *)arrays[1].items;
    }
    return part;
}

struct index_part *saved_tree_save(const struct target *target, const struct object_graph *graph,
                                   const char *name, const struct dominator_tree *tree,
                                   struct notes *notes) {
    const uint32_t node_count = graph->rows.node_count;
    struct index_array arrays[] = {
        ARRAY_OF(tree->parents, node_count),
        ARRAY_OF(tree->retained, tree->retained != NULL ? node_count : 0)};
    const struct index_contents contents = {name, digest_graph(graph), arrays, COUNT_OF(arrays)};
    return is_worth_saving(graph) ? index_part_save(target, contents, NULL, notes) : NULL;
}

bool saved_graph_find_live(const struct target *target, const struct object_graph *graph,
                           uint64_t *live) {
    struct dominator_tree paths = {0};
    struct index_part *part =
        graph->saved.loaded ? saved_tree_load(target, graph, SAVED_PATHS, &paths) : NULL;
    if (part == NULL) {
        return false;
    }
    for (uint32_t node = 0; node < graph->rows.node_count; node++) {
        if (node == GRAPH_ROOT || paths.parents[node] != GRAPH_NO_NODE) {
            bitmap_set(live, node);
        }
    }
    index_part_close(part);
    return true;
}

void saved_graph_close(struct object_graph *graph) {
    index_part_close(graph->saved.part);
    if (graph->saved.loaded) {
        graph->rows = (struct graph){0};
        graph->index = (struct node_index){0};
        graph->broken_nodes = NULL;
    }
}
