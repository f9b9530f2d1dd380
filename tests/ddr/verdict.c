#include "tests/support/dumps.h"
#include "tests/support/plain_core.h"

#define COMPILED "-Xbatch -XX:-TieredCompilation -- "

struct death {
    const char *jdk;
    const char *words;
    const char *kind;
    const char *signal;
    const char *fault_address; /* null: not checked */
    const char *phrases[2];    /* of the message */
};

static const struct death deaths[] = {
    {"17",
     "-- store",
     "memory_fault",
     "SIGSEGV",
     "0x18",
     {"store to null + 0x18 in libdeaths.so (set_length), called from Main.storeToNull"}},
    {"17", "-- another-store", "memory_fault", "SIGSEGV", "0x18", {"from Main.storeToNullAgain"}},
    {"21",
     "-- libc",
     "memory_fault",
     "SIGSEGV",
     "0x0",
     {"load from null in libc.so.6", "called from libdeaths.so (Java_Main_measureNull)"}},
    {"25",
     "-- unsafe",
     "memory_fault",
     "SIGSEGV",
     "0x10",
     {"store to null + 0x10 in libjvm.so", "Main.poke through Unsafe"}},
    {"21",
     COMPILED "unsafe-compiled",
     "memory_fault",
     "SIGSEGV",
     "0x10",
     {"store to null + 0x10 in compiled code of", "Main.poke"}},
    {"25",
     "-- bus",
     "memory_fault",
     "SIGBUS",
     NULL,
     {"load from offset 0x2000 of the mapped file", "shrinking.dat (which has shrunk"}},
    {"17", "-- division", "arithmetic", "SIGFPE", NULL, {"division by zero", "from Main.divide"}},
    {"21", "-- illegal", "illegal_instruction", "SIGILL", NULL, {"Main.runIllegalInstruction"}},
    {"25",
     "-- null-call",
     "memory_fault",
     "SIGSEGV",
     "0x0",
     {"call through a null pointer in libdeaths.so (Java_Main_callNull)"}},
    {"17",
     "--stop-on SEGV -- overflow",
     "stack_overflow",
     "SIGSEGV",
     NULL,
     {"native stack overflow in libdeaths.so (descend), called from Main.overflowStack"}},
    {"21",
     "-- abort",
     "abort",
     "SIGABRT",
     NULL,
     {"abort() in libdeaths.so (Java_Main_callAbort), called from Main.callAbort"}},
    {"25", "-- double-free", "abort", "SIGABRT", NULL, {"double free", "Main.freeTwice"}},
    {"17", "-- stale", "abort", "SIGABRT", NULL, {"abort_below_untouched_buffer"}},
    {"21",
     "-XX:+CrashOnOutOfMemoryError -- memory",
     "out_of_memory",
     "SIGABRT",
     NULL,
     {"OutOfMemoryError (Java heap space)", "Main.hoard"}},
    {"25",
     "-XX:+UnlockDiagnosticVMOptions -XX:AbortVMOnException=java.lang.IllegalStateException -- "
     "exception",
     "vm_error",
     "SIGABRT",
     NULL,
     {"Saw java.lang.IllegalStateException", "Main.dieInJava"}},
    {"17",
     "--kill ABRT -- store",
     "signal",
     "SIGABRT",
     NULL,
     {"SIGABRT sent from outside, by process"}},
    {"21",
     "--kill SEGV -- store",
     "signal",
     "SIGSEGV",
     NULL,
     {"SIGSEGV sent from outside, by process"}},
    {"17",
     "-XX:+UseParallelGC -- collector",
     "memory_fault",
     "SIGSEGV",
     NULL,
     {"libjvm.so", "during a garbage collection"}},
    {"21",
     "-- handler",
     "memory_fault",
     "SIGSEGV",
     "0x8",
     {"(faulty_handler)", "inside a signal handler for SIGUSR1"}},
    {"25",
     "--stop-on SEGV --stop-on SEGV -- twice",
     "memory_fault",
     "SIGSEGV",
     "0x18",
     {"(set_length)", "failed too, with a store to null + 0x8 in libdeaths.so (faulty_handler)"}},
};

enum {
    STORE,
    UNSAFE = 3,
    UNSAFE_COMPILED,
};

static struct dump dump_of(const struct death *death) {
    return make_dump("deaths", death->jdk, death->words);
}

static const char *signature_of(struct dump dump) {
    return text_of(only_record(ask(dump.core, "!crash")), "signature");
}

START_TEST(each_death_gets_its_verdict) {
    const struct death *death = &deaths[_i];
    json_t *crash = only_record(ask(dump_of(death).core, "!crash"));
    ck_assert_str_eq(text_of(crash, "kind"), death->kind);
    ck_assert_str_eq(text_of(crash, "signal"), death->signal);
    if (death->fault_address != NULL) {
        ck_assert_str_eq(text_of(crash, "fault_address"), death->fault_address);
    }
    for (size_t index = 0; index < COUNT_OF(death->phrases) && death->phrases[index] != NULL;
         index++) {
        assert_contains(text_of(crash, "message"), death->phrases[index]);
    }
    if (strcmp(death->kind, "signal") == 0) {
        ck_assert(json_is_null(json_object_get(crash, "fault_address")));
        assert_contains(text_of(crash, "message"), format(" %lld ", number_of(crash, "sender")));
    } else if (strstr(death->words, "collector") == NULL) {
        ck_assert_str_eq(text_of(crash, "thread"), "main");
    }
}

