/* Decoding a method's bytecodes. The VM rewrites them in place when it links and runs them; an
 * instruction here is again the one that the class file had. */
#ifndef DDR_HOTSPOT_METADATA_BYTECODES_H
#define DDR_HOTSPOT_METADATA_BYTECODES_H

#include "ddr/hotspot/metadata/constant_pool.h"
#include "ddr/hotspot/metadata/methods.h"
#include "ddr/model/opcodes.h"

/* `pool` is the method's. False if there is no sound instruction at `index`, and then the pool's
 * reader has failed. */
bool bytecode_decode(const struct hotspot_method *method, struct constant_pool *pool,
                     uint32_t index, struct java_instruction *instruction);

/* Appends the operands, with constants spelled out. */
void instruction_append_operands(const struct java_instruction *instruction,
                                 struct constant_pool *pool, struct text *text);

#endif
