/* Descends the large branches of the dominator tree to where each spreads out into small ones. */
#include "ddr/analysis/retention/leaks.h"

#include <string.h>

#include "core/base/progress.h"
#include "core/base/workers.h"
#include "ddr/analysis/graph/reach.h"
#include "ddr/analysis/objects/collections.h"
#include "ddr/analysis/retention/merged_tree.h"
#include "ddr/analysis/retention/root_path.h"

enum {
    DEEPEST_SUSPECT = 64,
    /* So many large children of one class are a crowd, and not separate findings. */
    CROWD = 3,
    /* Classes have nothing in common, and every program has many: they need a larger share. */
    CLASSES_PERCENT = 33,
    SOFT_PERCENT = 10,
    NODES_IN_A_PIECE = 1 << 16, /* whole words of a bitmap */
    MEMBERS_SAMPLED = 10000,
    LABEL_NONE = UINT8_MAX,
};

struct search {
    struct traced_heap *heap;
    const struct dominator_tree *tree;
    const struct ranked_paths *paths;
    uint64_t least_bytes;
    struct outline outline;
    bool *descend;     /* by row */
    uint64_t *members; /* of the suspect that is being examined */
    VECTOR(struct suspect) found;
};

static const struct java_class *row_class(const struct search *search,
                                          const struct outline_row *row) {
    return node_class(search->heap, row->node);
}

bool is_collection_link(const struct java_class *type) {
    return strncmp(type->name, "java.util.", strlen("java.util.")) == 0 &&
           strchr(type->name, '$') != NULL && collection_kind_of(type) == COLLECTION_NONE &&
           (strstr(type->name, "Node") != NULL || strstr(type->name, "Entry") != NULL ||
            strstr(type->name, "Index") != NULL);
}

static bool is_container(const struct java_class *type) {
    return type->kind != CLASS_INSTANCE || collection_kind_of(type) != COLLECTION_NONE ||
           is_collection_link(type);
}

/* Class objects have nothing in common but their class. */
static struct total large_children_of_class(const struct search *search,
                                            const struct outline_row *row,
                                            const struct java_class *type) {
    struct total total = {0};
    for (size_t index = 0; index < row->children->row_count; index++) {
        const struct outline_row *child = &search->outline.items[row->children->first_row + index];
        if (row_class(search, child) == type && type != search->heap->mirror_class) {
            total.objects++;
            total.bytes += search->tree->retained[child->node];
        }
    }
    return total;
}

/* All of the row's children of this class, large and small. */
static struct total children_of_class(const struct search *search, const struct outline_row *row,
                                      const struct java_class *type) {
    struct total total = large_children_of_class(search, row, type);
    for (size_t index = 0; index < row->children->share_count; index++) {
        if (row->children->shares[index].type == type) {
            total.objects += row->children->shares[index].total.objects;
            total.bytes += row->children->shares[index].total.bytes;
        }
    }
    return total;
}

/* The class whose children of this row retain most. Its type is null if there are none. */
static struct class_share largest_share(const struct search *search,
                                        const struct outline_row *row) {
    const struct outline_children *children = row->children;
    struct class_share largest = {0};
    if (children != NULL && children->share_count > 0) {
        largest = children->shares[0];
    }
    for (size_t index = 0; children != NULL && index < children->row_count; index++) {
        const struct java_class *type =
            row_class(search, &search->outline.items[children->first_row + index]);
        const struct total total = children_of_class(search, row, type);
        largest = total.bytes > largest.total.bytes ? (struct class_share){type, total} : largest;
    }
    return largest;
}

/* From a table or a node up to the collection that the program knows, and through its wrappers. */
static const struct outline_row *owning_collection(const struct search *search,
                                                   const struct outline_row *row) {
    const struct outline_row *owner = row;
    const bool from_link = is_collection_link(row_class(search, row));
    while (row->parent != 0 && is_container(row_class(search, row))) {
        row = &search->outline.items[row->parent];
        const struct java_class *type = row_class(search, row);
        if (collection_kind_of(type) != COLLECTION_NONE) {
            owner = row;
        } else if (!from_link || collection_kind_of(row_class(search, owner)) != COLLECTION_NONE) {
            break;
        }
    }
    return owner;
}

