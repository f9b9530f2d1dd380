/* Rewritten bytecodes against javap, and the dataflow against what javac and the verifier know. */
#include <stdlib.h>
#include <string.h>

#include "ddr/hotspot/metadata/bytecodes.h"
#include "ddr/hotspot/metadata/dataflow.h"
#include "ddr/model/code.h"
#include "ddr/target.h"
#include "tests/support/dumps.h"

/* Each has another kind of constant pool cache. */
static const char *const cache_kinds[] = {"8", "21", "25"};

static struct dump dump_of(const char *release) {
    return make_dump("roots", release, "-XX:+UseG1GC");
}

/* Whether javap lists an instruction with the same index, opcode, and signature or target. */
static bool listing_has(const char *listing, json_t *instruction) {
    const char *start =
        format(" %lld: %s", number_of(instruction, "index"), text_of(instruction, "opcode"));
    const char *operands = text_of(instruction, "operands");
    const char *signature = strchr(operands, ':');
    const char *opcode = text_of(instruction, "opcode");
    const bool is_member = strncmp(opcode, "invoke", 6) == 0 || strncmp(opcode, "get", 3) == 0 ||
                           strncmp(opcode, "put", 3) == 0;
    const bool is_branch = strncmp(opcode, "if", 2) == 0 || strcmp(opcode, "goto") == 0;
    const char *ending = format("%s\n", is_member ? signature : is_branch ? operands : "");
    for (const char *line = strstr(listing, start); line != NULL; line = strstr(line + 1, start)) {
        const size_t length = strcspn(line, "\n") + 1;
        if (length >= strlen(ending) &&
            strncmp(line + length - strlen(ending), ending, strlen(ending)) == 0) {
            return true;
        }
    }
    return false;
}

START_TEST(instructions_are_those_of_the_class_file) {
    static const char class_name[] = "java.util.HashMap";
    const struct outcome javap =
        run_shell("\"$(fixtures/jdk.sh %s)/bin/javap\" -J-XX:TieredStopAtLevel=1 -p -c %s",
                  cache_kinds[_i], class_name);
    assert_status(javap, 0);
    json_t *instructions = ask(dump_of(cache_kinds[_i]).core, "!bytecodes %s.*", class_name);
    size_t index = 0;
    json_t *instruction = NULL;
    json_array_foreach(instructions, index, instruction) {
        ck_assert_msg(listing_has(javap.output, instruction), "javap has no %lld: %s %s in %s",
                      number_of(instruction, "index"), text_of(instruction, "opcode"),
                      text_of(instruction, "operands"), text_of(instruction, "method"));
    }
    size_t listed = 0;
    for (const char *line = javap.output; (line = strchr(line, '\n')) != NULL;) {
        line += 1 + strspn(line + 1, " ");
        const char *after = line + strspn(line, "0123456789");
        listed += after > line && after[0] == ':' && after[2] >= 'a' ? 1 : 0;
    }
    ck_assert_uint_gt(listed, 2000);
    ck_assert_uint_eq(json_array_size(instructions), listed);
}
END_TEST

START_TEST(constants_variables_and_methods_are_named) {
    const char *core = dump_of(broad_jdk(_i)).core;
    json_t *code = ask(core, "!bytecodes Main.main");
    require_record(code, "operands", "\"roots\"");
    require_record(code, "operands", "Fixture.crash:()V");
    ck_assert_str_eq(text_of(require_record(code, "opcode", "aload_0"), "variable"), "arguments");
    code = ask(core, "!bytecodes Main.plantInThreads");
    require_record(code, "operands", "Main$InLocal");
    assert_contains(text_of(require_record(code, "opcode", "invokedynamic"), "operands"),
                    "run:()Ljava/lang/Runnable;");

    json_t *found = only_record(ask(core, "!methodforname java/lang/String.indexOf(II)"));
    ck_assert_str_eq(text_of(found, "signature"), "(II)I");
    json_t *method = only_record(ask(core, "!j9method %s", text_of(found, "address")));
    ck_assert_str_eq(text_of(method, "method"), "java.lang.String.indexOf");
    ck_assert_str_eq(text_of(method, "modifiers"), "public");
    ck_assert_uint_eq(json_array_size(ask(core, "!methodforname holdInCompiled*")), 2);
    assert_status(INQUEST(core, "-c", "!bytecodes Main.absent"), 1);
    assert_status(INQUEST(core, "-c", "!method 0x10"), 1);
}
END_TEST

