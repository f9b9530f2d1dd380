/* Stacks, against jcmd Thread.print and the calls that fixtures/stacks is known to make. */
#include "core/base/text.h"
#include "tests/support/patched_core.h"
#include "tests/support/stack_dumps.h"
#include "tests/support/truth.h"

START_TEST(java_frames_equal_the_thread_dump) {
    ck_assert_uint_ge(compare_with_thread_dump(stacks_dump((size_t)_i)), 12);
}
END_TEST

/* `expected` is "kind method" for some of the frames, in their order, and ends with null. */
static void assert_in_order(json_t *frames, const char *const *expected) {
    size_t index = 0;
    json_t *frame = NULL;
    json_array_foreach(frames, index, frame) {
        const char *method = json_string_value(json_object_get(frame, "method"));
        if (*expected != NULL && method != NULL &&
            strcmp(format("%s %s", text_of(frame, "kind"), method), *expected) == 0) {
            expected++;
        }
    }
    ck_assert_msg(*expected == NULL, "no frame is \"%s\"", *expected);
}

#define ASSERT_FRAMES(frames, thread, ...)                                                         \
    assert_in_order(records_with(frames, "thread", thread),                                        \
                    (const char *const[]){__VA_ARGS__, NULL})

static long long line_in_fixture(const char *file, const char *text) {
    const char *source = read_file(format("fixtures/stacks/%s", file), NULL);
    const char *found = strstr(source, text);
    ck_assert_ptr_nonnull(found);
    long long line = 1;
    for (; source < found; source++) {
        line += *source == '\n';
    }
    return line;
}

START_TEST(every_kind_of_frame_is_in_one_stack) {
    json_t *frames = ask(stacks_dump((size_t)_i).core, "!stack all");
    ASSERT_FRAMES(frames, "main", "native abort", "trap SIGSEGV", "native Java_Fixture_crash",
                  "interpreted Fixture.crash", "interpreted Main.main", "stub call_stub",
                  "native JavaCalls::call_helper");
    ASSERT_FRAMES(frames, "callback", "interpreted HotCallback.back", "stub call_stub",
                  "native call_back", "native Java_HotCallback_through",
                  "interpreted HotCallback.through", "interpreted HotCallback.back",
                  "stub call_stub", "native call_back", "interpreted HotCallback.through",
                  "interpreted java.lang.Thread.run");
    ASSERT_FRAMES(frames, "wrapper", "compiled HotCallback.back", "stub call_stub",
                  "compiled HotCallback.crowded", "native Java_HotCallback_locked",
                  "compiled HotCallback.locked");
    ASSERT_FRAMES(frames, "compiled", "interpreted Gate.pass", "inlined HotSecond.inner",
                  "inlined HotSecond.middle", "compiled HotSecond.outer");
    ASSERT_FRAMES(frames, "blocked", "compiled HotFirst.enter");

    json_t *in_c = require_record(frames, "method", "call_back");
    ck_assert_int_eq(number_of(in_c, "line"), line_in_fixture("stacks.c", "CallStaticIntMethod"));
    ck_assert_str_eq(text_of(in_c, "module"), "libstacks.so");
    ck_assert_str_eq(text_of(require_record(frames, "method", "HotAssuming.hold"), "remark"),
                     "deoptimised");
    json_t *old = require_record(frames, "method", "Patient1.hold");
    ck_assert_str_eq(text_of(old, "remark"), "redefined since");
    ck_assert_int_eq(number_of(old, "line"), line_in_fixture("Methods.java", "old version") + 1);
}
END_TEST

/* Wherever a spinner was, its Java frames are the calls that lead there, with none left out. */
static void assert_whole_chain(json_t *frames, size_t bottom) {
    static const char *const chain[] = {"Spinner.loop", "HotSpinner.step", "Spinner.hop",
                                        "HotSpinner.skip", ".jump"};
    for (size_t depth = 1; depth <= bottom && depth < COUNT_OF(chain); depth++) {
        json_t *frame = json_array_get(frames, bottom - depth);
        /* It may be in a stub or in the VM, or not yet have left LockSupport.park. */
        if (!is_java(frame) || strstr(text_of(frame, "method"), "java.") != NULL) {
            return;
        }
        assert_contains(text_of(frame, "method"), chain[depth]);
        if (number_of(frame, "frame") == 0) {
            return;
        }
    }
}

