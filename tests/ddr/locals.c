/* Variables and stack slots, against what fixtures/stacks planted. */
#include "tests/support/patched_core.h"
#include "tests/support/stack_dumps.h"
#include <stdlib.h>

struct planted_local {
    const char *method;
    const char *name;
    const char *value; /* what it begins with, if it ends with "@" */
};

static const struct planted_local planted_locals[] = {
    {"Plain.hold", "this", "Plain@"},
    {"Plain.hold", "flag", "true"},
    {"Plain.hold", "small", "-7"},
    {"Plain.hold", "letter", "é"},
    {"Plain.hold", "big", "1234567890123"},
    {"Plain.hold", "text", "argument"},
    {"Plain.hold", "little", "-300"},
    {"Plain.hold", "number", "424242"},
    {"Plain.hold", "single", "1.25"},
    {"Plain.hold", "wide", "-2.5E100"},
    {"Plain.hold", "numbers", "[I@"},
    {"Plain.hold", "nothing", "null"},
    {"Unnamed.hold", "slot 0", "-5"},
    {"Unnamed.hold", "slot 2", "nameless"},
    {"Unnamed.hold", "slot 3", "0.125"},
    {"Unnamed.hold", "slot 5", "1.5"},
    {"Unnamed.hold", "slot 6", "-9"},
    {"Patient1.hold", "before", "old version"},
    {"HotFirst.hold", "text", "first"},
    {"HotFirst.hold", "big", "41000000287"},
    {"HotFirst.hold", "half", "20.5"},
    {"HotFirst.hold", "held", "HeldByFirstTier@"},
    {"HotFirst.enter", "text", "contender"},
    {"HotSecond.inner", "odd", "83"},
    {"HotSecond.middle", "doubled", "82"},
    {"HotSecond.outer", "scale", "2.5"},
    {"HotSecond.outer", "constant", "-1234567890123"},
    {"HotSecond.outer", "fraction", "0.1"},
    {"HotSecond.outer", "held", "HeldBySecondTier@"},
    {"HotSecond.outer", "pair", "int[]{41, -41} (scalar replaced)"},
    {"HotCallback.locked", "this", "HotCallback@"},
    {"HotCallback.locked", "slot 1", "wrapped"},
    {"HotCallback.crowded", "slot 0", "in a register"},
    {"HotCallback.crowded", "slot 11", "on the stack"},
    {"HotAssuming.hold", "kept", "77"},
    {"HotAssuming.hold", "shape", "HotAssuming@"},
};

static json_t *local_of(json_t *locals, const char *method, const char *name) {
    return require_record(records_with(locals, "method", method), "name", name);
}

START_TEST(planted_locals_come_back) {
    const char *core = stacks_dump((size_t)_i).core;
    json_t *locals = ask(core, "!locals all | !where thread != recursive");
    for (size_t index = 0; index < COUNT_OF(planted_locals); index++) {
        const struct planted_local *expected = &planted_locals[index];
        json_t *local = local_of(locals, expected->method, expected->name);
        const size_t length = strlen(expected->value);
        const bool whole = expected->value[length - 1] != '@';
        ck_assert_msg(strncmp(text_of(local, "value"), expected->value, length + whole) == 0,
                      "%s is %s", expected->name, text_of(local, "value"));
        ck_assert(boolean_of(local, "live"));
    }
    json_t *gone = local_of(locals, "HotSecond.outer", "unused");
    ck_assert_str_eq(text_of(gone, "value"), "optimised away");
    ck_assert(!boolean_of(gone, "live"));
    json_t *dead = local_of(locals, "Plain.hold", "slot 15");
    ck_assert(!boolean_of(dead, "live"));
    ck_assert(json_is_null(json_object_get(dead, "address")));
    /* JDK 8's compiler does allocate this one. */
    if (strcmp(stack_configurations[_i].jdk, "8") != 0) {
        const char *point = text_of(local_of(locals, "HotSecond.outer", "point"), "value");
        const char *const fields[] = {"tag=3",  "label=second",  "x=42",
                                      "y=20.5", "z=41000000287", "inner=null"};
        for (size_t index = 0; index < COUNT_OF(fields); index++) {
            assert_contains(point, fields[index]);
        }
    }
    if (atoi(stack_configurations[_i].jdk) >= 25) {
        assert_contains(text_of(local_of(locals, "HotMerging.hold", "either"), "value"), "x=-5,");
    }
}
END_TEST

