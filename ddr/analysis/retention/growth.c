#include "ddr/analysis/retention/growth.h"

#include <math.h>
#include <xxhash.h>

#include "ddr/analysis/native/block_origins.h"
#include "ddr/analysis/native/native_weights.h"
#include "ddr/analysis/objects/other_dump.h"
#include "ddr/analysis/retention/path_profile.h"

/* Searching for a former path takes a pass over the rows, so only the largest holders get one. */
enum {
    MOST_SEARCHES = 200
};

/* What is worked out for each row of the profile. */
struct blame {
    const struct path_row *holder; /* at which the row's growth is laid */
    bool is_absorbed; /* it is, or lies under, a row whose objects became more or fewer */
    bool is_matched;  /* it lost objects, and a new holder is taken for them */
    /* Of a holder. */
    int64_t growth;
    const struct path_row *piled; /* the row under it that multiplied most */
    const struct path_row *shown; /* itself, or the row under it that retains what it gained */
};

struct comparison {
    struct path_profile profile;
    struct blame *blames;
    enum growth_memory memory;
    struct address_map origins; /* of blocks: a holder_growth by the hash of its path */
    struct growth_list *list;
    bool kinds_differ;
    uint32_t earlier_reference_bytes;
    struct notes *notes;
};

#define CHANGE(row, member)                                                                        \
    ((int64_t)((row)->sides[SIDE_LATER].member - (row)->sides[SIDE_EARLIER].member))

/* Whether the number of its objects explains at least half of the change in bytes below it. */
static bool has_multiplied(const struct path_row *row) {
    const int64_t objects = CHANGE(row, objects);
    const int64_t bytes = CHANGE(row, bytes);
    if (objects == 0 || (objects > 0) != (bytes > 0)) {
        return false;
    }
    const enum dump_side side = objects > 0 ? SIDE_LATER : SIDE_EARLIER;
    const struct path_measure *fuller = &row->sides[side];
    /* A field that is no longer null holds no pile: the pile, if any, is further down. */
    if (fuller->objects == (uint64_t)llabs(objects)) {
        return fuller->objects > larger(row->parent->sides[side].objects, 1);
    }
    return fabs((double)objects) / (double)fuller->objects * (double)fuller->bytes >=
           fabs((double)bytes) / 2;
}

/* In a tree or a ring of the program's own classes, the way to any one node says little. */
static const struct path_row *start_of_recursion(const struct path_row *row) {
    const struct path_row *start = row;
    for (const struct path_row *inner = row; inner->depth > 0; inner = inner->parent) {
        if (!inner->type->is_instance || string_starts_with(inner->type->name, "java.")) {
            continue;
        }
        uint32_t repeats = 0;
        for (const struct path_row *outer = inner->parent; outer->depth > 0;
             outer = outer->parent) {
            if (outer->type->hash == inner->type->hash && ++repeats >= 2 &&
                outer->depth < start->depth) {
                start = outer;
            }
        }
    }
    return start;
}

/* A collection stands for its table and its nodes, and a wrapper for the collection inside it. */
static const struct path_row *holder_of(const struct path_row *row) {
    const struct path_row *holder = start_of_recursion(row);
    for (row = holder; row->depth > 1; row = row->parent) {
        const bool is_inside =
            row->type->is_collection ? row->parent->type->is_collection : row->type->is_part;
        if (!is_inside) {
            break;
        }
        holder = row->parent->type->is_collection ? row->parent : holder;
    }
    return holder;
}

static void lay_blame(struct comparison *comparison, const struct path_row *row) {
    struct blame *blame = &comparison->blames[row->number];
    const struct blame *above = &comparison->blames[row->parent->number];
    if (above->is_absorbed) {
        blame->holder = above->holder;
        blame->is_absorbed = true;
        return;
    }
    blame->is_absorbed = has_multiplied(row);
    blame->holder = blame->is_absorbed && row->depth > 1 ? above->holder : holder_of(row);
    struct blame *holder = &comparison->blames[blame->holder->number];
    holder->growth += blame->is_absorbed ? CHANGE(row, bytes) : CHANGE(row, own_bytes);
    if (blame->is_absorbed &&
        (holder->piled == NULL || CHANGE(row, bytes) > CHANGE(holder->piled, bytes))) {
        holder->piled = row;
    }
}

