#include "ddr/analysis/retention/merged_tree.h"

#include <string.h>
#include <xxhash.h>

#include "core/base/limits.h"

/* Any other place is a row's number plus one, with PLACE_BELOW for an object that is too deep. */
#define PLACE_UNKNOWN UINT32_C(0)
#define PLACE_OUTSIDE UINT32_MAX
#define PLACE_BELOW (UINT32_C(1) << 31)

/* An array belongs to the package of its elements. Not terminated: `*length` gives the end. */
static const char *package_of(const struct java_class *type, size_t *length) {
    const char *name = type->name + strspn(type->name, "[");
    if (name != type->name && *name++ != 'L') {
        name = "(primitive arrays)";
    } else if (strchr(name, '.') == NULL) {
        name = "(default package)";
    }
    *length = name[0] == '(' || strchr(name, '.') == NULL ? strlen(name)
                                                          : (size_t)(strrchr(name, '.') - name);
    return name;
}

static const struct java_class *first_with_key(struct address_map *map, uint64_t key,
                                               const struct java_class *type) {
    if (address_map_get(map, key) == NULL) {
        address_map_put(map, key, type);
    }
    return address_map_get(map, key);
}

/* A package or a loader goes by the index of the first of its classes. */
static void group_classes(struct merged_tree *tree) {
    const struct class_list *classes = tree->heap->classes;
    struct address_map packages = {0};
    tree->class_groups = arena_allocate(&tree->heap->arena, classes->count, sizeof(uint32_t));
    for (size_t index = 0; index < classes->count; index++) {
        const struct java_class *type = classes->items[index];
        if (tree->grouping == GROUPING_PACKAGE) {
            size_t length = 0;
            const char *package = package_of(type, &length);
            type = first_with_key(&packages, XXH3_64bits(package, length), type);
        } else if (tree->grouping == GROUPING_LOADER) {
            type = first_with_key(&tree->loaders, type->loader, type);
        }
        tree->class_groups[index] = type->index;
    }
    address_map_free(&packages);
}

/* Statics count for their class's package and loader, and a loader counts for itself. */
static uint32_t group_of(const struct merged_tree *tree, uint32_t node) {
    const struct java_class *type = node_class(tree->heap, node);
    const struct java_class *stands_for = node_mirrored(tree->heap, node);
    if (stands_for != NULL && tree->grouping == GROUPING_CLASS) {
        return (uint32_t)tree->heap->classes->count + stands_for->index;
    }
    if (tree->grouping == GROUPING_LOADER && tree->is_loader[type->index]) {
        stands_for = address_map_get(&tree->loaders, node_address(tree->heap, node));
    }
    return tree->class_groups[(stands_for != NULL ? stands_for : type)->index];
}

static struct merged_row *add_row(struct merged_tree *tree, struct merged_row *parent,
                                  uint32_t group, uint32_t sample) {
    struct merged_row *row = arena_allocate(&tree->heap->arena, 1, sizeof(*row));
    *row = (struct merged_row){.parent = parent,
                               .number = (uint32_t)tree->rows.count,
                               .group = group,
                               .depth = parent != NULL ? parent->depth + 1 : 0,
                               .sample = sample};
    VECTOR_PUSH(&tree->rows, row);
    return row;
}

struct error *merged_tree_open(struct merged_tree *tree, struct traced_heap *heap,
                               const uint32_t *parents, uint32_t top, enum grouping grouping,
                               uint64_t most_depth) {
    *tree =
        (struct merged_tree){.heap = heap,
                             .parents = parents,
                             .grouping = grouping,
                             .most_depth = most_depth,
                             .is_loader = traced_heap_subclasses(heap, "java.lang.ClassLoader")};
    TRY(SCRATCH_ARRAY(heap, tree->places, heap->rows->node_count, "the merged tree"));
    TRY(SCRATCH_ARRAY(heap, tree->stack, heap->rows->node_count, "the merged tree"));
    group_classes(tree);
    tree->places[top] = add_row(tree, NULL, UINT32_MAX, top)->number + 1;
    return NULL;
}

