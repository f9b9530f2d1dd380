/* The graph has a node for each wait and one for each set of holders. A node can go on if all that
 * it points at can, or for a pool if any can; what is left when that has been propagated is stuck
 * (the reduction of Holt, "Some deadlock properties of computer systems", 1972). A hang is a
 * strongly connected component that stays stuck when all outside it is taken to go on. */
#include "ddr/analysis/waits/hangs.h"

#include "core/base/address_map.h"

struct node_list VECTOR_OF(struct node *);

struct node {
    const struct wait *wait;               /* one of these two is null */
    const struct holders_of_wait *holders; /* an abandoned lock's points at itself */
    struct node_list needs;
    struct node_list needed_by;
    bool is_free;                 /* it can go on, whatever the others do */
    bool is_stuck;                /* in the latest reduction */
    bool was_stuck;               /* in the first */
    const struct node *component; /* its leader; null in the first reduction */
    size_t count;                 /* of its needs that are stuck, or that the search has followed */
    bool is_seen;
    struct hang *hang; /* that it is part of, or is stuck behind */
};

struct wait_graph {
    struct node_list nodes;
    struct address_map by_thread;
    struct address_map by_holders;
    struct node_list work;
    struct arena arena;
};

const char *hang_kind_name(enum hang_kind kind) {
    static const char *const names[] = {[HANG_CYCLE] = "cycle",
                                        [HANG_ABANDONED] = "abandoned",
                                        [HANG_STARVATION] = "starvation",
                                        [HANG_PINNED] = "pinned"};
    return names[kind];
}

static struct node *add_node(struct wait_graph *graph, struct node model) {
    struct node *node = arena_copy(&graph->arena, &model, sizeof(model));
    node->is_stuck = true;
    VECTOR_PUSH(&graph->nodes, node);
    return node;
}

static void add_edge(struct node *from, struct node *to) {
    VECTOR_PUSH(&from->needs, to);
    VECTOR_PUSH(&to->needed_by, from);
}

static bool needs_any(const struct node *node) {
    return node->holders != NULL && any_holder_will_do(node->holders);
}

static void add_need(struct wait_graph *graph, struct node *from,
                     const struct holders_of_wait *holders) {
    if (holders == NULL) {
        return;
    }
    struct node *node = address_map_get(&graph->by_holders, (uintptr_t)holders);
    if (node == NULL) {
        node = add_node(graph, (struct node){.holders = holders, .is_free = holders->has_others});
        address_map_put(&graph->by_holders, (uintptr_t)holders, node);
        for (size_t index = 0; index < holders->threads.count && !holders->is_abandoned; index++) {
            struct node *holder =
                address_map_get(&graph->by_thread, (uintptr_t)holders->threads.items[index]);
            if (holder != NULL) {
                add_edge(node, holder);
            }
            node->is_free |= holder == NULL && needs_any(node);
        }
        if (holders->is_abandoned) {
            add_edge(node, node);
        }
    }
    add_edge(from, node);
}

static int compare_by_age(const void *left, const void *right) {
    const struct java_thread *first = (*(struct node *const *)left)->wait->thread;
    const struct java_thread *second = (*(struct node *const *)right)->wait->thread;
    const int order = compare_unsigned(first->id, second->id);
    return order != 0 ? order : compare_unsigned(first->address, second->address);
}

/* The waits come first, oldest thread first. */
static void build_graph(struct wait_graph *graph, const struct wait_list *waits) {
    for (size_t index = 0; index < waits->count; index++) {
        const struct wait *wait = waits->items[index];
        address_map_put(&graph->by_thread, (uintptr_t)wait->thread,
                        add_node(graph, (struct node){.wait = wait}));
    }
    VECTOR_SORT(&graph->nodes, compare_by_age);
    for (size_t index = 0; index < waits->count; index++) {
        struct node *node = graph->nodes.items[index];
        add_need(graph, node, node->wait->holders);
        add_need(graph, node, node->wait->retake_from);
    }
}

static bool binds(const struct node *from, const struct node *to) {
    return to->is_stuck && to->component == from->component;
}

/* A thread that times out in Object.wait still needs its monitor back. */
static bool may_give_up(const struct node *from, const struct node *to) {
    return from->wait != NULL
               ? from->wait->limit == LIMIT_IS_SET && to->holders == from->wait->holders
               : from->holders->may_grow;
}

/* Clears `is_stuck` wherever it can, and returns whether it did anywhere. */
static bool reduce(struct wait_graph *graph, bool with_time_limits) {
    graph->work.count = 0;
    for (size_t index = 0; index < graph->nodes.count; index++) {
        struct node *node = graph->nodes.items[index];
        node->count = 0;
        for (size_t need = 0; need < node->needs.count; need++) {
            const struct node *to = node->needs.items[need];
            node->count += binds(node, to) && !(with_time_limits && may_give_up(node, to));
        }
        if (node->is_stuck && (node->is_free || node->count == 0 ||
                               (needs_any(node) && node->count < node->needs.count))) {
            VECTOR_PUSH(&graph->work, node);
        }
    }
    for (size_t index = 0; index < graph->work.count; index++) {
        graph->work.items[index]->is_stuck = false;
    }
    for (size_t index = 0; index < graph->work.count; index++) {
        const struct node *node = graph->work.items[index];
        for (size_t other = 0; other < node->needed_by.count; other++) {
            struct node *waiter = node->needed_by.items[other];
            if (binds(node, waiter) && !(with_time_limits && may_give_up(waiter, node)) &&
                (needs_any(waiter) || --waiter->count == 0)) {
                waiter->is_stuck = false;
                VECTOR_PUSH(&graph->work, waiter);
            }
        }
    }
    return graph->work.count > 0;
}

