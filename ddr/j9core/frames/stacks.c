/* Java code runs inside one C frame, c_cInterpreter's, for each call from C. So the C frames come
 * in stretches: one from the thread's registers, and one after each call-in frame. */
#include "ddr/j9core/frames/stacks.h"

#include "ddr/model/native_frames.h"

struct building {
    struct j9 *j9;
    const struct frame_layout *layout;
    const struct native_thread *native; /* null if the core has no registers for it */
    struct notes *notes;
    struct stack *stack;
    bool with_c;
    uint64_t machine_sp; /* at which the stretch that is being walked ends, or 0 */
    struct j9_frame_list frames;
};

static uint64_t value_of(const struct building *building, const struct registers *registers,
                         bool is_pc) {
    const struct processor *processor = building->j9->process->processor;
    return registers->values[is_pc ? processor->pc : processor->sp];
}

/* The VM's assembly code, which has no unwinding rules, calls C from c_cInterpreter's frame. */
static bool reaches_java(void *context, const struct registers *registers) {
    const struct building *building = context;
    const uint64_t pc = value_of(building, registers, true);
    return j9_is_in_code_cache(building->j9, pc) ||
           (value_of(building, registers, false) == building->machine_sp &&
            !native_returns_to_other_stack(building->j9->process, pc));
}

static struct error *add_c_frames(struct building *building, struct native_stretch *stretch,
                                  uint64_t machine_sp) {
    struct process *process = building->j9->process;
    struct stack *stack = building->stack;
    struct native_stack native = {0};
    building->machine_sp = machine_sp;
    stretch->ends_at = reaches_java;
    stretch->context = building;
    struct error *error = native_stretch_walk(process, building->native, stretch, &stack->arena,
                                              building->notes, &native);
    for (size_t index = 0; index < native.frames.count && building->with_c; index++) {
        stack_add_native(process, &native.frames.items[index], building->notes, stack);
    }
    if (native.stop_reason != NULL && building->with_c) {
        notes_gap(building->notes, "C frames are missing: %s", native.stop_reason);
        stack_add_native(process,
                         &(struct native_frame){.kind = NATIVE_GAP,
                                                .guessed = true,
                                                .remark = "C frames that could not be walked"},
                         building->notes, stack);
    }
    VECTOR_FREE(&native.frames);
    return error;
}

/* c_cInterpreter pushes rbp, then rbx and r12 to r15, and keeps its rbp in its frame. */
static struct error *add_caller_of_interpreter(struct building *building, uint64_t machine_sp,
                                               uint64_t older_machine_sp) {
    static const uint32_t pushed[] = {6, 3, 12, 13, 14, 15};
    const struct j9 *j9 = building->j9;
    const struct processor *processor = j9->process->processor;
    struct reader reader = j9_reader(j9);
    const uint64_t bp = reader_word(&reader, machine_sp + C_FRAME_BP);
    struct native_stretch stretch = {0};
    for (size_t index = 0; index < COUNT_OF(pushed); index++) {
        registers_set(&stretch.registers, pushed[index],
                      reader_word(&reader, bp - index * SLOT_BYTES), 0);
    }
    registers_set(&stretch.registers, processor->pc, reader_word(&reader, bp + SLOT_BYTES), 0);
    registers_set(&stretch.registers, processor->sp, bp + 2 * SLOT_BYTES, 0);
    return reader.error != NULL
               ? notes_absorb(building->notes, reader.error, "C frames are missing")
               : add_c_frames(building, &stretch, older_machine_sp);
}