static void add_single(struct search *search, const struct outline_row *row) {
    const uint32_t node = owning_collection(search, row)->node;
    for (size_t index = 0; index < search->found.count; index++) {
        if (search->found.items[index].node == node) {
            return;
        }
    }
    struct suspect suspect = {.type = node_class(search->heap, node),
                              .instances = 1,
                              .node = node,
                              .retained = search->tree->retained[node],
                              .piled = largest_share(search, row)};
    if (row->chain > 1) {
        suspect.piled =
            (struct class_share){row_class(search, row), {row->chain, suspect.retained}};
    }
    VECTOR_PUSH(&search->found, suspect);
}

/* A frame that is deep in a tree map breaks it into pieces, which only the roots dominate. */
static bool is_crowd(const struct search *search, const struct outline_row *row,
                     const struct java_class *type) {
    if (row->node == GRAPH_ROOT && is_collection_link(type)) {
        return children_of_class(search, row, type).objects >= CROWD;
    }
    return !is_container(type) && large_children_of_class(search, row, type).objects >= CROWD;
}

static void add_group(struct search *search, const struct outline_row *row,
                      struct class_share share) {
    for (size_t index = 0; index < search->found.count; index++) {
        const struct suspect *earlier = &search->found.items[index];
        if (earlier->instances > 1 && earlier->dominator == row->node &&
            strcmp(earlier->type->name, share.type->name) == 0) {
            return;
        }
    }
    const bool is_usual =
        share.type == search->heap->mirror_class &&
        share.total.bytes < search->tree->retained[GRAPH_ROOT] * CLASSES_PERCENT / 100;
    if (share.total.objects > 1 && share.total.bytes >= search->least_bytes && !is_usual) {
        VECTOR_PUSH(&search->found, (struct suspect){.type = share.type,
                                                     .instances = share.total.objects,
                                                     .node = GRAPH_NO_NODE,
                                                     .dominator = row->node,
                                                     .is_crowd = is_crowd(search, row, share.type),
                                                     .retained = share.total.bytes});
    }
}

static int compare_share_names(const void *left_item, const void *right_item) {
    const struct class_share *left = left_item;
    const struct class_share *right = right_item;
    const int order = strcmp(left->type->name, right->type->name);
    return order != 0 ? order : compare_unsigned(left->type->index, right->type->index);
}

/* Classes of one name are one group, since leaked loaders each have their own copy of a class. */
static void add_small_groups(struct search *search, const struct outline_row *row) {
    VECTOR(struct class_share) shares = {0};
    for (size_t index = 0; index < row->children->share_count; index++) {
        VECTOR_PUSH(&shares, row->children->shares[index]);
    }
    VECTOR_SORT(&shares, compare_share_names);
    for (size_t index = 0; index < shares.count;) {
        struct class_share group = shares.items[index];
        while (++index < shares.count &&
               strcmp(shares.items[index].type->name, group.type->name) == 0) {
            group.total.objects += shares.items[index].total.objects;
            group.total.bytes += shares.items[index].total.bytes;
        }
        add_group(search, row, group);
    }
    VECTOR_FREE(&shares);
}

/* Takes the groups among the row's children as suspects, and descends into its other large ones. */
static void spread_out(struct search *search, const struct outline_row *row) {
    const struct outline_children *children = row->children;
    for (size_t index = 0; index < children->row_count; index++) {
        const size_t number = children->first_row + index;
        const struct java_class *type = row_class(search, &search->outline.items[number]);
        if (is_crowd(search, row, type)) {
            add_group(search, row,
                      (struct class_share){type, children_of_class(search, row, type)});
        } else {
            search->descend[number] = true;
        }
    }
    add_small_groups(search, row);
}

/* Whether the row is a container that is big for its many items, and not for one or two. */
static bool accumulates(const struct search *search, const struct outline_row *row) {
    const struct java_class *type = row_class(search, row);
    const struct class_share largest = largest_share(search, row);
    const bool branches = large_children_of_class(search, row, type).objects > 1;
    if (!is_container(type) && row->chain == 1 && !branches) {
        return false;
    }
    return branches || row->chain > 1 || row->children->row_count == 0 ||
           row->children->rest.bytes >= search->tree->retained[row->node] / 2 ||
           large_children_of_class(search, row, largest.type).objects >= CROWD;
}

