/* Healthy heaps, against jcmd's histogram and against what fixtures/heap planted. */
#include <string.h>

#include "tests/support/dumps.h"
#include "tests/support/marking.h"
#include "tests/support/patched_core.h"

static const char *const planted_live[] = {
    "depot.Goods$Link",  "depot.Goods$Shelved",  "depot.Goods$Packed",
    "depot.Goods$Fresh", "[Ldepot.Goods$Fresh;", "depot.Goods$Soft",
};

static struct dump heap_dump(struct configuration configuration) {
    return make_dump("heap", configuration.jdk, format("%s --histogram", configuration.flags));
}

static void assert_equals_jcmd(struct dump dump, json_t *histogram, const char *class_name) {
    const struct histogram_row expected = jcmd_histogram_row(dump, class_name);
    json_t *row = require_record(histogram, "class", class_name);
    ck_assert_int_eq(number_of(row, "count"), expected.count);
    ck_assert_int_eq(number_of(row, "bytes"), expected.bytes);
}

static void check_healthy_heap(struct configuration configuration) {
    const struct dump dump = heap_dump(configuration);
    const struct outcome verified = INQUEST(dump.core, "--no-cache", "-c", "!verify");
    assert_status(verified, 0);
    ck_assert_str_eq(verified.output, "No damage was found.\n");

    json_t *all = ask(dump.core, "!histo");
    json_t *live = ask(dump.core, "!histo --live");
    for (size_t index = 0; index < COUNT_OF(planted_live); index++) {
        assert_equals_jcmd(dump, all, planted_live[index]);
        ck_assert_int_eq(number_of(require_record(live, "class", planted_live[index]), "count"),
                         planted_number(dump, planted_live[index]));
    }
    assert_equals_jcmd(dump, all, "[Ldepot.Goods$Shelved;");
    assert_equals_jcmd(dump, all, "depot.Goods$Weak");
    /* Shenandoah's own histogram leaves out what is unreachable. */
    if (strstr(configuration.flags, "Shenandoah") == NULL) {
        assert_equals_jcmd(dump, all, "depot.Goods$Dropped");
    }
    ck_assert_ptr_null(find_record(live, "class", "depot.Goods$Dropped"));
    ck_assert_ptr_null(find_record(live, "class", "depot.Goods$Weak"));
    ck_assert_ptr_null(find_record(live, "class", "depot.Goods$Phantom"));
    ck_assert(check_marking(dump.core));
}

START_TEST(the_histogram_equals_jcmds) {
    check_healthy_heap(main_configurations[_i]);
}
END_TEST

/* Each unusual way to encode an object appears once, on one collector or another. */
static const struct configuration other_configurations[] = {
    {"8", "-XX:+UseG1GC"},
    {"8", "-XX:+UseConcMarkSweepGC"},
    {"8", "-XX:+UseParallelGC -XX:-UseCompressedOops"},
    {"11", "-XX:+UseG1GC -XX:ObjectAlignmentInBytes=16 -XX:HeapBaseMinAddress=70g"},
    {"11", "-XX:+UseConcMarkSweepGC -XX:-UseCompressedOops"},
    {"17", "-XX:+UseShenandoahGC"},
    {"21", "-XX:+UnlockExperimentalVMOptions -XX:+UseEpsilonGC -XX:-UseCompressedOops "
           "-XX:-UseCompressedClassPointers -XX:TieredStopAtLevel=1"},
    {"25", "-XX:+UseShenandoahGC -XX:+UseCompactObjectHeaders"},
};

START_TEST(so_it_does_for_other_vms_and_encodings) {
    check_healthy_heap(other_configurations[_i]);
}
END_TEST

START_TEST(soft_references_count_unless_strong_is_asked_for) {
    const struct dump dump = heap_dump(main_configurations[0]);
    json_t *strong = ask(dump.core, "!histo --strong");
    ck_assert_ptr_null(find_record(strong, "class", "depot.Goods$Soft"));
    require_record(strong, "class", "depot.Goods$Fresh");
    ck_assert_uint_eq(json_array_size(ask(dump.core, "!objects depot.Goods$Soft --live")), 300);
    ck_assert_uint_eq(json_array_size(ask(dump.core, "!objects depot.Goods$Soft --strong")), 0);
    ck_assert_int_ge(number_of(only_record(ask(dump.core, "!reach")), "objects") -
                         number_of(only_record(ask(dump.core, "!reach --strong")), "objects"),
                     300);
}
END_TEST

static long long sum_of(json_t *records, const char *name) {
    long long sum = 0;
    for (size_t index = 0; index < json_array_size(records); index++) {
        sum += number_of(json_array_get(records, index), name);
    }
    return sum;
}

START_TEST(reach_agrees_with_the_histograms) {
    const struct dump dump = heap_dump(main_configurations[0]);
    json_t *reach = only_record(ask(dump.core, "!reach"));
    json_t *all = ask(dump.core, "!histo");
    json_t *live = ask(dump.core, "!histo --live");
    ck_assert_int_eq(number_of(reach, "objects"), sum_of(live, "count"));
    ck_assert_int_eq(number_of(reach, "bytes"), sum_of(live, "bytes"));
    ck_assert_int_eq(number_of(reach, "unreachable_objects"),
                     sum_of(all, "count") - sum_of(live, "count"));
    ck_assert_int_eq(number_of(reach, "unreachable_bytes"),
                     sum_of(all, "bytes") - sum_of(live, "bytes"));
}
END_TEST

