/* Groups blocks by what they have in common, from the most telling likeness to the least. */
#include <xxhash.h>

#include "core/base/progress.h"
#include "core/native/modules.h"
#include "ddr/analysis/native/native_groups.h"
#include "ddr/analysis/retention/path_search.h"

enum {
    MOST_GROUPS = UINT8_MAX,
    BUCKETS = 1 << 16,
    TEXT_COMPARED = 8,
    /* The VM's aligned tables and busy threads' scratch memory come to a few MiB of this kind. */
    UNSURE_FACTOR = 8,
    /* An idle VM has half of this in malloc, whatever its heap. */
    WEIGHTY_MEBIBYTES = 64,
};

struct grouping {
    struct native_search search;
    uint64_t least_bytes;
    uint8_t *group_numbers; /* by native node: its place in `groups` plus one, or 0 */
    uint64_t *counted;      /* the owners that have been, as Java nodes or as variables */
    struct native_group groups[MOST_GROUPS];
    size_t group_count;
};

uint32_t origin_of(const struct native_search *search, uint32_t object) {
    const uint32_t *previous = search->previous;
    uint32_t node = object;
    while (search->origins[node] == 0 && previous[node] != GRAPH_ROOT &&
           previous[node] != GRAPH_NO_NODE &&
           node_class(search->heap, previous[node]) != search->heap->mirror_class) {
        node = previous[node];
    }
    const uint32_t origin = search->origins[node] != 0 ? search->origins[node] : node;
    for (uint32_t step = object; step != node; step = previous[step]) {
        search->origins[step] = origin;
    }
    return origin;
}

static uint64_t mix(uint64_t key, uint64_t number) {
    return XXH3_64bits_withSeed(&number, sizeof(number), key);
}

/* By name, since leaked loaders each have their own copy of a class. */
static uint64_t mix_class(uint64_t key, const struct java_class *type) {
    return XXH3_64bits_withSeed(type->name, strlen(type->name), key);
}

static uint64_t java_key(const struct native_search *search, enum likeness likeness,
                         uint32_t node) {
    const struct traced_heap *heap = search->heap;
    const uint32_t owner = search->graph->owners[node];
    const enum held held = node_held(search->graph, node);
    const struct java_class *mirrored = node_mirrored(heap, owner);
    const uint64_t kind =
        4U * held + (node_mapping(search->graph, node) != NULL ? 2U : 0) + (mirrored != NULL);
    const uint64_t key = mix_class(kind, mirrored != NULL ? mirrored : node_class(heap, owner));
    if (likeness == LIKE_CLASS) {
        return key;
    }
    if (held != HELD_JAVA || search->previous[owner] == GRAPH_NO_NODE) {
        return 0;
    }
    const uint32_t origin = origin_of(search, owner);
    const uint32_t holder = search->previous[origin];
    const struct java_class *declaring = holder != GRAPH_ROOT ? node_mirrored(heap, holder) : NULL;
    return declaring != NULL && declaring->permanent
               ? mix(key, origin)
               : mix_class(declaring != NULL ? mix_class(key, declaring) : key,
                           node_class(heap, origin));
}

static uint64_t library_key(const struct native_graph *graph, enum likeness likeness,
                            uint32_t owner) {
    const uint64_t address = graph->variables.items[owner].address;
    struct native_location location;
    if (!native_symbol(graph->process, address, &location)) {
        return 0;
    }
    return likeness == LIKE_LIBRARY  ? location.module->start
           : location.symbol != NULL ? address - location.offset
                                     : address;
}

/* Texts that differ only in their digits are alike. */
static uint64_t text_key(const struct native_graph *graph, uint32_t node) {
    char text[TEXT_COMPARED + 1];
    if (!block_text(graph, node, text, sizeof(text))) {
        return 0;
    }
    const size_t letters = strcspn(text, "0123456789");
    return XXH3_64bits(text, letters >= TEXT_COMPARED / 2 ? letters : strlen(text));
}

/* 0 for a node that cannot be alike in this way. */
static uint64_t key_of(const struct native_search *search, enum likeness likeness, uint32_t node) {
    const struct native_graph *graph = search->graph;
    const uint32_t owner = graph->owners[node];
    switch (likeness) {
    case LIKE_ORIGIN:
    case LIKE_CLASS:
        return java_key(search, likeness, node);
    case LIKE_VARIABLE:
    case LIKE_LIBRARY:
        return library_key(graph, likeness, owner);
    case LIKE_VTABLE:
        return block_vtable(graph, owner, NULL);
    case LIKE_TEXT:
        return text_key(graph, owner);
    case LIKE_SIZE:
        return native_heap_block(graph->heap, owner - 1).bytes;
    default:
        return 1;
    }
}

