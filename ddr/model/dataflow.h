/* Which slots of an interpreted frame hold references. No VM keeps a table of that: like their
 * collectors, we work it out from the bytecodes. */
#ifndef DDR_MODEL_DATAFLOW_H
#define DDR_MODEL_DATAFLOW_H

#include "core/dump/memory.h"
#include "ddr/model/opcodes.h"
#include "ddr/model/vm.h"

enum slot_content {
    /* Never written, or written differently on different paths. The collector ignores it, so a
     * reference that was left there may point anywhere. */
    CONTENT_DEAD,
    CONTENT_PRIMITIVE, /* a long or a double takes two; a jsr's return address is one too */
    CONTENT_REFERENCE, /* it keeps its object alive */
};

/* A frame just before the instruction at some bytecode index runs. */
struct slot_contents {
    const uint8_t *locals; /* an enum slot_content for each */
    /* For each, one of IFJDL; 0 if it is dead, a return address, or the second of two slots. */
    const char *local_types;
    uint32_t local_count;
    const uint8_t *operands; /* likewise, the first one pushed first */
    uint32_t operand_count;
    /* If the instruction is a call: how many of the last operands are its arguments, the receiver
     * included. Once the callee runs they are its to describe. Otherwise 0. */
    uint32_t argument_count;
    bool is_call;
    bool has_receiver;
    const char *callee_signature; /* as the call spells it, with no appendix; or null */
};

/* A method as its source decodes it. The source's own structure begins with this one. */
struct analysed_method {
    uint64_t address;
    const char *full_name;
    const char *signature;
    bool is_static;
    uint32_t code_size;
    uint32_t max_locals;
    uint32_t max_stack;
    const struct method_handler *handlers;
    uint32_t handler_count;
    struct reader *reader; /* which keeps the first failure, of these functions too */
    bool (*decode)(const struct analysed_method *method, uint32_t index,
                   struct java_instruction *instruction);
    /* Of the field, method or call site that the instruction names. */
    const char *(*signature_used)(const struct analysed_method *method,
                                  const struct java_instruction *instruction);
    /* What an `ldc` pushes: one of IFJDL. */
    char (*constant_type)(const struct analysed_method *method,
                          const struct java_instruction *instruction);
};

/* A reference counts whether or not the method reads it again. The reader fails if the bytecodes
 * make no sense, or never reach `index`. */
void dataflow_analyse(const struct analysed_method *method, uint32_t index, struct arena *arena,
                      struct slot_contents *contents);

typedef struct error *slot_analyser(struct vm *vm, uint64_t method, uint32_t index,
                                    struct arena *arena, struct slot_contents *contents);

/* Calls `analyse` once for each place, and keeps the answer with the vm. Main thread only. */
MUST_USE struct error *dataflow_remembered(struct vm *vm, slot_analyser *analyse, uint64_t method,
                                           uint32_t index, const struct slot_contents **contents);

#endif
