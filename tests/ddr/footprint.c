/* The whole process's memory, the VM's own part of it, buffers, and searching. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/dumps.h"

#define KIB 1024LL
#define MIB (1024 * KIB)

/* With no C2, nothing large is compiled between the program's measurement and its death. */
#define QUIET "-XX:TieredStopAtLevel=1 -XX:+UnlockExperimentalVMOptions "

static const struct configuration configurations[] = {
    {"8", "-XX:+UseParallelGC"},
    {"17", "-XX:+UseShenandoahGC"},
    {"25", "-XX:+UseZGC"},
    {newest_jdk, "-XX:+UseG1GC"},
};

enum {
    NEWEST = COUNT_OF(configurations) - 1
};

/* It dies of its closed buffer, with nothing prepared. */
static struct dump crashed(size_t index) {
    return make_dump(
        "footprint", configurations[index].jdk,
        format(QUIET "%s -XX:+SuppressFatalErrorMessage", configurations[index].flags));
}

/* It is killed as soon as jcmd has answered. JDK 8's cannot show the code cache. */
static struct dump tracked(size_t index) {
    return make_dump("footprint", configurations[index].jdk,
                     format(QUIET "%s -XX:NativeMemoryTracking=detail --kill ABRT %s "
                                  "--jcmd VM.classloader_stats --jcmd VM.native_memory",
                            configurations[index].flags,
                            index > 0
                                ? "-XX:-UseDynamicNumberOfCompilerThreads --jcmd Compiler.codecache"
                                : ""));
}

static long long sum_of(json_t *records, const char *name) {
    long long sum = 0;
    for (size_t index = 0; index < json_array_size(records); index++) {
        sum += number_of(json_array_get(records, index), name);
    }
    return sum;
}

static void assert_near(long long found, long long expected, long long margin, const char *what) {
    ck_assert_msg(llabs(found - expected) <= margin, "%s is %lld, not within %lld of %lld", what,
                  found, margin, expected);
}

/* The number that follows `label`. */
static long long number_after(const char *text, const char *label) {
    assert_contains(text, label);
    return strtoll(strstr(text, label) + strlen(label), NULL, 10);
}

static json_t *mapping_at(struct dump dump, long long address) {
    return only_record(ask(dump.core, "!maps 0x%llx", address));
}

START_TEST(the_table_adds_up_to_what_the_kernel_counted) {
    const struct dump dump = require_kernel_core(crashed((size_t)_i));
    json_t *rows = ask(dump.core, "!memory");
    json_t *mappings = ask(dump.core, "!maps");
    const long long resident = planted_number(dump, "RssAnon") + planted_number(dump, "RssShmem");
    json_t *unexplained = require_record(rows, "owner", "unexplained");
    assert_near(sum_of(rows, "touched"), resident, resident / 10, "all that is touched");
    ck_assert_int_eq(sum_of(rows, "reserved"), sum_of(mappings, "bytes"));
    ck_assert_int_eq(sum_of(rows, "touched"), sum_of(mappings, "touched"));
    ck_assert_int_lt(number_of(unexplained, "touched"), resident / 20);
    ck_assert_int_lt(number_of(unexplained, "reserved"), sum_of(rows, "reserved") / 20);
    ck_assert(json_is_null(json_object_get(unexplained, "finding")));

    static const char *const owners[] = {"java_heap", "metaspace", "code_cache", "gc",
                                         "thread_stacks"};
    for (size_t index = 0; index < COUNT_OF(owners); index++) {
        const long long touched =
            number_of(require_record(rows, "owner", owners[index]), "touched");
        ck_assert_msg(touched > 0, "%s has nothing", owners[index]);
        ck_assert_int_eq(touched,
                         sum_of(records_with(mappings, "owner", owners[index]), "touched"));
    }
    ck_assert_str_eq(text_of(mapping_at(dump, planted_number(dump, "private")), "owner"),
                     "unexplained");
    ck_assert_str_eq(text_of(mapping_at(dump, planted_number(dump, "wrapped")), "owner"), "malloc");
    ck_assert_str_eq(text_of(mapping_at(dump, planted_number(dump, "motto")), "part"),
                     "libfootprint.so");
    ck_assert_str_eq(text_of(require_record(mappings, "part", "main"), "owner"), "thread_stacks");
}
END_TEST

