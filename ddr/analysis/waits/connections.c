/* Connection pools. None records who has borrowed a connection, so that is the thread whose frames
 * have it, directly or through wrappers and statements. */
#include "core/base/progress.h"
#include "ddr/analysis/threads/target_threads.h"
#include "ddr/analysis/waits/survey.h"
#include "ddr/model/instances.h"

enum {
    WRAPPER_DEPTH = 8
};

struct loan {
    struct pool *pool;
    bool is_held;
};

struct loan_search {
    struct target *target;
    const struct probe *probe;
    struct pool_set *pools;
    struct address_map loans; /* by connection */
};

static void add_ages(const struct probe *probe, const struct vm_lifetime *lifetime,
                     const struct connection_pool_rule *rule, uint64_t entry, struct pool *pool) {
    const struct age lent = age_of_stamp(probe, lifetime, entry, &rule->lent);
    const struct age returned = age_of_stamp(probe, lifetime, entry, &rule->returned);
    pool->last_loan = pool->busy == 0 ? lent : age_younger(lent, pool->last_loan);
    pool->last_return = pool->busy == 0 ? returned : age_younger(returned, pool->last_return);
}

static void read_entries(struct loan_search *search, const struct connection_pool_rule *rule,
                         struct pool *pool) {
    const struct probe *probe = search->probe;
    struct arena *arena = &search->pools->arena;
    struct address_list entries = {0};
    if (probe_items(probe, pool->object, rule->entries, &entries)) {
        const struct vm_lifetime lifetime = vm_lifetime(probe->vm);
        pool->busy = 0;
        for (size_t index = 0; index < entries.count; index++) {
            const char *state = probe_text(probe, entries.items[index], rule->state, arena);
            if (rule->state == NULL || (state != NULL && strcmp(state, rule->busy_state) == 0)) {
                add_ages(probe, &lifetime, rule, entries.items[index], pool);
                pool->busy++;
                address_map_put(
                    &search->loans, probe_reference(probe, entries.items[index], rule->connection),
                    arena_copy(arena, &(struct loan){pool, false}, sizeof(struct loan)));
            }
        }
        pool->unheld = pool->busy;
        if (rule->unused == NULL || probe_items(probe, pool->object, rule->unused, &entries)) {
            pool->size = (int64_t)entries.count;
        }
    }
    VECTOR_FREE(&entries);
}

/* Null unless a row describes the object. */
static struct pool_state *add_pool(struct loan_search *search, uint64_t object) {
    const struct probe *probe = search->probe;
    const struct connection_pool_rule *rule = connection_pool_rules;
    while (rule->class_name != NULL &&
           (!probe_fits(probe, object, rule->class_name) ||
            (rule->only_with != NULL && probe_reference(probe, object, rule->only_with) == 0))) {
        rule++;
    }
    struct pool_state *state =
        rule->class_name != NULL ? pool_set_get(search->pools, probe, object) : NULL;
    if (state != NULL && !state->pool.of_connections) {
        struct pool *pool = &state->pool;
        pool->of_connections = true;
        pool->library = rule->library;
        pool->name = probe_text(probe, object, rule->name, &search->pools->arena);
        pool->backlog = 0;
        if (!probe_number(probe, object, rule->limit, &pool->limit) || pool->limit < 0) {
            pool->limit = COUNT_UNKNOWN;
        }
        read_entries(search, rule, pool);
    }
    return state;
}

static void follow_wrappers(const struct loan_search *search, uint64_t object,
                            const struct java_thread *thread) {
    struct loan *loan = NULL;
    for (size_t depth = 0; depth < WRAPPER_DEPTH && object != 0 && loan == NULL; depth++) {
        loan = address_map_get(&search->loans, object);
        /* A statement has both, and only the connection counts. */
        struct java_object wrapper;
        const bool has_connection = probe_object(search->probe, object, &wrapper) &&
                                    class_instance_field(wrapper.type, "connection") != NULL;
        object = probe_reference(search->probe, object,
                                 has_connection ? "connection" : connection_wrapper_step);
    }
    if (loan == NULL) {
        return;
    }
    struct thread_list *threads = &loan->pool->threads;
    if (threads->count == 0 || threads->items[threads->count - 1] != thread) {
        VECTOR_PUSH(threads, thread);
    }
    loan->pool->unheld -= !loan->is_held;
    loan->is_held = true;
}

static struct error *search_stack(const struct loan_search *search,
                                  const struct java_thread *thread) {
    struct stack stack = {0};
    struct address_list wrappers = {0};
    struct error *error = target_stack(search->target, thread, search->probe->notes, &stack);
    for (size_t index = 0; index < stack.frames.count; index++) {
        if (frame_is_java(&stack.frames.items[index])) {
            probe_locals(search->probe, &stack, index, connection_wrapper_classes, &wrappers);
        }
    }
    for (size_t index = 0; index < wrappers.count; index++) {
        follow_wrappers(search, wrappers.items[index], thread);
    }
    VECTOR_FREE(&wrappers);
    stack_free(&stack);
    return notes_absorb(search->probe->notes, error, "a connection's borrower may be missing");
}

