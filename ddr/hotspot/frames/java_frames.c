/* The frames of the interpreter, of compiled methods and of the VM's stubs. */
#include "ddr/hotspot/frames/walk.h"

struct entry_layout {
    struct vm_field call_stub_return, wrapper_anchor, anchor_sp, anchor_pc, anchor_fp;
    struct vm_field upcall_data;
};

/* Where Java code is entered. */
struct entries {
    struct entry_layout layout;
    uint64_t call_stub_return;
};

static struct error *build_entries(void *owner, void *product, struct notes *notes) {
    (void)notes;
    static const struct layout_row rows[] = {
        REQUIRED_FIELD(struct entry_layout, call_stub_return,
                       "StubRoutines::_call_stub_return_address"),
        REQUIRED_FIELD(struct entry_layout, wrapper_anchor, "JavaCallWrapper::_anchor"),
        REQUIRED_FIELD(struct entry_layout, anchor_sp, "JavaFrameAnchor::_last_Java_sp"),
        REQUIRED_FIELD(struct entry_layout, anchor_pc, "JavaFrameAnchor::_last_Java_pc"),
        REQUIRED_FIELD(struct entry_layout, anchor_fp, "JavaFrameAnchor::_last_Java_fp"),
        OPTIONAL_FIELD(struct entry_layout, upcall_data, "UpcallStub::_frame_data_offset"),
    };
    const struct hotspot *hotspot = owner;
    struct entries *entries = product;
    TRY(LAYOUT_BIND(&hotspot->layout, rows, &entries->layout));
    struct reader reader = hotspot_reader(hotspot);
    entries->call_stub_return = reader_field(&reader, 0, entries->layout.call_stub_return);
    return reader.error;
}

static struct frame *add_java_frame(struct walk *walk, const struct physical_frame *physical,
                                    enum frame_kind kind, const struct scope *scope) {
    const struct hotspot_method *method = scope->method;
    struct frame *frame = walk_add_frame(walk, physical, kind, NULL);
    if (method == NULL) {
        frame->approximate = true;
        notes_gap(walk->notes,
                  "the method of the compiled code at " ADDRESS_FORMAT " is unreadable",
                  physical->pc);
        return frame;
    }
    frame->method = method->full_name;
    frame->file = method->source_file;
    frame->owner = method->holder;
    frame->signature = method->signature;
    frame->method_address = method->address;
    frame->is_native_method = method_is_native(method);
    frame->remark = method->is_old ? "redefined since" : NULL;
    if (!frame->is_native_method) {
        frame->line = scope->line;
        frame->bytecode_index = scope->bytecode_index;
    }
    return frame;
}

static struct scope scope_at(const struct hotspot_method *method, int32_t bytecode_index) {
    return (struct scope){.method = method,
                          .bytecode_index = bytecode_index,
                          .line = method != NULL ? method_line_at(method, bytecode_index) : -1};
}

static struct error *leave(struct walk *walk, struct physical_frame *physical,
                           struct caller *caller, enum arrival arrival) {
    const bool interrupted = walk->arrival == ARRIVAL_INTERRUPTED;
    if (caller->sp + interrupted <= walk_sp(walk)) {
        return error_at(ERROR_DAMAGED, walk_sp(walk),
                        "the caller of the frame at " ADDRESS_FORMAT " does not lie above it",
                        walk_sp(walk));
    }
    physical->words.end = caller->sp;
    physical->return_slot = caller->return_slot;
    physical->link_slot = caller->link_slot;
    if (walk->chunk.end != 0) {
        const uint64_t top = physical->kind == PHYSICAL_INTERPRETED
                                 ? physical->interpreter.locals + 8
                                 : caller->sp + 16;
        walk->done = top >= walk->chunk.end;
        expand_chunk_link(walk, caller);
    }
    walk_move(walk, caller, arrival);
    return NULL;
}

static struct error *leave_by_guess(struct walk *walk, struct physical_frame *physical) {
    struct caller caller;
    TRY(guess_caller(walk, physical->blob, &caller));
    const bool to_c = hotspot_blob_at(walk->hotspot, caller.pc) == NULL;
    return leave(walk, physical, &caller, to_c ? ARRIVAL_FROM_C : ARRIVAL_FROM_JAVA);
}

static struct error *leave_whole(struct walk *walk, struct physical_frame *physical) {
    struct caller caller;
    TRY(read_caller(walk, physical->sp + physical->blob->frame_bytes, &caller));
    return leave(walk, physical, &caller, ARRIVAL_FROM_JAVA);
}