void merged_tree_close(struct merged_tree *tree) {
    VECTOR_FREE(&tree->rows);
    address_map_free(&tree->children);
    address_map_free(&tree->loaders);
}

static uint32_t place_under(struct merged_tree *tree, uint32_t parent_place, uint32_t node) {
    if ((parent_place & PLACE_BELOW) != 0) {
        return parent_place;
    }
    struct merged_row *parent = tree->rows.items[parent_place - 1];
    const uint32_t group = group_of(tree, node);
    if (group == parent->group) {
        parent->folded++;
        return parent_place;
    }
    if (parent->depth >= tree->most_depth) {
        return parent_place | PLACE_BELOW;
    }
    const uint64_t key = (uint64_t)parent->number << 32 | group;
    struct merged_row *row = address_map_get(&tree->children, key);
    if (row == NULL && tree->rows.count >= LIMIT_TREE_ROWS) {
        notes_gap(tree->heap->notes, "the merged tree has too many rows, so some branches are "
                                     "counted in their parents: try a smaller --depth");
        return parent_place | PLACE_BELOW;
    }
    if (row == NULL) {
        row = add_row(tree, parent, group, node);
        address_map_put(&tree->children, key, row);
    }
    row->objects++;
    return row->number + 1;
}

const struct merged_row *merged_tree_add(struct merged_tree *tree, uint32_t node, uint64_t weight) {
    size_t depth = 0;
    for (; node != GRAPH_NO_NODE && tree->places[node] == PLACE_UNKNOWN;
         node = tree->parents[node]) {
        tree->stack[depth++] = node;
    }
    uint32_t place = node != GRAPH_NO_NODE ? tree->places[node] : PLACE_OUTSIDE;
    while (depth > 0) {
        node = tree->stack[--depth];
        place = place_under(tree, place, node);
        tree->places[node] = place;
    }
    if (place == PLACE_OUTSIDE) {
        return NULL;
    }
    struct merged_row *row = tree->rows.items[(place & ~PLACE_BELOW) - 1];
    row->weight += weight;
    return row;
}

static int smallest_first(const void *left_item, const void *right_item) {
    const struct merged_row *left = *(const struct merged_row *const *)left_item;
    const struct merged_row *right = *(const struct merged_row *const *)right_item;
    const int order = compare_unsigned(left->total, right->total);
    return order != 0 ? order : compare_unsigned(right->number, left->number);
}

void merged_tree_finish(struct merged_tree *tree) {
    struct merged_row **rows = tree->rows.items;
    for (size_t number = tree->rows.count; number-- > 0;) {
        rows[number]->total += rows[number]->weight;
        if (number > 0) {
            rows[number]->parent->total += rows[number]->total;
        }
    }
    qsort(rows + 1, tree->rows.count - 1, sizeof(*rows), smallest_first);
    for (size_t index = 1; index < tree->rows.count; index++) {
        rows[index]->next_sibling = rows[index]->parent->first_child;
        rows[index]->parent->first_child = rows[index];
    }
}

const struct merged_row *merged_row_after(const struct merged_row *row) {
    while (row != NULL && row->next_sibling == NULL) {
        row = row->parent;
    }
    return row != NULL ? row->next_sibling : NULL;
}

void merged_row_append_name(const struct merged_tree *tree, const struct merged_row *row,
                            struct text *text) {
    const struct class_list *classes = tree->heap->classes;
    const struct java_class *type = classes->items[row->group % classes->count];
    if (tree->grouping == GROUPING_CLASS) {
        text_append(text, row->group >= classes->count ? "class " : "");
        class_append_name(type, text);
    } else if (tree->grouping == GROUPING_PACKAGE) {
        size_t length = 0;
        const char *package = package_of(type, &length);
        text_append_bytes(text, package, length);
    } else if (object_graph_node(tree->heap->graph, type->loader) != GRAPH_NO_NODE) {
        node_append_name(tree->heap, object_graph_node(tree->heap->graph, type->loader), text);
    } else {
        text_append(text, type->loader == 0 ? "the boot loader" : "a loader that is missing");
    }
}
