/* The search for hangs, against the definition, on seeded random sets of waits. */
#include "ddr/analysis/waits/hangs.h"
#include "tests/support/suite.h"

enum {
    THREADS = 7,
    EVERYONE = (1 << THREADS) - 1
};

/* Sets of threads are bit masks. */
struct world {
    struct java_thread threads[THREADS];
    struct wait waits[THREADS];
    struct holders_of_wait holders[THREADS];
    struct wait_list list;
};

static unsigned bit_of(const struct world *world, const struct java_thread *thread) {
    return 1U << (thread - world->threads);
}

static unsigned set_of(const struct world *world, const struct thread_list *threads) {
    unsigned set = 0;
    for (size_t index = 0; index < threads->count; index++) {
        set |= bit_of(world, threads->items[index]);
    }
    return set;
}

static void make_world(struct world *world, uint64_t *seed) {
    for (size_t index = 0; index < THREADS; index++) {
        struct holders_of_wait *holders = &world->holders[index];
        holders->role = next_random(seed) % 3 == 0 ? HOLDERS_WORKERS : HOLDERS_READERS;
        for (size_t count = 1 + next_random(seed) % 2; count > 0; count--) {
            VECTOR_PUSH(&holders->threads, &world->threads[next_random(seed) % THREADS]);
        }
        const size_t wanted = next_random(seed) % (THREADS + 2);
        world->threads[index].id = next_random(seed);
        world->waits[index] =
            (struct wait){.thread = &world->threads[index],
                          .holders = wanted < THREADS ? &world->holders[wanted] : NULL,
                          .limit = next_random(seed) % 4 == 0 ? LIMIT_IS_SET : LIMIT_IS_ABSENT};
        VECTOR_PUSH(&world->list, &world->waits[index]);
    }
}

/* The union of the subsets in which no thread can go on, even if all outside the subset do. */
static unsigned stuck_within(const struct world *world, unsigned within, bool with_time_limits) {
    unsigned stuck = 0;
    for (unsigned set = within; set != 0; set = (set - 1) & within) {
        bool closed = true;
        for (size_t index = 0; index < THREADS; index++) {
            const struct wait *wait = &world->waits[index];
            const unsigned needed = wait->holders ? set_of(world, &wait->holders->threads) : 0;
            const bool held =
                needed != 0 && !(with_time_limits && wait->limit == LIMIT_IS_SET) &&
                (any_holder_will_do(wait->holders) ? (needed & ~set) == 0 : (needed & set) != 0);
            closed = closed && ((set >> index & 1) == 0 || held);
        }
        stuck |= closed ? set : 0;
    }
    return stuck;
}

static unsigned check_hang(const struct world *world, const struct hang *hang) {
    unsigned members = 0;
    unsigned awaited = 0;
    for (size_t index = 0; index < hang->steps.count; index++) {
        members |= bit_of(world, hang->steps.items[index].wait->thread);
        awaited |= set_of(world, &hang->steps.items[index].holders->threads);
    }
    const unsigned behind = set_of(world, &hang->behind);
    if (members == 0 || stuck_within(world, members, false) != members ||
        (members & ~awaited) != 0 || (members & behind) != 0 ||
        hang->can_end != (stuck_within(world, members, true) == 0)) {
        ck_abort_msg("%#x is not the hang that it is said to be", members);
    }
    return members | behind;
}

START_TEST(the_threads_in_and_behind_hangs_are_those_that_cannot_go_on) {
    uint64_t seed = 7;
    size_t found = 0;
    for (int round = 0; round < 2000; round++) {
        struct world world = {0};
        struct hang_list hangs = {0};
        make_world(&world, &seed);
        find_hangs(&world.list, &hangs);
        unsigned told = 0;
        bool twice = false;
        for (size_t index = 0; index < hangs.count; index++) {
            const unsigned threads = check_hang(&world, hangs.items[index]);
            twice = twice || (told & threads) != 0;
            told |= threads;
        }
        if (twice || told != stuck_within(&world, EVERYONE, false)) {
            ck_abort_msg("round %d has the wrong threads stuck", round);
        }
        found += hangs.count;
        hang_list_free(&hangs);
        VECTOR_FREE(&world.list);
        for (size_t index = 0; index < THREADS; index++) {
            VECTOR_FREE(&world.holders[index].threads);
        }
    }
    ck_assert_uint_gt(found, 500);
}
END_TEST

SUITE(deadlock) {
    tcase_add_test(tests, the_threads_in_and_behind_hangs_are_those_that_cannot_go_on);
}
