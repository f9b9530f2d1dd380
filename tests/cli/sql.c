/* !sql against what fixtures/sql worked out in Java, from its core and from its HPROF file. */
#include <unistd.h>

#include "core/base/text.h"
#include "tests/support/dumps.h"
#include "tests/support/patched_core.h"

#define ORDERS "\"shop.Order+\" o"
#define CUSTOMERS "\"shop.Customer\" c"

static struct dump sql_dump(void) {
    return make_dump("sql", "21", "-XX:+UseG1GC --hprof");
}

static const char *dump_of_kind(int kind) {
    if (kind == 2) {
        return make_dump("sql", "openj9", "").core;
    }
    return kind == 0 ? sql_dump().core : format("%s/heap.hprof", sql_dump().folder);
}

static json_t *values_of(json_t *rows, size_t index) {
    json_t *values = json_object_get(json_array_get(rows, index), "values");
    ck_assert_ptr_nonnull(values);
    return values;
}

/* The records of a script that has to succeed. */
static json_t *run_script(const char *dump, const char *script) {
    const struct outcome outcome =
        run_inquest((const char *const[]){dump, "--json", "-f", "-", NULL}, script);
    assert_status(outcome, 0);
    return records_of_type(outcome.records, "row");
}

static const struct {
    const char *truth;
    const char *query;
} sums[] = {
    {"orders", "SELECT count(*) n FROM " ORDERS},
    {"plain_total", "SELECT sum(total) n FROM \"shop.Order\""},
    {"total", "SELECT sum(total) n FROM " ORDERS},
    {"weight_eighths", "SELECT CAST(sum(weight) * 8 AS INTEGER) n FROM " ORDERS},
    {"paid_or_refunded", "SELECT count(*) n FROM " ORDERS " WHERE paid OR total < 0"},
    {"gold_total", "SELECT sum(total) n FROM " ORDERS " JOIN " CUSTOMERS
                   " ON o.customer = c.this WHERE text(c.tier) = 'GOLD'"},
    {"gold_total", "SELECT sum(total) n FROM " CUSTOMERS " JOIN " ORDERS
                   " ON o.customerNumber = c.number WHERE c.number % 7 = 0"},
    {"gold_total", "SELECT sum(total) n FROM " CUSTOMERS ", items(c.orders) i, " ORDERS
                   " WHERE o.this = i.item AND text(c.tier) = 'GOLD'"},
    {"gold_total", "SELECT sum(field(r.source, 'id') * 7919 % 1000 - 100) n FROM " CUSTOMERS
                   " CROSS JOIN refs r ON r.target = c.this WHERE r.via = 'customer' AND "
                   "c.number % 7 = 0"},
    {"referrer_numbers", "SELECT sum(b.number) n FROM " ORDERS " JOIN " CUSTOMERS
                         " ON c.this = o.customer JOIN \"shop.Customer\" b ON b.this = c.referrer"},
    {"referrer_numbers", "SELECT sum(field(this, 'customer.referrer.number')) n FROM " ORDERS},
    {"idle_customers", "SELECT count(*) n FROM " CUSTOMERS " LEFT JOIN " ORDERS
                       " ON o.customer = c.this WHERE o.this IS NULL"},
    {"idle_customers", "SELECT count(*) n FROM " CUSTOMERS
                       " WHERE NOT EXISTS (SELECT 1 FROM " ORDERS " WHERE o.customer = c.this)"},
    {"idle_customers", "SELECT count(*) n FROM " CUSTOMERS " WHERE size(orders) = 0"},
    {"points", "SELECT sum(unbox(points)) n FROM " CUSTOMERS},
    {"orders", "SELECT count(*) n FROM entries(static('shop.Shop.orders')) e JOIN " ORDERS
               " ON o.this = e.value WHERE unbox(e.key) = o.id"},
    {"orders",
     "SELECT count(*) n FROM objects WHERE class IN ('shop.Order', 'shop.Order$Express')"},
};

