#include "ddr/analysis/retention/path_profile.h"

#include <ctype.h>
#include <xxhash.h>

#include "core/base/progress.h"
#include "ddr/analysis/objects/collections.h"
#include "ddr/analysis/retention/leaks.h"
#include "ddr/analysis/retention/root_path.h"

enum {
    MOST_DEPTH = 48,
    MOST_ROWS =
        1 << 18, /* that one dump adds; the search is breadth-first, so deep ones go without */
    NODES_BETWEEN_CHECKS = 1 << 16,
};

/* The search uses up the roots and edges of one rank before it takes any of the next. */
enum rank {
    RANK_LASTING, /* statics, threads and JNI globals; strong references */
    RANK_PASSING, /* frames */
    RANK_LAST,    /* the VM's own; soft and finalizer references */
};

struct step {
    const char *via;
    uint64_t hash;
    enum rank rank;
    bool is_vm_own;
};

struct start {
    const struct step *step;
    uint32_t node;
};

struct walk {
    struct path_profile *profile;
    enum dump_side side;
    struct traced_heap *heap;
    struct path_weights weights;
    const uint32_t *dominators;
    const struct path_class **classes; /* by class index, once met */
    struct address_map steps;          /* by field or label */
    struct address_map named_steps;    /* by hash */
    VECTOR(struct start) starts;
    size_t most_rows;
    uint32_t *rows; /* by node: its row's number, or 0 while it has none */
    uint32_t *queue;
    uint64_t queued;
    uint64_t expanded;
    uint64_t *unfinished; /* nodes with an edge that an earlier pass left out */
    uint64_t *too_deep;   /* nodes that count as bytes of the row above them */
    /* The pass. */
    enum rank rank;
    bool known_paths_only;
    uint32_t holder;
};

static uint64_t hash_of(const char *text) {
    return XXH3_64bits(text, strlen(text));
}

static const struct path_class *class_of(struct walk *walk, uint32_t node) {
    const struct java_class *type = node_class(walk->heap, node);
    if (walk->classes[type->index] != NULL) {
        return walk->classes[type->index];
    }
    struct arena *arena = &walk->profile->arena;
    struct text spelling = {0};
    class_append_name(type, &spelling);
    char *names[] = {arena_string(arena, type->name), arena_string(arena, text_string(&spelling))};
    text_free(&spelling);
    /* The address of a hidden class, and a lambda's number, differ from run to run. */
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        char *lambda = strstr(names[index], "$$Lambda");
        char *end = lambda != NULL ? lambda + strlen("$$Lambda") : strstr(names[index], "/0x");
        *(end != NULL ? end : strchr(names[index], '\0')) = '\0';
    }
    const struct path_class made = {
        .name = names[0],
        .spelling = names[1],
        .hash = hash_of(names[0]),
        .is_collection = collection_kind_of(type) != COLLECTION_NONE,
        .is_part = type->kind == CLASS_OBJECT_ARRAY || is_collection_link(type),
        .is_instance = type->kind == CLASS_INSTANCE,
    };
    return walk->classes[type->index] = arena_copy(arena, &made, sizeof(made));
}

/* Takes over `via`. */
static const struct step *make_step(struct walk *walk, struct text *via, enum rank rank,
                                    bool is_vm_own) {
    const uint64_t hash = hash_of(text_string(via));
    const struct step *step = address_map_get(&walk->named_steps, hash + rank);
    if (step == NULL) {
        const struct step made = {arena_string(&walk->profile->arena, text_string(via)), hash, rank,
                                  is_vm_own};
        step = arena_copy(&walk->heap->arena, &made, sizeof(made));
        address_map_put(&walk->named_steps, hash + rank, step);
    }
    text_free(via);
    return step;
}

/* A portable heap dump has these labels where others have fields and indexes. */
static bool has_label(const struct java_reference *reference, const char *label) {
    return reference->label != NULL && strcmp(reference->label, label) == 0;
}

static bool is_static(const struct java_reference *reference) {
    return reference->field != NULL ? field_is_static(reference->field)
                                    : has_label(reference, "<static>");
}

