/* Finding the caller of generated code that stopped where no record describes its frame. The
 * instructions ahead say how much of the frame is built; each reading is then checked against what
 * it would return to. */
#include "core/native/disassemble.h"
#include "core/native/modules.h"
#include "ddr/hotspot/frames/walk.h"

enum shape {
    SHAPE_UNKNOWN,
    SHAPE_NO_FRAME,     /* as just after the call */
    SHAPE_LINK_ONLY,    /* the frame pointer and the return address are on top */
    SHAPE_LINK_UNSAVED, /* it has its full size, but the caller's registers are still themselves */
    SHAPE_WHOLE,
    SHAPE_BY_FP,
};

enum {
    INSTRUCTIONS_AHEAD = 12,
    /* How much a slow path may have pushed on top of a frame: all vector registers, and more. */
    PUSHED_MOST_BYTES = 4096,
    X86_PUSH_RBX = 0x53,
    X86_RET = 0xc3,
};

/* What the frame must be like, if this is the next instruction that changes it. */
static const struct clue {
    const char *start;
    enum shape shape;
} clues[] = {
    {"push rbp", SHAPE_NO_FRAME},
    {"mov rbp, rsp", SHAPE_LINK_ONLY},
    {"pop rbp", SHAPE_LINK_ONLY},
    {"leave", SHAPE_BY_FP},
    {"add rsp,", SHAPE_UNKNOWN},
    {"push", SHAPE_UNKNOWN},
    {"pop ", SHAPE_UNKNOWN},
    {"mov rsp,", SHAPE_UNKNOWN},
    {"stp x29, x30, [sp, #-", SHAPE_NO_FRAME},
    {"stp x29, x30,", SHAPE_LINK_UNSAVED},
    {"mov x29, sp", SHAPE_LINK_ONLY},
    {"ldp x29, x30, [sp], #", SHAPE_LINK_ONLY},
    {"ldp x29, x30,", SHAPE_WHOLE},
    {"mov sp, x29", SHAPE_BY_FP},
    {"jmp ", SHAPE_UNKNOWN},
    {"b ", SHAPE_UNKNOWN},
    {"br ", SHAPE_UNKNOWN},
};

