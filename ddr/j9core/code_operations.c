/* OpenJ9's methods and bytecodes, as ddr/model/code.h presents them. */
#include "ddr/j9core/frames/jit_code.h"
#include "ddr/j9core/operations.h"

static struct error *method_at(struct vm *vm, uint64_t address, struct java_method *method) {
    const struct j9_method *own = NULL;
    TRY(j9_method(j9_of(vm), address, &own));
    *method = own->java;
    return NULL;
}

/* `extra` is the compiled code's address, or else a tagged count of calls. */
static struct compiled_method compiled(struct vm *vm, const struct java_method *method) {
    const struct j9 *j9 = j9_of(vm);
    struct reader reader = j9_reader(j9);
    const uint64_t extra = j9_read(j9, &reader, method->address, "J9Method.extra");
    const bool is_interpreted = j9_flagged(j9, &reader, extra, "J9_STARTPC_NOT_TRANSLATED");
    return (struct compiled_method){.entry =
                                        succeeded(reader.error) && !is_interpreted ? extra : 0};
}

static const char *variable_of(const struct j9_method *method,
                               const struct java_instruction *instruction) {
    const enum operand_form form = instruction->opcode->form;
    if (form < FORM_LOCAL || form > FORM_INCREMENT) {
        return NULL;
    }
    /* A variable's scope begins only after its first store. */
    const uint32_t after = instruction->opcode->pops > 0 ? instruction->length : 0;
    const uint32_t slot = (uint32_t)instruction->operand;
    const struct method_variable *variable =
        j9_method_variable_at(method, slot, (int32_t)(instruction->index + after));
    if (variable == NULL) {
        variable = j9_method_variable_at(method, slot, (int32_t)instruction->index);
    }
    return variable != NULL ? variable->name : NULL;
}

static void append_catches(const struct j9 *j9, struct reader *reader,
                           const struct j9_method *method, uint32_t index, struct text *text) {
    for (uint32_t row = 0; row < method->handler_count; row++) {
        const struct method_handler *handler = &method->handlers[row];
        if (handler->handler != index) {
            continue;
        }
        text_append(text, text->length > 0 ? ", " : "");
        if (handler->catch_type != 0) {
            j9_append_constant(j9, reader, j9_class_of(method->java.holder), handler->catch_type,
                               text);
        } else {
            text_append(text, "anything");
        }
        text_format(text, " from %" PRIu32 " to before %" PRIu32, handler->start, handler->end);
    }
}

static struct error *each_bytecode(struct vm *vm, const struct java_method *method,
                                   bytecode_visitor *visit, void *context, struct notes *notes) {
    struct j9 *j9 = j9_of(vm);
    const struct j9_method *own = NULL;
    TRY(j9_method(j9, method->address, &own));
    struct reader reader = j9_reader(j9);
    struct java_instruction instruction;
    for (uint32_t index = 0; index < own->java.code_bytes &&
                             j9_decode_instruction(j9, &reader, own, index, &instruction);
         index += instruction.length) {
        struct bytecode bytecode = {
            .index = index,
            .address = own->code_address + index,
            .line = j9_method_line_at(own, (int32_t)index),
            .opcode = instruction.opcode->name,
            .variable = variable_of(own, &instruction),
        };
        j9_append_operands(j9, &reader, own, &instruction, &bytecode.operands);
        append_catches(j9, &reader, own, index, &bytecode.catches);
        struct error *error = reader.error == NULL ? visit(context, &bytecode) : NULL;
        text_free(&bytecode.operands);
        text_free(&bytecode.catches);
        TRY(error);
    }
    return notes_absorb(notes, reader.error, "the bytecodes of %s stop early", method->full_name);
}

const struct code_operations j9_code_operations = {
    .method_at = method_at,
    .class_methods = j9_class_methods,
    .compiled = compiled,
    .each_bytecode = each_bytecode,
    .locate = j9_locate_code,
};
