#include "ddr/analysis/memory/code_places.h"

#include "core/base/limits.h"
#include "core/native/modules.h"
#include "ddr/model/code.h"

struct code_place code_place_at(struct target *target, uint64_t address) {
    struct native_location native;
    struct generated_code generated;
    if (target->process != NULL && native_locate(target->process, address, &native)) {
        return (struct code_place){.symbol = native.symbol,
                                   .start = native.symbol != NULL ? address - native.offset : 0,
                                   .module = native.module->name,
                                   .file = native.file != NULL ? basename(native.file) : NULL,
                                   .line = native.line};
    }
    if (!vm_locate_code(target->vm, address, &generated)) {
        return (struct code_place){0};
    }
    struct code_place place = {.symbol = generated.name, .start = generated.start};
    if (generated.method != NULL) {
        place.method = generated.method;
        place.line = generated.line > 0 ? (uint32_t)generated.line : 0;
        place.approximate = !generated.exact;
    }
    return place;
}

/* Appends each instruction's address. False unless the last one ends exactly at `end`. */
static bool decode_between(struct disassembler *disassembler, const struct memory *memory,
                           uint64_t start, uint64_t end, struct address_list *addresses) {
    struct instruction instruction;
    addresses->count = 0;
    while (start < end && disassemble_at(disassembler, memory, start, &instruction)) {
        VECTOR_PUSH(addresses, start);
        start += instruction.size;
    }
    return start == end;
}

uint64_t code_start_before(struct target *target, const struct memory *memory,
                           struct disassembler *disassembler, uint64_t address, size_t count,
                           bool *guessed) {
    struct address_list addresses = {0};
    const uint64_t function = code_place_at(target, address).start;
    *guessed = function == 0 || address - function > LIMIT_FUNCTION_BYTES ||
               !decode_between(disassembler, memory, function, address, &addresses);
    /* Decoding from a wrong place falls into step within a few instructions, so begin far back. */
    uint64_t distance = *guessed ? smaller(count * INSTRUCTION_MOST_BYTES, address) : 0;
    while (*guessed &&
           !decode_between(disassembler, memory, address - distance, address, &addresses)) {
        distance--;
    }
    const uint64_t start = addresses.count > 0
                               ? addresses.items[addresses.count - smaller(count, addresses.count)]
                               : address;
    VECTOR_FREE(&addresses);
    *guessed = *guessed && start != address && disassembler_lengths_vary(disassembler);
    return start;
}
