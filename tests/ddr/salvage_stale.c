/* A salvaged heap is counted without the stale copies in freed space, or else as an upper bound. */
#include "tests/support/dumps.h"

enum {
    PARCELS = 300000
};

/* Each leaves tens of thousands of stale parcels. G1 would give the freed regions back to the
 * system if its heap could shrink. */
static const struct configuration movers[] = {
    {"17", "-XX:+UseG1GC -Xms64m"},
    {"21", "-XX:+UseParallelGC"},
    {"25", "-XX:+UseSerialGC"},
};

/* A cut of 6 MiB takes libjvm's variables and leaves the C heap. */
static struct outcome salvage_parcels(struct configuration configuration) {
    const struct dump dump =
        require_kernel_core(make_dump("moved", configuration.jdk, configuration.flags));
    const char *core = scratch_path("cut.core");
    const char *layout = scratch_path("layout");
    ask(dump.core, "!layout save '%s'", layout);
    assert_status(
        run_shell("cp --sparse=always '%s' '%s' && truncate -s -6M '%s'", dump.core, core, core),
        0);
    const struct outcome outcome =
        INQUEST(core, "--layout", layout, "--json", "-c", "!histo Main$Parcel");
    assert_status(outcome, 3);
    return outcome;
}

static long long parcels_in(struct outcome outcome) {
    return number_of(
        require_record(records_of_type(outcome.records, "class"), "class", "Main$Parcel"), "count");
}

START_TEST(stale_copies_in_freed_space_are_not_counted) {
    const struct outcome outcome = salvage_parcels(movers[_i]);
    ck_assert_int_eq(parcels_in(outcome), PARCELS);
    assert_lacks(outcome.output, "upper bound");
}
END_TEST

START_TEST(where_freed_space_is_unknown_figures_are_upper_bounds) {
    const struct outcome outcome =
        salvage_parcels((struct configuration){"17", "-XX:+UseShenandoahGC"});
    ck_assert_int_ge(parcels_in(outcome), PARCELS);
    require_record(records_of_type(outcome.records, "class"), "bound", "at most");
    assert_contains(outcome.output, "counts and bytes are upper bounds");
}
END_TEST

SUITE(salvage_stale) {
    ADD_FOR_EACH(tests, stale_copies_in_freed_space_are_not_counted, movers);
    tcase_add_test(tests, where_freed_space_is_unknown_figures_are_upper_bounds);
}