START_TEST(joins_and_sums_are_what_java_computed) {
    struct text script = {0};
    for (size_t index = 0; index < COUNT_OF(sums); index++) {
        text_format(&script, "!sql --live %s\n", sums[index].query);
    }
    json_t *rows = run_script(dump_of_kind(_i), keep(text_release(&script)));
    ck_assert_uint_eq(json_array_size(rows), COUNT_OF(sums));
    for (size_t index = 0; index < COUNT_OF(sums); index++) {
        const long long found = number_of(values_of(rows, index), "n");
        ck_assert_msg(found == planted_number(sql_dump(), sums[index].truth), "%lld from %s", found,
                      sums[index].query);
    }
}
END_TEST

START_TEST(tables_hold_garbage_unless_told_otherwise) {
    json_t *rows = run_script(sql_dump().core,
                              "!sql SELECT count(*) n, sum(NOT live(this)) dead FROM " ORDERS "\n"
                              "!sql SELECT count(*) n FROM " ORDERS " --live\n"
                              "!sql SELECT count(*) n FROM \"shop.Order$Urgent+\"\n");
    const long long orders = planted_number(sql_dump(), "orders");
    const long long garbage = planted_number(sql_dump(), "garbage");
    ck_assert_int_eq(number_of(values_of(rows, 0), "n"), orders + garbage);
    ck_assert_int_eq(number_of(values_of(rows, 0), "dead"), garbage);
    ck_assert_int_eq(number_of(values_of(rows, 1), "n"), orders);
    ck_assert_int_eq(number_of(values_of(rows, 2), "n"), orders / 10);
}
END_TEST

START_TEST(an_hprof_file_says_that_it_lacks_implementers) {
    const struct outcome outcome =
        INQUEST(dump_of_kind(1), "-c", "!sql SELECT count(*) FROM \"java.util.List+\"");
    assert_status(outcome, 3);
    assert_contains(outcome.errors, "does not record what classes implement");
}
END_TEST

START_TEST(values_and_names_arrive_as_they_are) {
    const struct outcome outcome = INQUEST(dump_of_kind(_i), "--json", "-c",
                                           "!sql SELECT tiny, letter, half, third, endless, "
                                           "undefined, least, \"nothing\", \"twin:1\", "
                                           "\"TWIN:2\", text(draft) d, (SELECT sum(element) FROM "
                                           "elements(primes)) p FROM \"Main$Values\"",
                                           "-c", "!sql SELECT * FROM \"Main$Plugin\" LIMIT 1", "-c",
                                           "!sql SELECT total, \"shop.Order.total\" own, paid FROM "
                                           "\"shop.Order$Express\" WHERE id = 30");
    assert_status(outcome, 0);
    assert_contains(
        outcome.output,
        "{\"tiny\":-5,\"letter\":\"\xc3\xa9\",\"half\":0.5,\"third\":0.3333333333333333,"
        "\"endless\":\"Infinity\",\"undefined\":null,\"least\":-9223372036854775808,"
        "\"nothing\":null,\"twin:1\":1,\"TWIN:2\":2,\"d\":\"draft\",\"p\":17}");
    assert_contains(outcome.output, "SQL has no NaN");
    json_t *rows = records_of_type(outcome.records, "row");
    ck_assert_int_eq(number_of(values_of(rows, 1), "a\" TEXT, \"b' HIDDEN) --  "), 42);
    assert_contains(outcome.output, "{\"total\":-1,\"own\":470,\"paid\":true}");
}
END_TEST