START_TEST(registers_are_read_from_the_stub_that_saved_them) {
    const struct dump dump = stacks_dump((size_t)_i);
    json_t *frames = ask(dump.core, "!stack polling");
    json_t *loop = require_record(frames, "method", "HotPolling.spin");
    ck_assert_str_eq(text_of(loop, "kind"), "compiled");
    ck_assert_ptr_nonnull(
        strcasestr(text_of(json_array_get(frames, (size_t)number_of(loop, "frame") - 1), "method"),
                   "safepoint"));
    json_t *locals = ask(dump.core, "!locals polling --frame %lld", number_of(loop, "frame"));
    const long long rounds = planted_number(dump, "turns") + 1;
    ck_assert_str_eq(text_of(require_record(locals, "name", "text"), "value"), "polled");
    ck_assert_str_eq(text_of(require_record(locals, "name", "round"), "value"),
                     format("%lld", rounds));
    ck_assert(strtod(text_of(require_record(locals, "name", "halves"), "value"), NULL) ==
              (double)rounds / 2);
}
END_TEST

START_TEST(frames_hold_exactly_their_live_references) {
    const char *core = stacks_dump((size_t)_i).core;
    json_t *live = ask(core, "!histo --live");
    ck_assert_int_eq(number_of(require_record(live, "class", "HeldByFirstTier"), "count"), 1);
    ck_assert_int_eq(number_of(require_record(live, "class", "HeldBySecondTier"), "count"), 1);
    ck_assert_ptr_null(find_record(live, "class", "Forgotten"));
}
END_TEST

static json_t *slot_described(json_t *slots, const char *role, const char *part) {
    size_t index = 0;
    json_t *slot = NULL;
    json_array_foreach(records_with(slots, "role", role), index, slot) {
        const char *description = json_string_value(json_object_get(slot, "description"));
        if (description != NULL && strstr(description, part) != NULL) {
            return slot;
        }
    }
    ck_abort_msg("no %s is described with \"%s\"", role, part);
    return NULL;
}

START_TEST(slots_have_their_roles) {
    const char *core = stacks_dump((size_t)_i).core;
    json_t *slots = ask(core, "!stackslots interpreted --validate");
    size_t index = 0;
    json_t *slot = NULL;
    json_array_foreach(slots, index, slot) {
        ck_assert_uint_eq(address_of(slot, "address"),
                          address_of(json_array_get(slots, 0), "address") + 8 * index);
    }
    json_t *own = records_with(slots, "method", "Plain.hold");
    ck_assert_uint_eq(address_of(slot_described(own, "local", "big: 1234567890123"), "value"),
                      1234567890123);
    slot_described(own, "local", "\"argument\"");
    slot_described(own, "expression stack", "\"operand\"");
    slot_described(own, "monitor", "locked object");
    slot_described(own, "Method", "Plain.hold");
    slot_described(own, "bytecode pointer", "of Plain.hold");
    slot_described(own, "return address", "interpreter");
    require_record(own, "role", "saved register");

    const struct outcome blocked = INQUEST(core, "-c", "!stackslots blocked --validate");
    assert_status(blocked, 0);
    assert_contains(blocked.output, "text: java.lang.String \"contender\"");
    const struct outcome all = INQUEST(core, "-c", "!stackslots all --validate | !count");
    assert_status(all, 0);
}
END_TEST

START_TEST(validation_reports_a_slot_that_two_frames_claim) {
    const char *core = stacks_dump(0).core;
    json_t *slots = ask(core, "!stackslots unnamed");
    json_t *pointer =
        slot_described(records_with(slots, "method", "Unnamed.hold"), "frame state", "its locals");
    const char *copy = copy_core(core);
    /* Its first local now lies two words into its caller's own. */
    patch_word(copy, address_of(pointer, "address"), address_of(pointer, "value") + 16);
    const struct outcome outcome = INQUEST(copy, "--json", "-c", "!stackslots unnamed --validate");
    assert_status(outcome, 3);
    assert_contains(outcome.output, format("both claim the slot at " ADDRESS_FORMAT,
                                           address_of(pointer, "value") + 8));
}
END_TEST

SUITE(locals) {
    ADD_FOR_EACH(tests, planted_locals_come_back, stack_configurations);
    ADD_FOR_EACH(tests, registers_are_read_from_the_stub_that_saved_them, stack_configurations);
    ADD_FOR_EACH(tests, frames_hold_exactly_their_live_references, stack_configurations);
    ADD_FOR_EACH(tests, slots_have_their_roles, stack_configurations);
    tcase_add_test(tests, validation_reports_a_slot_that_two_frames_claim);
}
