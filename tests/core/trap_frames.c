#include <ctype.h>
#include <stdlib.h>

#include "tests/support/dumps.h"

#define COMPILED "--stop-on SEGV -Xbatch -XX:-TieredCompilation -- "

/* hs_err writes "RAX=0x...", and pads short names: "R8 =0x...". */
static uint64_t reported_register(const char *report, const char *name) {
    char *upper = (char *)format("%s", name);
    for (char *letter = upper; *letter != '\0'; letter++) {
        *letter = (char)toupper(*letter);
    }
    const char *registers = strstr(report, "\nRegisters:");
    ck_assert_ptr_nonnull(registers);
    const char *found = strstr(registers, format("%s=", upper));
    found = found != NULL ? found : strstr(registers, format("%s =", upper));
    ck_assert_msg(found != NULL, "hs_err has no %s", upper);
    return strtoull(strchr(found, '=') + 1, NULL, 16);
}

START_TEST(registers_equal_hs_errs) {
    const struct configuration configuration = main_configurations[_i];
    const struct dump dump =
        make_dump("statics", configuration.jdk, format("%s --histogram", configuration.flags));
    const char *report = dump_text(dump, "hs_err.log");
    json_t *frame = json_array_get(ask(dump.core, "!trapframe"), 0);
    json_t *registers = json_object_get(frame, "registers");
    ck_assert_uint_eq(json_object_size(registers), 18);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(registers, name, value) {
        ck_assert_uint_eq(address_of(registers, name), reported_register(report, name));
    }
    ck_assert_uint_eq(address_of(frame, "pc"), reported_register(report, "rip"));
    ck_assert_uint_eq(address_of(frame, "sp"), reported_register(report, "rsp"));
    ck_assert_uint_eq(address_of(frame, "fp"), reported_register(report, "rbp"));
    ck_assert_uint_eq(address_of(frame, "latch"), reported_register(report, "r15"));
    ck_assert_str_eq(text_of(frame, "trap"), "memory_fault");
    assert_contains(text_of(json_object_get(frame, "descriptions"), "rip"), "Java_Fixture_crash");
    assert_contains(text_of(json_object_get(frame, "descriptions"), "eflags"), "IF");
    json_t *saved = only_record(ask(dump.core, "!hexdump %s 8", text_of(frame, "pc_saved_at")));
    ck_assert_str_eq(text_of(saved, "hex"),
                     format("%016" PRIx64, __builtin_bswap64(address_of(frame, "pc"))));
}

START_TEST(aarch64_registers_equal_hs_errs) {
    const struct dump dump = make_dump("statics", "arm64", "-XX:+UseSerialGC --histogram");
    const char *report = dump_text(dump, "hs_err.log");
    json_t *frame = json_array_get(ask(dump.core, "!trapframe"), 0);
    for (int number = 0; number <= 30; number++) {
        ck_assert_uint_eq(address_of(json_object_get(frame, "registers"), format("x%d", number)),
                          reported_register(report, format("r%d", number)));
    }
    assert_contains(report, format("pc=0x%016" PRIx64, address_of(frame, "pc")));
    ck_assert_uint_eq(json_object_size(json_object_get(frame, "vectors")), 32);
    json_t *crash = only_record(ask(dump.core, "!crash"));
    assert_contains(
        text_of(crash, "message"),
        "store to null + 0x10 in libfixture.so (Java_Fixture_crash), called from Fixture.crash");
    assert_contains(text_of(crash, "instruction"), "str w");
}

START_TEST(vector_registers_hold_what_was_planted) {
    const struct dump dump = make_dump("deaths", "17", "-- another-store");
    json_t *vectors = json_object_get(only_record(ask(dump.core, "!trapframe")), "vectors");
    /* The second argument, 2.5, comes in the low half of the second. */
    ck_assert_str_eq(text_of(vectors, "xmm1") + strlen("0x") + 16, "4004000000000000");
}

START_TEST(nested_frames_are_listed_and_stale_ones_ignored) {
    json_t *frames = ask(make_dump("deaths", "21", "-- handler").core, "!trapframe");
    ck_assert_uint_eq(json_array_size(frames), 2);
    ck_assert_str_eq(text_of(json_array_get(frames, 0), "signal"), "SIGSEGV");
    ck_assert_str_eq(text_of(json_array_get(frames, 1), "signal"), "SIGUSR1");
    ck_assert_str_eq(text_of(json_array_get(frames, 1), "trap"), "interrupt");

    json_t *frame = only_record(ask(make_dump("deaths", "17", "-- stale").core, "!trapframe"));
    ck_assert(json_is_null(json_object_get(frame, "save_area")));
    ck_assert_str_eq(text_of(frame, "signal"), "SIGABRT");
}

static const struct {
    const char *jdk;
    const char *words;
    const char *trap;
} own_traps[] = {
    {"25", COMPILED "null-check-compiled", "null_check"},
    {"21", COMPILED "poll-compiled", "safepoint_poll"},
    {"17", COMPILED "bang-compiled", "stack_bang"},
    /* As near to null as the null check, and in compiled code too. */
    {"21", "-Xbatch -XX:-TieredCompilation -- unsafe-compiled", "memory_fault"},
};