static void forget_search(const struct wait_graph *graph) {
    for (size_t index = 0; index < graph->nodes.count; index++) {
        graph->nodes.items[index]->is_seen = false;
        graph->nodes.items[index]->count = 0;
    }
}

/* Depth first through what binds. Either list may be null. */
static void search_from(struct wait_graph *graph, struct node *start, struct node_list *entered,
                        struct node_list *left) {
    graph->work.count = 0;
    for (struct node *next = start; next != NULL || graph->work.count > 0;) {
        if (next != NULL && !next->is_seen && binds(start, next)) {
            next->is_seen = true;
            VECTOR_PUSH(&graph->work, next);
            if (entered != NULL) {
                VECTOR_PUSH(entered, next);
            }
        }
        struct node *top = graph->work.count > 0 ? graph->work.items[graph->work.count - 1] : NULL;
        next = top != NULL && top->count < top->needs.count ? top->needs.items[top->count++] : NULL;
        if (top != NULL && next == NULL) {
            graph->work.count--;
            if (left != NULL) {
                VECTOR_PUSH(left, top);
            }
        }
    }
}

/* Kosaraju's two searches. */
static void find_components(struct wait_graph *graph) {
    struct node_list order = {0};
    forget_search(graph);
    for (size_t index = 0; index < graph->nodes.count; index++) {
        graph->nodes.items[index]->component = NULL;
    }
    for (size_t index = 0; index < graph->nodes.count; index++) {
        search_from(graph, graph->nodes.items[index], NULL, &order);
    }
    while (order.count > 0) {
        struct node *leader = order.items[--order.count];
        graph->work.count = 0;
        VECTOR_PUSH(&graph->work, leader);
        while (graph->work.count > 0) {
            struct node *node = graph->work.items[--graph->work.count];
            if (node->is_stuck && node->component == NULL) {
                node->component = leader;
                for (size_t index = 0; index < node->needed_by.count; index++) {
                    VECTOR_PUSH(&graph->work, node->needed_by.items[index]);
                }
            }
        }
    }
    VECTOR_FREE(&order);
}

static const struct node *first_binding_need(const struct node *node) {
    for (size_t index = 0; index < node->needs.count; index++) {
        if (binds(node, node->needs.items[index])) {
            return node->needs.items[index];
        }
    }
    return NULL;
}

static void add_cycle_member(struct hang *hang, struct node *node) {
    node->hang = hang;
    if (node->wait != NULL) {
        const struct node *need = first_binding_need(node);
        const struct node *holder = need != NULL ? first_binding_need(need) : NULL;
        if (holder != NULL && holder->wait != NULL) {
            VECTOR_PUSH(&hang->steps,
                        (struct hang_step){node->wait, need->holders, holder->wait->thread});
        }
    } else if (needs_any(node) && hang->kind != HANG_PINNED) {
        hang->kind = node->holders->role == HOLDERS_CARRIED ? HANG_PINNED : HANG_STARVATION;
        hang->pool = node->holders->pool;
    }
}

static void add_abandoned_waiters(struct hang *hang, struct node *lock) {
    const struct java_thread *ended = NULL;
    for (size_t index = 0; index < lock->holders->threads.count && ended == NULL; index++) {
        const struct java_thread *thread = lock->holders->threads.items[index];
        ended = thread->state != NULL && strcmp(thread->state, "TERMINATED") == 0 ? thread : NULL;
    }
    hang->kind = HANG_ABANDONED;
    lock->hang = hang;
    for (size_t index = 0; index < lock->needed_by.count; index++) {
        struct node *waiter = lock->needed_by.items[index];
        if (waiter->wait != NULL) {
            waiter->hang = waiter->hang != NULL ? waiter->hang : hang;
            VECTOR_PUSH(&hang->steps, (struct hang_step){waiter->wait, lock->holders, ended});
        }
    }
}

static void gather_hangs(struct wait_graph *graph, struct hang_list *hangs) {
    struct node_list members = {0};
    forget_search(graph);
    for (size_t index = 0; index < graph->nodes.count; index++) {
        struct node *node = graph->nodes.items[index];
        members.count = 0;
        search_from(graph, node, &members, NULL);
        if (members.count == 0) {
            continue;
        }
        struct hang *hang = allocate(1, sizeof(*hang));
        *hang = (struct hang){.kind = HANG_CYCLE, .can_end = true};
        VECTOR_PUSH(hangs, hang);
        if (node->holders != NULL) {
            add_abandoned_waiters(hang, node);
        }
        for (size_t member = 0; node->wait != NULL && member < members.count; member++) {
            add_cycle_member(hang, members.items[member]);
        }
    }
    VECTOR_FREE(&members);
}

