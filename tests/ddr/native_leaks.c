/* Who holds native memory, against what fixtures/blocks planted; and blocks that were misused. */
#include <stdlib.h>

#include "tests/support/block_dumps.h"

/* The suspect whose summary has these words. */
static json_t *suspect_with(json_t *suspects, const char *words) {
    for (size_t index = 0; index < json_array_size(suspects); index++) {
        if (strstr(text_of(json_array_get(suspects, index), "summary"), words) != NULL) {
            return json_array_get(suspects, index);
        }
    }
    ck_abort_msg("no suspect has \"%s\":\n%.4000s", words, (char *)keep(json_dumps(suspects, 0)));
}

static void assert_suspect(json_t *suspect, const char *held, long long blocks, long long bytes) {
    ck_assert_str_eq(text_of(suspect, "held"), held);
    /* A stale word may hold a few of the blocks that were lost. */
    const long long slack = strcmp(held, "nothing") == 0 ? 5 : 0;
    ck_assert_int_le(number_of(suspect, "blocks"), blocks);
    ck_assert_int_ge(number_of(suspect, "blocks"), blocks - blocks * slack / 100);
    ck_assert_int_le(llabs(number_of(suspect, "native_bytes") - bytes), bytes * (slack + 3) / 100);
}

static void assert_java_suspect(json_t *suspects, const char *field, const char *class_name,
                                long long blocks, long long bytes) {
    json_t *suspect = suspect_with(suspects, format("kept by static Main.%s.", field));
    assert_suspect(suspect, "java", blocks, bytes);
    ck_assert_str_eq(text_of(suspect, "class"), class_name);
    assert_contains(text_of(suspect, "path"), format("static Main.%s (", field));
}

static void assert_every_leak_is_named(struct dump dump, const char *jdk) {
    const bool has_ffm = atoi(jdk) >= 22;
    const bool lists_files = strcmp(jdk, "arm64") != 0; /* qemu's cores do not */
    json_t *suspects = ask(dump.core, "!leaks --native");

    assert_java_suspect(suspects, "tiles", "Main$Tile", 200, 200 * 40000);
    assert_java_suspect(suspects, "handles", "[J", 100, 100 * 50000);
    assert_java_suspect(suspects, "list", "[J", 1100, 1100 * 4000);
    assert_java_suspect(suspects, "buffers", "java.nio.DirectByteBuffer", 20, 20 * 250000);
    assert_java_suspect(suspects, "frames", "java.nio.DirectByteBuffer", 3,
                        planted_number(dump, "netty"));
    suspect_with(suspects, "192 instances of io.netty.buffer.Pooled");
    /* zlib takes 256 KiB for its tables, and 6 for its state. */
    json_t *deflaters = suspect_with(suspects, "30 instances of java.util.zip.Deflater hold");
    assert_contains(text_of(deflaters, "path"), "static Main.deflaters");
    ck_assert_int_ge(number_of(deflaters, "native_bytes"), 30 * (256 << 10));
    if (has_ffm) {
        assert_java_suspect(suspects, "segments", "jdk.internal.foreign.NativeMemorySegmentImpl",
                            20, 20 * 300000);
    }
    if (lists_files) {
        assert_java_suspect(suspects, "index", "java.nio.DirectByteBuffer", 1, 9 << 19);
        ck_assert(boolean_of(suspect_with(suspects, "index.bin"), "mapped"));
    }
    assert_suspect(suspect_with(suspects, "The static Main.aligned"), "java", 1, 40 << 20);
    assert_suspect(suspect_with(suspects, "30 unreachable instances of java.nio.DirectByteBuffer"),
                   "garbage", 30, 30 * 200000);
    assert_suspect(suspect_with(suspects, "the variable entry_cache of libblocks.so"), "native",
                   1200, 1200 * 4000);
    assert_suspect(suspect_with(suspects, "begin with text like \"SEKRIT-order-"), "nothing", 1000,
                   1000 * 5000);
    assert_suspect(require_record(suspects, "class", "std::runtime_error"), "nothing", 5000,
                   2500 * (24 + 2024));
    ck_assert_uint_le(json_array_size(suspects), 12 + has_ffm);
    for (size_t index = 1; index < json_array_size(suspects); index++) {
        ck_assert_int_ge(number_of(json_array_get(suspects, index - 1), "native_bytes"),
                         number_of(json_array_get(suspects, index), "native_bytes"));
    }
}