/* What follows `start` in `text`, or null if it does not start so. */
static const char *after(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

/* False if the instruction says nothing, and the next one may. */
static bool read_clue(const struct walk *walk, const struct code_blob *blob,
                      const struct instruction *instruction, enum shape *shape) {
    const char *text = instruction->text;
    const char *amount;
    *shape = SHAPE_UNKNOWN;
    if ((amount = after(text, "sub rsp, ")) != NULL || (amount = after(text, "sub sp, sp, #"))) {
        const uint64_t rest = blob->frame_bytes - strtoull(amount, NULL, 0);
        const uint64_t pushed = hotspot_convention(walk->hotspot)->call_pushes_return ? 8 : 0;
        *shape = rest == pushed ? SHAPE_NO_FRAME : rest == 16 ? SHAPE_LINK_ONLY : SHAPE_UNKNOWN;
        return true;
    }
    if ((amount = after(text, "add sp, sp, #")) != NULL) {
        *shape = strtoull(amount, NULL, 0) == blob->frame_bytes ? SHAPE_LINK_UNSAVED : *shape;
        return true;
    }
    if (instruction->address < blob->frame_complete && after(text, "mov qword ptr [rsp") != NULL &&
        strstr(text, "], rbp") != NULL) {
        *shape = SHAPE_LINK_UNSAVED;
        return true;
    }
    for (size_t index = 0; index < COUNT_OF(clues); index++) {
        if (after(text, clues[index].start) != NULL) {
            *shape = clues[index].shape;
            return true;
        }
    }
    *shape = instruction->flow == FLOW_RETURN ? SHAPE_NO_FRAME : SHAPE_UNKNOWN;
    return instruction->flow == FLOW_RETURN || instruction->flow == FLOW_CALL;
}

bool is_in_call_stubs(const struct code_blob *blob, uint64_t pc) {
    return blob->kind == BLOB_COMPILED && pc >= blob->stubs && pc != blob->deopt_handlers[0] &&
           pc != blob->deopt_handlers[1];
}

static enum shape shape_ahead(const struct walk *walk, const struct code_blob *blob) {
    enum shape shape = SHAPE_UNKNOWN;
    struct disassembler *disassembler;
    if (walk->arrival != ARRIVAL_INTERRUPTED || blob->kind == BLOB_INTERPRETER) {
        return shape;
    }
    if ((walk_pc(walk) <= blob->verified_entry && !blob->is_osr) ||
        is_in_call_stubs(blob, walk_pc(walk))) {
        return SHAPE_NO_FRAME;
    }
    if (!succeeded(
            disassembler_open(instruction_set_of(walk->process->processor), &disassembler))) {
        return shape;
    }
    struct instruction instruction = {.address = walk_pc(walk)};
    for (uint32_t count = 0; count < INSTRUCTIONS_AHEAD; count++) {
        const uint64_t address = instruction.address + instruction.size;
        if (!disassemble_at(disassembler, walk->hotspot->memory, address, &instruction) ||
            read_clue(walk, blob, &instruction, &shape)) {
            break;
        }
    }
    disassembler_close(disassembler);
    return shape;
}

bool frame_is_whole(struct walk *walk, const struct code_blob *blob) {
    const enum shape shape = shape_ahead(walk, blob);
    return shape == SHAPE_UNKNOWN || shape >= SHAPE_WHOLE;
}

struct error *read_caller(struct walk *walk, uint64_t end, struct caller *caller) {
    struct reader reader = hotspot_reader(walk->hotspot);
    *caller = (struct caller){
        .sp = end, .unextended_sp = end, .return_slot = end - 8, .link_slot = end - 16};
    caller->pc = process_code_address(walk->process, reader_word(&reader, caller->return_slot));
    caller->fp = reader_word(&reader, caller->link_slot);
    return error_context(reader.error, "the return address of the frame at " ADDRESS_FORMAT,
                         walk_sp(walk));
}

static bool follows_call(const struct hotspot *hotspot, uint64_t pc) {
    const uint8_t *end = memory_view(hotspot->memory, pc - 8, 8);
    if (end == NULL) {
        return false;
    }
    end += 8;
    if (hotspot_convention(hotspot)->call_pushes_return) {
        /* Direct; through a register; through a register and an offset of one byte or four. */
        return end[-5] == 0xe8 || (end[-2] == 0xff && (end[-1] & 0xf8) == 0xd0) ||
               (end[-3] == 0xff && (end[-2] & 0xf8) == 0x50) ||
               (end[-6] == 0xff && (end[-5] & 0xf8) == 0x90);
    }
    const uint32_t instruction = load_u32(end - 4);
    return instruction >> 26 == 0x25 || (instruction & 0xfffffc1f) == 0xd63f0000; /* bl, blr */
}

/* Whether a Java frame could return here. Only compiled code is always returned to after a call. */
static bool is_return_address(struct hotspot *hotspot, uint64_t pc) {
    const struct code_blob *blob = hotspot_blob_at(hotspot, pc);
    return blob != NULL && range_holds(blob->code, pc) &&
           (blob->kind != BLOB_COMPILED || follows_call(hotspot, pc) ||
            pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1]);
}

static bool returns_onward(struct walk *walk, const struct code_blob *blob, uint64_t sp) {
    struct caller next;
    return sp >= walk_sp(walk) && succeeded(read_caller(walk, sp + blob->frame_bytes, &next)) &&
           is_return_address(walk->hotspot, next.pc);
}

/* The interpreter and its adapters extend a compiled caller's frame, and keep its sp elsewhere. */
static bool extends_caller(const struct code_blob *blob) {
    return blob->kind == BLOB_INTERPRETER || strstr(blob->name, "adapters") != NULL;
}

static bool find_unextended_sp(struct walk *walk, const struct code_blob *blob,
                               struct caller *caller) {
    const struct convention *convention = hotspot_convention(walk->hotspot);
    uint64_t choices[] = {walk_register(walk, convention->sender_sp_registers[0]),
                          walk_register(walk, convention->sender_sp_registers[1]), 0, caller->sp};
    if (caller->link_slot != 0) {
        memory_peek(walk->hotspot->memory, slot_address(caller->link_slot, SLOT_SENDER_SP), 8,
                    &choices[2]);
    }
    for (size_t index = 0; index < COUNT_OF(choices); index++) {
        if (choices[index] - caller->sp < PUSHED_MOST_BYTES &&
            returns_onward(walk, blob, choices[index])) {
            caller->unextended_sp = choices[index];
            return true;
        }
    }
    return false;
}

