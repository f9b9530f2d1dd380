/* The demo's orders have ids from 1 to 20000, a total of id * 37 % 250, and four customers. */
#include <unistd.h>

#include "tests/cli/shop.h"

enum {
    ORDERS = 20000
};

static long long total_of(long long id) {
    return id * 37 % 250;
}

static long long count_of(const char *line) {
    return number_of(only_record(ask(shop_core(), "%s | !count", line)), "count");
}

static const struct {
    const char *condition;
    long long count;
} conditions[] = {
    {"id == 42", 1},
    {"id != 42", ORDERS - 1},
    {"id < 100", 99},
    {"id <= 1,000", 1000},
    {"id > -5", ORDERS},
    {"id >= 0x4e20", 1},
    {"id < 2.5", 2},
    {"id ~ 1?", 10},
    {"customer == west", ORDERS / 4},
    {"customer > north", ORDERS / 2},
    {"customer ~ *st", ORDERS / 2},
    {"customer > 5", 0},
    {"customer != null", ORDERS},
    {"customer.value[0] == 110", ORDERS / 4},
    {".receipt.length == 512", ORDERS},
    {"bytes < 1K", ORDERS},
    {"id <= 1K", 1024},
    {"id == 2KiB", 1},
    {"class == shop/Order", ORDERS},
    {"CLASS == shop.Order", ORDERS},
    {"type == object", ORDERS},
};

START_TEST(where_compares_each_kind_of_field) {
    ck_assert_int_eq(count_of(format("!objects shop.Order | !where %s", conditions[_i].condition)),
                     conditions[_i].count);
}
END_TEST

START_TEST(where_sees_addresses_lists_and_maps) {
    const char *address =
        text_of(only_record(ask(shop_core(), "!print shop.Cache.latest.receipt")), "address");
    ck_assert_int_eq(count_of(format("!objects byte[] | !where address == %s", address + 2)), 1);
    ck_assert_int_eq(count_of(format("!objects shop.Order | !where receipt == %s", address)), 1);
    ck_assert_int_eq(count_of("!objects java.lang.String | !where this == 'recent orders'"), 1);
    ck_assert_int_eq(count_of("!deadlock | !where threads == restock"), 1);
    ck_assert_int_eq(count_of("!deadlock | !where threads != restock"), 0);
    ck_assert_int_eq(count_of("!trapframe | !where registers.rip > 0x1000"), 1);
    ck_assert_int_eq(count_of("!histo shop.Order --retained | !where retained > 1M"), 1);
    ck_assert_int_eq(count_of("!threads main | !where virtual == false"), 1);
    ck_assert_int_eq(count_of("!objects shop.* | !where total >= 0"), ORDERS);
}
END_TEST

START_TEST(where_takes_any_spelling_of_a_class) {
    ck_assert_int_eq(count_of("!histo | !where class == byte[]"), 1);
    ck_assert_int_eq(count_of("!histo | !where class != byte[]"), count_of("!histo") - 1);
}
END_TEST

static const struct {
    const char *condition;
    const char *warning;
} mismatches[] = {
    {"total > 1OO", "total is a number"},      {"total < 100L", "total is a number"},
    {"receipt > 100", "receipt is no number"}, {"class == Order", "did you mean shop.Order?"},
    {"class == shop.*", "only after ~"},
};

START_TEST(where_says_why_nothing_can_pass) {
    const struct outcome outcome = INQUEST(
        shop_core(), "-c", format("!objects shop.Order | !where %s", mismatches[_i].condition));
    assert_status(outcome, 0);
    ck_assert_str_eq(outcome.output, "");
    assert_contains(outcome.errors, mismatches[_i].warning);
}
END_TEST

#define ENTRIES "!objects java.util.HashMap$Node | !where value ~ shop.Order@*"

