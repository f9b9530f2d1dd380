/* The frames of compiled code on x86-64, and the ways between them and the interpreter's. */
#include "ddr/j9core/frames/slot_maps.h"
#include "ddr/j9core/frames/walker.h"

/* What the JIT's helpers push before they build a resolve frame. Only their assembly code says so.
 */
enum {
    DATA_RESOLVE_VECTOR_SLOTS = 16, /* the general registers follow */
    DATA_RESOLVE_SLOTS = 35,
    ARGUMENT_REGISTERS = 4,
};

static const struct {
    const char *type;
    uint64_t spilled_slots;
    uint64_t other_slots;
} call_resolves[] = {
    {"J9_STACK_FLAGS_JIT_STATIC_METHOD_RESOLVE", 0, 1},
    {"J9_STACK_FLAGS_JIT_SPECIAL_METHOD_RESOLVE", 0, 1},
    {"J9_STACK_FLAGS_JIT_VIRTUAL_METHOD_RESOLVE", ARGUMENT_REGISTERS, 2},
    {"J9_STACK_FLAGS_JIT_INTERFACE_METHOD_RESOLVE", ARGUMENT_REGISTERS, 2},
    {"J9_STACK_FLAGS_JIT_LOOKUP_RESOLVE", ARGUMENT_REGISTERS, 2},
    {"J9_STACK_FLAGS_JIT_RECOMPILATION_RESOLVE", ARGUMENT_REGISTERS, 9},
    {"J9_STACK_FLAGS_JIT_INDUCE_OSR_RESOLVE", 0, 0},
};

static void take_pc(struct reader *reader, uint64_t slot, struct stack_position *position) {
    position->pc_slot = slot;
    position->pc = reader_word(reader, slot);
}

static void find_registers_at(struct stack_position *position, uint64_t area) {
    for (size_t number = 0; number < JIT_REGISTERS; number++) {
        position->registers[number] = area != 0 ? area + number * SLOT_BYTES : 0;
    }
}

void j9_return_to_interpreter(const struct frame_layout *layout, struct reader *reader,
                              struct stack_position *position) {
    const uint64_t state = position->entry.i2j;
    position->is_compiled = false;
    position->pc = reader_word(reader, state + layout->i2j_pc);
    position->literals = reader_word(reader, state + layout->i2j_literals);
    position->arg0 = reader_word(reader, state + layout->i2j_arg0);
    position->sp = untagged(reader_word(reader, state + layout->i2j_sp));
}

void j9_return_to_compiled(const struct frame_layout *layout, struct reader *reader,
                           struct stack_position *position) {
    const uint64_t bp = position->j2i_frame;
    position->is_compiled = true;
    position->entry.i2j = bp + layout->j2i_i2j;
    position->j2i_frame = reader_word(reader, bp + layout->j2i_previous);
    position->sp = untagged(reader_word(reader, bp + layout->j2i_sp));
    take_pc(reader, bp + layout->j2i_return, position);
    for (size_t number = 0; number < JIT_REGISTERS; number++) {
        position->registers[number] =
            layout->j2i_registers[number] != 0 ? bp + layout->j2i_registers[number] : 0;
    }
}

/* The return address of a frame that is to be decompiled is replaced, and kept in a record. */
static struct j9_frame frame_at_position(struct walker *walker, bool is_instruction) {
    struct stack_position *at = &walker->at;
    struct reader *reader = &walker->reader;
    struct j9_frame frame = {.kind = J9_COMPILED_FRAME,
                             .pc = at->pc,
                             .sp = at->sp,
                             .header = at->sp,
                             .is_interrupted = at->is_interrupted};
    if (at->decompilation != 0 && at->pc_slot == j9_read(walker->j9, reader, at->decompilation,
                                                         "J9JITDecompilationInfo.pcAddress")) {
        frame.decompilation = at->decompilation;
        frame.pc = j9_read(walker->j9, reader, at->decompilation, "J9JITDecompilationInfo.pc");
        at->decompilation =
            j9_read(walker->j9, reader, at->decompilation, "J9JITDecompilationInfo.next");
    }
    reader_fail(reader, j9_jit_site(walker->j9, frame.pc - !is_instruction, &frame.site));
    if (frame.site != NULL) {
        frame.method = frame.site->body->method;
        frame.bp = frame.sp + frame.site->body->frame_bytes;
    }
    return frame;
}

