#include "ddr/j9core/frames/slot_maps.h"

struct decoding {
    struct analysed_method analysed; /* first */
    const struct j9 *j9;
    const struct j9_method *method;
    struct arena *scratch;
};

static bool decode(const struct analysed_method *method, uint32_t index,
                   struct java_instruction *instruction) {
    const struct decoding *decoding = (const struct decoding *)method;
    return j9_decode_instruction(decoding->j9, method->reader, decoding->method, index,
                                 instruction);
}

static const char *signature_in(const struct decoding *decoding, uint64_t pair) {
    struct reader *reader = decoding->analysed.reader;
    return j9_read_utf8(reader,
                        j9_read(decoding->j9, reader, pair, "J9ROMNameAndSignature.signature"),
                        decoding->scratch);
}

static const char *signature_used(const struct analysed_method *method,
                                  const struct java_instruction *instruction) {
    const struct decoding *decoding = (const struct decoding *)method;
    return signature_in(decoding, j9_instruction_member(decoding->j9, method->reader,
                                                        decoding->method, instruction));
}

static char constant_type(const struct analysed_method *method,
                          const struct java_instruction *instruction) {
    static const char *const kinds[] = {"J9CPTYPE_INT", "J9CPTYPE_FLOAT", "J9CPTYPE_LONG",
                                        "J9CPTYPE_DOUBLE"};
    const struct decoding *decoding = (const struct decoding *)method;
    const struct j9 *j9 = decoding->j9;
    const uint64_t kind =
        j9_constant_kind(j9, method->reader, j9_class_of(decoding->method->java.holder),
                         (uint64_t)instruction->operand);
    for (size_t row = 0; row < COUNT_OF(kinds); row++) {
        if (kind == j9_constant(j9, method->reader, kinds[row])) {
            return "IFJD"[row];
        }
    }
    if (kind != j9_constant(j9, method->reader, "J9CPTYPE_CONSTANT_DYNAMIC")) {
        return 'L';
    }
    const uint64_t entry =
        j9_constant_address(j9, method->reader, j9_class_of(decoding->method->java.holder),
                            (uint64_t)instruction->operand);
    return stack_type_of(
        signature_in(decoding, j9_read(j9, method->reader, entry,
                                       "J9ROMConstantDynamicRef.nameAndSignature"))[0]);
}

static bool is_store(const struct java_instruction *instruction) {
    return instruction->number >= OPCODE_ISTORE && instruction->number <= OPCODE_ASTORE_3;
}

/* A search forward for reads of up to 64 locals at once, each a bit. */
struct read_search {
    const struct analysed_method *method;
    uint32_t first_slot;
    uint64_t *sought; /* by bytecode index: those that a path leads to unwritten */
    VECTOR(uint32_t) pending;
    uint64_t read;
    uint64_t work;
};

static void seek_at(struct read_search *search, int64_t index, uint64_t slots) {
    search->work++;
    if (index >= 0 && index < search->method->code_size && (slots & ~search->sought[index]) != 0) {
        search->sought[index] |= slots;
        VECTOR_PUSH(&search->pending, (uint32_t)index);
    }
}

static uint64_t bit_of(const struct read_search *search, int64_t slot) {
    const uint64_t distance = (uint64_t)slot - search->first_slot;
    return distance < 64 ? UINT64_C(1) << distance : 0;
}

static void seek_beyond(struct read_search *search, const struct java_instruction *instruction) {
    const struct analysed_method *method = search->method;
    const struct opcode *opcode = instruction->opcode;
    uint64_t slots = search->sought[instruction->index];
    for (uint32_t row = 0; row < method->handler_count; row++) {
        const struct method_handler *handler = &method->handlers[row];
        const bool guards =
            instruction->index >= handler->start && instruction->index < handler->end;
        seek_at(search, handler->handler, guards ? slots : 0);
    }
    if (opcode->form >= FORM_LOCAL && opcode->form <= FORM_INCREMENT) {
        const uint64_t used =
            bit_of(search, instruction->operand) |
            (takes_two_slots(opcode->type) ? bit_of(search, instruction->operand + 1) : 0);
        search->read |= is_store(instruction) ? 0 : slots & used;
        slots &= ~used;
    }
    if (opcode->form >= FORM_BRANCH) {
        seek_at(search, instruction->operand, slots);
    }
    for (uint32_t position = 0; position < instruction->case_count; position++) {
        seek_at(search, instruction_case(instruction, position).target, slots);
    }
    if (instruction_falls_through(instruction)) {
        seek_at(search, instruction->index + instruction->length, slots);
    }
}