/* The cache's keys are Longs. */
START_TEST(boxes_and_enum_constants_count_as_their_content) {
    ck_assert_int_eq(count_of(ENTRIES " | !where key == 1,234"), 1);
    ck_assert_int_eq(count_of(ENTRIES " | !where key != 1234"), ORDERS - 1);
    ck_assert_int_eq(count_of(ENTRIES " | !where key < 100"), 99);
    ck_assert_int_eq(count_of(ENTRIES " | !where key ~ java.lang.Long@*"), ORDERS);
    json_t *last =
        only_record(ask(shop_core(), ENTRIES " | !sort -r key | !head 1 | !select key.value"));
    ck_assert_str_eq(text_of(last, "key.value"), format("%d", ORDERS));
    ck_assert_int_eq(
        number_of(only_record(ask(shop_core(), ENTRIES " | !group class --sum key")), "key"),
        ORDERS * (ORDERS + 1) / 2);
    ck_assert_int_eq(count_of("!objects java.lang.Thread$State | !where this == BLOCKED"), 1);
    assert_contains(
        INQUEST(shop_core(), "-c", "!objects java.lang.Thread$State | !group this").output,
        "BLOCKED");
    assert_contains(
        INQUEST(shop_core(), "-c", "!objects java.lang.Thread$State | !select this").output,
        "BLOCKED");
}
END_TEST

START_TEST(null_has_no_place_in_an_order) {
    const char *entries = "!objects java.util.HashMap$Node";
    ck_assert_int_eq(count_of(format("%s | !where next > k", entries)), 0);
    json_t *first =
        only_record(ask(shop_core(), "%s | !sort -r next | !head 1 | !select next", entries));
    assert_contains(text_of(first, "next"), "@0x");
}
END_TEST

START_TEST(filtered_objects_feed_the_next_command) {
    const long long large = planted_number(shop_dump(), "over100");
    json_t *retained =
        only_record(ask(shop_core(), "!objects shop.Order | !where total > 100 | !retained"));
    ck_assert_int_eq(number_of(retained, "objects"), 2 * large); /* each with its receipt */
    retained = only_record(
        ask(shop_core(), "!objects shop.Order | !head 7 | !select id receipt | !retained"));
    ck_assert_int_eq(number_of(retained, "objects"), 7);
}
END_TEST

START_TEST(select_keeps_fields_and_adds_java_ones) {
    json_t *order = only_record(ask(
        shop_core(), "!objects shop.Order | !where id == 42 | !select bytes total,customer total"));
    ck_assert_uint_eq(json_object_size(order), 4);
    ck_assert_str_eq(text_of(order, "type"), "object");
    ck_assert_int_gt(number_of(order, "bytes"), 0);
    ck_assert_str_eq(text_of(order, "total"), format("%lld", total_of(42)));
    ck_assert_str_eq(text_of(order, "customer"), "east");
    const struct outcome text =
        INQUEST(shop_core(), "-c", "!objects shop.Order | !head 1 | !select receipt");
    assert_contains(text.output, "!object 0x");
}
END_TEST

START_TEST(sort_orders_numbers_and_agrees_with_its_trimmed_self) {
    const char *sorted = "!objects shop.Order | !select id total | !sort -r total id";
    json_t *all = ask(shop_core(), "%s", sorted);
    json_t *top = ask(shop_core(), "%s | !head 150", sorted);
    ck_assert_uint_eq(json_array_size(all), ORDERS);
    ck_assert_uint_eq(json_array_size(top), 150);
    long long previous = INT64_MAX;
    for (size_t index = 0; index < ORDERS; index++) {
        const long long id = strtoll(text_of(json_array_get(all, index), "id"), NULL, 10);
        const long long rank = total_of(id) * (ORDERS + 1) + id;
        if (rank >= previous ||
            (index < 150 && !json_equal(json_array_get(all, index), json_array_get(top, index)))) {
            ck_abort_msg("order %lld is out of place at %zu", id, index);
        }
        previous = rank;
    }
}
END_TEST

START_TEST(sort_is_stable_and_puts_the_unknown_last) {
    ck_assert(json_equal(ask(shop_core(), "!objects shop.Order | !sort -r bytes | !head 9"),
                         ask(shop_core(), "!objects shop.Order | !head 9")));
    json_t *threads = ask(shop_core(), "!threads | !sort %s state", _i == 0 ? "" : "-r");
    ck_assert_str_eq(text_of(json_array_get(threads, 0), "state"), _i == 0 ? "BLOCKED" : "WAITING");
    ck_assert(json_is_null(
        json_object_get(json_array_get(threads, json_array_size(threads) - 1), "state")));
}
END_TEST

