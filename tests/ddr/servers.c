/* Waits in programs that we did not write: Debian's Tomcat, Jetty, connection pools and JDBC
 * drivers, against the requests that fixtures/tomcat and fixtures/jetty sent them. */
#include "tests/support/names.h"
#include "tests/support/server_dumps.h"

static json_t *serving(json_t *waits, const char *request, const char *kind) {
    json_t *wait = require_record(waits, "request", format("GET %s", request));
    ck_assert_str_eq(text_of(wait, "kind"), kind);
    return wait;
}

static void assert_holder(json_t *wait, json_t *holder) {
    assert_contains(format("%s,", joined(wait, "holders")),
                    format("%s,", text_of(holder, "thread")));
}

START_TEST(an_exhausted_pool_leads_to_the_requests_the_sql_and_the_peer) {
    const struct dump dump = hung_tomcat_dump();
    json_t *waits = ask(dump.core, "!waits");
    json_t *calling = serving(waits, "/shop/pay?id=2&user=bob", "socket");
    assert_contains(text_of(calling, "on"), planted(dump, "peer"));
    ck_assert_str_eq(text_of(calling, "url"),
                     format("GET http://%s/charge?card=bob", planted(dump, "peer")));
    ck_assert(!boolean_of(calling, "timed"));
    assert_contains(text_of(calling, "place"), "shop.Accounts.pay");
    ck_assert_str_eq(text_of(json_array_get(waits, 0), "kind"), "socket");

    json_t *updating = serving(waits, "/shop/pay?id=1&user=carol", "notification");
    ck_assert_str_eq(text_of(updating, "sql"),
                     "update account set balance = balance + ? where id = ?");
    json_t *queuing = serving(waits, "/shop/pay?id=1&user=gina", "connection");
    ck_assert_uint_eq(json_array_size(json_object_get(queuing, "holders")), 4);
    assert_holder(queuing, calling);
    assert_holder(queuing, updating);
    ck_assert_uint_eq(json_array_size(ask(dump.core, "!waits | !where idle == false")), 14);

    json_t *pools = ask(dump.core, "!pools");
    json_t *connections = only_record(records_with(pools, "library", "DBCP"));
    ck_assert_int_eq(number_of(connections, "busy"), 4);
    ck_assert_int_eq(number_of(connections, "backlog"), 3);
    json_t *workers = only_record(records_with(pools, "library", "Tomcat"));
    ck_assert_int_eq(number_of(workers, "busy"), 12);
    ck_assert_int_eq(number_of(workers, "limit"), 20);
}
END_TEST

START_TEST(an_upgrade_and_starvation_are_hangs_and_a_dead_peer_is_none) {
    const char *core = hung_tomcat_dump().core;
    json_t *hangs = ask(core, "!deadlock");
    ck_assert_uint_eq(json_array_size(hangs), 2);
    json_t *upgrade = require_record(hangs, "kind", "cycle");
    ck_assert_str_eq(text_of(only_record(json_object_get(upgrade, "steps")), "work"),
                     "GET /shop/prices/refresh");
    ck_assert_uint_eq(json_array_size(json_object_get(upgrade, "behind")), 2);
    ck_assert_str_eq(joined(require_record(hangs, "kind", "starvation"), "threads"),
                     "report-1,report-2");
    assert_contains(INQUEST(core, "-c", "!deadlock").output, "cannot be upgraded");
}
END_TEST

START_TEST(a_webapps_loader_has_its_context_and_says_if_it_was_stopped) {
    const struct dump dump = hung_tomcat_dump();
    json_t *loaders = records_with(ask(dump.core, "!loaders"), "context", "/shop");
    long long stopped = 0;
    for (size_t index = 0; index < json_array_size(loaders); index++) {
        stopped += boolean_of(json_array_get(loaders, index), "stopped");
    }
    ck_assert_int_eq(stopped, planted_number(dump, "stopped_loaders"));
    ck_assert_int_eq(json_array_size(loaders), stopped + 1);
    json_t *of_jetty = require_record(ask(hung_jetty_dump().core, "!loaders"), "context", "/admin");
    ck_assert(boolean_of(of_jetty, "stopped"));
}
END_TEST

START_TEST(other_servers_pools_and_drivers_are_read_too) {
    const struct dump dump = hung_jetty_dump();
    json_t *waits = ask(dump.core, "!waits");
    json_t *prepared = serving(waits, "/orders?customer=1", "socket");
    assert_contains(text_of(prepared, "on"), planted(dump, "database"));
    ck_assert_str_eq(text_of(prepared, "sql"), "select total from orders");
    json_t *plain = serving(waits, "/orders/count", "socket");
    ck_assert_str_eq(text_of(plain, "sql"), "select count(*) from orders");
    json_t *queuing = serving(waits, "/orders?customer=3", "connection");
    assert_holder(queuing, prepared);
    assert_holder(queuing, plain);
    ck_assert_int_eq(number_of(require_record(ask(dump.core, "!pools"), "name", "jetty-*"), "busy"),
                     3);

    json_t *hang = only_record(ask(dump.core, "!deadlock"));
    ck_assert_str_eq(text_of(hang, "pool"), "transfers");
    ck_assert(boolean_of(hang, "can_end"));
    assert_contains(joined(hang, "threads"),
                    text_of(serving(waits, "/transfer?from=2", "connection"), "thread"));
}
END_TEST

SUITE(servers) {
    tcase_add_test(tests, an_exhausted_pool_leads_to_the_requests_the_sql_and_the_peer);
    tcase_add_test(tests, an_upgrade_and_starvation_are_hangs_and_a_dead_peer_is_none);
    tcase_add_test(tests, a_webapps_loader_has_its_context_and_says_if_it_was_stopped);
    tcase_add_test(tests, other_servers_pools_and_drivers_are_read_too);
}