static void add_compiled(struct walker *walker, struct j9_frame *frame) {
    struct stack_position *at = &walker->at;
    if (frame->site == NULL) {
        reader_fail(&walker->reader,
                    error_at(ERROR_DAMAGED, frame->pc, ADDRESS_FORMAT " is in no compiled method",
                             frame->pc));
        return;
    }
    const struct jit_body *body = frame->site->body;
    frame->bp = frame->is_entering ? frame->sp : frame->bp;
    frame->arg0 = frame->bp + body->argument_slots * SLOT_BYTES;
    frame->registers = arena_copy(walker->arena, at->registers, sizeof(at->registers));
    if (walker_add(walker, frame) == NULL) {
        return;
    }
    uint64_t save = frame->bp + body->save_area;
    for (size_t number = 0; number < JIT_REGISTERS && !frame->is_entering; number++) {
        if ((body->saved_registers >> number & 1) != 0) {
            at->registers[number] = save;
            save += SLOT_BYTES;
        }
    }
    at->is_interrupted = false;
    at->sp = frame->bp + SLOT_BYTES;
    take_pc(&walker->reader, frame->bp, at);
}

/* A frame exists from the prologue's `sub rsp` until the `ret`. */
static bool is_frameless(const struct memory *memory, const struct jit_body *body, uint64_t pc) {
    enum {
        RETURN = 0xc3,
        PROLOGUE_MOST_BYTES = 160
    };
    const bool is_short = body->frame_bytes <= INT8_MAX;
    const uint8_t subtract[] = {0x48, is_short ? 0x83 : 0x81, 0xec, (uint8_t)body->frame_bytes};
    const uint8_t *instruction = memory_view(memory, pc, 1);
    const uint8_t *start = memory_view(memory, body->start, PROLOGUE_MOST_BYTES);
    const uint8_t *found =
        start != NULL ? memmem(start, PROLOGUE_MOST_BYTES, subtract, sizeof(subtract)) : NULL;
    return (instruction != NULL && *instruction == RETURN) ||
           (found != NULL && pc - body->start <= (uint64_t)(found - start));
}

void walker_step_compiled(struct walker *walker) {
    for (size_t index = 0; index < COUNT_OF(walker->layout->i2j_returns); index++) {
        if (walker->at.pc != 0 && walker->at.pc == walker->layout->i2j_returns[index]) {
            j9_return_to_interpreter(walker->layout, &walker->reader, &walker->at);
            return;
        }
    }
    struct j9_frame frame = frame_at_position(walker, walker->at.is_interrupted);
    frame.is_entering = frame.is_interrupted && frame.site != NULL &&
                        is_frameless(walker->j9->memory, frame.site->body, frame.pc);
    add_compiled(walker, &frame);
}

static bool is_resolve(struct walker *walker, const struct j9_frame *frame, const char *type) {
    return (frame->flags &
            j9_constant(walker->j9, &walker->reader, "J9_STACK_FLAGS_JIT_FRAME_SUB_TYPE_MASK")) ==
           j9_constant(walker->j9, &walker->reader, type);
}

/* The caller may be interpreted, if a method is being recompiled: the arguments then end where its
 * operands begin. */
