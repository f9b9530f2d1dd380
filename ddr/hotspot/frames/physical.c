#include "ddr/hotspot/frames/physical.h"
#include "ddr/hotspot/gc/z_references.h"

enum {
    RAX = 0,
    RDX = 1,
    RCX = 2,
    RBX = 3,
    RSI = 4,
    RDI = 5,
    RBP = 6,
    RSP = 7,
};

static const uint8_t x86_registers[] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI,
                                        8,   9,   10,  11,  12,  13,  14,  15};
static const uint8_t x86_saves[] = {RBX, 12, 13, 14, 15};

#define X86_CONVENTION                                                                             \
    .call_pushes_return = true, .fp_half = 10, .argument_registers = 6,                            \
    .registers = x86_registers, .register_count = COUNT_OF(x86_registers), .method_register = RBX, \
    .bytecode_register = 13, .return_registers = {RAX, 13}, .sender_sp_registers = {13, RBX},      \
    .call_wrapper_slot = -6, .call_stub_saves = x86_saves,                                         \
    .call_stub_save_count = COUNT_OF(x86_saves)

static const uint8_t arm_registers[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                        11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                        22, 23, 24, 25, 26, 27, 28, 29, 30};
static const uint8_t arm_saves[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28};

#define ARM_CONVENTION                                                                             \
    .link_register = 30, .fp_half = 58, .argument_registers = 8, .registers = arm_registers,       \
    .register_count = COUNT_OF(arm_registers), .method_register = 12, .bytecode_register = 22,     \
    .return_registers = {30, 30}, .sender_sp_registers = {13, 19}, .call_wrapper_slot = -8,        \
    .call_stub_saves = arm_saves, .call_stub_save_count = COUNT_OF(arm_saves)

const struct convention *hotspot_convention(const struct hotspot *hotspot) {
    /* Interpreted frames gained their class's mirror after JDK 8. */
    static const struct convention conventions[2][2] = {
        {{X86_CONVENTION, .profile_slot = -4, .cache_slot = -5, .locals_slot = -6},
         {X86_CONVENTION, .mirror_slot = -4, .profile_slot = -5, .cache_slot = -6,
          .locals_slot = -7}},
        {{ARM_CONVENTION, .profile_slot = -4, .cache_slot = -5, .locals_slot = -6},
         {ARM_CONVENTION, .profile_slot = -4, .mirror_slot = -6, .cache_slot = -7,
          .locals_slot = -8}},
    };
    const bool is_arm = hotspot->process->processor->architecture == ARCHITECTURE_AARCH64;
    return &conventions[is_arm][hotspot->features.frames_hold_mirror];
}

const struct scope *exact_scope_of(const struct stack *stack, size_t frame) {
    const struct physical_frame *physical = physical_of(stack, frame);
    return physical->site != NULL && physical->site->exact
               ? &physical->site->scopes[frame - physical->first_frame]
               : NULL;
}

/* Newer VMs, and all in stack chunks, store a frame's pointers into itself as words from its frame
 * pointer. No stack lies so low that the two forms could be confused. */
static uint64_t read_frame_pointer(struct reader *reader, uint64_t fp, int32_t slot) {
    const int64_t nearby = INT64_C(1) << 20;
    const int64_t stored = (int64_t)reader_word(reader, slot_address(fp, slot));
    return stored != 0 && -nearby < stored && stored < nearby ? slot_address(fp, stored)
                                                              : (uint64_t)stored;
}