static bool is_plausible(struct walk *walk, const struct code_blob *callee, struct caller *caller) {
    struct hotspot *hotspot = walk->hotspot;
    struct interpreter_state state;
    if (caller->sp < walk_sp(walk) || !is_return_address(hotspot, caller->pc)) {
        return false;
    }
    const struct code_blob *blob = hotspot_blob_at(hotspot, caller->pc);
    if (blob->kind == BLOB_INTERPRETER) {
        return succeeded(read_interpreter_state(hotspot, caller->sp, caller->fp, &state));
    }
    if (blob->kind == BLOB_STUB) {
        return follows_call(hotspot, caller->pc) ||
               (walk->thread != NULL && walk->thread->mounted != NULL && blob->frame_bytes == 0);
    }
    if (blob->kind == BLOB_NATIVE_WRAPPER) {
        return follows_call(hotspot, caller->pc);
    }
    return extends_caller(callee)
               ? find_unextended_sp(walk, blob, caller)
               : callee->frame_bytes != 0 || returns_onward(walk, blob, caller->sp);
}

/* The caller of a frame that ends at `end`, and has not saved the frame pointer. */
static bool read_unlinked(struct walk *walk, uint64_t end, struct caller *caller) {
    const struct convention *convention = hotspot_convention(walk->hotspot);
    const uint32_t fp = walk->process->processor->fp;
    *caller = (struct caller){.sp = end, .unextended_sp = end, .fp = walk_register(walk, fp)};
    if (!convention->call_pushes_return) {
        caller->pc =
            process_code_address(walk->process, walk_register(walk, convention->link_register));
        return walk->arrival == ARRIVAL_INTERRUPTED;
    }
    caller->return_slot = end - 8;
    return memory_peek(walk->hotspot->memory, caller->return_slot, 8, &caller->pc);
}

static bool read_shape(struct walk *walk, const struct code_blob *blob, enum shape shape,
                       struct caller *caller) {
    const uint64_t sp = walk->unextended_sp;
    const uint64_t fp = walk_register(walk, walk->process->processor->fp);
    const bool pushes = hotspot_convention(walk->hotspot)->call_pushes_return;
    switch (shape) {
    case SHAPE_NO_FRAME:
        return read_unlinked(walk, sp + (pushes ? 8 : 0), caller);
    case SHAPE_LINK_ONLY:
        return succeeded(read_caller(walk, sp + 16, caller));
    case SHAPE_LINK_UNSAVED:
        return blob->frame_bytes != 0 && read_unlinked(walk, sp + blob->frame_bytes, caller);
    case SHAPE_WHOLE:
        return blob->frame_bytes != 0 &&
               succeeded(read_caller(walk, sp + blob->frame_bytes, caller));
    case SHAPE_BY_FP:
        /* Farther up, it is some caller's frame pointer, and following it would lose frames. */
        return fp - sp < PUSHED_MOST_BYTES && succeeded(read_caller(walk, fp + 16, caller));
    default:
        return false;
    }
}

static bool try_shape(struct walk *walk, const struct code_blob *blob, enum shape shape,
                      struct caller *caller) {
    return read_shape(walk, blob, shape, caller) && is_plausible(walk, blob, caller);
}

/* The interpreter and its adapters take the return address off the stack for a while. */
static bool try_registers(struct walk *walk, const struct code_blob *blob, struct caller *caller) {
    const struct convention *convention = hotspot_convention(walk->hotspot);
    for (size_t index = 0; index < COUNT_OF(convention->return_registers); index++) {
        *caller = (struct caller){.pc = walk_register(walk, convention->return_registers[index]),
                                  .sp = walk_sp(walk),
                                  .unextended_sp = walk_sp(walk),
                                  .fp = walk_register(walk, walk->process->processor->fp)};
        if (is_plausible(walk, blob, caller)) {
            return true;
        }
    }
    return false;
}

static bool try_pushed(struct walk *walk, const struct code_blob *blob, struct caller *caller) {
    for (uint64_t pushed = 8; pushed < PUSHED_MOST_BYTES; pushed += 8) {
        if (succeeded(read_caller(walk, walk_sp(walk) + pushed + blob->frame_bytes, caller)) &&
            is_plausible(walk, blob, caller)) {
            return true;
        }
    }
    return false;
}