static bool is_compared(const struct comparison *comparison, const struct path_row *row) {
    return !comparison->kinds_differ || !row->is_vm_own;
}

/* A holder does not retain what it shares: its table while a frame is using that, or items that are
 * in a second collection too. The row that does is shown in its place, and its path leads through
 * the holder. Rows come parents first, so the holder is tried before the others. */
static void consider_showing(struct comparison *comparison, const struct path_row *row) {
    struct blame *holder = &comparison->blames[comparison->blames[row->number].holder->number];
    const int64_t miss = llabs(CHANGE(row, retained) - holder->growth);
    const int64_t best_miss =
        holder->shown != NULL ? llabs(CHANGE(holder->shown, retained) - holder->growth) : INT64_MAX;
    if (row->sides[SIDE_LATER].objects > 0 && is_compared(comparison, row) &&
        best_miss > holder->growth / 2 && miss < best_miss) {
        holder->shown = row;
    }
}

/* For a row that is new: one that has lost what look like the same objects. */
static const struct path_row *find_former(struct comparison *comparison,
                                          const struct path_row *row) {
    const struct path_row *former = NULL;
    const int64_t retained = (int64_t)row->sides[SIDE_LATER].retained;
    int64_t least_difference = retained / 2;
    for (size_t number = 1; number < comparison->profile.rows.count; number++) {
        const struct path_row *other = comparison->profile.rows.items[number];
        const int64_t difference = llabs(-CHANGE(other, retained) - retained);
        if (other->type->hash == row->type->hash && CHANGE(other, objects) < 0 &&
            difference < least_difference && !comparison->blames[number].is_matched &&
            (row->depth == 1 || other->depth == 1 || strcmp(row->via, other->via) == 0)) {
            former = other;
            least_difference = difference;
        }
    }
    if (former != NULL) {
        comparison->blames[former->number].is_matched = true;
    }
    return former;
}

static const char *path_of(const struct path_row *row, struct arena *arena) {
    struct text text = {0};
    path_row_append_text(row, &text);
    const char *path = arena_string(arena, text_string(&text));
    text_free(&text);
    return path;
}

static uint64_t entries_of(const struct path_row *holder, const struct path_row *piled,
                           enum dump_side side) {
    if (holder->type->is_collection && holder->sides[side].entries != PATH_UNKNOWN_ENTRIES) {
        return holder->sides[side].entries;
    }
    return piled != NULL && !holder->type->is_collection ? piled->sides[side].objects
                                                         : GROWTH_UNKNOWN;
}

static struct holder_state lost_by(const struct path_row *row) {
    const uint64_t before = entries_of(row, NULL, SIDE_EARLIER);
    const uint64_t after = entries_of(row, NULL, SIDE_LATER);
    return (struct holder_state){(uint64_t)-CHANGE(row, objects),
                                 before != GROWTH_UNKNOWN && after <= before ? before - after
                                                                             : GROWTH_UNKNOWN,
                                 (uint64_t)-CHANGE(row, retained)};
}

static bool has_grown(const struct holder_growth *growth) {
    return growth->after.retained >= growth->before.retained + LEAST_GROWTH_BYTES;
}

static void add_holder(struct comparison *comparison, const struct path_row *holder,
                       bool may_have_moved, struct growth_list *list) {
    const struct blame *blame = &comparison->blames[holder->number];
    const struct path_row *row = blame->shown;
    const struct path_measure *before = &row->sides[SIDE_EARLIER];
    const struct path_measure *after = &row->sides[SIDE_LATER];
    struct holder_growth growth = {
        .class_name = arena_string(&list->arena, row->type->name),
        .path = path_of(row, &list->arena),
        .address = after->largest,
        .before = {before->objects, entries_of(holder, blame->piled, SIDE_EARLIER),
                   before->retained},
        .after = {after->objects, entries_of(holder, blame->piled, SIDE_LATER), after->retained},
    };
    const struct path_row *former =
        may_have_moved && before->objects == 0 ? find_former(comparison, row) : NULL;
    if (former != NULL) {
        growth.earlier_path = path_of(former, &list->arena);
        growth.before = lost_by(former);
    }
    const uint64_t all_bytes = comparison->profile.rows.items[0]->sides[SIDE_LATER].bytes;
    if (has_grown(&growth)) {
        VECTOR_PUSH(&list->holders, growth);
    } else if (former != NULL && after->retained > all_bytes / 100) {
        notes_warn(comparison->notes, "%s is new, but is taken for what was %s, and no larger",
                   growth.path, growth.earlier_path);
    }
}