START_TEST(one_command_names_every_leak) {
    assert_every_leak_is_named(leaking_dump(_i), block_configurations[_i].jdk);
}
END_TEST

START_TEST(one_command_names_every_leak_on_openj9) {
    assert_every_leak_is_named(make_dump("blocks", "openj9", "-Xmn24m -- leaks"), "openj9");
}
END_TEST

static struct dump nmt_dump(void) {
    return leaking_dump(2);
}

START_TEST(blocks_name_their_owners_on_every_engine) {
    const struct dump dump = nmt_dump();
    json_t *tiles = ask(dump.core, "!blocks | !where owner_class == 'Main$Tile'");
    ck_assert_uint_eq(json_array_size(tiles), 200);
    json_t *tile = json_array_get(tiles, 0);
    ck_assert_str_eq(text_of(tile, "state"), "used");
    json_t *place = only_record(ask(dump.core, "!whatis %s.pixels", text_of(tile, "owner")));
    assert_contains(text_of(place, "description"), "0x10 into a malloc block of 40,0");
    assert_contains(text_of(place, "description"), text_of(tile, "address"));

    json_t *freed =
        only_record(ask(dump.core, "!blocks 0x%llx", planted_number(dump, "small.first")));
    ck_assert_str_eq(text_of(freed, "state"), "free");
    ck_assert(json_is_null(json_object_get(freed, "held")));

    const struct outcome twin =
        INQUEST(dump.core, "--engine", "twin", "--json", "-c", "!blocks --summary");
    assert_contains(twin.output, "\"twin\"");
    ck_assert_str_eq(INQUEST(dump.core, "--engine", "twin", "-c", "!blocks").output,
                     INQUEST(dump.core, "--engine", "cpu", "-c", "!blocks").output);
}
END_TEST

static long long first_number(const char *core, const char *line, const char *name) {
    return number_of(json_array_get(ask(core, "%s", line), 0), name);
}

START_TEST(retained_sizes_can_include_native_bytes) {
    const char *core = nmt_dump().core;
    const long long native =
        number_of(suspect_with(ask(core, "!leaks --native"), "Main$Tile"), "native_bytes");
    static const struct {
        const char *line;
        const char *field;
    } questions[] = {{"!retained Main.tiles", "bytes"},
                     {"!retained --each Main.tiles", "retained"},
                     {"!dominators Main.tiles", "retained"},
                     {"!histo 'Main$Tile'", "bytes"}};
    for (size_t index = 0; index < COUNT_OF(questions); index++) {
        const char *line = questions[index].line;
        const long long plain = first_number(core, line, questions[index].field);
        ck_assert_int_lt(plain, 10000);
        ck_assert_int_eq(first_number(core, format("%s --native", line), questions[index].field),
                         plain + native);
    }
    assert_contains(INQUEST(core, "-c", "!leaks").errors, "see !leaks --native");
}
END_TEST

START_TEST(a_redacted_report_has_no_contents_of_blocks) {
    const char *core = nmt_dump().core;
    INQUEST(core, "-c", format("!report %s", scratch_path("whole.html")), "-c",
            format("!report --redact %s", scratch_path("redacted.html")));
    assert_contains(read_file(scratch_path("whole.html"), NULL), "SEKRIT-order");
    const char *redacted = read_file(scratch_path("redacted.html"), NULL);
    assert_lacks(redacted, "SEKRIT");
    assert_lacks(redacted, "index.bin");
    assert_contains(redacted, "held by nothing");
}
END_TEST

