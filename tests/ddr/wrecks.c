/* Heaps in awkward states, against what fixtures/wrecks planted. */
#include <string.h>

#include "tests/support/dumps.h"
#include "tests/support/marking.h"

static struct outcome run_line(struct dump dump, const char *line) {
    return INQUEST(dump.core, "--json", "--no-cache", "-c", line);
}

static long long count_of(struct outcome outcome, const char *class_name) {
    return number_of(require_record(outcome.records, "class", class_name), "count");
}

static const struct {
    const char *jdk;
    const char *words;
    const char *said;
} collections[] = {
    {"8", "-XX:+UseG1GC -Xmn16m -- young", "a young one"},
    {"8", "-XX:+UseConcMarkSweepGC -- young", "a young one"},
    {"17", "-XX:+UseG1GC -Xmn16m -- young", "a young one"},
    {"17", "-XX:+UseParallelGC -- young", "a young one"},
    {"17", "-XX:+UseSerialGC -- young", "a young one"},
    {"25", "-XX:+UseG1GC -Xmn16m -XX:+UseCompactObjectHeaders -- young", "a young one"},
    {"8", "-XX:+UseG1GC -Xmn16m -- full", "a full one, and had marked"},
    {"17", "-XX:+UseSerialGC -- full", "a full one, and had marked"},
    {"25", "-XX:+UseG1GC -Xmn16m -XX:+UseCompactObjectHeaders -- full", "forwarded no object"},
    {"25", "-XX:+UseParallelGC -- full", "forwarded no object"},
    {newest_jdk, "-XX:+UseG1GC -Xmn16m -- young", "a young one"},
};

static void assert_each_counted_once(struct dump dump, struct outcome outcome) {
    ck_assert_int_eq(count_of(outcome, "Collection$Link"), planted_number(dump, "Collection$Link"));
    ck_assert_int_eq(count_of(outcome, "Collection$Leaf"), planted_number(dump, "Collection$Leaf"));
    json_t *array = require_record(outcome.records, "class", "[LCollection$Leaf;");
    ck_assert_int_eq(number_of(array, "count"), 1);
    ck_assert_int_gt(number_of(array, "bytes"), 4 * 10001);
}

START_TEST(a_crash_in_a_collection_counts_each_object_once) {
    const struct dump dump = make_dump("wrecks", collections[_i].jdk, collections[_i].words);
    const struct outcome all = run_line(dump, "!histo");
    assert_status(all, 0);
    assert_contains(all.output, "in the middle of a garbage collection");
    assert_contains(all.output, collections[_i].said);
    assert_each_counted_once(dump, all);

    /* The reference that killed the collector is damage. */
    const struct outcome live = run_line(dump, "!histo --live");
    assert_status(live, 3);
    assert_each_counted_once(dump, live);
    ck_assert(!check_marking(dump.core));
    const struct outcome verified = run_line(dump, "!verify");
    assert_status(verified, 3);
    assert_contains(text_of(only_record(records_of_type(verified.records, "damage")), "problem"),
                    "element 5000 of this [LCollection$Leaf;");
}
END_TEST

static const struct configuration compactors[] = {
    {"17", "-XX:+UseSerialGC"},
    {"25", "-XX:+UseParallelGC -XX:+UseCompactObjectHeaders"},
};

START_TEST(a_heap_that_was_being_compacted_gives_a_partial_answer) {
    const struct dump dump =
        make_dump("wrecks", compactors[_i].jdk,
                  format("%s -XX:MarkSweepDeadRatio=0 -- moving", compactors[_i].flags));
    const struct outcome outcome = run_line(dump, "!histo");
    assert_status(outcome, 3);
    assert_contains(outcome.output, "a full one, and was moving objects");
    ck_assert_int_gt(count_of(outcome, "Compaction$Link"), 0);
    check_marking(dump.core);
}
END_TEST

