#include "ddr/hotspot/metadata/bytecodes.h"

#include <string.h>

#include "core/dump/list_guard.h"

/* The VM's own opcodes, which are the same from JDK 8u91 on. */
enum {
    BREAKPOINT = 202,
    FAST_LDC = 230,
    FAST_LDC_W = 231,
};

/* What each run of them stands for. One that fuses two instructions leaves the second in place. */
static const struct {
    uint8_t last;
    uint8_t original;
} rewritten_opcodes[] = {
    {210, OPCODE_GETFIELD},      {219, OPCODE_PUTFIELD},      {223, OPCODE_ALOAD_0},
    {226, OPCODE_ILOAD},         {227, OPCODE_INVOKEVIRTUAL}, {229, OPCODE_LOOKUPSWITCH},
    {FAST_LDC, OPCODE_LDC},      {FAST_LDC_W, OPCODE_LDC_W},  {232, OPCODE_RETURN},
    {233, OPCODE_INVOKEVIRTUAL}, {234, OPCODE_GETFIELD},      {235, OPCODE_PUTFIELD},
    {236, OPCODE_ALOAD_0},       {237, OPCODE_ILOAD},
};

static uint32_t original_opcode(uint32_t stored) {
    for (size_t row = 0; stored > BREAKPOINT && row < COUNT_OF(rewritten_opcodes); row++) {
        if (stored <= rewritten_opcodes[row].last) {
            return rewritten_opcodes[row].original;
        }
    }
    return stored;
}

/* A debugger's breakpoint replaces an opcode, which the class keeps in a list. */
static uint32_t opcode_under_breakpoint(const struct hotspot_method *method,
                                        struct constant_pool *pool, uint32_t index) {
    const struct layout *layout = &pool->hotspot->layout;
    struct reader *reader = &pool->reader;
    struct list_guard guard = {0};
    for (uint64_t point =
             reader_named(reader, layout, method->holder->address, "InstanceKlass::_breakpoints");
         list_continues(&guard, reader, point);
         point = reader_named(reader, layout, point, "BreakpointInfo::_next")) {
        const uint64_t name = reader_named(reader, layout, point, "BreakpointInfo::_name_index");
        const uint64_t type =
            reader_named(reader, layout, point, "BreakpointInfo::_signature_index");
        if (reader_named(reader, layout, point, "BreakpointInfo::_bci") == index &&
            strcmp(constant_pool_text(pool, (uint32_t)name), method->name) == 0 &&
            strcmp(constant_pool_text(pool, (uint32_t)type), method->signature) == 0) {
            return (uint32_t)reader_named(reader, layout, point, "BreakpointInfo::_orig_bytecode");
        }
    }
    return BREAKPOINT;
}

static int64_t take_signed(struct cursor *code, size_t width) {
    return sign_extend(cursor_big(code, width), width);
}

/* Rewriting turns an index in the pool into one in its cache, in the processor's byte order. */
static uint32_t take_member(struct cursor *code, struct constant_pool *pool,
                            enum cache_table table) {
    return pool->cache == 0 ? (uint32_t)cursor_big(code, 2)
                            : constant_pool_index(pool, table, (uint32_t)cursor_little(code, 2));
}

static uint32_t take_call_site(struct cursor *code, struct constant_pool *pool) {
    if (pool->cache == 0) {
        return (uint32_t)(cursor_big(code, 4) >> 16);
    }
    /* Older VMs store its complement. */
    const uint32_t stored = (uint32_t)cursor_little(code, 4);
    return constant_pool_index(pool, CACHE_CALL_SITES, stored > INT32_MAX ? ~stored : stored);
}

static void take_switch(struct cursor *code, struct java_instruction *instruction) {
    cursor_take(code, align_up(code->position, 4) - code->position);
    instruction->operand = instruction->index + take_signed(code, 4);
    const bool is_table = instruction->opcode->form == FORM_TABLE;
    instruction->second = is_table ? (int32_t)take_signed(code, 4) : 1;
    const uint64_t count = (uint64_t)(take_signed(code, 4) - instruction->second + 1);
    instruction->cases = cursor_take(code, smaller(count, UINT32_MAX) * (is_table ? 4 : 8));
    instruction->case_count = instruction->cases != NULL ? (uint32_t)count : 0;
}