START_TEST(rows_feed_later_stages) {
    const char *core = sql_dump().core;
    const char *session = "FROM \"shop.Session\" WHERE text(id) = 's13'";
    json_t *row = values_of(ask(core, "!sql SELECT this, retained(this) r %s", session), 0);
    json_t *retained = only_record(ask(core, "!sql SELECT 1, this %s | !retained", session));
    ck_assert_int_eq(number_of(retained, "bytes"), number_of(row, "r"));
    ck_assert_int_gt(number_of(row, "r"), 500000);
    const struct outcome outcome = INQUEST(
        core, "-c",
        format("!sql SELECT dominator(attributes) AS d %s ORDER BY 1 | !rootpath", session), "-c",
        format("!sql SELECT field(this, 'id.value') %s | !rootpath", session), "-c",
        format("!sql SELECT text(id) FROM \"shop.Session\" WHERE this = %s", text_of(row, "this")));
    assert_status(outcome, 0);
    assert_contains(outcome.output, format("shop.Session  !object %s\n", text_of(row, "this")));
    assert_contains(outcome.output, "value -> byte[]");
    assert_contains(outcome.output, "\ns13\n");
    json_t *rows = ask(core, "!sql SELECT id, id FROM " ORDERS " | !where id > 19997 | !sort id");
    ck_assert_uint_eq(json_array_size(rows), 2);
    ck_assert_int_eq(number_of(values_of(rows, 1), "id:2"), 19999);
}
END_TEST

/* A sum that happens to equal an address has to stay a number. */
START_TEST(a_number_is_never_taken_for_an_object) {
    json_t *row =
        values_of(ask(sql_dump().core,
                      "!sql SELECT this, sum(this) s, 0 + object(this) n FROM \"Main$Values\""),
                  0);
    ck_assert_int_eq(number_of(row, "s"), address_of(row, "this"));
    ck_assert_int_eq(number_of(row, "n"), address_of(row, "this"));
}
END_TEST

START_TEST(the_graph_is_built_only_when_needed) {
    const char *core = sql_dump().core;
    const char *join =
        "!sql SELECT sum(size(orders)) FROM " ORDERS " JOIN " CUSTOMERS " ON c.this = o.customer";
    const char *live = INQUEST(core, "--timings", "-c", format("%s --live", join)).errors;
    const char *retained =
        INQUEST(core, "--timings", "-c", format("%s WHERE retained(c.this) > 0", join)).errors;
    assert_lacks(INQUEST(core, "--timings", "-c", join).errors, "finding objects");
    assert_contains(live, "finding objects");
    assert_lacks(live, "dominator");
    assert_contains(retained, "dominator");
}
END_TEST

START_TEST(a_query_is_written_in_any_of_its_forms) {
    json_t *rows = run_script(sql_dump().core,
                              "!sql 'SELECT ''a|b'' v'\r\n"
                              "!sql \"SELECT 'a|b' \\\"v\\\"\" | !head\n"
                              "!SQL SELECT 'a' || '|b' v WHERE 2 > (0 | 1) | !head\n"
                              "!sql 'SELECT\n\n  ''a|b'' v'\n"
                              "!sql --live\r\n-- don't stop here;\r\nSELECT\r\n'a|b' v; | !head\r\n"
                              "!sql 'SELECT '\"'a|b'\"' v'\n");
    ck_assert_uint_eq(json_array_size(rows), 6);
    for (size_t index = 0; index < json_array_size(rows); index++) {
        ck_assert_str_eq(text_of(values_of(rows, index), "v"), "a|b");
    }
}
END_TEST