static struct error *find_borrowers(struct loan_search *search, const struct wait_list *waits) {
    struct error *error = NULL;
    for (size_t index = 0; search->loans.count > 0 && index < waits->count && !error; index++) {
        const struct wait *wait = waits->items[index];
        if (wait->kind != WAIT_MOUNTED && wait->kind != WAIT_VM && wait->thread->is_java) {
            error = search_stack(search, wait->thread);
        }
        error = error != NULL ? error : progress_check();
    }
    address_map_free(&search->loans);
    return error;
}

static void give_borrowers(struct survey *survey, struct pool_state *state, struct wait *wait) {
    const struct pool *pool = &state->pool;
    if (state->holders == NULL) {
        state->holders = survey_new_holders(survey, HOLDERS_BORROWERS, NULL);
        state->holders->pool = pool;
        state->holders->has_others =
            pool->unheld != 0 || pool->limit == COUNT_UNKNOWN || pool->busy < pool->limit;
        thread_list_append(&state->holders->threads, &pool->threads);
    }
    wait->holders = state->holders;
    struct text text = {0};
    text_format(&text, "a connection from the %s pool%s%s", pool->library,
                pool->name != NULL ? " " : "", pool->name != NULL ? pool->name : "");
    if (pool->busy != COUNT_UNKNOWN && pool->limit != COUNT_UNKNOWN) {
        text_format(&text, ", with %" PRId64 " of %" PRId64 " in use", pool->busy, pool->limit);
    }
    wait->on = arena_string(&survey->arena, text_string(&text));
    text_free(&text);
}

struct error *find_connection_holders(struct survey *survey) {
    struct loan_search search = {survey->target, &survey->probe, &survey->pools, {0}};
    const struct wait_list *waits = &survey->waits.list;
    for (size_t index = 0; index < waits->count; index++) {
        struct pool_state *state = waits->items[index]->kind == WAIT_CONNECTION
                                       ? add_pool(&search, waits->items[index]->object)
                                       : NULL;
        if (state != NULL) {
            state->pool.backlog++;
        }
    }
    TRY(find_borrowers(&search, waits));
    for (size_t index = 0; index < waits->count; index++) {
        struct wait *wait = waits->items[index];
        struct pool_state *state = address_map_get(&survey->pools.by_object, wait->object);
        if (wait->kind == WAIT_CONNECTION && state != NULL) {
            give_borrowers(survey, state, wait);
        }
    }
    return NULL;
}

static bool is_listed(const struct pool_list *pools, uint64_t object) {
    for (size_t index = 0; index < pools->count; index++) {
        if (pools->items[index]->object == object) {
            return true;
        }
    }
    return false;
}

static struct error *add_open_pools(struct loan_search *search, const struct pool_list *known,
                                    const struct java_class *type) {
    const struct probe *probe = search->probe;
    const struct connection_pool_rule *rule = connection_pool_rules;
    while (rule->class_name != NULL && !pattern_matches(rule->class_name, type->name)) {
        rule++;
    }
    if (rule->class_name == NULL) {
        return NULL;
    }
    struct address_list found = {0};
    struct error *error = vm_instances_of(probe->vm, type->name, probe->notes, &found);
    for (size_t index = 0; index < found.count; index++) {
        int64_t closed = 0;
        probe_number(probe, found.items[index], rule->closed, &closed);
        if (closed == 0 && !is_listed(known, found.items[index])) {
            add_pool(search, found.items[index]);
        }
    }
    VECTOR_FREE(&found);
    return notes_absorb(probe->notes, error, "connection pools may be missing");
}

static struct error *find_all_pools(void *owner, void *product, struct notes *notes) {
    struct target *target = owner;
    const struct waits *waits = NULL;
    const struct class_list *classes = NULL;
    TRY(target_waits(target, notes, &waits));
    if (target->vm->operations->read_field == NULL) {
        return vm_lacks(target->vm, "field values");
    }
    TRY(vm_classes(target->vm, notes, &classes));
    const struct probe probe = {target->vm, notes};
    struct loan_search search = {target, &probe, product, {0}};
    struct error *error = NULL;
    for (size_t index = 0; index < classes->count && error == NULL; index++) {
        error = add_open_pools(&search, &waits->pools, classes->items[index]);
    }
    error = error != NULL ? error : find_borrowers(&search, &waits->list);
    address_map_free(&search.loans);
    for (size_t index = 0; index < waits->pools.count; index++) {
        VECTOR_PUSH(&search.pools->list, waits->pools.items[index]);
    }
    pool_set_sort(search.pools);
    return error;
}

static void release_pools(void *product) {
    pool_set_free(product);
}

struct error *target_pools(struct target *target, struct notes *notes,
                           const struct pool_list **pools) {
    static const struct lazy_recipe recipe = {sizeof(struct pool_set), find_all_pools,
                                              release_pools};
    const struct pool_set *set = NULL;
    TRY(lazy_get(&target->lazies, &recipe, target, notes, &set));
    *pools = &set->list;
    return NULL;
}