static void drop_unread_references(const struct analysed_method *method, uint32_t index,
                                   uint8_t *locals) {
    struct read_search search = {.method = method,
                                 .sought = allocate(method->code_size + 1, sizeof(uint64_t))};
    for (; search.first_slot < method->max_locals && method->reader->error == NULL;
         search.first_slot += 64) {
        memset(search.sought, 0, method->code_size * sizeof(uint64_t));
        search.read = 0;
        search.work += method->code_size;
        seek_at(&search, index, UINT64_MAX);
        struct java_instruction instruction;
        while (search.pending.count > 0 && search.work <= LIMIT_DATAFLOW_WORK &&
               decode(method, search.pending.items[--search.pending.count], &instruction)) {
            seek_beyond(&search, &instruction);
        }
        if (search.work > LIMIT_DATAFLOW_WORK) {
            reader_fail(method->reader, error_create(ERROR_LIMIT, "%s is too intricate to analyse",
                                                     method->full_name));
        }
        for (uint32_t slot = search.first_slot;
             slot < smaller(method->max_locals, search.first_slot + 64); slot++) {
            if (locals[slot] == CONTENT_REFERENCE && (search.read & bit_of(&search, slot)) == 0) {
                locals[slot] = CONTENT_DEAD;
            }
        }
    }
    VECTOR_FREE(&search.pending);
    free(search.sought);
}

static bool keeps_unread_locals(const struct j9 *j9, struct reader *reader) {
    const uint64_t flags =
        j9_read_optional(j9, reader, j9->java_vm, "J9JavaVM.extendedRuntimeFlags3");
    const struct blob_constant *asked =
        blob_constant(&j9->blob, "J9_EXTENDED_RUNTIME3_USE_DEBUG_LOCAL_MAP");
    return (asked != NULL && (flags & asked->value) != 0) ||
           j9_flagged(j9, reader,
                      j9_read(j9, reader, j9->java_vm, "J9JavaVM.requiredDebugAttributes"),
                      "J9VM_DEBUG_ATTRIBUTE_CAN_ACCESS_LOCALS");
}

static struct error *analyse(struct vm *vm, uint64_t address, uint32_t index, struct arena *arena,
                             struct slot_contents *contents) {
    struct j9 *j9 = j9_of(vm);
    const struct j9_method *method = NULL;
    TRY(j9_method(j9, address, &method));
    struct reader reader = j9_reader(j9);
    struct arena scratch = {0};
    const struct java_method *java = &method->java;
    const struct decoding decoding = {
        {address, java->full_name, java->signature, (java->access & JAVA_ACCESS_STATIC) != 0,
         java->code_bytes, java->max_locals, java->max_stack, method->handlers,
         method->handler_count, &reader, decode, signature_used, constant_type},
        j9,
        method,
        &scratch};
    dataflow_analyse(&decoding.analysed, index, arena, contents);
    if (reader.error == NULL && !keeps_unread_locals(j9, &reader)) {
        uint8_t *locals = arena_copy(arena, contents->locals, contents->local_count);
        drop_unread_references(&decoding.analysed, index, locals);
        if (java->name[0] == '<' && !decoding.analysed.is_static && contents->local_count > 0) {
            locals[0] = contents->locals[0]; /* a constructor always keeps its object */
        }
        contents->locals = locals;
    }
    arena_free(&scratch);
    return reader.error;
}

struct error *j9_slot_contents(struct j9 *j9, const struct j9_method *method,
                               int32_t bytecode_index, const struct slot_contents **contents) {
    return dataflow_remembered(&j9->vm, analyse, method->java.address,
                               (uint32_t)j9_instruction_start(method, bytecode_index), contents);
}

uint32_t j9_call_argument_slots(struct j9 *j9, const struct j9_method *method,
                                int32_t bytecode_index) {
    const struct slot_contents *contents = NULL;
    if (!succeeded(j9_slot_contents(j9, method, bytecode_index, &contents)) || !contents->is_call) {
        return 0;
    }
    return contents->argument_count + 1;
}

bool j9_method_assigns(const struct j9 *j9, const struct j9_method *method, uint32_t slot) {
    struct reader reader = j9_reader(j9);
    struct java_instruction instruction;
    bool assigns = false;
    for (uint32_t index = 0; !assigns && index < method->java.code_bytes &&
                             j9_decode_instruction(j9, &reader, method, index, &instruction);
         index += instruction.length) {
        assigns = is_store(&instruction) && instruction.operand == slot;
    }
    return !succeeded(reader.error) || assigns;
}