START_TEST(running_threads_are_walked_from_any_instruction) {
    json_t *frames = ask(stacks_dump((size_t)_i).core, "!stack spinner");
    size_t index = 0;
    json_t *frame = NULL;
    size_t loops = 0;
    json_array_foreach(frames, index, frame) {
        if (is_java(frame) && strcmp(text_of(frame, "method"), "Spinner.loop") == 0) {
            loops++;
            if (number_of(frame, "frame") > 0) {
                assert_whole_chain(frames, index);
            }
        }
    }
    ck_assert_uint_eq(loops, SPINNING_THREADS);
}
END_TEST

START_TEST(recursion_is_folded_in_text_only) {
    const char *core = stacks_dump(0).core;
    const struct outcome text = INQUEST(core, "-c", "!stack recursive");
    assert_status(text, 0);
    assert_contains(text.output, "repeat the 2 frames above, 999 more times");
    assert_contains(text.output, "java.lang.Thread.run");
    ck_assert_uint_lt(strlen(text.output), 4000);
    json_t *frames = ask(core, "!stack recursive --java");
    ck_assert_uint_eq(json_array_size(records_with(frames, "method", "Plain.pong")), 1000);
    ck_assert_ptr_null(find_record(frames, "kind", "native"));
}
END_TEST

static json_t *slot_of(json_t *slots, const char *method, const char *role) {
    return require_record(records_with(slots, "method", method), "role", role);
}

/* The thread is put back to each instruction of a prologue, with the stack as it was then. */
START_TEST(a_prologue_is_approximate_and_finds_its_caller) {
    const char *core = stacks_dump((size_t)_i).core;
    json_t *frames = ask(core, "!stack first-tier");
    json_t *compiled = require_record(frames, "method", "HotFirst.hold");
    json_t *caller = json_array_get(frames, (size_t)number_of(compiled, "frame") + 1);
    json_t *slots = ask(core, "!stackslots first-tier");
    uint64_t sp = address_of(slot_of(slots, "HotFirst.hold", "return address"), "address");
    const char *place =
        text_of(only_record(ask(core, "!whatis %s", text_of(compiled, "pc"))), "description");
    const uint64_t start = address_of(compiled, "pc") - strtoull(strchr(place, '+'), NULL, 16);
    json_t *code = ask(core, "!disasm " ADDRESS_FORMAT " --count 40", start);
    size_t index = 0;
    while (strncmp(text_of(json_array_get(code, index), "text"), "push rbp", 8) != 0) {
        index++;
    }
    for (size_t step = index - 1; step <= index + 1; step++) {
        sp -= step > index ? 8 : 0;
        json_t *again = ask(core, "!jitstack first-tier," ADDRESS_FORMAT ",%s,%s", sp,
                            text_of(json_array_get(code, step), "address"), text_of(caller, "fp"));
        json_t *top = json_array_get(again, 0);
        ck_assert_str_eq(text_of(top, "method"), "HotFirst.hold");
        ck_assert_str_eq(text_of(top, "remark"), "in its prologue");
        ck_assert(boolean_of(top, "approximate"));
        ck_assert_str_eq(text_of(json_array_get(again, 1), "method"), text_of(caller, "method"));
        ck_assert_ptr_nonnull(find_record(again, "method", "java.lang.Thread.run"));
    }
}
END_TEST

START_TEST(a_pc_with_no_debug_record_is_approximate) {
    const char *core = stacks_dump(0).core;
    json_t *outer = require_record(ask(core, "!stack compiled"), "method", "HotSecond.outer");
    /* The call before the return address is five bytes long. */
    json_t *frames = ask(core, "!jitstack compiled %s " ADDRESS_FORMAT, text_of(outer, "sp"),
                         address_of(outer, "pc") - 5);
    ck_assert_str_eq(text_of(json_array_get(frames, 0), "method"), "HotSecond.inner");
    ck_assert(boolean_of(json_array_get(frames, 0), "approximate"));
    ck_assert(!boolean_of(require_record(frames, "method", "java.lang.Thread.run"), "approximate"));
}
END_TEST