static void examine(struct search *search, const struct outline_row *row) {
    if (row->node != GRAPH_ROOT && (row->children == NULL || accumulates(search, row))) {
        add_single(search, row);
        return;
    }
    const size_t found_before = search->found.count;
    spread_out(search, row);
    if (row->node != GRAPH_ROOT && row->children->row_count == 0 &&
        search->found.count == found_before) {
        add_single(search, row);
    }
}

static int compare_suspects(const void *left_item, const void *right_item) {
    const struct suspect *left = left_item;
    const struct suspect *right = right_item;
    int order = compare_unsigned(right->retained, left->retained);
    order = order != 0 ? order : compare_unsigned(left->node, right->node);
    return order != 0 ? order : compare_unsigned(left->type->index, right->type->index);
}

static struct error *choose_suspects(struct search *search, struct suspect *suspects,
                                     size_t *count) {
    const struct outline_request request = {.subject = GRAPH_ROOT,
                                            .depth = DEEPEST_SUSPECT,
                                            .most_children = 100 / SUSPECT_PERCENT,
                                            .least_bytes = search->least_bytes};
    TRY(outline_build(search->heap, &request, &search->outline));
    search->descend = arena_allocate(&search->heap->arena, search->outline.count, sizeof(bool));
    for (size_t number = 0; number < search->outline.count; number++) {
        if (number == 0 || search->descend[number]) {
            examine(search, &search->outline.items[number]);
        }
    }
    VECTOR_SORT(&search->found, compare_suspects);
    *count = smaller(search->found.count, MOST_SUSPECTS);
    for (size_t index = 0; index < *count; index++) {
        suspects[index] = search->found.items[index];
    }
    return NULL;
}

/* By class index: whether its instances can be members. It is in the heap's arena. */
static const bool *member_classes(struct traced_heap *heap, const struct suspect *group) {
    bool *fits = arena_allocate(&heap->arena, heap->classes->count, sizeof(*fits));
    for (size_t index = 0; index < heap->classes->count; index++) {
        const struct java_class *type = heap->classes->items[index];
        fits[index] =
            group->is_crowd ? type == group->type : strcmp(type->name, group->type->name) == 0;
    }
    return fits;
}

struct labelling {
    const struct search *search;
    const struct suspect *group;
    const bool *fits;
    uint8_t label;
    uint8_t *labels;
};

static struct error *label_members(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct labelling work = *(const struct labelling *)context;
    const struct search search = *work.search;
    for (uint32_t node = (uint32_t)larger(begin, 1); node < end; node++) {
        if (search.tree->parents[node] == work.group->dominator &&
            work.fits[graph_shape(search.heap->rows, node)->class_index] &&
            (work.group->is_crowd || search.tree->retained[node] < search.least_bytes)) {
            work.labels[node] = work.label;
            bitmap_set(search.members, node);
        }
    }
    return NULL;
}

/* Takes the largest of the members whose paths, merged by class, carry the most bytes. */
static void choose_example(const struct search *search, struct merged_tree *paths,
                           const struct node_list *sample, struct suspect *suspect) {
    const uint64_t *retained = search->tree->retained;
    const struct merged_row *heaviest = paths->rows.items[0];
    for (size_t index = 0; index < sample->count; index++) {
        const uint32_t node = sample->items[index];
        const struct merged_row *row = merged_tree_add(paths, node, retained[node]);
        heaviest = row->weight >= heaviest->weight ? row : heaviest;
    }
    size_t alike = 0;
    for (size_t index = 0; index < sample->count; index++) {
        const uint32_t node = sample->items[index];
        if (merged_tree_add(paths, node, 0) == heaviest &&
            (alike++ == 0 || retained[node] > retained[suspect->node])) {
            suspect->node = node;
        }
    }
    suspect->percent_alike = (uint32_t)(100 * alike / larger(sample->count, 1));
}