static const struct configuration unloaders[] = {
    {"8", "-XX:+UseG1GC"},
    {"17", "-XX:+UseG1GC"},
    {"17", "-XX:+UseShenandoahGC"},
    {"25", "-XX:+UseShenandoahGC"},
    {newest_jdk, "-XX:+UseShenandoahGC"},
};

START_TEST(dead_objects_of_unloaded_classes_are_no_damage) {
    const struct dump dump =
        make_dump("wrecks", unloaders[_i].jdk,
                  format("%s -XX:+ExplicitGCInvokesConcurrent -- unload", unloaders[_i].flags));
    ck_assert_int_gt(planted_number(dump, "unloaded"), 1990);
    const char *const lines[] = {"!histo", "!histo --live"};
    for (size_t index = 0; index < COUNT_OF(lines); index++) {
        const struct outcome outcome = run_line(dump, lines[index]);
        assert_status(outcome, 0);
        ck_assert_int_eq(count_of(outcome, "Unloading$Resident"),
                         planted_number(dump, "Unloading$Resident"));
        /* G1's own marks are found, so that nothing needs to be skipped. */
        ck_assert((strstr(outcome.output, "have been unloaded") == NULL) ==
                  (strstr(unloaders[_i].flags, "G1") != NULL));
    }
    assert_status(run_line(dump, "!verify"), 0);
    ck_assert(check_marking(dump.core));
}
END_TEST

static const struct configuration overrun_vms[] = {
    {"17", "-XX:+UseG1GC -- overrun"},
    {"25", "-XX:+UseShenandoahGC -- overrun"},
};

static uint64_t static_address(struct dump dump, const char *name) {
    json_t *field = require_record(ask(dump.core, "!statics Overrun"), "name", name);
    return strtoull(strchr(text_of(field, "value"), '@') + 1, NULL, 16);
}

static json_t *damage_at(struct outcome outcome, uint64_t address) {
    return require_record(outcome.records, "address", format(ADDRESS_FORMAT, address));
}

START_TEST(an_overrun_is_named_and_the_walk_resumes) {
    const struct dump dump = make_dump("wrecks", overrun_vms[_i].jdk, overrun_vms[_i].flags);
    const struct outcome histogram = run_line(dump, "!histo");
    assert_status(histogram, 3);
    assert_contains(histogram.output, "72 bytes were skipped");
    const struct outcome live = run_line(dump, "!histo --live");
    assert_status(live, 3);
    ck_assert_int_eq(count_of(live, "Overrun$Victim"), planted_number(dump, "victims") - 3);
    ck_assert(!check_marking(dump.core));

    const struct outcome verified = run_line(dump, "!gccheck");
    assert_status(verified, 3);
    ck_assert_uint_eq(json_array_size(records_of_type(verified.records, "damage")), 4);
    const uint64_t buffer = static_address(dump, "buffer");
    for (int victim = 0; victim < 3; victim++) {
        json_t *damage = damage_at(verified, buffer + 16 + 104 + 24 * victim);
        ck_assert_uint_eq(address_of(damage, "array"), buffer);
        ck_assert_int_eq(number_of(damage, "array_length"), 104);
        ck_assert_int_eq(number_of(damage, "skipped"), victim == 0 ? 72 : 0);
        assert_contains(text_of(damage, "problem"),
                        victim == 0 ? "no loaded class" : format("element %d of", victim));
    }
    json_t *bruise = damage_at(verified, static_address(dump, "bruised"));
    assert_contains(text_of(bruise, "problem"), "mark word of this Overrun$Bruised");
    ck_assert_uint_eq(address_of(bruise, "array"), static_address(dump, "counters"));
}
END_TEST

SUITE(wrecks) {
    ADD_FOR_EACH(tests, a_crash_in_a_collection_counts_each_object_once, collections);
    ADD_FOR_EACH(tests, a_heap_that_was_being_compacted_gives_a_partial_answer, compactors);
    ADD_FOR_EACH(tests, dead_objects_of_unloaded_classes_are_no_damage, unloaders);
    ADD_FOR_EACH(tests, an_overrun_is_named_and_the_walk_resumes, overrun_vms);
}
