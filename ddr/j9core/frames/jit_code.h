/* What the JIT compiler records about its code: runtime/compiler/runtime/MethodMetaData.c and
 * runtime/util/jitlook.c read the same. Results belong to the vm. Main thread only. */
#ifndef DDR_J9CORE_FRAMES_JIT_CODE_H
#define DDR_J9CORE_FRAMES_JIT_CODE_H

#include "ddr/j9core/frames/layout.h"
#include "ddr/j9core/methods.h"

/* One compilation of a method. Places in its frame are offsets from the frame's bp, which points
 * at the return address. */
struct jit_body {
    const struct j9_method *method;
    uint64_t start;
    uint64_t frame_bytes; /* below the return address */
    uint64_t argument_slots;
    uint64_t saved_registers; /* a bit for each that it saves, one after the other */
    uint64_t save_area;
    /* Its maps have a bit for each of these parameters' slots, and then for each local's. */
    uint64_t parameters, parameter_count, locals;
    uint64_t map_bytes;
    uint64_t stack_objects;     /* the address of its map of stack-allocated objects, or 0 */
    uint64_t internal_pointers; /* likewise, of pointers into arrays */
    /* The classes of all that it has inlined, if they can be unloaded. */
    const struct java_class *const *inlined_classes;
    size_t inlined_class_count;
};

struct jit_scope {
    const struct j9_method *method;
    int32_t bytecode_index;
    const uint8_t *monitors; /* a map of the slots in which it keeps locked objects, or null */
};

/* One instruction of a body. */
struct jit_site {
    const struct jit_body *body;
    const struct jit_scope *scopes; /* innermost first; the last is the body's own method */
    size_t scope_count;
    uint64_t map;            /* the address of its GC map; 0 if it has none */
    uint32_t registers;      /* those that hold references */
    const uint8_t *slots;    /* likewise */
    const uint8_t *monitors; /* the slots whose objects are locked, or null */
};

/* Whether `address` lies in a code cache, which also has trampolines and thunks. */
bool j9_is_in_code_cache(const struct j9 *j9, uint64_t address);

/* `address` is any byte of the instruction. `*site` is null if that is in no compiled method. */
MUST_USE struct error *j9_jit_site(struct j9 *j9, uint64_t address, const struct jit_site **site);

/* The operation `locate` of ddr/model/code.h. */
bool j9_locate_code(struct vm *vm, uint64_t address, struct generated_code *code);

static inline bool map_has(const uint8_t *map, uint64_t bit) {
    return map != NULL && (map[bit / 8] >> bit % 8 & 1) != 0;
}

/* The last bit of a map describes no slot: it says whether a map of monitors follows. */
static inline uint64_t mapped_slots(const struct jit_body *body) {
    return body->map_bytes > 0 ? 8 * body->map_bytes - 1 : 0;
}

static inline uint64_t mapped_slot_address(const struct jit_body *body, uint64_t bp, uint64_t bit) {
    return bp + (bit < body->parameter_count
                     ? body->parameters + bit * SLOT_BYTES
                     : body->locals + (bit - body->parameter_count) * SLOT_BYTES);
}

#endif