static void find_call_arguments(struct walker *walker, struct j9_frame *resolve) {
    const struct stack_position at = walker->at;
    const struct jit_site *site = frame_at_position(walker, false).site;
    walker->at = at;
    uint64_t end = at.sp;
    if (site != NULL) {
        end += SLOT_BYTES * j9_call_argument_slots(walker->j9, site->scopes[0].method,
                                                   site->scopes[0].bytecode_index);
    } else {
        end = untagged(walker_word(walker, at.entry.i2j + walker->layout->i2j_sp));
    }
    resolve->stacked_arguments =
        (struct address_range){at.sp, smaller(end, at.sp + UINT8_MAX * SLOT_BYTES)};
}

static void leave_resolve(struct walker *walker, struct j9_frame *resolve) {
    struct stack_position *at = &walker->at;
    take_pc(&walker->reader, resolve->bp + walker->layout->resolve_return, at);
    at->sp = untagged(walker_word(walker, resolve->bp + walker->layout->resolve_sp));
    find_registers_at(at, at->entry.registers);
    for (size_t row = 0; row < COUNT_OF(call_resolves); row++) {
        if (is_resolve(walker, resolve, call_resolves[row].type)) {
            resolve->spilled_arguments = (struct address_range){
                at->sp, at->sp + call_resolves[row].spilled_slots * SLOT_BYTES};
            at->sp = resolve->spilled_arguments.end + call_resolves[row].other_slots * SLOT_BYTES;
            find_call_arguments(walker, resolve);
        }
    }
    const bool overflows =
        is_resolve(walker, resolve, "J9_STACK_FLAGS_JIT_STACK_OVERFLOW_RESOLVE_FRAME");
    if (is_resolve(walker, resolve, "J9_STACK_FLAGS_JIT_DATA_RESOLVE")) {
        find_registers_at(at, at->sp + DATA_RESOLVE_VECTOR_SLOTS * SLOT_BYTES);
        at->sp += DATA_RESOLVE_SLOTS * SLOT_BYTES;
    } else if (overflows ||
               is_resolve(walker, resolve, "J9_STACK_FLAGS_JIT_EXCEPTION_CATCH_RESOLVE")) {
        /* The one has no frame yet, and the other's pc is the start of a handler. */
        struct j9_frame frame = frame_at_position(walker, !overflows);
        frame.is_entering = overflows;
        add_compiled(walker, &frame);
    }
}

/* If the stack was moved to make it larger, the JNI references that the callee was given still
 * point into the old copy of its caller's frame. */
static void leave_call_out(struct walker *walker, struct j9_frame *call_out) {
    const struct frame_layout *layout = walker->layout;
    struct stack_position *at = &walker->at;
    take_pc(&walker->reader, call_out->bp + layout->saved_literals, at);
    find_registers_at(at, 0);
    if ((call_out->flags & layout->redirected) != 0) {
        const uint64_t decompilation = at->decompilation;
        at->sp = walker_word(walker, call_out->bp + layout->saved_pc) + SLOT_BYTES;
        struct j9_frame old = frame_at_position(walker, false);
        old.decompilation = 0;
        call_out->hidden = old.site != NULL ? arena_copy(walker->arena, &old, sizeof(old)) : NULL;
        at->decompilation = decompilation;
    }
    at->sp = call_out->bp + SLOT_BYTES;
}

void walker_enter_compiled(struct walker *walker, struct j9_frame *callee) {
    const struct frame_layout *layout = walker->layout;
    struct stack_position *at = &walker->at;
    at->is_compiled = true;
    if ((callee->flags & layout->from_resolve) != 0) {
        leave_resolve(walker, callee);
    } else if ((callee->flags & layout->from_call_out) != 0) {
        leave_call_out(walker, callee);
    } else if ((callee->flags & layout->from_j2i) != 0) {
        at->j2i_frame = callee->bp;
        j9_return_to_compiled(layout, &walker->reader, at);
    } else {
        take_pc(&walker->reader, callee->bp + layout->saved_literals, at);
        at->sp = untagged(walker_word(walker, callee->bp + layout->saved_arg0));
        find_registers_at(at, at->entry.registers);
    }
}
