/* Cores taken just after a relocating cycle, with nothing visiting the heap in between. */
#include "tests/support/dumps.h"
#include "tests/support/marking.h"
#include "tests/support/patched_core.h"

#define RELOCATE_ALL "-XX:+UnlockExperimentalVMOptions -XX:+UseZGC -XX:ZFragmentationLimit=0"
#define ONLY_ON_DEMAND " -XX:+ZCollectionIntervalOnly"
#define IN_PLACE " -XX:+UnlockDiagnosticVMOptions -XX:+ZStressRelocateInPlace"

static const struct configuration configurations[] = {
    {"11", RELOCATE_ALL " -Xmx128m"},
    {"17", RELOCATE_ALL},
    {"21", RELOCATE_ALL IN_PLACE},
    {"21", RELOCATE_ALL " -XX:+ZGenerational" ONLY_ON_DEMAND},
    {"25", RELOCATE_ALL ONLY_ON_DEMAND},
    {"25", RELOCATE_ALL ONLY_ON_DEMAND IN_PLACE},
    {"25", RELOCATE_ALL ONLY_ON_DEMAND " -- young"},
    {newest_jdk, RELOCATE_ALL ONLY_ON_DEMAND},
};

static struct dump relocated_dump(int index) {
    return make_dump("relocation", configurations[index].jdk, configurations[index].flags);
}

START_TEST(stale_references_lead_to_their_objects) {
    const struct dump dump = relocated_dump(_i);
    json_t *labels = ask(dump.core, "!refs Main.ITEMS | !object");
    ck_assert_int_eq(json_array_size(labels), planted_number(dump, "live.Main$Item"));
    for (size_t index = 0; index < json_array_size(labels); index++) {
        ck_assert_str_eq(text_of(json_array_get(labels, index), "value"),
                         format("item %zu", index));
    }
    json_t *live = ask(dump.core, "!histo --live");
    for (const char *const *name = (const char *[]){"Main$Item", "Main$Decoy", NULL}; *name != NULL;
         name++) {
        ck_assert_int_eq(number_of(require_record(live, "class", *name), "count"),
                         planted_number(dump, format("live.%s", *name)));
    }
    ck_assert(check_marking(dump.core));
}
END_TEST

START_TEST(a_broken_reference_is_a_gap_though_the_heap_is_marked_once) {
    const struct dump dump = relocated_dump(1);
    const char *copy = copy_core(dump.core);
    const uint64_t array = address_of(only_record(ask(dump.core, "!print Main.ITEMS")), "address");
    const uint64_t inside_the_array = array + 64;
    const uint64_t outside_the_heap = 0x1000;
    patch_word(copy, array + 32, _i == 0 ? inside_the_array : outside_the_heap);
    ck_assert(!check_marking(copy));
    const struct outcome outcome = INQUEST(copy, "-c", "!reach");
    assert_status(outcome, 3);
    assert_contains(outcome.errors, "1 reachable object refers to something that is no object");
}
END_TEST

static size_t count_stale_slots(struct dump dump, json_t *current) {
    json_t *slots = ask(dump.core, "!stackslots all | !where description ~ held:*");
    size_t count = 0;
    for (size_t index = 0; index < json_array_size(slots); index++) {
        const char *stored = text_of(json_array_get(slots, index), "value");
        count += find_record(current, "address", stored) == NULL;
    }
    return count;
}

START_TEST(stale_frames_hold_their_objects) {
    static const char *const holders[] = {"interpreted-sleeper", "waker", "compiled-sleeper",
                                          "interpreted-virtual", "compiled-virtual"};
    const struct dump dump = relocated_dump(_i);
    const size_t count = strcmp(configurations[_i].jdk, "21") >= 0 ? 5 : 3;
    json_t *in_static = ask(dump.core, "!refs Main.HELD");
    /* JDK 11 heals every stack in a pause. */
    ck_assert_msg(count_stale_slots(dump, in_static) > 0 ||
                      strcmp(configurations[_i].jdk, "11") == 0,
                  "the collector moved nothing");
    for (size_t holder = 0; holder < count; holder++) {
        json_t *held = ask(dump.core, "!locals %s | !where name == held", holders[holder]);
        ck_assert_int_eq(json_array_size(held),
                         planted_number(dump, format("holder.%s", holders[holder])));
        for (size_t depth = 0; depth < json_array_size(held); depth++) {
            ck_assert_str_eq(text_of(json_array_get(held, depth), "value"),
                             format("%s %zu", holders[holder], depth));
            /* The copy that was left behind may well have the same text. */
            require_record(in_static, "address", text_of(json_array_get(held, depth), "address"));
        }
    }
}
END_TEST

START_TEST(only_questions_about_the_heap_search_it) {
    static const char *const searching = "following ZGC's references";
    const char *core = relocated_dump(_i).core;
    const struct outcome quick = INQUEST(core, "--timings", "-c", "!crash", "-c", "!trapframe",
                                         "-c", "!stackslots waker", "-c", "!whatis Main.ITEMS");
    assert_status(quick, 0);
    assert_lacks(quick.errors, searching);
    const uint64_t array = address_of(only_record(ask(core, "!print Main.ITEMS")), "address");
    json_t *element = only_record(ask(core, "!object Main.ITEMS --from 3 --count 1"));
    const struct outcome inside =
        INQUEST(core, "--timings", "-c",
                format("!whatis %" PRIx64, array + (uint64_t)number_of(element, "offset")));
    assert_contains(inside.output, "element [3] of");
    assert_contains(inside.errors, searching);
}
END_TEST

START_TEST(only_answers_about_garbage_warn_that_it_is_unseen) {
    const char *core = relocated_dump(3).core;
    assert_contains(INQUEST(core, "-c", "!histo").errors, "under ZGC");
    assert_contains(INQUEST(core, "-c", "!reach").errors, "under ZGC");
    assert_lacks(
        INQUEST(core, "-c", "!histo --live", "-c", "!monitors", "-c", "!vthreads", "-c", "!leaks")
            .errors,
        "under ZGC");
}
END_TEST

SUITE(zgc) {
    tcase_add_loop_test(tests, a_broken_reference_is_a_gap_though_the_heap_is_marked_once, 0, 2);
    tcase_add_loop_test(tests, only_questions_about_the_heap_search_it, 2, 4);
    tcase_add_test(tests, only_answers_about_garbage_warn_that_it_is_unseen);
    ADD_FOR_EACH(tests, stale_references_lead_to_their_objects, configurations);
    ADD_FOR_EACH(tests, stale_frames_hold_their_objects, configurations);
}