START_TEST(a_fragmented_arena_is_named_with_its_remedy) {
    const struct dump dump = crashed((size_t)_i);
    json_t *row = require_record(ask(dump.core, "!memory"), "owner", "malloc_free");
    json_t *worst = json_array_get(json_object_get(row, "parts"), 0);
    json_t *arena =
        require_record(ask(dump.core, "!memory --arenas"), "arena", text_of(worst, "name"));
    assert_contains(text_of(row, "finding"), text_of(worst, "name"));
    assert_contains(text_of(row, "finding"), "System.trim_native_heap");
    /* The program freed 9,800 blocks of 5,000 bytes, of which the VM has since reused a few. */
    ck_assert_int_gt(number_of(arena, "free_touched"), 40 * MIB);
    ck_assert_int_le(number_of(arena, "free_touched"), number_of(arena, "free"));
    assert_contains(INQUEST(dump.core, "-c", "!memory").output, "* malloc is fragmented");
}
END_TEST

static const char *const copiers[] = {
    "cp --sparse=always '%s' '%s'",
    "cp --sparse=never '%s' '%s'",
    "zstd -1 -c '%s' | zstd -dq --sparse -o '%s'",
    "zstd -1 -q '%s' -o '%s'",
};

/* Of the mapping's 2 MiB, one was written with zeros and a half with letters. */
START_TEST(a_copy_gives_a_lower_bound_and_says_so) {
    const struct dump dump = require_kernel_core(crashed(0));
    const char *copy = scratch_path("copy");
    const char *line = format("!maps 0x%llx", planted_number(dump, "private"));
    assert_status(run_shell(copiers[_i], dump.core, copy), 0);
    const long long exact = number_of(only_record(ask(dump.core, "%s", line)), "touched");
    assert_near(exact, 3 * MIB / 2, 64 * KIB, "the mapping");
    assert_near(number_of(only_record(ask(copy, "%s", line)), "touched"), exact - MIB, 64 * KIB,
                "its copy");
    assert_contains(INQUEST(copy, "-c", "!memory").errors, "lower bound");
    assert_lacks(INQUEST(dump.core, "-c", "!memory").errors, "lower bound");
    ck_assert(!boolean_of(json_array_get(ask(copy, "!memory"), 0), "exact"));
}
END_TEST

START_TEST(another_allocator_has_a_row_of_its_own) {
    setenv("LD_PRELOAD", "libjemalloc.so.2", 1);
    const struct dump dump = make_dump("blocks", "17", "-Xint -Dallocator=jemalloc -- healthy");
    unsetenv("LD_PRELOAD");
    json_t *rows = ask(dump.core, "!memory");
    ck_assert_int_gt(number_of(require_record(rows, "owner", "jemalloc"), "touched"), MIB);
    ck_assert(
        json_is_null(json_object_get(require_record(rows, "owner", "malloc_used"), "touched")));
}
END_TEST

/* The VM runs on for a moment after jcmd's report: it frees that report's buffer and its spare
 * chunks, and may compile or collect. */
static long long drift_of(const char *category) {
    if (strstr("Internal, Compiler, Arena Chunk", category) != NULL) {
        return 8 * MIB;
    }
    return strstr("Thread, Code, GC", category) != NULL ? 256 * KIB : 16 * KIB;
}