struct physical_frame *walk_add_stub(struct walk *walk, enum physical_kind kind,
                                     const struct code_blob *blob, const char *name) {
    struct physical_frame *physical = walk_begin_frame(walk, kind, blob);
    struct frame *frame = walk_add_frame(walk, physical, FRAME_STUB, name);
    struct code_location location;
    if (name == NULL && hotspot_locate_code(walk->hotspot, physical->pc, &location)) {
        frame->method = location.name;
        frame->offset = physical->pc - location.start;
    }
    return physical;
}

struct frame *walk_add_frameless_method(struct walk *walk, const struct physical_frame *physical,
                                        const struct hotspot_method *method,
                                        int32_t bytecode_index) {
    const struct scope scope = scope_at(method, bytecode_index);
    return add_java_frame(walk, physical, FRAME_INTERPRETED, &scope);
}

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* On the way into a method and out of it, the frame pointer is some caller's. `state` is what lies
 * there, or null if that is no interpreted frame. */
static bool is_between_frames(struct walk *walk, const struct interpreter_state *state,
                              bool *entering) {
    struct code_location codelet;
    const bool named = hotspot_locate_code(walk->hotspot, walk_pc(walk), &codelet);
    *entering = named && strstr(codelet.name, "method entry") != NULL;
    return state == NULL ||
           (state->is_calling && (*entering || (named && ends_with(codelet.name, "return"))));
}

static struct error *step_between_frames(struct walk *walk, const struct code_blob *blob,
                                         bool entering) {
    const uint32_t holder = hotspot_convention(walk->hotspot)->method_register;
    const struct hotspot_method *method =
        entering ? hotspot_method_at(walk->hotspot, walk_register(walk, holder)) : NULL;
    if (method == NULL) {
        return leave_by_guess(walk, walk_add_stub(walk, PHYSICAL_STUB, blob, NULL));
    }
    struct physical_frame *physical = walk_begin_frame(walk, PHYSICAL_STUB, blob);
    struct frame *frame = walk_add_frameless_method(walk, physical, method, 0);
    frame->approximate = true;
    frame->remark = "being entered";
    return leave_by_guess(walk, physical);
}

/* The frame has the bytecode pointer of its last call; a register has the present one. */
static bool take_running_bytecode(struct walk *walk, struct interpreter_state *state) {
    const uint32_t holder = hotspot_convention(walk->hotspot)->bytecode_register;
    const uint64_t index = walk_register(walk, holder) - state->method->code_address;
    if (index < state->method->code_size) {
        state->bytecode_index = (int32_t)index;
    }
    return index < state->method->code_size;
}

static struct error *step_interpreted(struct walk *walk, const struct code_blob *blob) {
    const uint64_t fp = walk_register(walk, walk->process->processor->fp);
    struct interpreter_state state;
    struct error *error = read_interpreter_state(walk->hotspot, walk_sp(walk), fp, &state);
    bool entering;
    if (walk->arrival <= ARRIVAL_FROM_C &&
        is_between_frames(walk, error == NULL ? &state : NULL, &entering)) {
        error_free(error);
        return step_between_frames(walk, blob, entering);
    }
    TRY(error_context(error, "the interpreted frame at " ADDRESS_FORMAT, fp));
    const struct physical_frame *callee = walk->callee;
    struct physical_frame *physical = walk_begin_frame(walk, PHYSICAL_INTERPRETED, blob);
    const bool running = walk->arrival <= ARRIVAL_FROM_C;
    const bool placed = method_is_native(state.method) ||
                        (running ? take_running_bytecode(walk, &state) : state.bytecode_index >= 0);
    physical->interpreter = state;
    physical->at_safepoint = !running && placed && !walk->guessed;
    physical->owns_arguments =
        !physical->in_chunk &&
        (callee == NULL || (callee->kind < PHYSICAL_INTERPRETED && !callee->is_rebuilt));
    const struct scope scope = scope_at(state.method, state.bytecode_index);
    add_java_frame(walk, physical, FRAME_INTERPRETED, &scope)->approximate |= !placed;
    struct caller caller;
    TRY(read_caller(walk, slot_address(fp, SLOT_RETURN + 1), &caller));
    caller.unextended_sp = state.sender_sp;
    return leave(walk, physical, &caller, ARRIVAL_FROM_JAVA);
}

/* A deoptimised frame is made to return to a handler, and keeps the pc that it had. */
static struct error *restore_original_pc(struct walk *walk, struct physical_frame *physical,
                                         bool *deoptimised) {
    const struct code_blob *blob = physical->blob;
    *deoptimised =
        physical->pc == blob->deopt_handlers[0] || physical->pc == blob->deopt_handlers[1];
    if (!*deoptimised) {
        return NULL;
    }
    const uint64_t slot = physical->sp + blob->original_pc_offset;
    TRY(memory_read_unsigned(walk->hotspot->memory, slot, 8, &physical->pc));
    if (!range_holds(blob->code, physical->pc)) {
        return error_at(ERROR_DAMAGED, slot,
                        "the deoptimised frame at " ADDRESS_FORMAT " has lost its pc",
                        physical->sp);
    }
    return NULL;
}