START_TEST(different_bugs_have_different_signatures) {
    const char *signatures[COUNT_OF(deaths)];
    for (size_t index = 0; index < COUNT_OF(deaths); index++) {
        signatures[index] = signature_of(dump_of(&deaths[index]));
        for (size_t other = 0; other < index; other++) {
            const bool same_bug = other == UNSAFE && index == UNSAFE_COMPILED;
            ck_assert_msg((strcmp(signatures[index], signatures[other]) == 0) == same_bug,
                          "\"%s\" beside \"%s\"", signatures[index], signatures[other]);
        }
    }
}

START_TEST(one_bug_has_one_signature_on_every_jdk) {
    const char *first = "";
    for (int index = 0; index < broad_jdk_count(); index++) {
        const char *signature =
            signature_of(make_dump("statics", broad_jdk(index), "-XX:+UseG1GC --histogram"));
        first = index > 0 ? first : signature;
        ck_assert_str_eq(signature, first);
    }
    assert_contains(first, "Java_Fixture_crash");
}

START_TEST(a_signature_survives_a_rebuild) {
    const char *builds[] = {"-O2 -g0 -fcf-protection=none", "-O1 -fcf-protection=full"};
    json_t *crashes[COUNT_OF(builds)];
    for (size_t index = 0; index < COUNT_OF(builds); index++) {
        crashes[index] = only_record(ask(make_plain_core(builds[index], "").core, "!crash"));
    }
    ck_assert_uint_ne(address_of(crashes[0], "pc") % 16, address_of(crashes[1], "pc") % 16);
    ck_assert_str_eq(text_of(crashes[0], "signature"), text_of(crashes[1], "signature"));
    assert_contains(text_of(crashes[0], "signature"), "ledger::post (store +0xc)");
}

START_TEST(a_downcall_is_signed_without_its_hidden_classes) {
    ck_assert_str_eq(signature_of(make_dump("downcall", "25", "-XX:+UseSerialGC")),
                     "memory_fault in libfixture.so!Java_Fixture_crash (store) < Main.main");
}

START_TEST(jdk_8_keeps_its_reason_elsewhere) {
    const struct dump dump = make_dump("deaths", "8", "-XX:+CrashOnOutOfMemoryError -- memory");
    ck_assert_str_eq(signature_of(dump), "out_of_memory (Java heap space) in Main.hoard");
}

START_TEST(a_healthy_vm_has_not_crashed) {
    const struct dump dump = make_dump("deaths", "17", "-XX:+UseSerialGC --snapshot -- store");
    json_t *crash = only_record(ask(dump.core, "!crash"));
    ck_assert_str_eq(text_of(crash, "kind"), "none");
    ck_assert(json_is_null(json_object_get(crash, "signal")));
    ck_assert_str_eq(text_of(only_record(ask(dump.core, "!trapframe")), "trap"), "none");
}

START_TEST(gcore_gives_the_kernels_verdict) {
    const struct dump dump = make_dump("deaths", "21", "-XX:+UseSerialGC --gcore -- store");
    ck_assert_str_eq(signature_of(dump), signature_of(dump_of(&deaths[STORE])));
}

/* The VM asks for no core of this death, so gcore takes one while the VM waits for it. Where gdb is
 * attached already, gcore fails, and its end stops the VM at the same place. */
START_TEST(a_core_taken_during_the_report_has_its_verdict) {
    const struct dump dump = make_dump(
        "deaths", "21",
        "--stop-on CHLD -XX:+UseSerialGC '-XX:OnError=gcore %p' -XX:NativeMemoryTracking=summary "
        "-XX:+UnlockDiagnosticVMOptions -XX:MallocLimit=mtObjectMonitor:1m:oom -- native-memory");
    json_t *crash = only_record(ask(dump.core, "!crash"));
    ck_assert_str_eq(text_of(crash, "kind"), "out_of_memory");
    ck_assert_str_eq(text_of(crash, "thread"), "main");
    assert_contains(text_of(crash, "message"), "ran out of native memory");
    assert_contains(text_of(crash, "signature"), "Main.inflateMonitors");
}

START_TEST(the_text_fits_one_screen) {
    const struct outcome outcome = INQUEST(dump_of(&deaths[STORE]).core, "-c", "!gpinfo");
    assert_status(outcome, 0);
    size_t lines = 0;
    for (const char *next = outcome.output; (next = strchr(next, '\n')) != NULL; next++) {
        lines++;
    }
    ck_assert_uint_le(lines, 24);
    assert_contains(outcome.output, "mov dword ptr [rdi + 0x18], 7");
    assert_contains(outcome.output, "Main.dieInC");
    assert_lacks(outcome.output, "report_and_die");
}

SUITE(verdict) {
    ADD_FOR_EACH(tests, each_death_gets_its_verdict, deaths);
    tcase_add_test(tests, different_bugs_have_different_signatures);
    tcase_add_test(tests, one_bug_has_one_signature_on_every_jdk);
    tcase_add_test(tests, a_signature_survives_a_rebuild);
    tcase_add_test(tests, a_downcall_is_signed_without_its_hidden_classes);
    tcase_add_test(tests, jdk_8_keeps_its_reason_elsewhere);
    tcase_add_test(tests, a_healthy_vm_has_not_crashed);
    tcase_add_test(tests, gcore_gives_the_kernels_verdict);
    tcase_add_test(tests, a_core_taken_during_the_report_has_its_verdict);
    tcase_add_test(tests, the_text_fits_one_screen);
}
