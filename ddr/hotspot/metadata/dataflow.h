/* Which slots of an interpreted frame hold references. The VM keeps no table of that: like its
 * collector, we work it out from the bytecodes. */
#ifndef DDR_HOTSPOT_METADATA_DATAFLOW_H
#define DDR_HOTSPOT_METADATA_DATAFLOW_H

#include "ddr/hotspot/hotspot.h"

enum slot_content {
    /* Never written, or written differently on different paths. The collector ignores it, so a
     * reference that was left there may point anywhere. */
    CONTENT_DEAD,
    CONTENT_PRIMITIVE, /* a long or a double takes two; a jsr's return address is one too */
    CONTENT_REFERENCE, /* it keeps its object alive, whether or not the method reads it again */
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

/* `method` is the address of a Method that is not native. Answers are cached and belong to the vm;
 * call from the main thread. ERROR_DAMAGED if the bytecodes make no sense, or never reach `index`:
 * scan the frame conservatively then. */
MUST_USE struct error *hotspot_slot_contents(struct hotspot *hotspot, uint64_t method,
                                             uint32_t index, const struct slot_contents **contents);

#endif