static void add_frame(struct stack *stack, const struct j9_frame *own, enum frame_kind kind,
                      const struct j9_method *method, int32_t bytecode_index) {
    struct frame frame = {
        .kind = kind,
        .method = own->kind == J9_CALL_IN_FRAME ? "call-in" : "JNI references",
        .line = FRAME_UNKNOWN,
        .bytecode_index = FRAME_UNKNOWN,
        .approximate = own->is_doubtful || own->is_interrupted,
        .interrupted = own->is_interrupted,
        .pc = own->kind == J9_COMPILED_FRAME ? own->pc : 0,
        .sp = own->sp,
        .fp = own->bp,
        .remark = own->decompilation != 0 ? "to be decompiled" : NULL,
        .source_data = own,
    };
    if (method != NULL) {
        frame.method = method->java.full_name;
        frame.file = method->java.source_file;
        frame.owner = method->java.holder;
        frame.signature = method->java.signature;
        frame.method_address = method->java.address;
        frame.is_native_method = (method->java.access & JAVA_ACCESS_NATIVE) != 0;
    }
    if (method != NULL && (uint32_t)bytecode_index < method->java.code_bytes) {
        frame.bytecode_index = j9_instruction_start(method, bytecode_index);
        frame.line = j9_method_line_at(method, frame.bytecode_index);
    }
    VECTOR_PUSH(&stack->frames, frame);
}

static void add_visible(struct stack *stack, const struct j9_frame *own) {
    if (own->kind != J9_COMPILED_FRAME) {
        add_frame(stack, own,
                  own->method == NULL              ? FRAME_STUB
                  : own->kind == J9_CALL_OUT_FRAME ? FRAME_COMPILED
                                                   : FRAME_INTERPRETED,
                  own->method, own->bytecode_index);
        return;
    }
    const struct jit_site *site = own->site;
    for (size_t index = own->is_entering ? site->scope_count - 1 : 0; index < site->scope_count;
         index++) {
        add_frame(stack, own, index + 1 < site->scope_count ? FRAME_INLINED : FRAME_COMPILED,
                  site->scopes[index].method, site->scopes[index].bytecode_index);
    }
}

static void hide_in(struct j9_frame *frame, const struct j9_frame *inner, struct arena *arena) {
    if (frame->hidden == NULL) {
        frame->hidden = inner;
    } else if (inner != NULL) {
        struct j9_frame *old_copy = arena_copy(arena, frame->hidden, sizeof(*old_copy));
        old_copy->hidden = inner;
        frame->hidden = old_copy;
    }
}

/* A continuation's stack ends with a call-in frame that no C code made. */
static struct error *add_java_frames(struct building *building, bool is_continuation,
                                     uint64_t *last_machine_sp) {
    const struct j9_frame *inner = NULL;
    size_t last_call_in = 0;
    for (size_t index = 0; index < building->frames.count; index++) {
        last_call_in =
            building->frames.items[index]->kind == J9_CALL_IN_FRAME ? index : last_call_in;
    }
    for (size_t index = 0; index < building->frames.count; index++) {
        struct j9_frame *frame = building->frames.items[index];
        frame->is_in_continuation = is_continuation;
        hide_in(frame, inner, &building->stack->arena);
        const bool is_last = index + 1 == building->frames.count;
        inner =
            frame->is_hidden && !(is_last && (frame->pushed_bytes != 0 || frame->hidden != NULL ||
                                              frame->arg0 != frame->bp))
                ? frame
                : NULL;
        if (inner == NULL) {
            add_visible(building->stack, frame);
        }
        if (frame->kind != J9_CALL_IN_FRAME || frame->machine_sp == 0) {
            continue;
        }
        if (is_continuation && index == last_call_in) {
            *last_machine_sp = frame->machine_sp;
        } else if (building->with_c) {
            TRY(add_caller_of_interpreter(building, frame->machine_sp, frame->older_machine_sp));
        }
    }
    return NULL;
}

static void set_unread(struct stack *stack, uint64_t low, struct address_range whole) {
    stack->unread_low = range_holds(whole, low) ? low : whole.start;
    stack->unread_high = whole.end;
}

/* Damage is no error. */
static struct error *walk_from(struct building *building, struct stack_position position) {
    struct stack *stack = building->stack;
    building->frames.count = 0;
    struct error *error = j9_walk_frames(building->j9, &position, &stack->arena, &building->frames);
    if (error == NULL || error->kind == ERROR_CANCELLED || error->kind == ERROR_NO_MEMORY) {
        return error;
    }
    stack->stop_reason = arena_string(&stack->arena, error->message);
    set_unread(stack,
               building->frames.count > 0 ? building->frames.items[building->frames.count - 1]->bp
                                          : 0,
               position.stack);
    error_free(error);
    return NULL;
}