/* Where the scopes do not apply, or there are none, only the blob's own method is certain. The line
 * is its first, or on the way out its last. */
static void add_outermost(struct walk *walk, const struct physical_frame *physical, bool whole) {
    const struct code_blob *blob = physical->blob;
    const bool entering =
        physical->pc < blob->frame_complete || physical->pc <= blob->verified_entry;
    const bool leaving = !entering && !whole && blob->method != NULL;
    struct scope scope = scope_at(blob->method, leaving ? (int32_t)blob->method->code_size : 0);
    scope.bytecode_index = entering && !blob->is_osr ? 0 : -1;
    struct frame *frame = add_java_frame(walk, physical, FRAME_COMPILED, &scope);
    frame->approximate = true;
    frame->remark = entering ? "in its prologue" : leaving ? "in its epilogue" : "no debug record";
}

static struct error *step_compiled(struct walk *walk, const struct code_blob *blob) {
    const bool interrupted = walk->arrival == ARRIVAL_INTERRUPTED;
    const bool whole = !interrupted || frame_is_whole(walk, blob);
    struct physical_frame *physical = walk_begin_frame(walk, PHYSICAL_COMPILED, blob);
    const struct code_site *site = NULL;
    bool deoptimised;
    TRY(restore_original_pc(walk, physical, &deoptimised));
    if (whole && (!interrupted || physical->pc >= blob->frame_complete)) {
        TRY(notes_absorb(walk->notes, hotspot_code_site(walk->hotspot, blob, physical->pc, &site),
                         "lines and inlined frames are missing"));
    }
    if (site == NULL || site->scope_count == 0) {
        add_outermost(walk, physical, whole);
        return leave_by_guess(walk, physical);
    }
    physical->site = site;
    physical->at_safepoint = site->exact && walk->arrival > ARRIVAL_FROM_C && !walk->guessed;
    for (uint32_t depth = 0; depth < site->scope_count; depth++) {
        const bool outermost = depth + 1 == site->scope_count;
        struct frame *frame = add_java_frame(
            walk, physical, outermost ? FRAME_COMPILED : FRAME_INLINED, &site->scopes[depth]);
        frame->approximate |= !site->exact;
        if (deoptimised && outermost) {
            frame->remark = frame->remark != NULL ? "deoptimised, redefined since" : "deoptimised";
        }
    }
    return site->exact && !interrupted ? leave_whole(walk, physical)
                                       : leave_by_guess(walk, physical);
}

static struct error *step_wrapper(struct walk *walk, const struct code_blob *blob) {
    const bool interrupted = walk->arrival == ARRIVAL_INTERRUPTED;
    const bool is_entry = !interrupted && enters_continuation(blob);
    if (is_entry) {
        const uint64_t entry = continuation_entry_above(walk);
        walk->met_continuation = true;
        walk->done = walk->mounted_only;
        if (walk->done) {
            return NULL;
        }
        /* Thawing moves its stack pointer, by arguments that nothing records. */
        if (entry != 0) {
            walk->unextended_sp = entry;
        } else if (walk->arrival == ARRIVAL_FROM_JAVA) {
            walk->unextended_sp =
                walk_register(walk, walk->process->processor->fp) + 16 - blob->frame_bytes;
        }
    }
    struct physical_frame *physical = walk_begin_frame(walk, PHYSICAL_WRAPPER, blob);
    const struct scope scope = scope_at(blob->method, -1);
    struct frame *frame = add_java_frame(walk, physical, FRAME_COMPILED, &scope);
    if (is_entry && walk->thread != NULL && walk->thread->mounted != NULL) {
        const char *name = walk->thread->mounted->java.name;
        frame->remark =
            arena_format(&walk->stack->arena, "the frames above are virtual thread \"%s\"",
                         name != NULL ? name : "");
    }
    physical->at_safepoint = walk->arrival > ARRIVAL_FROM_C && blob->frame_bytes != 0;
    return physical->at_safepoint ? leave_whole(walk, physical) : leave_by_guess(walk, physical);
}

static struct frame_anchor read_anchor(const struct entry_layout *layout, struct reader *reader,
                                       uint64_t address) {
    return (struct frame_anchor){.sp = reader_field(reader, address, layout->anchor_sp),
                                 .pc = reader_field(reader, address, layout->anchor_pc),
                                 .fp = reader_field(reader, address, layout->anchor_fp)};
}

/* The call stub, or a stub that lets a foreign function call back. Each keeps the anchor that the
 * thread had when C called it. */