static struct error *find_example(const struct search *search, const struct node_list *sample,
                                  struct suspect *suspect) {
    struct traced_heap *heap = search->heap;
    const size_t scratch_before = heap->scratch.count;
    struct merged_tree paths;
    struct error *error = merged_tree_open(&paths, heap, search->paths->previous, GRAPH_ROOT,
                                           GROUPING_CLASS, DEEPEST_SUSPECT);
    if (error == NULL) {
        choose_example(search, &paths, sample, suspect);
    }
    merged_tree_close(&paths);
    traced_heap_release_scratch(heap, scratch_before);
    return error;
}

static struct error *examine_group(const struct search *search, struct suspect *suspect,
                                   uint8_t label, uint8_t *labels) {
    struct labelling labelling = {search, suspect, member_classes(search->heap, suspect), label,
                                  NULL};
    labelling.labels = labels;
    TRY(workers_for(search->heap->rows->node_count, NODES_IN_A_PIECE, label_members, &labelling));
    struct node_list sample = {0};
    sample_nodes(search->heap, search->members, search->members,
                 suspect->instances / MEMBERS_SAMPLED + 1, &sample);
    struct error *error = find_example(search, &sample, suspect);
    VECTOR_FREE(&sample);
    return error;
}

/* The label of the nearest labelled ancestor, which is left on the nodes between. */
static uint8_t inherit_label(const uint32_t *parents, uint8_t *labels, uint32_t node) {
    uint32_t ancestor = node;
    while (labels[ancestor] == 0) {
        ancestor = parents[ancestor];
    }
    for (; node != ancestor; node = parents[node]) {
        labels[node] = labels[ancestor];
    }
    return labels[ancestor];
}

/* Until JDK 21, reflection makes a loader for each method that is called often. */
static bool is_reflection_loader(const struct java_class *type) {
    return strstr(type->name, ".reflect.DelegatingClassLoader") != NULL;
}

/* `members` has each suspect's objects. */
static struct error *find_holders_of(struct traced_heap *heap, struct suspect *suspects,
                                     const uint64_t *const *members, size_t count) {
    struct holder_search search;
    struct holder_question questions[MOST_SUSPECTS];
    size_t asked = 0;
    TRY(holder_search_open(heap, &search));
    for (size_t index = 0; index < count; index++) {
        struct suspect *suspect = &suspects[index];
        if (suspect->type != heap->mirror_class &&
            !bitmap_test(search.live_threads, suspect->node)) {
            questions[asked++] = (struct holder_question){
                members[index], &suspect->holders, HOLDERS_OUTER,
                suspect->instances > 1 ? suspect->dominator : suspect->node};
        }
    }
    TRY(find_holders_together(&search, questions, asked));
    for (size_t index = 0; index < count; index++) {
        struct suspect *suspect = &suspects[index];
        if (suspect->instances == 1 && suspect->holders.count > 0 && suspect->holders.freed == 0) {
            struct holders nearest;
            TRY(find_holders(&search, members[index], HOLDERS_NEAREST, &nearest));
            suspect->has_many_holders = nearest.freed > 0;
            suspect->holders = nearest.freed > 0 ? nearest : suspect->holders;
        }
    }
    return NULL;
}

/* Finds each suspect's holders, and labels its members with its number. */
static struct error *explain_suspects(struct search *search, struct suspect *suspects, size_t count,
                                      uint8_t *labels) {
    struct traced_heap *heap = search->heap;
    const size_t scratch_before = heap->scratch.count;
    const uint64_t *members[MOST_SUSPECTS];
    for (size_t index = 0; index < count; index++) {
        struct suspect *suspect = &suspects[index];
        TRY(SCRATCH_SET(heap, search->members));
        if (suspect->instances > 1) {
            TRY(examine_group(search, suspect, (uint8_t)(index + 1), labels));
        } else {
            labels[suspect->node] = (uint8_t)(index + 1);
            bitmap_set(search->members, suspect->node);
        }
        members[index] = search->members;
    }
    TRY(find_holders_of(heap, suspects, members, count));
    traced_heap_release_scratch(heap, scratch_before);
    return NULL;
}