static const struct step *step_of(struct walk *walk, const struct java_reference *reference) {
    const uintptr_t name =
        reference->field != NULL ? (uintptr_t)reference->field : (uintptr_t)reference->label;
    /* One field, Reference.referent, has several strengths. */
    const uint64_t key = name * (STRENGTH_PHANTOM + 1) + reference->strength;
    const struct step *step = address_map_get(&walk->steps, key);
    if (step != NULL) {
        return step;
    }
    /* Most HPROF files lack the fields of Class objects. */
    const bool is_vm_own = reference->field != NULL
                               ? reference->field->owner == walk->heap->mirror_class
                               : reference->label != NULL && !has_label(reference, "<field>") &&
                                     !has_label(reference, "<element>");
    struct text via = {0};
    if (name == 0 || has_label(reference, "<element>")) {
        text_append(&via, "[*]");
    } else if (walk->profile->has_names || is_vm_own) {
        reference_append_text(reference, &via);
    } else {
        text_append(&via, "<field>");
    }
    const bool is_last = is_vm_own || reference->strength != STRENGTH_STRONG;
    step = make_step(walk, &via, is_last ? RANK_LAST : RANK_LASTING, is_vm_own);
    address_map_put(&walk->steps, key, step);
    return step;
}

/* The threads of a pool differ only in their numbers. */
static void append_thread(const struct walk *walk, const struct java_thread *thread,
                          struct text *via) {
    if (thread == NULL || thread->name == NULL || walk->heap->target->aliases != NULL) {
        text_append(via, "a thread");
        return;
    }
    text_append(via, "thread \"");
    for (const char *at = thread->name; *at != '\0'; at++) {
        if (!isdigit((unsigned char)*at)) {
            text_append_bytes(via, at, 1);
        } else if (!isdigit((unsigned char)at[1])) {
            text_append(via, "*");
        }
    }
    text_append(via, "\"");
}

static const struct step *step_of_root(struct walk *walk, const struct root *root, uint32_t node) {
    struct text via = {0};
    if (!walk->profile->has_names) {
        text_append(&via, "a root");
        return make_step(walk, &via, RANK_LAST, root->kind == ROOT_CLASS);
    }
    if (root->kind == ROOT_JNI_GLOBAL) {
        /* An HPROF file has the VM's own tables, of strings and of classes, among these. */
        const bool is_table =
            strcmp(node_class(walk->heap, node)->name, "[Ljava.lang.Object;") == 0;
        text_append(&via, "a JNI global reference");
        return make_step(walk, &via, is_table ? RANK_LAST : RANK_LASTING, is_table);
    }
    if (root->kind == ROOT_THREAD && root->thread != NULL && root->object == root->thread->object) {
        append_thread(walk, root->thread, &via);
        return make_step(walk, &via, RANK_LASTING, false);
    }
    if (root->kind == ROOT_FRAME || root->kind == ROOT_JNI_LOCAL) {
        append_thread(walk, root->thread, &via);
        text_append(&via, ", a stack frame");
        return make_step(walk, &via, RANK_PASSING, false);
    }
    text_append(&via, root->kind == ROOT_CLASS ? "a class that is never unloaded" : "the VM");
    return make_step(walk, &via, RANK_LAST, true);
}

static struct error *add_static(void *context, const struct java_reference *reference) {
    struct walk *walk = context;
    const uint32_t node = object_graph_node(walk->heap->graph, reference->target);
    if (is_static(reference) && node != GRAPH_NO_NODE) {
        struct text via = {0};
        const char *owner = node_mirrored(walk->heap, walk->holder)->name;
        const char *address = strstr(owner, "/0x");
        text_format(&via, "static %.*s.%s",
                    (int)(address != NULL ? (size_t)(address - owner) : strlen(owner)), owner,
                    walk->profile->has_names && reference->field != NULL ? reference->field->name
                                                                         : "<field>");
        VECTOR_PUSH(&walk->starts,
                    (struct start){make_step(walk, &via, RANK_LASTING, false), node});
    }
    return NULL;
}

static struct error *each_reference(struct walk *walk, uint32_t node, reference_visitor *visit) {
    walk->holder = node;
    return notes_absorb(walk->heap->notes,
                        object_graph_each_reference(walk->heap->graph, node, visit, walk),
                        "what an object refers to is left out of the comparison");
}

/* By name, so that a tie between two paths goes the same way in both dumps. */
static int compare_starts(const void *left_item, const void *right_item) {
    const struct start *left = left_item;
    const struct start *right = right_item;
    const int order = left->step == right->step ? 0 : strcmp(left->step->via, right->step->via);
    return order != 0 ? order : compare_unsigned(left->node, right->node);
}