static const struct {
    const char *line;
    const char *message;
} mistakes[] = {
    {"!sql\nSELECT id,\n   totl FROM " ORDERS ";",
     "input:1: line 2, column 4 of the query, at `totl FROM \"shop.Order+\" o`: no such column: "
     "totl; did you mean total?"},
    {"!sql SELECT \"totl\" FROM " ORDERS, "no such column: totl"},
    {"!sql SELECT 1 FROM \"shop.Ordr\"", "column 15 of the query, at `\"shop.Ordr\"`: no loaded "
                                         "class is called shop.Ordr; did you mean shop.Order?"},
    {"!sql SELECT 1 FROM shop.Order", "a class's name goes in double quotes"},
    {"!sql SELECT 1 FROM \"Main\" a, \"main\" b", "cannot tell the tables"},
    {"!sql SELECT twin FROM \"Main$Values\"", "no such column: twin"},
    {"!sql SELECT 1 FROM " CUSTOMERS " WHERE name = 'customer 1'", "write text(name)"},
    {"!sql SELECT 1 FROM " CUSTOMERS " WHERE name IN ('a', 'b')", "write text(name)"},
    {"!sql SELECT 1 FROM " CUSTOMERS " WHERE points > 1200", "write unbox(points)"},
    {"!sql SELECT static('shop.Shop.ordrs')", "did you mean orders?"},
    {"!sql 'SELECT 'a''", "the query's quote closes before"},
    {"!sql 'SELECT 1; SELECT 2'", "a second query needs its own !sql"},
    {"!sql SELECT ?", "nothing gives it a value"},
    {"!sql SELECT * FROM items", "items needs an argument"},
    {"!sql ATTACH 'made.db' AS made", "a query only reads"},
    {"!sql VACUUM INTO 'made.db'", "a query only reads"},
    {"!sql ; VACUUM INTO 'made.db'", "too many words"},
    {"!sql ';VACUUM INTO ''made.db'''", "a query only reads"},
    {"!sql CREATE TEMP TABLE made AS SELECT 1", "a query only reads"},
    {"!sql PRAGMA temp_store_directory = '.'", "a query only reads"},
    {"!sql SELECT load_extension('made')", "a query only reads"},
    {"!sql WITH a AS (SELECT 1) DELETE FROM objects", "may not be modified"},
    {"!sql 'SELECT 1", "the query's quote is not closed"},
};

START_TEST(a_mistake_says_where_and_what) {
    const char *core = sql_dump().core;
    ck_assert_int_eq(chdir(scratch_path("")), 0);
    struct text script = {0};
    for (size_t index = 0; index < COUNT_OF(mistakes); index++) {
        text_format(&script, "%s\n", mistakes[index].line);
    }
    const struct outcome outcome = run_inquest(
        (const char *const[]){core, "--json", "-f", "-", NULL}, keep(text_release(&script)));
    json_t *statuses = records_of_type(outcome.records, "status");
    ck_assert_uint_eq(json_array_size(outcome.records), COUNT_OF(mistakes));
    for (size_t index = 0; index < COUNT_OF(mistakes); index++) {
        assert_contains(text_of(json_array_get(statuses, index), "error"), mistakes[index].message);
    }
    ck_assert_int_ne(access("made.db", F_OK), 0);
}
END_TEST

START_TEST(what_cannot_be_read_is_a_gap) {
    const char *core = sql_dump().core;
    const char *first = "FROM " CUSTOMERS " WHERE number = 1";
    json_t *row = values_of(ask(core, "!sql SELECT this, name %s", first), 0);
    const char *copy = copy_core(core);
    patch_word(copy, address_of(row, "name") + 8, 0); /* the String's class pointer */
    patch_word(copy, address_of(row, "this") + 8, 0);
    const char *const damaged[] = {
        format("SELECT text(%s)", text_of(row, "name")),
        "SELECT count(*) FROM " ORDERS " JOIN " CUSTOMERS " ON c.this = o.customer",
        "SELECT size(this) FROM \"Main$Values\"",
        "SELECT field(this, 'tiny.more') FROM \"Main$Values\"",
        "SELECT count(*) FROM items(static('shop.Shop.orders'))",
    };
    for (size_t index = 0; index < COUNT_OF(damaged); index++) {
        const struct outcome outcome =
            INQUEST(index < 2 ? copy : core, "-c", format("!sql %s", damaged[index]));
        assert_status(outcome, 3);
        assert_contains(outcome.errors, index < 2 ? "a reference cannot be followed" : "() ");
    }
}
END_TEST