/* Sets each suspect's `soft_bytes` to what it retains of the nodes that are not in `held`. Returns
 * whether that is much of any. */
static bool weigh_unheld(const struct search *search, const uint8_t *labels, const uint64_t *held,
                         struct suspect *suspects, size_t count) {
    const struct graph *rows = search->heap->rows;
    uint64_t bytes[LABEL_NONE + 1] = {0};
    for (uint32_t node = 1; node < rows->node_count; node++) {
        if (held[node / 64] == UINT64_MAX) {
            node |= 63;
        } else if (!bitmap_test(held, node)) {
            bytes[labels[node]] += graph_shape(rows, node)->bytes;
        }
    }
    bool is_much = false;
    for (size_t index = 0; index < count; index++) {
        const bool counts = bytes[index + 1] > suspects[index].retained * SOFT_PERCENT / 100;
        suspects[index].soft_bytes = counts ? bytes[index + 1] : 0;
        is_much |= counts;
    }
    return is_much;
}

/* What is firmly held is strongly held too, which usually spares a trace. */
static struct error *find_soft_bytes(const struct search *search, const uint8_t *labels,
                                     struct suspect *suspects, size_t count) {
    struct traced_heap *heap = search->heap;
    if (weigh_unheld(search, labels, search->paths->firmly_held, suspects, count)) {
        const uint64_t *strong = NULL;
        TRY(target_nodes_alive(heap->target, LIVENESS_STRONG, heap->notes, &strong));
        weigh_unheld(search, labels, strong, suspects, count);
    }
    return NULL;
}

/* Hands the members' labels down to all that they retain. */
static struct error *total_contents(const struct search *search, uint8_t *labels,
                                    struct suspect *suspects, size_t count) {
    struct traced_heap *heap = search->heap;
    for (size_t index = 0; index < count; index++) {
        suspects[index].contents =
            arena_allocate(&heap->arena, heap->classes->count, sizeof(struct total));
    }
    progress_begin("examining suspects", 0);
    const bool *is_loader = traced_heap_subclasses(heap, "java.lang.ClassLoader");
    for (uint32_t node = 1; node < heap->rows->node_count && !progress_cancelled(); node++) {
        const uint8_t label = search->tree->parents[node] != GRAPH_NO_NODE
                                  ? inherit_label(search->tree->parents, labels, node)
                                  : LABEL_NONE;
        if (label != LABEL_NONE) {
            struct suspect *suspect = &suspects[label - 1];
            const struct shape *shape = graph_shape(heap->rows, node);
            suspect->contents[shape->class_index].objects++;
            suspect->contents[shape->class_index].bytes += shape->bytes;
            if (is_loader[shape->class_index] && !is_reflection_loader(node_class(heap, node)) &&
                suspect->loaders++ == 0) {
                suspect->loader = node;
            }
        }
    }
    progress_end();
    return progress_check();
}

static struct error *examine_suspects(struct search *search, struct suspect *suspects,
                                      size_t count) {
    struct traced_heap *heap = search->heap;
    uint8_t *labels = NULL;
    TRY(all_best_paths(heap, PATHS_LASTING, &search->paths));
    TRY(SCRATCH_ARRAY(heap, labels, heap->rows->node_count, "the suspects' objects"));
    labels[GRAPH_ROOT] = LABEL_NONE;
    TRY(explain_suspects(search, suspects, count, labels));
    TRY(total_contents(search, labels, suspects, count));
    return find_soft_bytes(search, labels, suspects, count);
}

struct error *find_suspects(struct traced_heap *heap, struct suspect *suspects, size_t *count) {
    struct search search = {.heap = heap};
    TRY(traced_heap_dominators(heap, &search.tree));
    search.least_bytes = larger(search.tree->retained[GRAPH_ROOT] * SUSPECT_PERCENT / 100,
                                (uint64_t)SUSPECT_MEBIBYTES << 20);
    struct error *error = choose_suspects(&search, suspects, count);
    VECTOR_FREE(&search.outline);
    VECTOR_FREE(&search.found);
    return error != NULL || *count == 0 ? error : examine_suspects(&search, suspects, *count);
}