/* A lock that is abandoned stays so, whether or not its waiters give up. */
static void judge_time_limits(struct wait_graph *graph) {
    reduce(graph, true);
    for (size_t index = 0; index < graph->nodes.count; index++) {
        const struct node *node = graph->nodes.items[index];
        if (node->is_stuck && node->hang != NULL) {
            node->hang->can_end = false;
        }
    }
}

static void gather_behind(struct wait_graph *graph) {
    graph->work.count = 0;
    for (size_t index = 0; index < graph->nodes.count; index++) {
        if (graph->nodes.items[index]->hang != NULL) {
            VECTOR_PUSH(&graph->work, graph->nodes.items[index]);
        }
    }
    for (size_t index = 0; index < graph->work.count; index++) {
        const struct node *node = graph->work.items[index];
        for (size_t other = 0; other < node->needed_by.count; other++) {
            struct node *waiter = node->needed_by.items[other];
            if (waiter->was_stuck && waiter->hang == NULL) {
                waiter->hang = node->hang;
                VECTOR_PUSH(&graph->work, waiter);
                if (waiter->wait != NULL) {
                    VECTOR_PUSH(&node->hang->behind, waiter->wait->thread);
                }
            }
        }
    }
}

static int compare_hangs(const void *left_item, const void *right_item) {
    const struct hang *left = *(struct hang *const *)left_item;
    const struct hang *right = *(struct hang *const *)right_item;
    int order = compare_unsigned(left->can_end, right->can_end);
    order = order != 0 ? order
                       : compare_unsigned(right->steps.count + right->behind.count,
                                          left->steps.count + left->behind.count);
    return order != 0 ? order
                      : compare_unsigned(left->steps.items[0].wait->thread->id,
                                         right->steps.items[0].wait->thread->id);
}

void find_hangs(const struct wait_list *waits, struct hang_list *hangs) {
    struct wait_graph graph = {0};
    build_graph(&graph, waits);
    reduce(&graph, false);
    for (size_t index = 0; index < graph.nodes.count; index++) {
        graph.nodes.items[index]->was_stuck = graph.nodes.items[index]->is_stuck;
    }
    do {
        find_components(&graph);
    } while (reduce(&graph, false));
    gather_hangs(&graph, hangs);
    judge_time_limits(&graph);
    gather_behind(&graph);
    VECTOR_SORT(hangs, compare_hangs);
    for (size_t index = 0; index < graph.nodes.count; index++) {
        VECTOR_FREE(&graph.nodes.items[index]->needs);
        VECTOR_FREE(&graph.nodes.items[index]->needed_by);
    }
    VECTOR_FREE(&graph.nodes);
    VECTOR_FREE(&graph.work);
    address_map_free(&graph.by_thread);
    address_map_free(&graph.by_holders);
    arena_free(&graph.arena);
}

void hang_list_free(struct hang_list *hangs) {
    for (size_t index = 0; index < hangs->count; index++) {
        VECTOR_FREE(&hangs->items[index]->steps);
        VECTOR_FREE(&hangs->items[index]->behind);
        free(hangs->items[index]);
    }
    VECTOR_FREE(hangs);
}

static struct error *find_target_hangs(void *owner, void *product, struct notes *notes) {
    const struct waits *waits = NULL;
    TRY(target_waits(owner, notes, &waits));
    find_hangs(&waits->list, product);
    return NULL;
}

static void release_hangs(void *product) {
    hang_list_free(product);
}

struct error *target_hangs(struct target *target, struct notes *notes,
                           const struct hang_list **hangs) {
    static const struct lazy_recipe recipe = {sizeof(struct hang_list), find_target_hangs,
                                              release_hangs};
    return lazy_get(&target->lazies, &recipe, target, notes, hangs);
}

void note_unjudged_waits(const struct waits *waits, struct notes *notes) {
    size_t counts[WAIT_KIND_COUNT] = {0};
    for (size_t index = 0; index < waits->list.count; index++) {
        const struct wait *wait = waits->list.items[index];
        const bool is_wait =
            wait->kind < WAIT_RUNNING || wait->kind == WAIT_NATIVE || wait->kind == WAIT_UNKNOWN;
        counts[wait->kind] += is_wait && !wait->is_idle && wait->limit != LIMIT_IS_SET &&
                              (wait->holders == NULL || wait->holders->threads.count == 0);
    }
    struct text list = {0};
    for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
        if (counts[kind] > 0) {
            text_format(&list, "%s%zu %s", list.length > 0 ? ", " : "", counts[kind],
                        wait_kind_name(kind));
        }
    }
    if (list.length > 0) {
        notes_warn(notes,
                   "the dump does not tell who is to end these waits, so they may still be hangs: "
                   "%s. !waits shows them",
                   text_string(&list));
    }
    text_free(&list);
    if (waits->safepoint_unknown != NULL) {
        notes_warn(notes, "it is not known whether the VM was waiting for a safepoint: %s",
                   waits->safepoint_unknown);
    }
}