struct error *read_interpreter_state(struct hotspot *hotspot, uint64_t sp, uint64_t fp,
                                     struct interpreter_state *state) {
    const int32_t locals_slot = hotspot_convention(hotspot)->locals_slot;
    *state = (struct interpreter_state){.monitors_end = slot_address(fp, locals_slot - 2)};
    if (fp % 8 != 0 || fp < sp || state->monitors_end < sp) {
        return error_at(ERROR_DAMAGED, fp, "its frame pointer is not above its stack pointer");
    }
    struct reader reader = hotspot_reader(hotspot);
    const uint64_t method = reader_word(&reader, slot_address(fp, SLOT_METHOD));
    const uint64_t bytecode = reader_word(&reader, slot_address(fp, locals_slot - 1));
    const uint64_t last_sp = read_frame_pointer(&reader, fp, SLOT_LAST_SP);
    state->sender_sp = read_frame_pointer(&reader, fp, SLOT_SENDER_SP);
    state->locals = read_frame_pointer(&reader, fp, locals_slot);
    state->monitors = read_frame_pointer(&reader, fp, locals_slot - 2);
    TRY(reader.error);
    TRY(hotspot_frame_method(hotspot, method, &state->method));
    /* During a full collection JDK 8 keeps the index there, not the pointer. */
    const uint64_t index =
        bytecode <= UINT16_MAX ? bytecode : bytecode - state->method->code_address;
    state->bytecode_index = index < state->method->code_size ? (int32_t)index : -1;
    state->is_calling = last_sp != 0;
    state->operands_top = state->is_calling ? last_sp : sp;
    const uint64_t monitor_bytes = state->monitors_end - state->monitors;
    if (monitor_bytes > (uint64_t)UINT16_MAX * MONITOR_BYTES ||
        monitor_bytes % MONITOR_BYTES != 0 || state->locals - fp > 8 * ((uint64_t)UINT16_MAX + 8) ||
        state->locals % 8 != 0) {
        return error_at(ERROR_DAMAGED, fp, "its locals or its monitors do not lie beside it");
    }
    return NULL;
}

static uint64_t saved_by_stub(struct hotspot *hotspot, const struct physical_frame *stub,
                              uint32_t half) {
    const struct oop_map *map;
    if (stub == NULL || stub->kind != PHYSICAL_STUB ||
        !succeeded(hotspot_oop_map(hotspot, stub->blob, stub->pc, &map)) || map == NULL) {
        return 0;
    }
    for (uint32_t index = 0; index < map->count; index++) {
        const struct oop_map_entry *entry = &map->entries[index];
        if (entry->kind == MAPPED_SAVED_REGISTER && entry->saved_half == half) {
            return stub->sp + 4 * (uint64_t)entry->place.half;
        }
    }
    return 0;
}

/* False unless the place is a general register whose value the frame has. */
static bool own_register(const struct hotspot *hotspot, const struct physical_frame *frame,
                         struct place place, uint32_t *number) {
    const struct convention *convention = hotspot_convention(hotspot);
    if (frame->registers == NULL || place.half / 2 >= convention->register_count) {
        return false;
    }
    *number = convention->registers[place.half / 2];
    return registers_know(frame->registers, *number);
}

uint64_t place_address(struct hotspot *hotspot, const struct physical_frame *frame,
                       struct place place) {
    uint32_t number;
    if (!place.in_register) {
        return frame->sp + 4 * (uint64_t)place.half;
    }
    if (own_register(hotspot, frame, place, &number)) {
        return frame->registers->saved_at[number];
    }
    return place.half == hotspot_convention(hotspot)->fp_half
               ? frame->fp_saved_at
               : saved_by_stub(hotspot, frame->callee, place.half);
}

struct error *place_read(struct hotspot *hotspot, const struct physical_frame *frame,
                         struct place place, size_t width, uint64_t *bits) {
    uint32_t number = 0;
    const bool is_own = place.in_register && own_register(hotspot, frame, place, &number);
    /* A callee in its prologue or epilogue has the frame pointer in no memory. */
    const bool is_unsaved_fp = place.in_register && frame->callee != NULL &&
                               frame->callee->interrupted && frame->fp_saved_at == 0 &&
                               place.half == hotspot_convention(hotspot)->fp_half;
    if (is_own || is_unsaved_fp) {
        const uint64_t value = is_own ? frame->registers->values[number] : frame->fp;
        *bits = width == 4 ? (uint32_t)value : value;
        return NULL;
    }
    const uint64_t address = place_address(hotspot, frame, place);
    if (address == 0) {
        return error_at(ERROR_DAMAGED, frame->pc, "no callee saved %s",
                        hotspot_register_name(hotspot, place.half));
    }
    return memory_read_unsigned(hotspot->memory, address, width, bits);
}

uint64_t frame_decode(const struct hotspot *hotspot, const struct physical_frame *frame,
                      uint64_t bits, bool narrow) {
    if (narrow || frame->narrow) {
        return hotspot_decode(hotspot, (uint32_t)bits);
    }
    /* Compiled code expands a compressed null to the heap's base, where no object lies. */
    return bits == hotspot->format.reference_base
               ? 0
               : hotspot_resolve_coloured(hotspot, bits, frame->colour);
}
