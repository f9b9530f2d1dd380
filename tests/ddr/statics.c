#include "tests/support/dumps.h"

static struct dump statics_dump(struct configuration configuration) {
    return make_dump("statics", configuration.jdk, format("%s --histogram", configuration.flags));
}

static struct dump usual_dump(void) {
    return make_dump("statics", "25", "-XX:+UseG1GC --histogram");
}

static const char *print(struct dump dump, const char *path) {
    return text_of(only_record(ask(dump.core, "!print %s", path)), "value");
}

static void check_static(struct dump dump, json_t *record) {
    const char *name = text_of(record, "name");
    const char *signature = text_of(record, "signature");
    const char *value = text_of(record, "value");
    if (strlen(signature) == 1) {
        ck_assert_str_eq(text_of(record, "raw"), planted(dump, format("raw.%s", name)));
    }
    if (strlen(signature) == 1 || strcmp(signature, "Ljava/lang/String;") == 0 ||
        address_of(record, "raw") == 0) {
        ck_assert_str_eq(value, planted(dump, format("value.%s", name)));
    } else {
        ck_assert_str_eq(value, format("%s@%s", planted(dump, format("class.%s", name)),
                                       text_of(record, "object")));
    }
}

START_TEST(statics_equal_what_was_planted) {
    const struct dump dump = statics_dump(main_configurations[_i]);
    json_t *records = ask(dump.core, "!statics shop.Settings");
    ck_assert_int_eq(json_array_size(records), 33);
    for (size_t index = 0; index < json_array_size(records); index++) {
        check_static(dump, json_array_get(records, index));
    }
}
END_TEST

START_TEST(a_static_lies_at_its_address) {
    const struct dump dump = usual_dump();
    json_t *record = require_record(ask(dump.core, "!statics shop/Settings"), "name", "größe");
    json_t *places = ask(dump.core, "!findptr 0x0123456789abcdef");
    json_t *place = require_record(places, "address", text_of(record, "address"));
    assert_contains(text_of(place, "description"), "static shop.Settings.größe in java.lang.Class");
}
END_TEST

/* JDK 25 prints the shortest digits, which older ones do not always find. */
START_TEST(floats_print_as_java_does) {
    const struct dump dump = usual_dump();
    const char *array = _i == 0 ? "doubles" : "floats";
    json_t *records = ask(dump.core, "!object shop.Settings.%s", array);
    ck_assert_int_eq(json_array_size(records), 400);
    for (size_t index = 0; index < json_array_size(records); index++) {
        ck_assert_str_eq(text_of(json_array_get(records, index), "value"),
                         planted(dump, format("%s.%zu", array, index)));
    }
}
END_TEST

START_TEST(odd_strings_stay_text) {
    const struct dump dump = usual_dump();
    ck_assert_str_eq(print(dump, "shop.Settings.broken[0]"), "x\xef\xbf\xbd");
    const struct outcome json =
        run_shell("$INQUEST %s --json -c '!print shop.Settings.broken[1]'", dump.core);
    assert_contains(json.output, "\"a\\u0000b\"");
    const struct outcome text = INQUEST(dump.core, "-c", "!statics shop.Settings");
    assert_lacks(text.output, "\033");
    assert_contains(text.output, "scripts = \"Привет 世界 مرحبا 🙂\"  !object 0x");
}
END_TEST

START_TEST(paths_follow_fields_and_indexes) {
    const struct dump dump = usual_dump();
    ck_assert_str_eq(print(dump, "shop.Settings.orders[1].total"), planted(dump, "order.total"));
    ck_assert_str_eq(print(dump, "shop/Settings.orders[1].next.customer"), "Ada");
    ck_assert_str_eq(print(dump, "shop.Settings.orders[1].customer"), "courier");
    ck_assert_str_eq(print(dump, "shop.Settings.grid[1][1]"), "null");
    ck_assert_str_eq(print(dump, "shop.Settings.numbers.length"), "3");
    json_t *numbers = only_record(ask(dump.core, "!print shop.Settings.numbers"));
    ck_assert_str_eq(text_of(numbers, "contents"), "[1, -2, 3]");
    const uint64_t address = address_of(numbers, "address");
    ck_assert_str_eq(print(dump, format("%" PRIX64 "[1]", address)), "-2");
    ck_assert_str_eq(print(dump, format("%s[2]", text_of(numbers, "value"))), "3");
    ck_assert_int_eq(json_array_size(ask(dump.core, "!print --items shop.Settings.numbers")), 3);
}
END_TEST

