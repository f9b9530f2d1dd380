/* Every JDK, collector and mode. The table in docs/support.md is made of this suite's outcomes:
 * `make support-table` rewrites it, and otherwise it is checked. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/text.h"
#include "tests/support/jdks.h"
#include "tests/support/marking.h"
#include "tests/support/truth.h"

#define SERIAL "Serial", "-XX:+UseSerialGC"
#define PARALLEL "Parallel", "-XX:+UseParallelGC"
#define G1 "G1", "-XX:+UseG1GC"
#define CMS "CMS", "-XX:+UseConcMarkSweepGC"
#define SHENANDOAH "Shenandoah", "-XX:+UseShenandoahGC"
#define GENERATIONAL_SHENANDOAH                                                                    \
    "Shenandoah, generational", "-XX:+UseShenandoahGC -XX:ShenandoahGCMode=generational"
#define EPSILON "Epsilon", "-XX:+UnlockExperimentalVMOptions -XX:+UseEpsilonGC"
#define CLASSIC_Z "ZGC, classic", "-XX:+UnlockExperimentalVMOptions -XX:+UseZGC"
#define GENERATIONAL_Z "ZGC, generational", "-XX:+UseZGC"
#define USUAL "", ""
#define COMPACT "compact headers", "-XX:+UseCompactObjectHeaders"

/* A JDK that is tested broadly has a row for each collector that it offers. */
static const struct collector {
    const char *name;
    const char *flags;
    int first_release;
    int last_release;
    bool in_every_jdk;
} collectors[] = {
    {SERIAL, 8, INT_MAX, false},
    {PARALLEL, 8, INT_MAX, true},
    {G1, 8, INT_MAX, true},
    {CMS, 8, 13, false},
    {SHENANDOAH, 17, INT_MAX, false},
    {GENERATIONAL_SHENANDOAH, 25, INT_MAX, false},
    {EPSILON, 11, INT_MAX, false},
    {CLASSIC_Z, 11, 22, false},
    {GENERATIONAL_Z " -XX:+ZGenerational", 21, 22, true},
    {GENERATIONAL_Z, 23, INT_MAX, true},
};

static const struct row {
    const char *jdk;
    const char *collector;
    const char *collector_flags;
    const char *mode;
    const char *mode_flags;
} further_rows[] = {
    {"26", SERIAL, USUAL},
    {"26", SHENANDOAH, USUAL},
    {"26", GENERATIONAL_SHENANDOAH, USUAL},
    {"26", EPSILON, USUAL},
    {"27", G1, "compact headers off", "-XX:-UseCompactObjectHeaders"},
    {"8", PARALLEL, "no compressed oops", "-XX:-UseCompressedOops"},
    {"21", G1, "no compressed oops or class pointers",
     "-XX:-UseCompressedOops -XX:-UseCompressedClassPointers"},
    {"17", G1, "shifted compressed oops", "-XX:HeapBaseMinAddress=5g"},
    {"21", SERIAL, "compressed oops with a disjoint base", "-XX:HeapBaseMinAddress=64g"},
    {"25", PARALLEL, "compressed oops with a base", "-XX:HeapBaseMinAddress=41g"},
    {"17", PARALLEL, "16-byte alignment", "-XX:ObjectAlignmentInBytes=16"},
    {"25", G1, COMPACT},
    {"25", SERIAL, COMPACT},
    {"25", GENERATIONAL_Z, COMPACT},
    {"21", G1, "CDS off", "-Xshare:off"},
    {"system", G1, USUAL},
    {"stripped", G1, "stripped libjvm", ""},
    {"arm64", SERIAL, "aarch64, under qemu-user", ""},
    {"arm64", G1, "aarch64, under qemu-user", ""},
};

static struct row rows[256];
static size_t row_count;

static void add_row(struct row row) {
    if (row_count == COUNT_OF(rows)) {
        abort();
    }
    rows[row_count++] = row;
}

/* Those of this JDK in its usual mode; with a null name, all the others. */
static void add_further_rows(const char *jdk) {
    for (size_t index = 0; index < COUNT_OF(further_rows); index++) {
        const struct row row = further_rows[index];
        const bool is_usual = atoi(row.jdk) != 0 && row.mode[0] == '\0';
        if (is_usual ? jdk != NULL && strcmp(row.jdk, jdk) == 0 : jdk == NULL) {
            add_row(row);
        }
    }
}

static void list_rows(void) {
    const struct jdk *jdk;
    row_count = 0;
    for (int index = 0; (jdk = listed_jdk(index)) != NULL; index++) {
        for (size_t kind = 0; kind < COUNT_OF(collectors) && !jdk->is_emulated; kind++) {
            const struct collector *collector = &collectors[kind];
            if (collector->first_release <= jdk->release &&
                jdk->release <= collector->last_release &&
                (jdk->is_broad || collector->in_every_jdk)) {
                add_row((struct row){jdk->name, collector->name, collector->flags, USUAL});
            }
        }
        add_further_rows(jdk->name);
    }
    add_further_rows(NULL);
}

static const char table_heading[] =
    "| JDK | collector | mode | verdict | live counts | statics | stacks |\n"
    "|---|---|---|---|---|---|---|\n";

static const char *outcome_path(size_t row, const char *check) {
    return format("%s/support-%zu-%s", getenv("INQUEST_SCRATCH"), row, check);
}