static bool may_be_alike(const struct native_graph *graph, enum likeness likeness, uint32_t node) {
    switch (node_held(graph, node)) {
    case HELD_NATIVE:
        return likeness == LIKE_UNSURE ? graph->owners[node] == OWNER_UNSURE
                                       : (likeness == LIKE_VARIABLE || likeness == LIKE_LIBRARY) &&
                                             graph->owners[node] < OWNER_UNSURE;
    case HELD_NOTHING:
        return likeness >= LIKE_VTABLE && likeness <= LIKE_LOST &&
               node_mapping(graph, node) == NULL &&
               block_state_of(graph->heap, node - 1) == BLOCK_USED;
    default:
        return likeness <= LIKE_CLASS;
    }
}

/* Goes through the nodes that are in no group yet and have a key. */
struct member_cursor {
    const struct grouping *grouping;
    enum likeness likeness;
    uint32_t node;
    uint64_t key;
    uint64_t bytes;
    uint32_t keyed; /* the node whose key was worked out last, which neighbours often share */
};

static bool next_member(struct member_cursor *cursor) {
    const struct native_graph *graph = cursor->grouping->search.graph;
    while (++cursor->node < graph->node_count) {
        const uint32_t node = cursor->node;
        if (cursor->grouping->group_numbers[node] != 0 ||
            !may_be_alike(graph, cursor->likeness, node)) {
            continue;
        }
        if (cursor->keyed == 0 || graph->owners[node] != graph->owners[cursor->keyed] ||
            graph->states[node] != graph->states[cursor->keyed] ||
            node_mapping(graph, node) != NULL) {
            cursor->key = key_of(&cursor->grouping->search, cursor->likeness, node);
            cursor->keyed = node;
        }
        if (cursor->key != 0) {
            const struct address_range memory = node_memory(graph, node);
            cursor->bytes = memory.end - memory.start;
            return true;
        }
    }
    return false;
}

static void add_member(struct grouping *grouping, struct native_group *group, uint32_t node,
                       uint64_t bytes, uint64_t whole) {
    const struct native_graph *graph = grouping->search.graph;
    const uint32_t owner = graph->owners[node];
    const bool is_lost = node_held(graph, node) == HELD_NOTHING;
    grouping->group_numbers[node] = (uint8_t)(group - grouping->groups + 1);
    /* Of lost blocks, the one to show leads to the group's middle byte, and so is likely typical.
     */
    if (is_lost && group->bytes <= whole / 2) {
        group->node = owner;
    }
    group->bytes += bytes;
    group->blocks++;
    if (is_lost && owner != node) {
        return;
    }
    if (group->likeness <= LIKE_CLASS) {
        const bool is_mapping = node_mapping(graph, node) != NULL;
        group->owners += bitmap_claim(grouping->counted, 2 * (uint64_t)owner + is_mapping);
    } else {
        group->owners += is_lost;
    }
    group->smallest = group->largest == 0 ? bytes : smaller(group->smallest, bytes);
    group->node = !is_lost && bytes > group->largest ? node : group->node;
    group->largest = larger(group->largest, bytes);
}

struct tally {
    uint64_t bytes;
    struct native_group *group;
};

/* There may be millions of keys, so they are first summed in buckets, and only those of large
 * buckets are then told apart. */
static void find_groups(struct grouping *grouping, enum likeness likeness) {
    const uint64_t least = grouping->least_bytes * (likeness == LIKE_UNSURE ? UNSURE_FACTOR : 1);
    const struct member_cursor start = {.grouping = grouping, .likeness = likeness};
    uint64_t *buckets = allocate(BUCKETS, sizeof(*buckets));
    struct address_map tallies = {0};
    struct arena arena = {0};
    bool is_any_large = false;
    for (struct member_cursor cursor = start; next_member(&cursor);) {
        is_any_large |= (buckets[mix(0, cursor.key) % BUCKETS] += cursor.bytes) >= least;
    }
    for (struct member_cursor cursor = start; is_any_large && next_member(&cursor);) {
        struct tally *tally = address_map_get(&tallies, cursor.key);
        if (tally == NULL && buckets[mix(0, cursor.key) % BUCKETS] >= least) {
            tally = arena_allocate(&arena, 1, sizeof(*tally));
            address_map_put(&tallies, cursor.key, tally);
        }
        if (tally != NULL && (tally->bytes += cursor.bytes) >= least && tally->group == NULL &&
            grouping->group_count < MOST_GROUPS) {
            tally->group = &grouping->groups[grouping->group_count++];
            tally->group->likeness = likeness;
        }
    }
    for (struct member_cursor cursor = start; is_any_large && next_member(&cursor);) {
        const struct tally *tally = address_map_get(&tallies, cursor.key);
        if (tally != NULL && tally->group != NULL) {
            add_member(grouping, tally->group, cursor.node, cursor.bytes, tally->bytes);
        }
    }
    arena_free(&arena);
    address_map_free(&tallies);
    free(buckets);
}

struct user_count {
    uint64_t count;
    uint32_t lowest;
};

struct user_search {
    struct grouping *grouping;
    const uint64_t *live;
    struct address_map counts; /* by group and class */
};

/* A pool's chunk is owned by the pool, but it is kept in use by the slices that were not released.
 */
