/* HotSpot's methods, bytecodes and code cache, as ddr/model/code.h presents them. */
#include "ddr/hotspot/frames/code.h"
#include "ddr/hotspot/metadata/bytecodes.h"
#include "ddr/hotspot/operations.h"

static struct error *method_at(struct vm *vm, uint64_t address, struct java_method *method) {
    const struct hotspot_method *own = NULL;
    TRY(hotspot_method(hotspot_of(vm), address, &own));
    *method = (struct java_method){
        .address = own->address,
        .holder = own->holder,
        .name = own->name,
        .full_name = own->full_name,
        .signature = own->signature,
        .source_file = own->source_file,
        .first_line = method_line_at(own, 0),
        .access = own->access,
        .code_bytes = own->code_size,
        .max_locals = own->max_locals,
        .max_stack = own->max_stack,
        .is_redefined = own->is_old,
    };
    return NULL;
}

static struct error *class_methods(struct vm *vm, const struct java_class *type,
                                   struct address_list *methods) {
    return hotspot_class_methods(hotspot_of(vm), type, methods);
}

static struct compiled_method compiled(struct vm *vm, const struct java_method *method) {
    struct hotspot *hotspot = hotspot_of(vm);
    const struct hotspot_method *own = hotspot_method_at(hotspot, method->address);
    const struct code_blob *blob = own != NULL ? hotspot_blob_at(hotspot, own->compiled) : NULL;
    return blob != NULL ? (struct compiled_method){blob->verified_entry,
                                                   blob->kind == BLOB_COMPILED, blob->tier}
                        : (struct compiled_method){0};
}

static const char *variable_of(const struct hotspot_method *method,
                               const struct java_instruction *instruction) {
    const enum operand_form form = instruction->opcode->form;
    if (form < FORM_LOCAL || form > FORM_INCREMENT) {
        return NULL;
    }
    /* A variable's scope begins only after its first store. */
    const uint32_t after = instruction->opcode->pops > 0 ? instruction->length : 0;
    const uint32_t slot = (uint32_t)instruction->operand;
    const struct method_variable *variable =
        method_variable_at(method, slot, (int32_t)(instruction->index + after));
    variable =
        variable != NULL ? variable : method_variable_at(method, slot, (int32_t)instruction->index);
    return variable != NULL ? variable->name : NULL;
}

static void append_catches(const struct hotspot_method *method, struct constant_pool *pool,
                           uint32_t index, struct text *text) {
    for (uint32_t row = 0; row < method->handler_count; row++) {
        const struct method_handler *handler = &method->handlers[row];
        if (handler->handler != index) {
            continue;
        }
        text_append(text, text->length > 0 ? ", " : "");
        if (handler->catch_type != 0) {
            constant_pool_describe(pool, handler->catch_type, text);
        } else {
            text_append(text, "anything");
        }
        text_format(text, " from %" PRIu32 " to before %" PRIu32, handler->start, handler->end);
    }
}

static struct error *visit_bytecode(const struct hotspot_method *method, struct constant_pool *pool,
                                    const struct java_instruction *instruction,
                                    bytecode_visitor *visit, void *context) {
    struct bytecode bytecode = {
        .index = instruction->index,
        .address = method->code_address + instruction->index,
        .line = method_line_at(method, (int32_t)instruction->index),
        .opcode = instruction->opcode->name,
        .variable = variable_of(method, instruction),
    };
    instruction_append_operands(instruction, pool, &bytecode.operands);
    append_catches(method, pool, instruction->index, &bytecode.catches);
    struct error *error = pool->reader.error == NULL ? visit(context, &bytecode) : NULL;
    text_free(&bytecode.operands);
    text_free(&bytecode.catches);
    return error;
}

static struct error *each_bytecode(struct vm *vm, const struct java_method *method,
                                   bytecode_visitor *visit, void *context, struct notes *notes) {
    const struct hotspot_method *own = NULL;
    TRY(hotspot_method(hotspot_of(vm), method->address, &own));
    struct constant_pool pool;
    constant_pool_open(hotspot_of(vm), own->constants, &pool);
    struct error *error = NULL;
    struct java_instruction instruction;
    for (uint32_t index = 0; index < own->code_size && error == NULL &&
                             bytecode_decode(own, &pool, index, &instruction);
         index += instruction.length) {
        error = visit_bytecode(own, &pool, &instruction, visit, context);
    }
    struct error *damage = constant_pool_close(&pool);
    if (error != NULL) {
        error_free(damage);
        return error;
    }
    return notes_absorb(notes, damage, "the bytecodes of %s stop early", method->full_name);
}

static bool locate(struct vm *vm, uint64_t address, struct generated_code *code) {
    struct code_location location;
    if (!hotspot_locate_code(hotspot_of(vm), address, &location)) {
        return false;
    }
    *code = (struct generated_code){.name = location.name, .start = location.start, .line = -1};
    if (location.method != NULL) {
        code->method = location.method->full_name;
        code->line = location.line;
        code->exact = location.exact;
    }
    return true;
}

const struct code_operations hotspot_code_operations = {
    .method_at = method_at,
    .class_methods = class_methods,
    .compiled = compiled,
    .each_bytecode = each_bytecode,
    .locate = locate,
};
