#include "tests/support/marking.h"

#include <string.h>

static struct outcome count_live(const char *core, const char *engine) {
    const struct outcome outcome =
        INQUEST(core, "--json", "--no-cache", "--timings", "--jobs", "3", "--engine", engine, "-c",
                "!histo --live", "-c", "!reach");
    for (size_t index = 0; index < json_array_size(outcome.records); index++) {
        json_object_del(json_array_get(outcome.records, index), "seconds");
    }
    return outcome;
}

bool check_marking(const char *core) {
    const struct outcome traced = count_live(core, "cpu");
    const struct outcome marked = count_live(core, "auto");
    assert_contains(traced.errors, "linking objects");
    assert_status(marked, traced.status);
    only_record(records_of_type(marked.records, "reach"));
    ck_assert_uint_eq(json_array_size(marked.records), json_array_size(traced.records));
    for (size_t index = 0; index < json_array_size(traced.records); index++) {
        json_t *expected = json_array_get(traced.records, index);
        json_t *found = json_array_get(marked.records, index);
        ck_assert_msg(json_equal(found, expected), "%.1500s\nbut the graph gives\n%.1500s",
                      json_dumps(found, 0), json_dumps(expected, 0));
    }
    return strstr(marked.errors, "linking objects") == NULL;
}