static void count_user(void *context, const struct java_pointer *pointer) {
    struct user_search *search = context;
    struct grouping *grouping = search->grouping;
    struct traced_heap *heap = grouping->search.heap;
    const uint32_t node = pointer->link & ~LINK_LOOSE;
    const uint8_t number = grouping->group_numbers[node];
    if (number == 0 || node_held(grouping->search.graph, node) != HELD_JAVA ||
        !bitmap_test(search->live, pointer->holder)) {
        return;
    }
    const struct java_class *type = node_class(heap, pointer->holder);
    if (type == node_class(heap, grouping->search.graph->owners[node]) ||
        !bitmap_claim(grouping->counted, pointer->holder)) {
        return;
    }
    const uint64_t key = (uint64_t)number << 32 | type->index;
    struct user_count *users = address_map_get(&search->counts, key);
    if (users == NULL) {
        users = arena_allocate(&heap->arena, 1, sizeof(*users));
        users->lowest = pointer->holder;
        address_map_put(&search->counts, key, users);
    }
    users->lowest = (uint32_t)smaller(users->lowest, pointer->holder);
    struct native_group *group = &grouping->groups[number - 1];
    if (++users->count > group->users) {
        group->users = users->count;
        group->user = users->lowest;
    }
}

static struct error *find_users(struct grouping *grouping) {
    struct traced_heap *heap = grouping->search.heap;
    struct user_search search = {.grouping = grouping};
    if (grouping->group_count == 0 || grouping->groups[0].likeness > LIKE_CLASS) {
        return NULL;
    }
    TRY(target_live_nodes(heap->target, heap->notes, &search.live));
    TRY(SCRATCH_SET(heap, grouping->counted));
    struct error *error = each_java_pointer(grouping->search.graph, heap, count_user, &search);
    address_map_free(&search.counts);
    return error;
}

static struct error *find_owner_paths(struct native_search *search) {
    const struct native_graph *graph = search->graph;
    uint64_t *owners = NULL;
    TRY(SCRATCH_SET(search->heap, owners));
    TRY(SCRATCH_ARRAY(search->heap, search->origins, search->heap->rows->node_count,
                      "the origins of objects"));
    for (uint32_t node = 1; node < graph->node_count; node++) {
        if (node_held(graph, node) == HELD_JAVA) {
            bitmap_set(owners, graph->owners[node]);
        }
    }
    return best_paths(search->heap, PATHS_LASTING, owners, &search->previous);
}

static int compare_suspects(const void *left_item, const void *right_item) {
    const struct native_suspect *left = left_item;
    const struct native_suspect *right = right_item;
    const int order = compare_unsigned(right->bytes, left->bytes);
    return order != 0 ? order : compare_unsigned(left->example, right->example);
}

struct error *find_native_suspects(struct traced_heap *heap, struct native_suspect_list *suspects) {
    struct grouping *grouping = arena_allocate(&heap->arena, 1, sizeof(*grouping));
    grouping->search.heap = heap;
    TRY(target_native_graph(heap->target, heap->notes, &grouping->search.graph));
    const struct native_graph *graph = grouping->search.graph;
    if (graph->objects == NULL) {
        return error_create(ERROR_DAMAGED, "what Java objects hold could not be read");
    }
    grouping->least_bytes =
        larger((uint64_t)NATIVE_SUSPECT_MEBIBYTES << 20,
               native_heap_totals(graph->heap).used_bytes / 100 * NATIVE_SUSPECT_PERCENT);
    TRY(SCRATCH_ARRAY(heap, grouping->group_numbers, graph->node_count, "the groups of blocks"));
    TRY(SCRATCH_ARRAY(heap, grouping->counted, 2 * bitmap_words(heap->rows->node_count),
                      "the groups of blocks"));
    TRY(find_owner_paths(&grouping->search));
    for (enum likeness likeness = 0; likeness < LIKENESS_COUNT; likeness++) {
        find_groups(grouping, likeness);
        TRY(progress_check());
    }
    if (grouping->group_count == MOST_GROUPS) {
        notes_gap(heap->notes, "only %d native suspects are listed", MOST_GROUPS);
    }
    TRY(find_users(grouping));
    for (size_t index = 0; index < grouping->group_count; index++) {
        struct native_suspect suspect;
        TRY(describe_native_group(&grouping->search, &grouping->groups[index], &suspect));
        VECTOR_PUSH(suspects, suspect);
    }
    VECTOR_SORT(suspects, compare_suspects);
    return NULL;
}

uint64_t native_bytes_outweighing(struct target *target, uint64_t heap_bytes) {
    const struct native_heap *heap = NULL;
    if (target->process == NULL || !succeeded(process_native_heap(target->process, NULL, &heap))) {
        return 0;
    }
    const uint64_t bytes = native_heap_totals(heap).bytes;
    return bytes > heap_bytes && bytes >= (uint64_t)WEIGHTY_MEBIBYTES << 20 ? bytes : 0;
}