START_TEST(a_class_goes_by_name_or_address) {
    const struct dump dump = usual_dump();
    json_t *type = only_record(ask(dump.core, "!class shop.Settings"));
    ck_assert_str_eq(text_of(type, "state"), "initialized");
    for (const char *const *key = (const char *[]){"address", "mirror", NULL}; *key != NULL;
         key++) {
        const char *address = text_of(type, *key);
        ck_assert_str_eq(text_of(only_record(ask(dump.core, "!j9class %s", address)), "class"),
                         "shop.Settings");
        ck_assert_str_eq(print(dump, format("%s.CONSTANT", address)), "42");
    }
    ck_assert_int_eq(json_array_size(ask(dump.core, "!classforname shop/*")), 3);
    ck_assert_str_eq(text_of(only_record(ask(dump.core, "!class byte[]")), "class"), "[B");
    ck_assert_str_eq(text_of(only_record(ask(dump.core, "!class java.lang.String[][]")), "class"),
                     "[[Ljava.lang.String;");
}
END_TEST

START_TEST(an_object_shows_hidden_and_inherited_fields) {
    const struct dump dump = usual_dump();
    json_t *fields = ask(dump.core, "!object shop.Settings.orders[1]");
    json_t *shape = ask(dump.core, "!classshape shop.Order$Express");
    ck_assert_int_eq(json_array_size(fields), 5);
    ck_assert_str_eq(text_of(require_record(fields, "value", "Grace"), "declared_in"),
                     "shop.Order");
    ck_assert_str_eq(text_of(require_record(fields, "value", "courier"), "name"), "customer");
    ck_assert_int_eq(number_of(require_record(fields, "name", "priority"), "offset"),
                     number_of(require_record(shape, "name", "priority"), "offset"));
    ck_assert_int_eq(number_of(json_array_get(shape, 0), "instance_bytes"),
                     jcmd_histogram_row(dump, "shop.Order$Express").bytes);
    json_t *element =
        only_record(ask(dump.core, "!object shop.Settings.numbers --from 1 --count 1"));
    ck_assert_str_eq(text_of(element, "name"), "[1]");
    ck_assert_str_eq(text_of(element, "value"), "-2");
}
END_TEST

START_TEST(references_are_named) {
    const struct dump dump = usual_dump();
    json_t *referent =
        require_record(ask(dump.core, "!refs shop.Settings.weak"), "via", "referent");
    ck_assert_str_eq(text_of(referent, "strength"), "weak");
    json_t *elements = ask(dump.core, "!refs %s", text_of(referent, "address"));
    ck_assert_int_eq(json_array_size(elements), 2);
    ck_assert_str_eq(text_of(require_record(elements, "via", "[1]"), "class"),
                     "shop.Order$Express");
    json_t *statics = ask(dump.core, "!refs shop.Settings.class");
    ck_assert_str_eq(text_of(require_record(statics, "via", "numbers"), "class"), "[I");
}
END_TEST

static const char *whatis(struct dump dump, uint64_t word) {
    return text_of(only_record(ask(dump.core, "!whatis %" PRIx64, word)), "description");
}

START_TEST(words_are_described) {
    const struct dump dump = usual_dump();
    json_t *total =
        require_record(ask(dump.core, "!object shop.Settings.orders[0]"), "name", "total");
    assert_contains(whatis(dump, address_of(total, "holder") + number_of(total, "offset")),
                    "field total of shop.Order");
    json_t *element = json_array_get(ask(dump.core, "!object shop.Settings.doubles"), 7);
    assert_contains(whatis(dump, address_of(element, "holder") + number_of(element, "offset")),
                    "element [7] of [D");
    json_t *latin = only_record(ask(dump.core, "!print shop.Settings.latin"));
    assert_contains(whatis(dump, address_of(latin, "address")), "\"café\"");
    json_t *type = only_record(ask(dump.core, "!class shop.Order"));
    assert_contains(whatis(dump, address_of(type, "address")), "class shop.Order");
    json_t *thread = require_record(ask(dump.core, "!threads"), "name", "main");
    assert_contains(whatis(dump, address_of(thread, "address")), "thread \"main\"");
    json_t *trap = json_array_get(ask(dump.core, "!trapframe"), 0);
    assert_contains(whatis(dump, address_of(trap, "pc")), "Java_Fixture_crash");
    assert_contains(whatis(dump, address_of(trap, "sp")), "in the stack of thread \"main\"");
    assert_contains(whatis(dump, 0x10), "nothing");
}
END_TEST