START_TEST(a_healthy_vm_has_no_suspect) {
    const char *core = make_dump("blocks", "25", "-XX:NativeMemoryTracking=detail -- healthy").core;
    ck_assert_uint_eq(json_array_size(ask(core, "!leaks --native")), 0);
    ck_assert_uint_eq(json_array_size(ask(core, "!verify")), 0);
    json_t *totals = ask(core, "!blocks --summary");
    ck_assert_int_lt(number_of(require_record(totals, "held", "nothing"), "bytes"), 20000);
    ck_assert_int_gt(number_of(require_record(totals, "held", "native"), "bytes"), 1 << 20);
    assert_lacks(INQUEST(core, "-c", "!leaks").errors, "--native");
}
END_TEST

START_TEST(the_block_before_the_damage_is_named) {
    const struct dump dump = make_dump("blocks", "17", "-Xint -- overrun");
    const uint64_t overrun = (uint64_t)planted_number(dump, "overrun");
    const struct outcome verified = INQUEST(dump.core, "--json", "-c", "!verify");
    assert_status(verified, 3);
    json_t *damage = only_record(records_of_type(verified.records, "block_damage"));
    ck_assert_uint_eq(address_of(damage, "block"), overrun);
    ck_assert_uint_eq(address_of(damage, "address"), overrun + 5000);
    ck_assert_int_eq(number_of(damage, "block_bytes"), 5000);
    assert_contains(
        text_of(only_record(ask(dump.core, "!crash")), "advice"),
        format("5,000 bytes at " ADDRESS_FORMAT ", which was probably overrun", overrun));

    /* The walk resumes after the one chunk whose header is gone. */
    const struct outcome next = INQUEST(dump.core, "-c", "!blocks --summary");
    assert_status(next, 3);
    assert_contains(next.errors, "4.9 KiB of malloc's heap could not be read");
}
END_TEST

START_TEST(a_use_after_free_is_named) {
    const struct dump dump =
        make_dump("blocks", "17", "-Xint -XX:+SuppressFatalErrorMessage -- use-after-free");
    const char *place = "0x40 into a freed block of 5,000 bytes";
    assert_contains(text_of(only_record(ask(dump.core, "!crash")), "message"),
                    format("probably a use after free: the pointer was read from %s", place));
    assert_contains(
        text_of(only_record(ask(dump.core, "!whatis 0x%llx", planted_number(dump, "freed") + 0x40)),
                "description"),
        place);
    assert_contains(INQUEST(dump.core, "-c", "!trapframe").output, "a freed block of 5,000 bytes");
}
END_TEST

START_TEST(another_allocator_is_named_and_not_read) {
    setenv("LD_PRELOAD", "libjemalloc.so.2", 1);
    const struct dump dump = make_dump("blocks", "17", "-Xint -Dallocator=jemalloc -- healthy");
    unsetenv("LD_PRELOAD");
    const struct outcome blocks = INQUEST(dump.core, "-c", "!blocks");
    ck_assert_int_ne(blocks.status, 0);
    assert_contains(blocks.errors, "allocated with jemalloc");
    assert_contains(INQUEST(dump.core, "-c", "!verify").errors, "the allocator is jemalloc");
}
END_TEST

SUITE(native_leaks) {
    ADD_FOR_EACH(tests, one_command_names_every_leak, block_configurations);
    tcase_add_test(tests, one_command_names_every_leak_on_openj9);
    tcase_add_test(tests, blocks_name_their_owners_on_every_engine);
    tcase_add_test(tests, retained_sizes_can_include_native_bytes);
    tcase_add_test(tests, a_redacted_report_has_no_contents_of_blocks);
    tcase_add_test(tests, a_healthy_vm_has_no_suspect);
    tcase_add_test(tests, the_block_before_the_damage_is_named);
    tcase_add_test(tests, a_use_after_free_is_named);
    tcase_add_test(tests, another_allocator_is_named_and_not_read);
}