START_TEST(nmt_equals_jcmd) {
    const struct dump dump = tracked((size_t)_i);
    json_t *rows = ask(dump.core, "!nmt");
    json_t *sites = ask(dump.core, "!nmt --sites");
    size_t compared = 0;
    for (const char *line = strstr(dump_text(dump, "jcmd.txt"), "\n- "); line != NULL;
         line = strstr(line + 1, "\n- ")) {
        const char *name = line + strspn(line, "\n- ");
        const char *category = format("%.*s", (int)(strstr(name, " (") - name), name);
        json_t *row = find_record(rows, "category", category);
        const long long margin = drift_of(category);
        assert_near(row != NULL ? number_of(row, "reserved") : 0,
                    KIB * number_after(line, "reserved="), margin, category);
        assert_near(row != NULL ? number_of(row, "committed") : 0,
                    KIB * number_after(line, "committed="), margin, category);
        compared++;
    }
    ck_assert_uint_ge(compared, 10);
    json_t *of_classes = records_with(sites, "category", "Class");
    const long long in_classes = number_of(require_record(rows, "category", "Class"), "malloc");
    assert_near(sum_of(of_classes, "bytes"), in_classes, in_classes / 50, "the sites of Class");
    const char *listed = keep(json_dumps(of_classes, 0));
    assert_contains(listed, "ClassLoaderData");
}
END_TEST

/* NMT is an independent witness of the ranges that !memory finds without it. */
START_TEST(the_vms_ranges_are_those_that_nmt_counted) {
    const struct dump dump = tracked((size_t)_i);
    json_t *rows = ask(dump.core, "!memory");
    json_t *categories = ask(dump.core, "!nmt");
    static const char *const pairs[][3] = {{"java_heap", "Java Heap", ""},
                                           {"metaspace", "Class", "Metaspace"},
                                           {"code_cache", "Code", ""},
                                           {"gc", "GC", ""}};
    for (size_t index = 0; index < COUNT_OF(pairs); index++) {
        long long mapped = 0;
        for (size_t column = 1; column < COUNT_OF(pairs[0]); column++) {
            json_t *same = records_with(categories, "category", pairs[index][column]);
            mapped += sum_of(same, "reserved") - sum_of(same, "malloc");
        }
        assert_near(number_of(require_record(rows, "owner", pairs[index][0]), "reserved"), mapped,
                    MIB / 2, pairs[index][0]);
    }
}
END_TEST

START_TEST(metaspace_and_code_cache_equal_jcmds) {
    const struct dump dump = tracked((size_t)_i);
    const char *truth = dump_text(dump, "jcmd.txt");
    const char *column = strstr(truth, "  Main$PluginLoader");
    ck_assert_ptr_nonnull(column);
    while (column[-1] != ' ') {
        column--;
    }
    /* JDK 17 prints its BlockSz in words. */
    const long long used =
        strtoll(column, NULL, 10) * (strcmp(configurations[_i].jdk, "17") == 0 ? 8 : 1);
    json_t *kind = require_record(ask(dump.core, "!metaspace"), "class", "Main$PluginLoader");
    json_t *loaders = records_with(ask(dump.core, "!loaders"), "class", "Main$PluginLoader");
    ck_assert_int_eq(number_of(kind, "loaders"), 200);
    assert_near(number_of(kind, "used"), 200 * used, 200 * used / 20, "the plug-ins' metaspace");
    ck_assert_int_eq(sum_of(loaders, "metaspace_used"), number_of(kind, "used"));
    ck_assert_int_eq(sum_of(loaders, "metaspace"), number_of(kind, "committed"));
    if (_i > 0) {
        json_t *heaps = ask(dump.core, "!codecache");
        ck_assert_int_eq(sum_of(heaps, "reserved"), KIB * number_after(truth, "CodeCache: size="));
        assert_near(sum_of(heaps, "used"), KIB * number_after(truth, "Kb used="), 64 * KIB, "code");
        assert_near(sum_of(heaps, "methods"), number_after(truth, "nmethods="), 20, "nmethods");
    }
}
END_TEST