static int64_t take_pool_index(struct cursor *code, struct constant_pool *pool,
                               enum operand_form form) {
    switch (form) {
    case FORM_SMALL_CONSTANT:
        return (int64_t)cursor_big(code, 1);
    case FORM_FIELD:
        return take_member(code, pool, CACHE_FIELDS);
    case FORM_METHOD:
    case FORM_INTERFACE_METHOD:
        return take_member(code, pool, CACHE_METHODS);
    case FORM_CALL_SITE:
        return take_call_site(code, pool);
    default:
        return (int64_t)cursor_big(code, 2);
    }
}

/* `width` is that of a slot's number: 2 after `wide`. */
static void take_operands(struct cursor *code, struct constant_pool *pool, size_t width,
                          struct java_instruction *instruction) {
    const enum operand_form form = instruction->opcode->form;
    const uint32_t number = instruction->number;
    if (form == FORM_BYTE || form == FORM_SHORT || form == FORM_ARRAY_TYPE) {
        instruction->operand = take_signed(code, form == FORM_SHORT ? 2 : 1);
    } else if (form == FORM_LOCAL || form == FORM_INCREMENT) {
        instruction->operand = (int64_t)cursor_big(code, width);
        instruction->second = form == FORM_INCREMENT ? (int32_t)take_signed(code, width) : 0;
    } else if (form == FORM_IMPLIED_LOCAL) {
        instruction->operand =
            (number - (number >= OPCODE_ISTORE_0 ? OPCODE_ISTORE_0 : OPCODE_ILOAD_0)) % 4;
    } else if (form == FORM_BRANCH || form == FORM_FAR_BRANCH) {
        instruction->operand = instruction->index + take_signed(code, form == FORM_BRANCH ? 2 : 4);
    } else if (form == FORM_TABLE || form == FORM_LOOKUP) {
        take_switch(code, instruction);
    } else if (form != FORM_NONE) {
        instruction->operand = take_pool_index(code, pool, form);
        instruction->second = form == FORM_DIMENSIONS ? (int32_t)cursor_big(code, 1) : 0;
        cursor_take(code, form == FORM_INTERFACE_METHOD ? 2 : 0);
    }
}

bool bytecode_decode(const struct hotspot_method *method, struct constant_pool *pool,
                     uint32_t index, struct java_instruction *instruction) {
    struct cursor code = {.bytes = method->code, .size = method->code_size};
    cursor_take(&code, index);
    uint32_t stored = (uint32_t)cursor_big(&code, 1);
    if (stored == BREAKPOINT) {
        stored = opcode_under_breakpoint(method, pool, index);
    }
    const bool wide = stored == OPCODE_WIDE;
    *instruction = (struct java_instruction){.index = index};
    instruction->number = original_opcode(wide ? (uint32_t)cursor_big(&code, 1) : stored);
    if (instruction->number < OPCODE_COUNT) {
        instruction->opcode = &java_opcodes[instruction->number];
        if (stored == FAST_LDC || stored == FAST_LDC_W) {
            const uint32_t operand = (uint32_t)cursor_little(&code, stored == FAST_LDC ? 1 : 2);
            instruction->operand = constant_pool_index(pool, CACHE_OBJECTS, operand);
        } else {
            take_operands(&code, pool, wide ? 2 : 1, instruction);
        }
    }
    instruction->length = (uint32_t)code.position - index;
    if (instruction->opcode == NULL || code.overrun) {
        reader_fail(&pool->reader,
                    error_at(ERROR_DAMAGED, method->code_address + index,
                             "%s has no instruction at index %" PRIu32, method->full_name, index));
        return false;
    }
    return pool->reader.error == NULL;
}

void instruction_append_operands(const struct java_instruction *instruction,
                                 struct constant_pool *pool, struct text *text) {
    if (instruction_names_constant(instruction)) {
        constant_pool_describe(pool, (uint32_t)instruction->operand, text);
    }
    instruction_append_numbers(instruction, text);
}
