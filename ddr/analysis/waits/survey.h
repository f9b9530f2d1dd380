/* What the files of this folder share while they work out the waits. */
#ifndef DDR_ANALYSIS_WAITS_SURVEY_H
#define DDR_ANALYSIS_WAITS_SURVEY_H

#include "core/base/address_map.h"
#include "ddr/analysis/waits/libraries.h"
#include "ddr/analysis/waits/probe.h"

struct running_task {
    uint64_t future;
    const struct java_thread *thread;
};

/* Every `struct pool` is one of these. */
struct pool_state {
    struct pool pool; /* first */
    const struct thread_pool_rule *rule;
    struct holders_of_wait *holders; /* null until a wait needs them */
};

/* Owns what it points at. `{0}` is empty. */
struct pool_set {
    struct pool_list list;
    struct address_map by_object;
    struct arena arena;
};

struct survey {
    struct waits waits;
    struct target *target;
    struct probe probe; /* whose notes last only while the survey is made */
    struct vm_lifetime lifetime;
    struct arena arena;
    struct address_map by_thread; /* waits, by the address of their java_thread */
    struct address_map by_object; /* waits, by their Thread objects */
    struct address_map methods;   /* whether any rule is about a method, by the hash of its name */
    struct pool_set pools;
    VECTOR(struct holders_of_wait *) holders;
    VECTOR(struct running_task) running_tasks;
    bool lacks_threads; /* so a thread that is not listed may still be alive */
};

/* With `thread` as its first, unless that is null. */
struct holders_of_wait *survey_new_holders(struct survey *survey, enum holder_role role,
                                           const struct java_thread *thread);

/* The live thread with this Thread object, or null. */
const struct java_thread *survey_thread(const struct survey *survey, uint64_t object);

/* stack_reading.c: fills in all that the thread's own stack and `wait->lock` tell. */
void read_wait_from_stack(struct survey *survey, struct wait *wait, const struct stack *stack);

/* lock_holders.c and task_holders.c: once every stack is read, these find who can end the waits. */
void find_lock_holders(struct survey *survey, const struct lock_list *locks);
void find_task_holders(struct survey *survey);

/* private_waits.c: after those, for pools whose workers wait for what records no holder. */
MUST_USE struct error *find_private_waits(struct survey *survey);

/* pools.c */
struct pool_state *pool_set_get(struct pool_set *set, const struct probe *probe, uint64_t object);
void pool_set_sort(struct pool_set *set);
void pool_set_free(struct pool_set *set);
void measure_thread_pools(struct survey *survey);
void pool_queued_tasks(const struct probe *probe, const struct pool_state *state,
                       struct address_list *tasks);
/* Its workers; or for the scheduler of virtual threads, what they carry. */
const struct holders_of_wait *pool_workers(struct survey *survey, struct pool_state *state,
                                           enum holder_role role);

/* connections.c: the pools for which threads wait, and those threads' holders. */
MUST_USE struct error *find_connection_holders(struct survey *survey);

#endif