START_TEST(nmt_says_when_it_was_off) {
    const struct outcome outcome = INQUEST(crashed(NEWEST).core, "-c", "!nmt");
    ck_assert_int_ne(outcome.status, 0);
    assert_contains(outcome.errors, "-XX:NativeMemoryTracking");
}
END_TEST

START_TEST(a_leak_of_loaders_is_named_by_the_verdict) {
    const struct dump dump =
        make_dump("footprint", "17",
                  QUIET "-XX:MaxMetaspaceSize=12m -XX:+CrashOnOutOfMemoryError -- metaspace");
    json_t *kind = json_array_get(ask(dump.core, "!metaspace"), 0);
    ck_assert_str_eq(text_of(kind, "class"), "Main$PluginLoader");
    assert_near(number_of(kind, "committed"), 11 * MIB, MIB, "what the loaders hold");
    assert_contains(text_of(json_array_get(ask(dump.core, "!crash"), 0), "advice"),
                    "loaders of class Main$PluginLoader");
    json_t *rows = ask(dump.core, "!memory");
    assert_contains(text_of(require_record(rows, "owner", "metaspace"), "finding"),
                    "Main$PluginLoader");
    ck_assert(
        json_is_null(json_object_get(require_record(rows, "owner", "malloc_free"), "finding")));
}
END_TEST

static json_t *owner_of(json_t *buffers, long long bytes) {
    for (size_t index = 0; index < json_array_size(buffers); index++) {
        if (number_of(json_array_get(buffers, index), "native_bytes") == bytes) {
            return json_array_get(buffers, index);
        }
    }
    ck_abort_msg("no buffer owns %lld bytes", bytes);
    return NULL;
}

START_TEST(each_native_byte_has_one_buffer) {
    const struct dump dump = crashed((size_t)_i);
    const bool has_segments = strtol(configurations[_i].jdk, NULL, 10) >= 22;
    json_t *buffers = ask(dump.core, "!buffers");
    ck_assert_str_eq(text_of(owner_of(buffers, 3 * MIB), "kind"), "foreign");
    ck_assert_str_eq(text_of(owner_of(buffers, MIB), "kind"), "allocated");
    assert_contains(text_of(owner_of(buffers, 2 * MIB), "path"), "/open.dat");
    if (has_segments) {
        ck_assert_str_eq(text_of(owner_of(buffers, 5 * MIB), "kind"), "segment");
        assert_contains(text_of(owner_of(buffers, MIB / 2), "path"), "/segment.dat");
    }
    ck_assert_uint_eq(json_array_size(records_with(buffers, "kind", "freed")),
                      has_segments ? 2 : 1);
    /* The JDK keeps a small buffer for reading files. */
    assert_near(sum_of(buffers, "native_bytes"), 6 * MIB + (has_segments ? 11 * MIB / 2 : 0),
                32 * KIB, "what buffers own");
}
END_TEST

START_TEST(nettys_pool_is_counted) {
    const struct dump dump =
        make_dump("footprint", "8",
                  QUIET "-XX:MaxDirectMemorySize=256m -XX:+SuppressFatalErrorMessage -- netty "
                        "/usr/share/java/netty-buffer.jar "
                        "/usr/share/java/netty-common.jar /usr/share/java/jctools-core.jar");
    ck_assert_int_eq(planted_number(dump, "netty"), 96 * MIB);
    ck_assert_int_eq(
        sum_of(records_with(ask(dump.core, "!buffers"), "kind", "foreign"), "native_bytes"),
        96 * MIB);
}
END_TEST