static bool walks_to_the_end(struct building *building, struct stack_position position) {
    building->frames.count = 0;
    return succeeded(
        j9_walk_frames(building->j9, &position, &building->stack->arena, &building->frames));
}

static struct stack_position at_registers(const struct building *building,
                                          struct stack_position position,
                                          const struct registers *registers, bool interrupted) {
    position.is_compiled = true;
    position.is_interrupted = interrupted;
    position.pc = value_of(building, registers, true);
    position.sp = value_of(building, registers, false);
    for (size_t number = 0; number < JIT_REGISTERS; number++) {
        position.registers[number] = registers->saved_at[jit_registers[number].dwarf_number];
    }
    return position;
}

/* A thread records where it is only when it calls the VM or changes between interpreted and
 * compiled code. Of those records, this takes the deepest from which the frames still lead to the
 * end. */
static void walk_from_last_record(struct building *building, const struct j9_thread *thread,
                                  const struct stack_position *saved) {
    struct reader reader = j9_reader(building->j9);
    struct stack_position records[] = {*saved, *saved, *saved, *saved};
    records[1].is_compiled = true;
    records[1].pc =
        j9_read(building->j9, &reader, thread->java.address, "J9VMThread.jitReturnAddress");
    if (saved->entry.i2j != 0) {
        j9_return_to_interpreter(building->layout, &reader, &records[2]);
    }
    if (saved->j2i_frame != 0) {
        j9_return_to_compiled(building->layout, &reader, &records[3]);
    }
    error_free(reader.error);
    const struct stack_position *best = NULL;
    for (size_t index = 0; index < COUNT_OF(records); index++) {
        if ((best == NULL || records[index].sp < best->sp) &&
            walks_to_the_end(building, records[index])) {
            best = &records[index];
        }
    }
    if (best == NULL || !walks_to_the_end(building, *best)) {
        building->frames.count = 0;
        building->stack->stop_reason = "it was running, and what it last recorded is out of date";
    }
    for (size_t index = 0; index < building->frames.count; index++) {
        struct j9_frame *frame = building->frames.items[index];
        frame->is_doubtful = saved->j2i_frame == 0 || frame->bp <= saved->j2i_frame;
        if (frame->kind == J9_CALL_IN_FRAME) {
            break;
        }
    }
}

static void add_remark(struct building *building, const char *remark) {
    if (building->with_c) {
        stack_add_native(building->j9->process,
                         &(struct native_frame){.kind = NATIVE_GAP, .remark = remark},
                         building->notes, building->stack);
    }
}

static void walk_running(struct building *building, const struct j9_thread *thread,
                         const struct stack_position *saved) {
    add_remark(building, "it was running: its innermost Java frames are not recorded");
    notes_gap(building->notes, "a thread that was running Java code is shown as it last recorded "
                               "itself, which may be long ago: "
                               "only a core with request=exclusive has every stack");
    walk_from_last_record(building, thread, saved);
    set_unread(building->stack, 0, saved->stack);
}

/* `stretch` is where the innermost C frames ended, or null. */
static struct error *walk_own_stack(struct building *building, const struct j9_thread *thread,
                                    const struct stack_position *saved,
                                    const struct native_stretch *stretch, bool is_in_call) {
    if (stretch != NULL &&
        range_holds(saved->stack, value_of(building, &stretch->registers, false)) &&
        j9_is_in_code_cache(building->j9, value_of(building, &stretch->registers, true))) {
        const struct stack_position position =
            at_registers(building, *saved, &stretch->registers, stretch->interrupted);
        if (!thread->is_running || walks_to_the_end(building, position)) {
            return walk_from(building, position);
        }
    } else if (!thread->is_running) {
        return walk_from(building, *saved);
    } else if (is_in_call && saved->pc <= building->layout->last_type &&
               walks_to_the_end(building, *saved)) {
        return NULL;
    }
    walk_running(building, thread, saved);
    return NULL;
}

static struct error *add_innermost_c_frames(struct building *building,
                                            struct native_stretch *stretch, uint64_t machine_sp,
                                            bool *is_in_call) {
    const bool with_c = building->with_c;
    struct stack *stack = building->stack;
    building->with_c = true;
    TRY(add_c_frames(building, stretch, machine_sp));
    /* The interpreter brings its J9VMThread up to date before it calls anything. */
    *is_in_call =
        stack->frames.count > 0 && !stack->frames.items[stack->frames.count - 1].interrupted;
    building->with_c = with_c;
    stack->frames.count = with_c ? stack->frames.count : 0;
    return NULL;
}