static struct error *find_starts(struct walk *walk) {
    struct traced_heap *heap = walk->heap;
    for (size_t index = 0; index < heap->classes->count; index++) {
        const uint32_t node = object_graph_node(heap->graph, heap->classes->items[index]->mirror);
        if (node != GRAPH_NO_NODE && walk->dominators[node] != GRAPH_NO_NODE &&
            node_mirrored(heap, node) == heap->classes->items[index]) {
            TRY(each_reference(walk, node, add_static));
        }
    }
    size_t count = 0;
    const struct root *roots = object_graph_roots(heap->graph, &count);
    for (size_t index = 0; index < count; index++) {
        const uint32_t node = node_edges(heap, GRAPH_ROOT)[index];
        VECTOR_PUSH(&walk->starts, (struct start){step_of_root(walk, &roots[index], node), node});
    }
    VECTOR_SORT(&walk->starts, compare_starts);
    return NULL;
}

/* A damaged collection is no gap here: its bytes are all counted, and its entries are unknown. */
static void count_entries(const struct walk *walk, uint32_t node, struct path_measure *measure) {
    struct java_object object;
    uint64_t size = 0;
    if (measure->entries != PATH_UNKNOWN_ENTRIES) {
        const bool is_read =
            succeeded(vm_object_at(walk->heap->vm, node_address(walk->heap, node), &object)) &&
            succeeded(collection_size(walk->heap->vm, &object, &size));
        measure->entries = is_read ? measure->entries + size : PATH_UNKNOWN_ENTRIES;
    }
}

static void place_node(struct walk *walk, uint32_t node, struct path_row *row, bool is_too_deep) {
    struct path_measure *measure = &row->sides[walk->side];
    walk->rows[node] = row->number;
    walk->queue[walk->queued++] = node;
    /* A Class object's size includes its statics in some kinds of dump, and not in others. */
    const bool is_mirror = node_class(walk->heap, node) == walk->heap->mirror_class;
    measure->own_bytes += walk->weights.own != NULL ? walk->weights.own[node]
                          : is_mirror               ? 0
                                                    : node_bytes(walk->heap, node);
    if (is_too_deep) {
        bitmap_set(walk->too_deep, node);
        row->is_cut = true;
        return;
    }
    const uint64_t retained = walk->weights.retained[node];
    measure->objects++;
    measure->retained += walk->rows[walk->dominators[node]] != row->number ? retained : 0;
    if (retained > measure->largest_retained || measure->largest == 0) {
        measure->largest = node_address(walk->heap, node);
        measure->largest_retained = retained;
    }
    /* The map inside a set is never named, since the set is. */
    if (row->type->is_collection && (row->depth == 1 || !row->parent->type->is_collection)) {
        count_entries(walk, node, measure);
    }
}

static struct path_row *add_row(struct path_profile *profile, struct path_row row) {
    row.number = (uint32_t)profile->rows.count;
    VECTOR_PUSH(&profile->rows, arena_copy(&profile->arena, &row, sizeof(row)));
    return profile->rows.items[row.number];
}

/* False if the step has to wait for a later pass. */
static bool take_step(struct walk *walk, struct path_row *from, const struct step *step,
                      uint32_t node) {
    struct path_profile *profile = walk->profile;
    const struct path_class *type = class_of(walk, node);
    if (step->rank > walk->rank) {
        return false;
    }
    if (from->depth > 0 && from->type->hash == type->hash && type->is_instance &&
        !type->is_collection) {
        place_node(walk, node, from, false);
        return true;
    }
    const uint64_t parts[] = {from->number, step->hash, type->hash};
    const uint64_t key = XXH3_64bits(parts, sizeof(parts));
    struct path_row *row = address_map_get(&profile->children, key);
    if (row == NULL && walk->known_paths_only && !from->is_cut) {
        return false;
    }
    if (row == NULL && from->depth > 0 &&
        (from->is_cut || from->depth == MOST_DEPTH || profile->rows.count >= walk->most_rows)) {
        place_node(walk, node, from, true);
        return true;
    }
    if (row == NULL) {
        row = add_row(profile, (struct path_row){.parent = from,
                                                 .type = type,
                                                 .via = step->via,
                                                 .depth = from->depth + 1,
                                                 .is_vm_own = from->is_vm_own || step->is_vm_own});
        address_map_put(&profile->children, key, row);
    }
    place_node(walk, node, row, false);
    return true;
}

static struct error *follow(void *context, const struct java_reference *reference) {
    struct walk *walk = context;
    const uint32_t node = object_graph_node(walk->heap->graph, reference->target);
    if (reference->strength >= STRENGTH_WEAK || node == GRAPH_NO_NODE || walk->rows[node] != 0 ||
        walk->dominators[node] == GRAPH_NO_NODE || is_static(reference)) {
        return NULL;
    }
    struct path_row *from = walk->profile->rows.items[walk->rows[walk->holder]];
    const struct step *step = step_of(walk, reference);
    if (bitmap_test(walk->too_deep, walk->holder) && step->rank <= walk->rank) {
        place_node(walk, node, from, true);
    } else if (!take_step(walk, from, step, node)) {
        bitmap_set(walk->unfinished, walk->holder);
    }
    return NULL;
}