struct survey {
    struct hotspot *hotspot;
    size_t loads;
};

/* The verifier has proved that a load finds the type that it names. */
static void check_load(struct survey *survey, const struct hotspot_method *method,
                       const struct java_instruction *load) {
    const struct slot_contents *contents = NULL;
    struct error *error =
        hotspot_slot_contents(survey->hotspot, method->address, load->index, &contents);
    if (error != NULL || contents->local_types[load->operand] != load->opcode->type ||
        (contents->locals[load->operand] == CONTENT_REFERENCE) != (load->opcode->type == 'L') ||
        contents->operand_count >= method->max_stack) {
        ck_abort_msg("%s at %u: %s", method->full_name, load->index,
                     error != NULL ? error->message : "the wrong type");
    }
    survey->loads++;
}

/* The last load before any handler is the one that most of the flow leads to. */
static struct error *check_method(void *context, const struct java_method *named) {
    struct survey *survey = context;
    const struct hotspot_method *method = hotspot_method_at(survey->hotspot, named->address);
    uint32_t end = method->code_size;
    for (uint32_t row = 0; row < method->handler_count; row++) {
        end = (uint32_t)smaller(end, method->handlers[row].handler);
    }
    struct constant_pool pool;
    constant_pool_open(survey->hotspot, method->constants, &pool);
    struct java_instruction last = {0};
    struct java_instruction next;
    for (uint32_t index = 0; index < end && bytecode_decode(method, &pool, index, &next);
         index += next.length) {
        last = next.number >= OPCODE_ILOAD && next.number < OPCODE_IALOAD ? next : last;
    }
    if (last.opcode != NULL) {
        check_load(survey, method, &last);
    }
    return constant_pool_close(&pool);
}

START_TEST(the_dataflow_agrees_with_the_verifier_on_every_loaded_method) {
    struct target *target = NULL;
    struct vm *vm = NULL;
    struct notes notes = {0};
    assert_ok(target_open(dump_of(broad_jdk(_i)).core, &(struct target_options){0}, &target));
    assert_ok(target_vm(target, &vm));
    struct survey survey = {.hotspot = hotspot_of(vm)};
    assert_ok(vm_each_method_named(vm, "*", check_method, &survey, &notes));
    ck_assert_uint_gt(survey.loads, 4000);
    ck_assert(!notes.partial);
    notes_free(&notes);
    target_close(target);
}
END_TEST

START_TEST(a_reference_is_followed_through_subroutines) {
    const struct dump dump = make_dump("subroutines", "system", "");
    ck_assert_str_eq(planted(dump, "kept"), "true");
    json_t *code = ask(dump.core, "!bytecodes Old.accept");
    ck_assert_str_eq(text_of(require_record(code, "opcode", "astore"), "operands"), "300");
    ck_assert_str_eq(text_of(require_record(code, "opcode", "jsr"), "operands"), "25");
    json_t *root = only_record(ask(dump.core, "!roots frame | !where class == Main$Held"));
    ck_assert_str_eq(text_of(root, "detail"), "slot 300 in Old.accept");
    ck_assert(!boolean_of(root, "conservative"));
}
END_TEST

SUITE(bytecodes) {
    tcase_add_test(tests, a_reference_is_followed_through_subroutines);
    ADD_FOR_EACH(tests, instructions_are_those_of_the_class_file, cache_kinds);
    ADD_FOR_EACH_JDK(tests, constants_variables_and_methods_are_named);
    ADD_FOR_EACH_JDK(tests, the_dataflow_agrees_with_the_verifier_on_every_loaded_method);
}