static int compare_blame(const void *left, const void *right) {
    const struct blame *first = *(const struct blame *const *)left;
    const struct blame *second = *(const struct blame *const *)right;
    const int order = compare_unsigned((uint64_t)second->growth, (uint64_t)first->growth);
    return order != 0 ? order : compare_unsigned((uintptr_t)first, (uintptr_t)second);
}

static int compare_growth(const void *left_item, const void *right_item) {
    const struct holder_growth *left = left_item;
    const struct holder_growth *right = right_item;
    const int order = compare_unsigned(right->after.retained - right->before.retained,
                                       left->after.retained - left->before.retained);
    return order != 0 ? order : strcmp(left->path, right->path);
}

static void list_holders(struct comparison *comparison, struct growth_list *list) {
    const size_t count = comparison->profile.rows.count;
    struct path_row *const *rows = comparison->profile.rows.items;
    comparison->blames = allocate(count, sizeof(*comparison->blames));
    for (size_t number = 1; number < count; number++) {
        lay_blame(comparison, rows[number]);
    }
    for (size_t number = 1; number < count; number++) {
        consider_showing(comparison, rows[number]);
    }
    VECTOR(const struct blame *) grown = {0};
    for (size_t number = 1; number < count; number++) {
        const struct blame *blame = &comparison->blames[number];
        if (blame->growth >= LEAST_GROWTH_BYTES && blame->shown != NULL &&
            is_compared(comparison, rows[number])) {
            VECTOR_PUSH(&grown, blame);
        }
    }
    VECTOR_SORT(&grown, compare_blame);
    for (size_t index = 0; index < grown.count; index++) {
        add_holder(comparison, rows[grown.items[index] - comparison->blames], index < MOST_SEARCHES,
                   list);
    }
    VECTOR_FREE(&grown);
    free(comparison->blames);
}

struct origin_tally {
    struct comparison *comparison;
    enum dump_side side;
};

static void add_origin(void *context, const char *origin, struct total total) {
    const struct origin_tally *tally = context;
    struct comparison *comparison = tally->comparison;
    const uint64_t hash = XXH3_64bits(origin, strlen(origin));
    struct holder_growth *growth = address_map_get(&comparison->origins, hash);
    if (growth == NULL) {
        growth = arena_allocate(&comparison->list->arena, 1, sizeof(*growth));
        growth->path = arena_string(&comparison->list->arena, origin);
        growth->before.instances = growth->after.instances = GROWTH_UNKNOWN;
        address_map_put(&comparison->origins, hash, growth);
    }
    struct holder_state *state = tally->side == SIDE_EARLIER ? &growth->before : &growth->after;
    state->entries += total.objects;
    state->retained += total.bytes;
}

static void list_origins(const struct comparison *comparison) {
    for (size_t slot = 0; slot < comparison->origins.capacity; slot++) {
        const struct holder_growth *growth = comparison->origins.slots[slot].value;
        if (growth != NULL && has_grown(growth)) {
            VECTOR_PUSH(&comparison->list->holders, *growth);
        }
    }
}

/* Native bytes alone: what objects retain with them, less what they retain without. */
static struct error *weigh_native_memory(struct traced_heap *heap, struct path_weights *weights) {
    const struct dominator_tree *tree = NULL;
    uint64_t *retained = NULL;
    TRY(traced_heap_include_native(heap));
    TRY(traced_heap_dominators(heap, &tree));
    TRY(SCRATCH_ARRAY(heap, retained, heap->rows->node_count, "the retained sizes"));
    for (uint32_t node = 1; node < heap->rows->node_count; node++) {
        retained[node] = tree->retained[node] - weights->retained[node];
    }
    *weights = (struct path_weights){heap->extra_bytes, retained};
    return NULL;
}