static struct error *add_platform_frames(struct building *building, const struct j9_thread *thread,
                                         const struct registers *registers, bool with_carrier) {
    struct j9 *j9 = building->j9;
    struct reader reader = j9_reader(j9);
    const struct stack_position saved = j9_thread_position(j9, &reader, thread->java.address);
    TRY(reader.error);
    struct native_stretch stretch = {.interrupted = true};
    bool is_in_call = false;
    const bool has_registers = registers != NULL && (building->with_c || thread->is_running);
    if (has_registers) {
        stretch.registers = *registers;
        TRY(add_innermost_c_frames(building, &stretch, saved.entry.machine_sp, &is_in_call));
    } else if (!thread->is_running) {
        add_remark(building, "C frames are not known: the core has no registers for this thread");
    }
    uint64_t machine_sp = 0;
    TRY(walk_own_stack(building, thread, &saved, has_registers ? &stretch : NULL, is_in_call));
    TRY(add_java_frames(building, thread->continuation != 0, &machine_sp));
    if (thread->continuation == 0 || !with_carrier) {
        return NULL;
    }
    struct stack_position carrier = j9_continuation_position(j9, &reader, thread->continuation);
    TRY(reader.error);
    carrier.entry.machine_sp = machine_sp;
    TRY(walk_from(building, carrier));
    return add_java_frames(building, false, &machine_sp);
}

static struct error *add_frames(struct building *building, const struct j9_thread *thread,
                                const struct registers *given) {
    struct j9 *j9 = building->j9;
    const struct j9_thread *platform =
        thread->java.carrier != NULL ? j9_thread_of(thread->java.carrier) : thread;
    building->native =
        platform->java.tid != 0 ? process_thread(j9->process, platform->java.tid) : NULL;
    struct registers registers = {0};
    if (given != NULL || building->native != NULL) {
        registers = given != NULL ? *given : trap_walk_start(j9->process, building->native);
    }
    if (platform->java.address == 0 && platform->continuation == 0) {
        return building->with_c
                   ? process_stack(j9->process, thread->java.tid, building->notes, building->stack)
                   : NULL;
    }
    TRY(j9_frame_layout(j9, &building->layout));
    if (platform->java.address != 0) {
        return add_platform_frames(building, platform, registers.known != 0 ? &registers : NULL,
                                   platform == thread);
    }
    struct reader reader = j9_reader(j9);
    const struct stack_position position =
        j9_continuation_position(j9, &reader, thread->continuation);
    TRY(reader.error);
    TRY(walk_from(building, position));
    return add_java_frames(building, true, &(uint64_t){0});
}

static struct error *build(struct building building, const struct j9_thread *thread,
                           const struct registers *registers) {
    struct error *error = add_frames(&building, thread, registers);
    VECTOR_FREE(&building.frames);
    if (error == NULL || error->kind == ERROR_CANCELLED || error->kind == ERROR_NO_MEMORY) {
        return error;
    }
    building.stack->stop_reason = arena_string(&building.stack->arena, error->message);
    error_free(error);
    return NULL;
}

struct error *j9_stack_from(struct vm *vm, const struct java_thread *thread,
                            const struct registers *registers, struct notes *notes,
                            struct stack *stack) {
    return build((struct building){.j9 = j9_of(vm), .notes = notes, .stack = stack, .with_c = true},
                 j9_thread_of(thread), registers);
}

struct error *j9_stack(struct vm *vm, const struct java_thread *thread, struct notes *notes,
                       struct stack *stack) {
    return j9_stack_from(vm, thread, NULL, notes, stack);
}

struct error *j9_java_stack(struct j9 *j9, const struct j9_thread *thread, struct stack *stack) {
    struct notes of_c_frames = {0};
    struct error *error =
        build((struct building){.j9 = j9, .notes = &of_c_frames, .stack = stack}, thread, NULL);
    notes_free(&of_c_frames);
    return error;
}