START_TEST(reach_starts_where_it_is_told) {
    const struct dump dump = heap_dump(main_configurations[0]);
    json_t *chain = only_record(ask(dump.core, "!reach --from Main.chain"));
    ck_assert_int_eq(number_of(chain, "objects"), 5000);
    ck_assert_int_eq(number_of(chain, "bytes"), jcmd_histogram_row(dump, "depot.Goods$Link").bytes);
    json_t *both = only_record(ask(dump.core, "!reach --from Main.chain.next --from Main.shelf"));
    ck_assert_int_eq(number_of(both, "objects"), 4999 + 1 + 10000);
    json_t *piped = only_record(ask(dump.core, "!objects depot.Goods$Dropped | !reach"));
    ck_assert_int_eq(number_of(piped, "objects"), 300);
    json_t *none = only_record(ask(dump.core, "!objects depot.Goods$Dropped --live | !reach"));
    ck_assert_int_eq(number_of(none, "objects"), 0);
}
END_TEST

static uint64_t address_at(struct dump dump, const char *path) {
    return address_of(only_record(ask(dump.core, "!print %s", path)), "address");
}

/* On JDK 17 the second word of a Link has its class in the low half, and `next` in the high one. */
static void patch_link(const char *copy, uint64_t link, uint64_t kept_bits,
                       uint64_t added_to_next) {
    const uint64_t word = patch_word(copy, link + 8, 0);
    patch_word(copy, link + 8, (word & kept_bits) + (added_to_next << 32));
}

static const struct {
    uint64_t kept_bits;
    uint64_t added_to_next;
    int status_if_dead;
} broken_links[] = {
    {UINT64_MAX, 1, 0}, /* the reference is not aligned */
    {UINT64_MAX, 8, 0}, /* it leads into an object */
    {UINT32_MAX, 8, 0}, /* it leads out of the heap */
    {0, 0, 3},          /* the header names no class */
};

START_TEST(marking_leaves_only_reachable_damage_to_the_graph) {
    const struct dump dump = heap_dump(main_configurations[0]);
    const char *copy = copy_core(dump.core);
    patch_link(copy, address_at(dump, "Main.chain.next"), broken_links[_i].kept_bits,
               broken_links[_i].added_to_next);
    ck_assert(!check_marking(copy));
    const struct outcome outcome = INQUEST(copy, "-c", "!reach");
    assert_status(outcome, 3);
    assert_contains(outcome.errors, "1 reachable object refers to something that is no object");

    patch_link(copy, address_at(dump, "Main.chain"), UINT32_MAX, 0);
    ck_assert(check_marking(copy));
    assert_status(INQUEST(copy, "-c", "!reach"), broken_links[_i].status_if_dead);
}
END_TEST

static json_t *reach_within(struct dump dump, uint64_t start, uint64_t low, uint64_t high) {
    return only_record(
        ask(dump.core, "!reach --from %" PRIx64 " --range %" PRIx64 " %" PRIx64, start, low, high));
}

START_TEST(a_range_bounds_what_is_counted_and_followed) {
    const struct dump dump = heap_dump(main_configurations[2]);
    /* Serial keeps objects in the order of allocation, so each link lies above the next. */
    const uint64_t head = address_at(dump, "Main.chain");
    const uint64_t third = address_at(dump, "Main.chain.next.next");
    ck_assert_uint_eq(head - third, 48);
    ck_assert_int_eq(number_of(reach_within(dump, head, third, head + 1), "objects"), 3);
    ck_assert_int_eq(number_of(reach_within(dump, head, third + 1, head + 1), "objects"), 2);
    json_t *outside = reach_within(dump, head, third, head);
    ck_assert_int_eq(number_of(outside, "objects"), 0);
    ck_assert_int_eq(number_of(outside, "unreachable_objects"), 2);
    ck_assert_int_eq(number_of(outside, "unreachable_bytes"), 48);
    ck_assert_int_eq(number_of(reach_within(dump, head, 0, 8), "unreachable_objects"), 0);

    const struct outcome reversed = INQUEST(dump.core, "-c", "!reach --range 2000 1000");
    assert_status(reversed, 1);
    assert_contains(reversed.errors, "lower address first");
}
END_TEST

START_TEST(objects_are_listed_by_address) {
    const struct dump dump = heap_dump(main_configurations[0]);
    json_t *arrays = ask(dump.core, "!findinstances depot.Goods$Fresh[]");
    ck_assert_uint_eq(json_array_size(arrays), 300);
    ck_assert_int_eq(sum_of(arrays, "bytes"),
                     jcmd_histogram_row(dump, "[Ldepot.Goods$Fresh;").bytes);
    for (size_t index = 1; index < json_array_size(arrays); index++) {
        ck_assert_uint_gt(address_of(json_array_get(arrays, index), "address"),
                          address_of(json_array_get(arrays, index - 1), "address"));
    }
    ck_assert_uint_ge(json_array_size(ask(dump.core, "!objects java.lang.ref.Reference")), 900);
    ck_assert_uint_ge(
        json_array_size(ask(dump.core, "!objects java.lang.ref.Reference --subclasses")), 900);
}
END_TEST