static struct error *measure(struct comparison *comparison, enum dump_side side,
                             struct traced_heap *heap) {
    const struct dominator_tree *tree = NULL;
    TRY(traced_heap_dominators(heap, &tree));
    struct path_weights weights = {.retained = tree->retained};
    if (comparison->memory == GROWTH_OF_NATIVE_MEMORY) {
        TRY(weigh_native_memory(heap, &weights));
        TRY(each_block_origin(heap->target, add_origin, &(struct origin_tally){comparison, side},
                              heap->notes));
    }
    return path_profile_add(&comparison->profile, side, heap, weights);
}

/* Before anything is traced, for what a kind of dump lacks. */
static struct error *check_kind(struct target *target, enum growth_memory memory) {
    struct process *process = NULL;
    return memory == GROWTH_OF_NATIVE_MEMORY ? target_process(target, &process) : NULL;
}

static struct error *add_side(struct comparison *comparison, enum dump_side side,
                              struct target *target, struct notes *notes) {
    struct traced_heap heap;
    struct error *error = traced_heap_open(target, notes, &heap);
    error = error != NULL ? error : measure(comparison, side, &heap);
    traced_heap_close(&heap);
    return error;
}

struct earlier_visit {
    struct comparison *comparison;
    struct vm *later;
};

static struct error *add_earlier(void *context, struct target *earlier, struct notes *notes) {
    const struct earlier_visit *visit = context;
    struct comparison *comparison = visit->comparison;
    struct vm *vm = NULL;
    const struct class_list *classes = NULL;
    TRY(check_kind(earlier, comparison->memory));
    TRY(target_vm(earlier, &vm));
    TRY(vm_classes(vm, notes, &classes));
    const struct vm_operations *first = vm->operations;
    const struct vm_operations *second = visit->later->operations;
    comparison->profile.has_names = first->read_field != NULL && second->read_field != NULL;
    comparison->kinds_differ = strcmp(first->source_name, second->source_name) != 0;
    comparison->earlier_reference_bytes = vm->reference_bytes;
    return add_side(comparison, SIDE_EARLIER, earlier, notes);
}

static void warn_of_differences(const struct comparison *comparison, const struct vm *later) {
    if (!comparison->profile.has_names) {
        notes_warn(comparison->notes,
                   "a dump has no names of fields, so holders are matched by their classes alone");
    }
    if (comparison->kinds_differ) {
        notes_warn(comparison->notes, "the dumps are of different kinds, so what only the VM "
                                      "itself holds is not compared");
    }
    if (comparison->earlier_reference_bytes != later->reference_bytes) {
        notes_warn(comparison->notes,
                   "a reference took %" PRIu32 " bytes then and takes %" PRIu32
                   " now, which changes sizes by itself: go by the entries",
                   comparison->earlier_reference_bytes, later->reference_bytes);
    }
}

struct error *find_growth(struct target *later, const char *earlier_path, enum growth_memory memory,
                          struct notes *notes, struct growth_list *list) {
    struct comparison comparison = {.memory = memory, .list = list, .notes = notes};
    struct earlier_visit visit = {.comparison = &comparison};
    TRY(check_kind(later, memory));
    TRY(target_vm(later, &visit.later));
    struct error *error = visit_other_dump(later, earlier_path, add_earlier, &visit, notes);
    error = error != NULL ? error : add_side(&comparison, SIDE_LATER, later, notes);
    if (error == NULL) {
        warn_of_differences(&comparison, visit.later);
        list_holders(&comparison, list);
        list_origins(&comparison);
        VECTOR_SORT(&list->holders, compare_growth);
    }
    path_profile_free(&comparison.profile);
    address_map_free(&comparison.origins);
    return error;
}

void growth_list_free(struct growth_list *list) {
    VECTOR_FREE(&list->holders);
    arena_free(&list->arena);
}