START_TEST(a_smashed_stack_stops_with_a_reason_and_is_walked_from_a_guess) {
    const char *core = stacks_dump(0).core;
    json_t *sound = ask(core, "!stack main");
    json_t *slot = slot_of(ask(core, "!stackslots main"), "Fixture.crash", "return address");
    const char *copy = copy_core(core);
    patch_word(copy, address_of(slot, "address"), 0x4141414141414141);

    const struct outcome stopped = INQUEST(copy, "--json", "-c", "!stack");
    assert_status(stopped, 3);
    json_t *frames = records_of_type(stopped.records, "frame");
    json_t *last = json_array_get(frames, json_array_size(frames) - 1);
    ck_assert_str_eq(text_of(last, "method"), "Fixture.crash");
    assert_contains(text_of(last, "stop_reason"), "0x4141414141414141");
    const struct outcome beyond = INQUEST(copy, "-c", "!stackslots");
    assert_contains(beyond.output, "Beyond where the walk stopped");

    json_t *main = require_record(sound, "method", "Main.main");
    const char *guess = format("!trapframe set pc=%s sp=%s fp=%s", text_of(main, "pc"),
                               text_of(main, "sp"), text_of(main, "fp"));
    const struct outcome guessed = INQUEST(copy, "--json", "-c", guess, "-c", "!stack");
    assert_status(guessed, 0);
    frames = records_of_type(guessed.records, "frame");
    ck_assert_str_eq(text_of(json_array_get(frames, 0), "method"), "Main.main");
    ck_assert_ptr_nonnull(find_record(frames, "method", "JavaMain"));
}
END_TEST

START_TEST(java_frames_survive_smashed_c_frames) {
    const char *core = stacks_dump(0).core;
    json_t *slots = ask(core, "!stackslots compiled");
    const char *copy = copy_core(core);
    patch_word(copy, address_of(slot_of(slots, "Parker::park", "return address"), "address"), 0x41);
    const struct outcome outcome = INQUEST(copy, "--json", "-c", "!stack compiled");
    assert_status(outcome, 3);
    assert_contains(outcome.output, "C frames are missing");
    ck_assert_str_eq(java_frames_of(records_of_type(outcome.records, "frame")),
                     java_frames_of(ask(core, "!stack compiled")));
}
END_TEST

START_TEST(jitstack_says_what_it_needs) {
    const char *core = stacks_dump(0).core;
    const struct outcome short_of_words = INQUEST(core, "-c", "!jitstack main,0x10");
    assert_status(short_of_words, 1);
    assert_contains(short_of_words.errors, "THREAD,SP,PC");
    const struct outcome nowhere = INQUEST(core, "-c", "!jitstack all,0x10,0x10");
    assert_status(nowhere, 1);
    assert_contains(nowhere.errors, "not one platform thread");
}
END_TEST

SUITE(stacks) {
    ADD_FOR_EACH(tests, java_frames_equal_the_thread_dump, stack_configurations);
    ADD_FOR_EACH(tests, every_kind_of_frame_is_in_one_stack, stack_configurations);
    ADD_FOR_EACH(tests, running_threads_are_walked_from_any_instruction, stack_configurations);
    tcase_add_loop_test(tests, a_prologue_is_approximate_and_finds_its_caller, 0, 3);
    tcase_add_test(tests, recursion_is_folded_in_text_only);
    tcase_add_test(tests, a_pc_with_no_debug_record_is_approximate);
    tcase_add_test(tests, a_smashed_stack_stops_with_a_reason_and_is_walked_from_a_guess);
    tcase_add_test(tests, java_frames_survive_smashed_c_frames);
    tcase_add_test(tests, jitstack_says_what_it_needs);
}