START_TEST(spaces_hold_what_was_put_there) {
    const struct dump dump = heap_dump(main_configurations[0]);
    json_t *humongous = require_record(ask(dump.core, "info heap"), "name", "humongous");
    ck_assert_uint_eq(address_of(humongous, "start"), address_at(dump, "Main.shelf"));
    ck_assert_int_eq(number_of(humongous, "capacity"), 3 << 20);

    const struct dump serial = heap_dump(main_configurations[2]);
    json_t *spaces = ask(serial.core, "info heap");
    ck_assert_int_eq(number_of(require_record(spaces, "name", "survivor"), "regions"), 2);
    json_t *old = require_record(spaces, "name", "old");
    ck_assert_uint_lt(address_at(serial, "Main.chain") - address_of(old, "start"),
                      number_of(old, "used"));
}
END_TEST

/* Without jcmd, which would fill the free parts of the allocation buffers. */
static struct dump large_space_dump(void) {
    return make_dump("heap", "17", "-XX:+UseSerialGC -Xmx160m -Xmn32m -- 700000");
}

START_TEST(a_large_space_is_shared_among_workers) {
    const struct dump dump = large_space_dump();
    ck_assert(check_marking(dump.core));
    const struct outcome alone = INQUEST(dump.core, "--json", "--no-cache", "--jobs", "1", "-c",
                                         "!histo", "-c", "!histo --live");
    const struct outcome shared = INQUEST(dump.core, "--json", "--no-cache", "--jobs", "5", "-c",
                                          "!histo", "-c", "!histo --live");
    assert_status(shared, 0);
    ck_assert(json_equal(alone.records, shared.records));
    json_t *ballast = require_record(shared.records, "class", "[Ldepot.Goods$Ballast;");
    ck_assert_int_eq(number_of(ballast, "count"), 700000);
    ck_assert_int_gt(number_of(ballast, "bytes"), 32 << 20);
    ck_assert_int_eq(
        number_of(require_record(shared.records, "class", "depot.Goods$Packed"), "count"),
        planted_number(dump, "depot.Goods$Packed"));
}
END_TEST

START_TEST(the_object_around_an_address_is_found_deep_in_a_space) {
    const struct dump dump = large_space_dump();
    /* A small array among small ones, and the far end of a long one. */
    const struct {
        int index;
        int element;
    } cases[] = {{640007, 3}, {650000, 299999}};
    for (size_t number = 0; number < COUNT_OF(cases); number++) {
        const uint64_t array = address_of(
            json_array_get(
                ask(dump.core, "!print Main.kept.elementData[0][%d]", cases[number].index), 0),
            "address");
        const char *description =
            text_of(only_record(ask(dump.core, "!whatis %" PRIx64,
                                    array + 16 + 4 * (uint64_t)cases[number].element)),
                    "description");
        assert_contains(description, format("%" PRIx64, array));
        assert_contains(description, format("[%d]", cases[number].element));
    }
}
END_TEST

/* The sanitizers' shadow memory does not fit under the emulator. */
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define CAN_EMULATE_AN_OLD_PROCESSOR

START_TEST(a_processor_without_vector_instructions_gives_the_same_answer) {
    const struct dump dump = heap_dump(main_configurations[0]);
    const char *const words = format("'%s' --json --no-cache -c '!histo --live'", dump.core);
    const struct outcome emulated = run_shell("qemu-x86_64 -cpu qemu64 \"$INQUEST\" %s", words);
    assert_status(emulated, 0);
    assert_contains(emulated.output, "depot.Goods$Shelved");
    ck_assert(strcmp(emulated.output, run_shell("\"$INQUEST\" %s", words).output) == 0);
}
END_TEST
#endif

SUITE(heap) {
    ADD_FOR_EACH(tests, the_histogram_equals_jcmds, main_configurations);
    ADD_FOR_EACH(tests, so_it_does_for_other_vms_and_encodings, other_configurations);
    tcase_add_test(tests, soft_references_count_unless_strong_is_asked_for);
    tcase_add_test(tests, reach_agrees_with_the_histograms);
    ADD_FOR_EACH(tests, marking_leaves_only_reachable_damage_to_the_graph, broken_links);
    tcase_add_test(tests, reach_starts_where_it_is_told);
    tcase_add_test(tests, a_range_bounds_what_is_counted_and_followed);
    tcase_add_test(tests, objects_are_listed_by_address);
    tcase_add_test(tests, spaces_hold_what_was_put_there);
    tcase_add_test(tests, a_large_space_is_shared_among_workers);
    tcase_add_test(tests, the_object_around_an_address_is_found_deep_in_a_space);
#ifdef CAN_EMULATE_AN_OLD_PROCESSOR
    tcase_add_test(tests, a_processor_without_vector_instructions_gives_the_same_answer);
#endif
}
