/* The search for cycles, against the definition, on seeded random sets of locks. */
#include "ddr/analysis/threads/deadlock.h"
#include "ddr/model/lock_table.h"
#include "tests/support/suite.h"

enum {
    THREADS = 24,
    NOBODY = THREADS
};

struct world {
    struct java_thread threads[THREADS];
    size_t waits_for[THREADS + 1];
    int times_in_cycle[THREADS];
    int times_behind[THREADS];
};

static struct error *count_members(void *context, const struct deadlock *deadlock) {
    struct world *world = context;
    for (size_t index = 0; index < deadlock->step_count; index++) {
        const struct deadlock_step *step = &deadlock->steps[index];
        ck_assert_ptr_eq(step->lock->owner,
                         deadlock->steps[(index + 1) % deadlock->step_count].thread);
        world->times_in_cycle[step->thread - world->threads]++;
    }
    for (size_t index = 0; index < deadlock->behind.count; index++) {
        world->times_behind[deadlock->behind.items[index] - world->threads]++;
    }
    return NULL;
}

static void make_world(struct world *world, struct lock_table *table, uint64_t *seed) {
    size_t owners[THREADS];
    for (size_t lock = 0; lock < THREADS; lock++) {
        owners[lock] = smaller(next_random(seed) % (THREADS + 2), NOBODY);
        lock_table_get(table, 8 * lock, false)->owner =
            owners[lock] != NOBODY ? &world->threads[owners[lock]] : NULL;
    }
    world->waits_for[NOBODY] = NOBODY;
    for (size_t thread = 0; thread < THREADS; thread++) {
        const size_t lock = next_random(seed) % (THREADS + 2);
        world->threads[thread].id = next_random(seed);
        world->waits_for[thread] = lock < THREADS ? owners[lock] : NOBODY;
        if (lock < THREADS) {
            VECTOR_PUSH(&lock_table_get(table, 8 * lock, false)->blocked, &world->threads[thread]);
        }
    }
    lock_table_seal(table);
}

START_TEST(a_thread_is_in_a_cycle_if_following_owners_leads_back_to_it) {
    uint64_t seed = 7;
    for (int round = 0; round < 500; round++) {
        struct world world = {0};
        struct lock_table table = {0};
        make_world(&world, &table, &seed);
        assert_ok(each_deadlock(&table.list, count_members, &world));
        for (size_t thread = 0; thread < THREADS; thread++) {
            bool returns = false;
            size_t reached = thread;
            for (size_t step = 0; step <= THREADS; step++) {
                reached = world.waits_for[reached];
                returns = returns || reached == thread;
            }
            if (world.times_in_cycle[thread] != returns ||
                world.times_behind[thread] != (!returns && reached != NOBODY)) {
                ck_abort_msg("round %d has thread %zu wrong", round, thread);
            }
        }
        lock_table_free(&table);
    }
}
END_TEST

SUITE(deadlock) {
    tcase_add_test(tests, a_thread_is_in_a_cycle_if_following_owners_leads_back_to_it);
}