START_TEST(a_closed_buffer_is_named_wherever_its_address_shows) {
    static const char words[] = "in a mapped buffer that was closed";
    const struct dump dump = crashed((size_t)_i);
    const long long closed = planted_number(dump, "closed");
    const struct outcome verdict = INQUEST(dump.core, "--timings", "-c", "!crash");
    assert_contains(verdict.output, words);
    assert_lacks(verdict.errors, "objects");
    assert_contains(INQUEST(dump.core, "-c", "!trapframe").output, words);
    assert_contains(
        text_of(only_record(ask(dump.core, "!whatis 0x%llx", closed + 0x123)), "description"),
        "in a mapped buffer that was closed, at offset 0x123 of its 512.0 MiB");
    assert_lacks(text_of(only_record(ask(dump.core, "!whatis 0x%llx", closed - 1)), "description"),
                 "closed,");
}
END_TEST

START_TEST(text_is_found_in_both_encodings) {
    const struct dump dump = crashed(NEWEST);
    const uint64_t wrapped = (uint64_t)planted_number(dump, "wrapped");
    json_t *narrow = only_record(ask(dump.core, "!findtext ve-Needle"));
    json_t *wide = only_record(ask(dump.core, "!findtext 'de-n\xc3\xa9"
                                              "e'"));
    ck_assert_uint_eq(address_of(narrow, "address"), wrapped + 4);
    assert_contains(text_of(narrow, "text"), "native-Needle");
    ck_assert_uint_eq(address_of(wide, "address"), wrapped + 64 + 4);
    ck_assert_str_eq(text_of(wide, "encoding"), "UTF-16");
    assert_contains(text_of(wide, "text"), "wide-n\xc3\xa9"
                                           "edle");
    assert_contains(INQUEST(dump.core, "-c", "!findtext open.dat").output, "of [B");
    assert_lacks(INQUEST(dump.core, "-c", "!findtext open.dat --native").output, "of [B");
    ck_assert_int_ne(INQUEST(dump.core, "-c", "!findtext ''").status, 0);
}
END_TEST

START_TEST(a_symbol_stands_for_its_address) {
    const struct dump dump = crashed(NEWEST);
    const uint64_t motto = (uint64_t)planted_number(dump, "motto");
    ck_assert_uint_eq(address_of(only_record(ask(dump.core, "!whatis footprint_motto")), "address"),
                      motto);
    assert_contains(INQUEST(dump.core, "-c", "!hexdump libfootprint.so:footprint_motto+6 8").output,
                    "no trace");
    assert_contains(INQUEST(dump.core, "-c", "!whatis Universe::_collectedHeap").output,
                    "Universe::_collectedHeap+0x0 in libjvm.so");
    assert_contains(INQUEST(dump.core, "-c", "!disasm Java_Main_peek").output, "Java_Main_peek");
    assert_contains(INQUEST(dump.core, "-c", "!whatis libc.so.6:footprint_motto").errors,
                    "nor a known symbol of libc.so.6");
}
END_TEST

SUITE(footprint) {
    ADD_FOR_EACH(tests, the_table_adds_up_to_what_the_kernel_counted, configurations);
    ADD_FOR_EACH(tests, a_fragmented_arena_is_named_with_its_remedy, configurations);
    ADD_FOR_EACH(tests, a_copy_gives_a_lower_bound_and_says_so, copiers);
    tcase_add_test(tests, another_allocator_has_a_row_of_its_own);
    ADD_FOR_EACH(tests, nmt_equals_jcmd, configurations);
    ADD_FOR_EACH(tests, the_vms_ranges_are_those_that_nmt_counted, configurations);
    ADD_FOR_EACH(tests, metaspace_and_code_cache_equal_jcmds, configurations);
    tcase_add_test(tests, nmt_says_when_it_was_off);
    tcase_add_test(tests, a_leak_of_loaders_is_named_by_the_verdict);
    ADD_FOR_EACH(tests, each_native_byte_has_one_buffer, configurations);
    tcase_add_test(tests, nettys_pool_is_counted);
    ADD_FOR_EACH(tests, a_closed_buffer_is_named_wherever_its_address_shows, configurations);
    tcase_add_test(tests, text_is_found_in_both_encodings);
    tcase_add_test(tests, a_symbol_stands_for_its_address);
}