START_TEST(group_counts_and_sums) {
    json_t *groups =
        ask(shop_core(), "!objects shop.Order | !where id <= 9 | !group customer --sum total");
    ck_assert_uint_eq(json_array_size(groups), 4);
    json_t *commonest = json_array_get(groups, 0);
    ck_assert_str_eq(text_of(commonest, "customer"), "south");
    ck_assert_int_eq(number_of(commonest, "count"), 3);
    ck_assert_int_eq(number_of(commonest, "total"), total_of(1) + total_of(5) + total_of(9));
    ck_assert_int_eq(
        number_of(only_record(ask(shop_core(), "!objects shop.Order | !group class")), "bytes"),
        number_of(only_record(ask(shop_core(), "!histo shop.Order")), "bytes"));
    ck_assert_int_gt(
        number_of(json_array_get(ask(shop_core(), "!histo | !group count"), 0), "records"), 1);
}
END_TEST

/* A sanitizer's own mappings would count against the limit. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define DATA_LIMIT ""
#else
#define DATA_LIMIT "ulimit -d 16384 && "
#endif

/* Each holds several times the budget. */
START_TEST(sort_and_group_keep_to_a_budget) {
    const char *line =
        format("!sql WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n "
               "LIMIT 150000) SELECT i, printf('%%200d', i * 7919 %% 100000) word FROM n | %s",
               _i == 0 ? "!sort -r word | !select i" : "!group word --sum i | !select count i");
    const char *folder = scratch_path("spill");
    const char *command = format("TMPDIR='%s' \"$INQUEST\" '%s' --jobs 1 --json -c \"%s\"", folder,
                                 shop_core(), line);
    const struct outcome no_folder = run_shell("%s --max-memory 16M", command);
    assert_status(no_folder, 1);
    assert_contains(no_folder.errors, format("in a file in %s", folder));
    const struct outcome unbounded = run_shell("mkdir '%s' && %s", folder, command);
    const struct outcome bounded = run_shell(DATA_LIMIT "%s --max-memory 16M", command);
    assert_status(bounded, 0);
    ck_assert(strcmp(bounded.output, unbounded.output) == 0);
    /* 82,321 * 7,919 ends in 99,999, and the first 50,000 words come twice. */
    assert_contains(format("%.*s", (int)strcspn(bounded.output, "\n"), bounded.output),
                    _i == 0 ? "\"i\":82321}" : "\"count\":2,\"i\":100002}");
    ck_assert_int_eq(rmdir(folder), 0);
}
END_TEST

/* The producer would fail at its second argument. */
START_TEST(head_stops_its_producer) {
    const char *producer = "!print shop.Cache.hits shop.Cache.missing";
    ck_assert_int_eq(count_of(format("%s | !where value > 0 | !head 1", producer)), 1);
    ck_assert_int_eq(count_of(format("%s | !head 0", producer)), 0);
    assert_status(INQUEST(shop_core(), "-c", format("%s | !head 2", producer)), 1);
}
END_TEST

SUITE(filters) {
    ADD_FOR_EACH(tests, where_compares_each_kind_of_field, conditions);
    tcase_add_test(tests, where_sees_addresses_lists_and_maps);
    tcase_add_test(tests, where_takes_any_spelling_of_a_class);
    ADD_FOR_EACH(tests, where_says_why_nothing_can_pass, mismatches);
    tcase_add_test(tests, boxes_and_enum_constants_count_as_their_content);
    tcase_add_test(tests, null_has_no_place_in_an_order);
    tcase_add_test(tests, filtered_objects_feed_the_next_command);
    tcase_add_test(tests, select_keeps_fields_and_adds_java_ones);
    tcase_add_test(tests, sort_orders_numbers_and_agrees_with_its_trimmed_self);
    tcase_add_loop_test(tests, sort_is_stable_and_puts_the_unknown_last, 0, 2);
    tcase_add_test(tests, group_counts_and_sums);
    tcase_add_loop_test(tests, sort_and_group_keep_to_a_budget, 0, 2);
    tcase_add_test(tests, head_stops_its_producer);
}