/* The graph tells quickly whether the object is worth reading. */
static bool leads_on(const struct walk *walk, uint32_t node) {
    const uint32_t *edges = node_edges(walk->heap, node);
    for (uint32_t edge = graph_degree(walk->heap->rows, node); edge-- > 0;) {
        if (walk->rows[edges[edge]] == 0) {
            return true;
        }
    }
    return false;
}

static struct error *spread(struct walk *walk) {
    while (walk->expanded < walk->queued) {
        const uint32_t node = walk->queue[walk->expanded++];
        TRY(leads_on(walk, node) ? each_reference(walk, node, follow) : NULL);
        if (walk->expanded % NODES_BETWEEN_CHECKS == 0) {
            progress_advance(NODES_BETWEEN_CHECKS);
            TRY(progress_check());
        }
    }
    return NULL;
}

static void take_starts(struct walk *walk) {
    for (size_t index = 0; index < walk->starts.count; index++) {
        const struct start *start = &walk->starts.items[index];
        if (walk->rows[start->node] == 0) {
            take_step(walk, walk->profile->rows.items[0], start->step, start->node);
        }
    }
}

/* The VM's roots come after all else: what the program reaches, however weakly, explains more. */
static struct error *run_pass(struct walk *walk) {
    const uint64_t reached = walk->queued;
    if (walk->rank != RANK_LAST) {
        take_starts(walk);
    }
    for (uint64_t place = 0; place < reached; place++) {
        const uint32_t node = walk->queue[place];
        if (bitmap_test(walk->unfinished, node)) {
            bitmap_clear(walk->unfinished, node);
            TRY(each_reference(walk, node, follow));
        }
    }
    TRY(spread(walk));
    take_starts(walk);
    return spread(walk);
}

static struct error *run_walk(struct walk *walk) {
    struct traced_heap *heap = walk->heap;
    const struct dominator_tree *tree = NULL;
    TRY(traced_heap_dominators(heap, &tree));
    walk->dominators = tree->parents;
    walk->classes = arena_allocate(&heap->arena, heap->classes->count, sizeof(*walk->classes));
    TRY(SCRATCH_ARRAY(heap, walk->rows, heap->rows->node_count, "the paths"));
    TRY(SCRATCH_ARRAY(heap, walk->queue, heap->rows->node_count, "the paths"));
    TRY(SCRATCH_SET(heap, walk->unfinished));
    TRY(SCRATCH_SET(heap, walk->too_deep));
    progress_begin("summing by path", heap->rows->node_count);
    TRY(find_starts(walk));
    for (walk->rank = RANK_LASTING; walk->rank <= RANK_LAST; walk->rank++) {
        walk->known_paths_only = true;
        TRY(walk->side == SIDE_LATER ? run_pass(walk) : NULL);
        walk->known_paths_only = false;
        TRY(run_pass(walk));
    }
    return NULL;
}

struct error *path_profile_add(struct path_profile *profile, enum dump_side side,
                               struct traced_heap *heap, struct path_weights weights) {
    if (profile->rows.count == 0) {
        add_row(profile, (struct path_row){0});
    }
    struct walk walk = {.profile = profile,
                        .side = side,
                        .heap = heap,
                        .weights = weights,
                        .most_rows = profile->rows.count + MOST_ROWS};
    const size_t scratch = heap->scratch.count;
    struct error *error = run_walk(&walk);
    progress_end();
    traced_heap_release_scratch(heap, scratch);
    address_map_free(&walk.steps);
    address_map_free(&walk.named_steps);
    VECTOR_FREE(&walk.starts);
    for (size_t number = profile->rows.count; number-- > 1;) {
        struct path_row *row = profile->rows.items[number];
        row->sides[side].bytes += row->sides[side].own_bytes;
        row->parent->sides[side].bytes += row->sides[side].bytes;
    }
    return error;
}

void path_profile_free(struct path_profile *profile) {
    VECTOR_FREE(&profile->rows);
    address_map_free(&profile->children);
    arena_free(&profile->arena);
}

void path_row_append_text(const struct path_row *row, struct text *text) {
    const struct path_row *steps[MOST_DEPTH];
    size_t count = 0;
    for (; row->parent != NULL; row = row->parent) {
        steps[count++] = row;
    }
    while (count-- > 0) {
        text_format(text, "%s (%s)%s", steps[count]->via, steps[count]->type->spelling,
                    count > 0 ? PATH_ARROW : "");
    }
}