static struct error *step_entry(struct walk *walk, const struct code_blob *blob,
                                const struct entry_layout *layout, bool is_call_stub) {
    const struct convention *convention = hotspot_convention(walk->hotspot);
    struct physical_frame *physical =
        walk_add_stub(walk, PHYSICAL_ENTRY, blob, is_call_stub ? "call_stub" : "upcall_stub");
    struct reader reader = hotspot_reader(walk->hotspot);
    struct caller caller;
    physical->at_safepoint = true;
    TRY(read_caller(walk, slot_address(physical->fp, SLOT_RETURN + 1), &caller));
    TRY(leave(walk, physical, &caller, ARRIVAL_FROM_C));
    if (is_call_stub) {
        uint64_t slot = slot_address(physical->fp, convention->call_wrapper_slot);
        physical->call_wrapper = reader_word(&reader, slot);
        for (uint32_t index = 0; index < convention->call_stub_save_count; index++) {
            slot -= 8;
            registers_set(&walk->registers, convention->call_stub_saves[index],
                          reader_word(&reader, slot), slot);
        }
        walk_note_saved(walk, physical, &walk->registers);
        walk->anchor =
            read_anchor(layout, &reader, physical->call_wrapper + layout->wrapper_anchor.offset);
    } else if (vm_field_exists(layout->upcall_data)) {
        const uint64_t offset =
            reader_unsigned(&reader, blob->address + layout->upcall_data.offset, 4);
        walk->anchor = read_anchor(layout, &reader, physical->sp + offset);
    }
    if (reader.error == NULL && walk->anchor.sp != 0 && walk->anchor.sp < caller.sp) {
        reader.error = error_at(ERROR_DAMAGED, physical->fp, "its last Java frame lies below it");
    }
    TRY(error_context(reader.error, "the call into Java at " ADDRESS_FORMAT, physical->fp));
    if (walk->java_only) {
        walk->done = is_call_stub && walk->anchor.sp == 0;
        walk_to_anchor(walk);
    }
    return NULL;
}

static struct error *step_stub(struct walk *walk, const struct code_blob *blob) {
    static const struct lazy_recipe recipe = {sizeof(struct entries), build_entries, NULL};
    const struct entries *entries;
    TRY(lazy_get(&walk->hotspot->vm.lazies, &recipe, walk->hotspot, NULL, &entries));
    const bool called_java = walk->arrival == ARRIVAL_FROM_JAVA && walk->chunk.end == 0;
    const bool is_call_stub = walk_pc(walk) == entries->call_stub_return;
    if (walk->thread != NULL && walk->chunk.end == 0 &&
        (is_call_stub || (called_java && strncmp(blob->name, "upcall", strlen("upcall")) == 0))) {
        return step_entry(walk, blob, &entries->layout, is_call_stub);
    }
    if (called_java && is_continuation_stub(blob)) {
        return step_return_barrier(walk);
    }
    struct physical_frame *physical = walk_add_stub(walk, PHYSICAL_STUB, blob, NULL);
    physical->at_safepoint =
        blob->frame_bytes != 0 && (walk->arrival == ARRIVAL_BY_ANCHOR || physical->in_chunk);
    /* A method polls as it returns. The VM has a handle for the result only while it is blocked. */
    physical->holds_result =
        walk->thread != NULL && walk->thread->activity != ACTIVITY_BLOCKED && is_poll_stub(blob);
    return physical->at_safepoint ? leave_whole(walk, physical) : leave_by_guess(walk, physical);
}

/* Only a thread's innermost generated code can have been stopped in the midst of moving frames. */
static struct error *step_in_transition(struct walk *walk, const struct code_blob *blob,
                                        bool *stepped) {
    const bool is_innermost = !walk->met_generated_code;
    walk->met_generated_code = true;
    *stepped = false;
    if (!is_innermost || walk->chunk.end != 0 || walk->thread == NULL ||
        !walk->thread->java.is_java) {
        return NULL;
    }
    TRY(step_in_deoptimisation(walk, blob, stepped));
    return *stepped ? NULL : step_in_continuation_switch(walk, blob, stepped);
}

struct error *step_generated(struct walk *walk, const struct code_blob *blob) {
    bool stepped;
    TRY(step_in_transition(walk, blob, &stepped));
    if (stepped) {
        return NULL;
    }
    switch (blob->kind) {
    case BLOB_INTERPRETER:
        return step_interpreted(walk, blob);
    case BLOB_COMPILED:
        if (walk->arrival == ARRIVAL_INTERRUPTED && is_in_call_stubs(blob, walk_pc(walk))) {
            return leave_by_guess(walk,
                                  walk_add_stub(walk, PHYSICAL_STUB, blob, "static call stub"));
        }
        return step_compiled(walk, blob);
    case BLOB_NATIVE_WRAPPER:
        return step_wrapper(walk, blob);
    default:
        return step_stub(walk, blob);
    }
}