#define NUMBERS "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 30000) "

START_TEST(memory_is_bounded) {
    const char *core = sql_dump().core;
    const char *sort =
        "!sql " NUMBERS "SELECT printf('%1000d', i) v FROM n ORDER BY v DESC | !count";
    const char *heap = "!sql " NUMBERS "SELECT length(group_concat(printf('%1000d', i))) FROM n";
    assert_status(INQUEST(core, "-c", heap), 0);
    const struct outcome outcome = run_shell(
        "mkdir '%s' && TMPDIR='%s' \"$INQUEST\" '%s' --max-memory 16M -c \"%s\" -c \"%s\"",
        scratch_path("spill"), scratch_path("spill"), core, sort, heap);
    assert_status(outcome, 1);
    ck_assert_str_eq(outcome.output, "30000\n");
    assert_contains(outcome.errors, "its share of --max-memory");
    ck_assert_int_eq(rmdir(scratch_path("spill")), 0);
}
END_TEST

/* What the first row of each recipe has to hold. */
static const struct {
    const char *heading;
    const char *row;
} recipes[] = {
    {"Empty collections", "\"Main$Basket\",\"via\":\"wishes\",\"empty\":40,\"bytes\":161600"},
    {"Sparse collections", "\"Main$Basket\",\"maps\":40,\"entries\":40,\"buckets\":163840"},
    {"Boxed numbers", "\"java.lang.Long\",\"number\":123456789,\"copies\":3000"},
    {"Duplicate strings", "\"the same words again\",\"copies\":3001"},
    {"Duplicate classes", "\"Main$Plugin\",\"copies\":3,\"loaders\":\"Main$PluginLoader\""},
    {"The largest sessions",
     "\"id\":\"s13\",\"bytes\":500336,\"attributes\":2,\"largest\":\"cart\""},
    {"A value in a map", "\"customer\":\"customer 267\""},
    {"ThreadLocals by thread",
     "\"worker\",\"holds\":\"Main$Buffers\",\"bytes\":300032,\"stale\":0"},
    {"The finalizer queue", "\"Main$Handle\",\"waiting\":30"},
};

START_TEST(each_recipe_finds_what_was_planted) {
    const char *at = read_file("docs/sql-recipes.md", NULL);
    for (size_t index = 0; index < COUNT_OF(recipes); index++) {
        at = strstr(at, "\n## ");
        ck_assert(at != NULL && string_starts_with(at + strlen("\n## "), recipes[index].heading));
        const char *start = strstr(at, "```sql\n") + strlen("```sql\n");
        at = strstr(start, "```");
        json_t *rows = run_script(dump_of_kind(_i), format("%.*s", (int)(at - start), start));
        const char *first = keep(json_dumps(values_of(rows, 0), JSON_COMPACT));
        assert_contains(first, recipes[index].row);
    }
    ck_assert_ptr_null(strstr(at, "```sql"));
}
END_TEST

SUITE(sql) {
    tcase_add_loop_test(tests, joins_and_sums_are_what_java_computed, 0, 3);
    tcase_add_test(tests, tables_hold_garbage_unless_told_otherwise);
    tcase_add_test(tests, an_hprof_file_says_that_it_lacks_implementers);
    tcase_add_loop_test(tests, values_and_names_arrive_as_they_are, 0, 3);
    tcase_add_test(tests, rows_feed_later_stages);
    tcase_add_test(tests, a_number_is_never_taken_for_an_object);
    tcase_add_test(tests, the_graph_is_built_only_when_needed);
    tcase_add_test(tests, a_query_is_written_in_any_of_its_forms);
    tcase_add_test(tests, a_mistake_says_where_and_what);
    tcase_add_test(tests, what_cannot_be_read_is_a_gap);
    tcase_add_test(tests, memory_is_bounded);
    tcase_add_loop_test(tests, each_recipe_finds_what_was_planted, 0, 2);
}
