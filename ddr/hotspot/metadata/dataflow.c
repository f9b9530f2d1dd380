#include "ddr/hotspot/metadata/dataflow.h"

#include "ddr/hotspot/metadata/bytecodes.h"

struct decoding {
    struct analysed_method analysed; /* first */
    const struct hotspot_method *method;
    struct constant_pool *pool;
};

static const struct decoding *decoding_of(const struct analysed_method *method) {
    return (const struct decoding *)method;
}

static bool decode(const struct analysed_method *method, uint32_t index,
                   struct java_instruction *instruction) {
    return bytecode_decode(decoding_of(method)->method, decoding_of(method)->pool, index,
                           instruction);
}

static const char *signature_used(const struct analysed_method *method,
                                  const struct java_instruction *instruction) {
    return constant_pool_signature(decoding_of(method)->pool, (uint32_t)instruction->operand);
}

static char constant_type(const struct analysed_method *method,
                          const struct java_instruction *instruction) {
    return constant_pool_type(decoding_of(method)->pool, (uint32_t)instruction->operand);
}

static struct error *analyse(struct vm *vm, uint64_t address, uint32_t index, struct arena *arena,
                             struct slot_contents *contents) {
    const struct hotspot_method *method = NULL;
    TRY(hotspot_method(hotspot_of(vm), address, &method));
    struct constant_pool pool;
    constant_pool_open(hotspot_of(vm), method->constants, &pool);
    const struct decoding decoding = {
        {.address = address,
         .full_name = method->full_name,
         .signature = method->signature,
         .is_static = method_is_static(method),
         .code_size = method->code_size,
         .max_locals = method->max_locals,
         .max_stack = method->max_stack,
         .handlers = method->handlers,
         .handler_count = method->handler_count,
         .reader = &pool.reader,
         .decode = decode,
         .signature_used = signature_used,
         .constant_type = constant_type},
        method,
        &pool,
    };
    dataflow_analyse(&decoding.analysed, index, arena, contents);
    return constant_pool_close(&pool);
}

struct error *hotspot_slot_contents(struct hotspot *hotspot, uint64_t method, uint32_t index,
                                    const struct slot_contents **contents) {
    return dataflow_remembered(&hotspot->vm, analyse, method, index, contents);
}