START_TEST(methods_and_bytecodes_are_described) {
    const struct dump dump = usual_dump();
    const uint64_t method =
        address_of(only_record(ask(dump.core, "!methodforname shop.Order.totalWith")), "address");
    assert_contains(whatis(dump, method), "method shop.Order.totalWith");
    json_t *fixed =
        require_record(ask(dump.core, "!Method 0x%" PRIx64, method), "name", "_constMethod");
    json_t *size =
        require_record(ask(dump.core, "!structure ConstMethod*"), "structure", "ConstMethod");
    assert_contains(whatis(dump, address_of(fixed, "value") + number_of(size, "bytes") + 1),
                    "bytecode 1 of shop.Order.totalWith");
}
END_TEST

START_TEST(a_structure_opens_by_its_name) {
    const struct dump dump = usual_dump();
    const char *address = text_of(only_record(ask(dump.core, "!class shop.Order")), "address");
    json_t *members = ask(dump.core, "!instanceklass %s", address);
    json_t *name = require_record(members, "name", "_name");
    ck_assert_str_eq(text_of(name, "structure"), "Klass");
    ck_assert_str_eq(text_of(name, "value"), "shop/Order");
    ck_assert_str_eq(text_of(require_record(members, "name", "_constants"), "opener"),
                     "!ConstantPool");
}
END_TEST

START_TEST(coreinfo_tells_of_the_vm) {
    const struct configuration configuration = main_configurations[_i];
    const struct dump dump = statics_dump(configuration);
    json_t *records = ask(dump.core, "!coreinfo");
    ck_assert_str_eq(text_of(require_record(records, "name", "jdk"), "value"), configuration.jdk);
    assert_contains(dump_text(dump, "hs_err.log"),
                    text_of(require_record(records, "name", "build"), "value"));
    assert_contains(configuration.flags,
                    text_of(require_record(records, "name", "collector"), "value"));
    assert_contains(text_of(require_record(records, "name", "vm_arguments"), "value"),
                    configuration.flags);
    json_t *limit = require_record(records, "name", "MaxHeapSize");
    ck_assert_str_eq(text_of(limit, "value"), "67108864");
    ck_assert_str_eq(text_of(limit, "origin"), "command line");
    ck_assert_int_gt(json_array_size(ask(dump.core, "!coreinfo --flags")), 500);
}
END_TEST

static const char *const mistakes[][2] = {
    {"!statics shop.Setings", "did you mean shop.Settings?"},
    {"!statics Settings", "did you mean shop.Settings?"},
    {"!class 0x1234", "no class at 0x1234"},
    {"!print shop.Settings.ordres", "did you mean orders?"},
    {"!print shop.Setings.orders[0].total", "did you mean shop.Settings?"},
    {"!print shop.Settings.orders[3]", "no index 3 in an array of length 3"},
    {"!print shop.Settings.orders[-1]", "no array index"},
    {"!print shop.Settings.orders[2].total", "is null"},
    {"!print shop.Settings.orders[0][1]", "is not an array"},
    {"!object shop.Settings", "is a class, not an object"},
    {"!object shop.Settings.pi", "is a primitive"},
    {"!object 0x10", "0x10"},
    {"!object 0x1ffffffffffffffff", "is no object"},
    {"!structure NoSuchThing 0x10", "no structure NoSuchThing"},
    {"!JavaThread 0x10", "0x10"},
};

START_TEST(a_mistake_is_named) {
    const struct outcome outcome = INQUEST(usual_dump().core, "-c", mistakes[_i][0]);
    assert_status(outcome, 1);
    assert_contains(outcome.errors, mistakes[_i][1]);
}
END_TEST

SUITE(statics) {
    ADD_FOR_EACH(tests, statics_equal_what_was_planted, main_configurations);
    ADD_FOR_EACH(tests, coreinfo_tells_of_the_vm, main_configurations);
    tcase_add_loop_test(tests, floats_print_as_java_does, 0, 2);
    tcase_add_test(tests, a_static_lies_at_its_address);
    tcase_add_test(tests, odd_strings_stay_text);
    tcase_add_test(tests, paths_follow_fields_and_indexes);
    tcase_add_test(tests, a_class_goes_by_name_or_address);
    tcase_add_test(tests, an_object_shows_hidden_and_inherited_fields);
    tcase_add_test(tests, references_are_named);
    tcase_add_test(tests, words_are_described);
    tcase_add_test(tests, methods_and_bytecodes_are_described);
    tcase_add_test(tests, a_structure_opens_by_its_name);
    ADD_FOR_EACH(tests, a_mistake_is_named, mistakes);
}