START_TEST(the_vms_own_traps_are_told_from_a_wild_access) {
    const struct dump dump = make_dump("deaths", own_traps[_i].jdk, own_traps[_i].words);
    ck_assert_str_eq(text_of(only_record(ask(dump.core, "!trapframe")), "trap"),
                     own_traps[_i].trap);
}

START_TEST(a_smashed_stack_is_walked_from_a_guess) {
    const char *core = make_dump("deaths", "21", "-- smash").core;
    json_t *frame = only_record(ask(core, "!trapframe"));
    ck_assert_str_eq(text_of(frame, "pc"), "0x4141414141");
    /* The function that should have been returned to has pushed one word. */
    const uint64_t slot = address_of(frame, "sp") + 8;
    const char *hex = text_of(only_record(ask(core, "!hexdump %" PRIx64 " 8", slot)), "hex");
    const char *set = format("!trapframe set pc=%" PRIx64 " sp=0x%" PRIX64 " trap=bus",
                             __builtin_bswap64(strtoull(hex, NULL, 16)), slot + 8);
    struct outcome outcome = INQUEST(core, "--json", "-c", set, "-c", "!stack");
    ck_assert_str_eq(text_of(only_record(records_of_type(outcome.records, "trapframe")), "signal"),
                     "SIGBUS");
    require_record(outcome.records, "method", "Main.dieInC");
    ck_assert_ptr_null(find_record(outcome.records, "kind", "trap"));

    outcome = INQUEST(core, "--json", "-c", set, "-c", "!trapframe reset");
    ck_assert(json_equal(json_array_get(records_of_type(outcome.records, "trapframe"), 1), frame));
}

START_TEST(a_bad_setting_sets_nothing) {
    static const char *const lines[] = {
        "set", "set pc=1 sp", "set pc=1 ip=2", "set pc=1 sp=zz", "set pc=1 trap=99", "reset now"};
    const char *core = make_dump("deaths", "17", "-- store").core;
    for (size_t index = 0; index < COUNT_OF(lines); index++) {
        const struct outcome outcome = INQUEST(
            core, "--json", "-c", format("!trapframe %s", lines[index]), "-c", "!trapframe");
        assert_status(outcome, 1);
        ck_assert(
            !boolean_of(only_record(records_of_type(outcome.records, "trapframe")), "overridden"));
    }
}

static json_t *faulting_instruction(json_t *listing) {
    json_t *found = NULL;
    for (size_t index = 0; index < json_array_size(listing); index++) {
        if (boolean_of(json_array_get(listing, index), "faulting")) {
            ck_assert_msg(found == NULL && index > 0, "the fault is marked twice, or comes first");
            found = json_array_get(listing, index);
        }
    }
    ck_assert_ptr_nonnull(found);
    return found;
}

START_TEST(code_is_shown_around_the_fault) {
    json_t *marked =
        faulting_instruction(ask(make_dump("deaths", "17", "-- division").core, "!disasm"));
    assert_contains(text_of(marked, "text"), "idiv");
    ck_assert_str_eq(text_of(marked, "symbol"), "Java_Main_divide");
    const struct outcome line = run_shell("grep -n '1000 / divisor' fixtures/deaths/deaths.c");
    ck_assert_int_eq(number_of(marked, "line"), atoi(line.output));

    marked = faulting_instruction(
        ask(make_dump("deaths", own_traps[3].jdk, own_traps[3].words).core, "!disasm"));
    assert_contains(text_of(marked, "text"), "], 0x2a");
    ck_assert_str_eq(text_of(marked, "symbol"), "Main.poke");
    const struct outcome recursion =
        run_shell("grep -n 'recurse(depth - 1)' fixtures/deaths/Main.java");
    const char *core = make_dump("deaths", own_traps[2].jdk, own_traps[2].words).core;
    assert_contains(INQUEST(core, "-c", "!disasm pc --count 40").output,
                    format("Main.recurse:%d", atoi(recursion.output)));

    json_t *listing = ask(make_dump("deaths", "25", "-- null-call").core, "!disasm");
    assert_contains(text_of(faulting_instruction(listing), "text"), "call");
}

SUITE(trap_frames) {
    ADD_FOR_EACH(tests, registers_equal_hs_errs, main_configurations);
    tcase_add_test(tests, aarch64_registers_equal_hs_errs);
    tcase_add_test(tests, vector_registers_hold_what_was_planted);
    tcase_add_test(tests, nested_frames_are_listed_and_stale_ones_ignored);
    ADD_FOR_EACH(tests, the_vms_own_traps_are_told_from_a_wild_access, own_traps);
    tcase_add_test(tests, a_smashed_stack_is_walked_from_a_guess);
    tcase_add_test(tests, a_bad_setting_sets_nothing);
    tcase_add_test(tests, code_is_shown_around_the_fault);
}
