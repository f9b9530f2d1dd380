/* Methods and their bytecodes. A J9Method points at the bytecodes, which follow a J9ROMMethod. The
 * results belong to the vm. Main thread only. */
#ifndef DDR_J9CORE_METHODS_H
#define DDR_J9CORE_METHODS_H

#include "ddr/j9core/classes.h"
#include "ddr/model/code.h"
#include "ddr/model/opcodes.h"

struct j9_line {
    uint32_t start; /* a bytecode index */
    uint32_t line;
};

struct j9_method {
    struct java_method java; /* `address` is the J9Method */
    uint64_t rom_method;
    uint64_t rom_code;       /* where its bytecodes begin, or would */
    uint32_t modifiers;      /* all of the ROM method's */
    uint32_t argument_slots; /* with `this` */
    uint64_t code_address;   /* while it has a breakpoint, that of the VM's patched copy */
    const uint8_t *code;     /* `java.code_bytes` of them, with no breakpoints */
    const struct j9_line *lines;
    uint32_t line_count;
    const struct method_variable *variables;
    uint32_t variable_count;
    const struct method_handler *handlers;
    uint32_t handler_count;
};

/* Safe on any word: an error unless the J9Method of a loaded class lies at `address`. */
MUST_USE struct error *j9_method(struct j9 *j9, uint64_t address, const struct j9_method **method);

/* The same, with null for an error. */
const struct j9_method *j9_method_at(struct j9 *j9, uint64_t address);

/* The method whose bytecodes hold `address`, or null. Where classes share a ROM class, it is
 * the method of any of them. */
const struct j9_method *j9_method_with_code_at(struct j9 *j9, uint64_t address);

/* The same, but also for an address in the J9ROMMethod before the bytecodes. */
const struct j9_method *j9_method_around(struct j9 *j9, uint64_t address);

MUST_USE struct error *j9_class_methods(struct vm *vm, const struct java_class *type,
                                        struct address_list *methods);

/* -1 if the class has no line numbers. */
int32_t j9_method_line_at(const struct j9_method *method, int32_t bytecode_index);

/* Null if the class has no names for its locals, or none is in scope. */
const struct method_variable *j9_method_variable_at(const struct j9_method *method, uint32_t slot,
                                                    int32_t bytecode_index);

/* For methods.c: reads the lines and variables of the J9MethodDebugInfo at `address`. */
void j9_read_debug_info(const struct j9 *j9, struct reader *reader, uint64_t address,
                        struct arena *arena, struct j9_method *method);

/* The VM changes some opcodes and the order of operands' bytes when it loads a class, but moves no
 * instruction. Constants are those of the ROM constant pool. False if there is no sound instruction
 * at `index`, and then the reader has failed. */
bool j9_decode_instruction(const struct j9 *j9, struct reader *reader,
                           const struct j9_method *method, uint32_t index,
                           struct java_instruction *instruction);

/* The VM's pc for an invokeinterface points two bytes into it. */
int32_t j9_instruction_start(const struct j9_method *method, int32_t index);

uint64_t j9_constant_address(const struct j9 *j9, struct reader *reader,
                             const struct j9_class *type, uint64_t index);

/* The J9CPTYPE_ of an entry in the class's constant pool. */
uint64_t j9_constant_kind(const struct j9 *j9, struct reader *reader, const struct j9_class *type,
                          uint64_t index);

/* The J9ROMNameAndSignature of the field, method or call site that the instruction uses. */
uint64_t j9_instruction_member(const struct j9 *j9, struct reader *reader,
                               const struct j9_method *method,
                               const struct java_instruction *instruction);

/* Appends the operands, with constants spelled out. */
void j9_append_operands(const struct j9 *j9, struct reader *reader, const struct j9_method *method,
                        const struct java_instruction *instruction, struct text *text);

/* Appends an entry of the class's constant pool. */
void j9_append_constant(const struct j9 *j9, struct reader *reader, const struct j9_class *type,
                        uint64_t index, struct text *text);

#endif