static void record_success(size_t row, const char *check) {
    write_file(outcome_path(row, check), "", 0);
}

/* The system's JDK, but for a copy of the few files that decide where its home is. */
static const char *stripped_jdk(void) {
    const char *home = format("%s/stripped-jdk", getenv("INQUEST_DUMPS"));
    assert_status(run_shell("[ -d %s ] || { from=$(fixtures/jdk.sh system) && to=%s.partial && "
                            "rm -rf $to && mkdir -p $to && cp -rs $from/. $to && "
                            "for file in bin/java lib/libjli.so lib/server/libjvm.so; do "
                            "cp --remove-destination $from/$file $to/$file; done && "
                            "strip $to/lib/server/libjvm.so && mv $to %s; }",
                            home, home, home),
                  0);
    return home;
}

static struct dump row_dump(const struct row *row) {
    return make_dump("roots", strcmp(row->jdk, "stripped") == 0 ? stripped_jdk() : row->jdk,
                     format("%s %s --threads", row->collector_flags, row->mode_flags));
}

START_TEST(the_verdict_names_the_store) {
    json_t *verdict =
        only_record(records_of_type(ask(row_dump(&rows[_i]).core, "!crash"), "crash"));
    ck_assert_str_eq(text_of(verdict, "signature"),
                     "memory_fault in libfixture.so!Java_Fixture_crash (store) < Fixture.crash");
    record_success((size_t)_i, "verdict");
}
END_TEST

START_TEST(live_counts_are_those_planted) {
    static const char *const engines[] = {"cpu", "twin"};
    const struct dump dump = row_dump(&rows[_i]);
    for (size_t engine = 0; engine < COUNT_OF(engines); engine++) {
        const struct outcome outcome = INQUEST(dump.core, "--json", "--no-cache", "--engine",
                                               engines[engine], "-c", "!histo --live");
        assert_status(outcome, 0);
        assert_planted_counts(dump, records_of_type(outcome.records, "class"));
    }
    ck_assert(check_marking(dump.core));
    record_success((size_t)_i, "live");
}
END_TEST

START_TEST(statics_are_those_planted) {
    const struct dump dump = row_dump(&rows[_i]);
    json_t *statics = ask(dump.core, "!statics Values");
    ck_assert_int_eq(json_array_size(statics), 11);
    for (size_t index = 0; index < json_array_size(statics); index++) {
        json_t *record = json_array_get(statics, index);
        ck_assert_str_eq(text_of(record, "value"),
                         planted(dump, format("static.%s", text_of(record, "name"))));
    }
    record_success((size_t)_i, "statics");
}
END_TEST

START_TEST(stacks_are_those_of_jcmd) {
    ck_assert_uint_ge(compare_with_thread_dump(row_dump(&rows[_i])), 9);
    record_success((size_t)_i, "stacks");
}
END_TEST

static const char *table_of_outcomes(void) {
    static const char *const checks[] = {"verdict", "live", "statics", "stacks"};
    struct text table = {0};
    text_append(&table, table_heading);
    for (size_t row = 0; row < row_count; row++) {
        const bool numbered = atoi(rows[row].jdk) != 0;
        if (strcmp(rows[row].jdk, "stripped") != 0 &&
            run_shell("fixtures/jdk.sh %s", rows[row].jdk).status != 0) {
            skip_test("the table needs every JDK, and %s is not installed", rows[row].jdk);
        }
        text_format(&table, "| %s | %s | %s |", numbered ? rows[row].jdk : "17, Debian's",
                    rows[row].collector, rows[row].mode);
        for (size_t check = 0; check < COUNT_OF(checks); check++) {
            const bool passed = access(outcome_path(row, checks[check]), F_OK) == 0;
            text_append(&table, passed ? " yes |" : " **no** |");
        }
        text_append(&table, "\n");
    }
    return keep(text_release(&table));
}

START_TEST(the_manual_shows_these_outcomes) {
    const char *table = table_of_outcomes();
    const char *page = read_file("docs/support.md", NULL);
    const char *start = strstr(page, table_heading);
    ck_assert_ptr_nonnull(start);
    const char *fresh =
        format("%.*s%s%s", (int)(start - page), page, table, strstr(start, "\n\n") + 1);
    if (getenv("INQUEST_WRITE_TABLE") != NULL) {
        write_file("docs/support.md", fresh, strlen(fresh));
    }
    ck_assert_msg(strcmp(read_file("docs/support.md", NULL), fresh) == 0,
                  "docs/support.md should say (`make support-table` writes it):\n%s", table);
}
END_TEST

SUITE(support) {
    list_rows();
    bool has_every_row = true;
    /* Row by row, since there is no room to keep all their dumps unpacked. */
    for (int row = 0; row < (int)row_count; row++) {
        if (!jvm_is_chosen(row, (int)row_count)) {
            has_every_row = false;
            continue;
        }
        tcase_add_loop_test(tests, the_verdict_names_the_store, row, row + 1);
        tcase_add_loop_test(tests, live_counts_are_those_planted, row, row + 1);
        tcase_add_loop_test(tests, statics_are_those_planted, row, row + 1);
        tcase_add_loop_test(tests, stacks_are_those_of_jcmd, row, row + 1);
    }
    if (has_every_row) {
        tcase_add_test(tests, the_manual_shows_these_outcomes);
    }
}