static bool try_c_caller(struct walk *walk, const struct code_blob *blob, struct caller *caller) {
    return blob->kind == BLOB_STUB && blob->frame_bytes == 0 && walk->chunk.end == 0 &&
           read_shape(walk, blob, SHAPE_BY_FP, caller) &&
           module_at(walk->process, caller->pc) != NULL;
}

/* Whether the frame pointer is too close to be a caller's, so that the frame has set it itself. */
static bool has_own_fp(const struct walk *walk, const struct code_blob *blob) {
    const uint64_t fp = walk_register(walk, walk->process->processor->fp);
    const int32_t last_slot = hotspot_convention(walk->hotspot)->locals_slot - 2;
    return blob->kind != BLOB_COMPILED && fp >= walk_sp(walk) &&
           slot_address(fp, last_slot) < walk_sp(walk);
}

static bool try_interrupted(struct walk *walk, const struct code_blob *blob,
                            struct caller *caller) {
    return (has_own_fp(walk, blob) && try_shape(walk, blob, SHAPE_BY_FP, caller)) ||
           try_shape(walk, blob, SHAPE_NO_FRAME, caller) ||
           try_shape(walk, blob, SHAPE_LINK_ONLY, caller) ||
           try_shape(walk, blob, SHAPE_WHOLE, caller) ||
           (extends_caller(blob) && try_registers(walk, blob, caller));
}

bool is_poll_stub(const struct code_blob *blob) {
    return strcmp(blob->name, "SafepointBlob") == 0 || after(blob->name, "polling_page_") != NULL;
}

/* A safepoint poll in a loop reaches its handler by a fault, not by a call, and the thread keeps
 * the pc. The handler begins with push rbx, for a return address to come, and push rbp. */
static bool try_poll(struct walk *walk, const struct code_blob *blob, struct caller *caller) {
    const struct memory *memory = walk->hotspot->memory;
    uint64_t first, next;
    if (walk->thread == NULL || walk->process->processor->architecture != ARCHITECTURE_X86_64 ||
        !is_poll_stub(blob) || !memory_peek(memory, blob->code.start, 1, &first) ||
        first != X86_PUSH_RBX || !memory_peek(memory, walk_pc(walk), 1, &next)) {
        return false;
    }
    const uint64_t offset = walk_pc(walk) - blob->code.start;
    const uint64_t fp = walk_register(walk, walk->process->processor->fp);
    if (offset <= 2 || next == X86_RET) {
        const uint64_t end = walk_sp(walk) + 8 * (offset <= 2 ? offset : 1);
        *caller = (struct caller){.sp = end, .unextended_sp = end, .fp = fp};
    } else if (!read_shape(walk, blob, SHAPE_BY_FP, caller)) {
        return false;
    }
    struct reader reader = hotspot_reader(walk->hotspot);
    caller->pc = reader_named(&reader, &walk->hotspot->layout, walk->thread->java.address,
                              "JavaThread::_saved_exception_pc");
    caller->guessed = true;
    const struct code_blob *polling = hotspot_blob_at(walk->hotspot, caller->pc);
    return succeeded(reader.error) && polling != NULL && polling->kind == BLOB_COMPILED;
}

struct error *guess_caller(struct walk *walk, const struct code_blob *blob, struct caller *caller) {
    const bool interrupted = walk->arrival == ARRIVAL_INTERRUPTED;
    if (interrupted && try_poll(walk, blob, caller)) {
        return NULL;
    }
    enum shape likeliest = shape_ahead(walk, blob);
    if (likeliest == SHAPE_UNKNOWN && (blob->frame_bytes != 0 || !interrupted)) {
        /* A stub of no fixed size that has made a call keeps a frame pointer. */
        likeliest = blob->frame_bytes != 0 ? SHAPE_WHOLE : SHAPE_BY_FP;
    }
    if (try_shape(walk, blob, likeliest, caller)) {
        return NULL;
    }
    if ((interrupted && try_interrupted(walk, blob, caller)) ||
        (blob->kind != BLOB_COMPILED && try_shape(walk, blob, SHAPE_BY_FP, caller)) ||
        try_c_caller(walk, blob, caller) || try_pushed(walk, blob, caller)) {
        caller->guessed = true;
        return NULL;
    }
    return error_at(ERROR_DAMAGED, walk_sp(walk),
                    "no return address can be found for the frame at " ADDRESS_FORMAT,
                    walk_sp(walk));
}
