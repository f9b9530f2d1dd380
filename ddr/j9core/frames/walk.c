#include "ddr/j9core/frames/walker.h"

static struct entry_storage read_entry(const struct j9 *j9, struct reader *reader,
                                       uint64_t address) {
    if (address == 0) {
        return (struct entry_storage){0};
    }
    struct entry_storage entry = {
        .older = j9_read(j9, reader, address, "J9VMEntryLocalStorage.oldEntryLocalStorage"),
        .registers = j9_read(j9, reader, address, "J9VMEntryLocalStorage.jitGlobalStorageBase"),
        .i2j = j9_read(j9, reader, address, "J9VMEntryLocalStorage.i2jState"),
        .machine_sp = j9_read(j9, reader, address, "J9VMEntryLocalStorage.machineSPSaveSlot"),
    };
    /* These two are not initialised until the interpreter is entered. */
    if (entry.registers != entry.machine_sp + C_FRAME_REGISTERS) {
        entry.machine_sp = 0;
    }
    return entry;
}

static struct address_range read_stack(const struct j9 *j9, struct reader *reader, uint64_t stack) {
    const uint64_t end = j9_read(j9, reader, stack, "J9JavaStack.end");
    return (struct address_range){
        end - smaller(j9_read(j9, reader, stack, "J9JavaStack.size"), end), end};
}

struct stack_position j9_thread_position(const struct j9 *j9, struct reader *reader,
                                         uint64_t thread) {
    return (struct stack_position){
        .stack = read_stack(j9, reader, j9_read(j9, reader, thread, "J9VMThread.stackObject")),
        .pc = j9_read(j9, reader, thread, "J9VMThread.pc"),
        .sp = j9_read(j9, reader, thread, "J9VMThread.sp"),
        .literals = j9_read(j9, reader, thread, "J9VMThread.literals"),
        .arg0 = j9_read(j9, reader, thread, "J9VMThread.arg0EA"),
        .j2i_frame = j9_read(j9, reader, thread, "J9VMThread.j2iFrame"),
        .decompilation = j9_read(j9, reader, thread, "J9VMThread.decompilationStack"),
        .monitor_record = j9_read(j9, reader, thread, "J9VMThread.monitorEnterRecords"),
        .entry =
            read_entry(j9, reader, j9_read(j9, reader, thread, "J9VMThread.entryLocalStorage")),
    };
}

struct stack_position j9_continuation_position(const struct j9 *j9, struct reader *reader,
                                               uint64_t continuation) {
    return (struct stack_position){
        .stack = read_stack(j9, reader,
                            j9_read(j9, reader, continuation, "J9VMContinuation.stackObject")),
        .pc = j9_read(j9, reader, continuation, "J9VMContinuation.pc"),
        .sp = j9_read(j9, reader, continuation, "J9VMContinuation.sp"),
        .literals = j9_read(j9, reader, continuation, "J9VMContinuation.literals"),
        .arg0 = j9_read(j9, reader, continuation, "J9VMContinuation.arg0EA"),
        .j2i_frame = j9_read(j9, reader, continuation, "J9VMContinuation.j2iFrame"),
        .decompilation = j9_read(j9, reader, continuation, "J9VMContinuation.decompilationStack"),
        .entry = {.older =
                      j9_read(j9, reader, continuation, "J9VMContinuation.oldEntryLocalStorage"),
                  .registers = continuation + j9_offset(j9, reader, "J9VMContinuation.jitGPRs"),
                  .i2j = j9_read(j9, reader, continuation, "J9VMContinuation.i2jState")},
    };
}

struct j9_frame *walker_add(struct walker *walker, const struct j9_frame *frame) {
    const struct address_range stack = walker->at.stack;
    if (frame->sp < stack.start || frame->header < frame->sp || frame->bp < frame->header ||
        frame->arg0 < frame->bp || frame->arg0 >= stack.end || frame->bp <= walker->reached ||
        (frame->sp | frame->bp | frame->arg0) % SLOT_BYTES != 0 ||
        frame->pushed_bytes > frame->header - frame->sp) {
        reader_fail(&walker->reader,
                    error_at(ERROR_DAMAGED, frame->sp, "there is no sound frame at " ADDRESS_FORMAT,
                             frame->sp));
    } else if (walker->frames->count >= LIMIT_FRAMES) {
        reader_fail(&walker->reader,
                    error_create(ERROR_LIMIT, "it has more than %" PRIu32 " frames", LIMIT_FRAMES));
    }
    if (walker->reader.error != NULL) {
        return NULL;
    }
    walker->reached = frame->bp;
    VECTOR_PUSH(walker->frames, arena_copy(walker->arena, frame, sizeof(*frame)));
    return walker->frames->items[walker->frames->count - 1];
}

static const struct j9_method *method_at(struct walker *walker, uint64_t address) {
    const struct j9_method *method = NULL;
    if (address != 0 && walker->reader.error == NULL) {
        reader_fail(&walker->reader, j9_method(walker->j9, address, &method));
    }
    return method;
}

/* In a frame that runs no bytecodes, `literals` counts the bytes pushed below its header. */
static void read_special(struct walker *walker, enum j9_frame_kind kind, uint64_t start,
                         struct j9_frame *frame) {
    frame->kind = kind;
    frame->is_hidden = true;
    frame->pushed_bytes = walker->at.literals;
    frame->header = frame->sp + frame->pushed_bytes;
    frame->bp = frame->header - start;
    const struct frame_layout *layout = walker->layout;
    frame->flags = walker_word(
        walker, frame->bp + (kind == J9_RESOLVE_FRAME ? layout->resolve_flags : layout->flags));
    if (kind == J9_RESOLVE_FRAME || kind == J9_CALL_OUT_FRAME) {
        frame->arg0 = frame->bp;
    }
    if (kind == J9_METHOD_FRAME || kind == J9_CALL_OUT_FRAME) {
        frame->is_jni = frame->pc == layout->jni_type || kind == J9_CALL_OUT_FRAME;
        frame->method = method_at(walker, walker_word(walker, frame->bp + layout->method));
        frame->is_hidden =
            frame->method == NULL || (walker_word(walker, frame->bp) & layout->invisible) != 0;
    }
}

static void read_call_in(struct walker *walker, struct j9_frame *frame) {
    frame->kind = J9_CALL_IN_FRAME;
    frame->bp = frame->arg0;
    frame->header = frame->bp + walker->layout->call_in_start;
    frame->pushed_bytes = walker->at.literals;
    frame->flags = walker_word(walker, frame->bp + walker->layout->flags);
    frame->machine_sp = walker->at.entry.machine_sp;
    walker->at.entry = read_entry(walker->j9, &walker->reader, walker->at.entry.older);
    frame->older_machine_sp = walker->at.entry.machine_sp;
}

/* The records are newest first, and name their frames by the distance of arg0 from the stack's end.
 */
static void take_monitor_records(struct walker *walker, struct j9_frame *frame) {
    const uint64_t own = walker->at.stack.end - frame->arg0;
    struct reader *reader = &walker->reader;
    struct list_guard guard = {0};
    for (uint64_t *record = &walker->at.monitor_record; list_continues(&guard, reader, *record);
         *record = j9_read(walker->j9, reader, *record, "J9MonitorEnterRecord.next")) {
        const uint64_t named = j9_read(walker->j9, reader, *record, "J9MonitorEnterRecord.arg0EA");
        if (named < own) {
            break;
        }
        if (named == own && frame->monitor_count++ == 0) {
            frame->monitor_record = *record;
        }
    }
}

/* A synchronized method keeps its lock in a slot after its locals, and Object's constructor its
 * receiver. */
static uint64_t local_slots(const struct frame_layout *layout, const struct j9_method *method) {
    const bool has_extra =
        (method->modifiers & layout->synchronized) != 0 ||
        (method->modifiers & (layout->object_constructor | layout->empty_method)) ==
            layout->object_constructor;
    return (uint64_t)method->java.max_locals + has_extra;
}

static void read_bytecode_frame(struct walker *walker, struct j9_frame *frame) {
    const struct frame_layout *layout = walker->layout;
    const struct j9_method *method = frame->method = method_at(walker, walker->at.literals);
    frame->kind = method != NULL ? J9_BYTECODE_FRAME : J9_SPECIAL_FRAME;
    frame->is_hidden = method == NULL;
    frame->bp = frame->arg0 - (method != NULL ? local_slots(layout, method) * SLOT_BYTES : 0);
    const bool is_j2i = frame->bp == walker->at.j2i_frame;
    frame->header = frame->bp + (is_j2i ? layout->j2i_start : layout->plain_start);
    frame->flags = is_j2i ? walker_word(walker, frame->bp + layout->j2i_flags) : 0;
    if (method != NULL ? frame->pc - method->code_address >= method->java.code_bytes : !is_j2i) {
        reader_fail(&walker->reader,
                    error_at(ERROR_DAMAGED, frame->sp,
                             "the frame at " ADDRESS_FORMAT " has a pc outside its method",
                             frame->sp));
    } else if (method != NULL) {
        const struct j9_frame_list *frames = walker->frames;
        const uint64_t callee_flags =
            frames->count > 0 ? frames->items[frames->count - 1]->flags : 0;
        frame->bytecode_index = (int32_t)(frame->pc - method->code_address);
        frame->is_entering = (walker_word(walker, frame->bp) & layout->invisible) != 0 ||
                             (callee_flags & layout->method_entry) != 0;
        take_monitor_records(walker, frame);
    }
}

static void read_frame(struct walker *walker, struct j9_frame *frame) {
    enum {
        INVOKE_BYTES = 3
    };
    const struct frame_layout *layout = walker->layout;
    const uint64_t pc = frame->pc;
    if (pc == layout->special_type || pc == layout->method_type_type) {
        read_special(walker, J9_SPECIAL_FRAME,
                     pc == layout->special_type ? layout->special_start : layout->method_type_start,
                     frame);
    } else if (pc == layout->method_type || pc == layout->native_type || pc == layout->jni_type) {
        read_special(walker, J9_METHOD_FRAME, layout->method_start, frame);
    } else if (pc == layout->call_out_type) {
        read_special(walker, J9_CALL_OUT_FRAME, layout->method_start, frame);
    } else if (pc == layout->resolve_type) {
        read_special(walker, J9_RESOLVE_FRAME, layout->resolve_start, frame);
    } else if (pc == layout->call_in_pc || pc == layout->call_in_pc + INVOKE_BYTES) {
        read_call_in(walker, frame);
    } else {
        read_bytecode_frame(walker, frame);
    }
}

static void step_interpreter(struct walker *walker) {
    const struct frame_layout *layout = walker->layout;
    struct stack_position *at = &walker->at;
    struct j9_frame read = {.bytecode_index = -1, .pc = at->pc, .sp = at->sp, .arg0 = at->arg0};
    read_frame(walker, &read);
    struct j9_frame *frame = walker_add(walker, &read);
    if (frame == NULL) {
        return;
    }
    if ((frame->flags & (layout->from_resolve | layout->from_call_out | layout->from_j2i |
                         layout->from_native_call)) != 0) {
        walker_enter_compiled(walker, frame);
        return;
    }
    at->sp = frame->arg0 + SLOT_BYTES;
    at->pc = walker_word(walker, frame->bp + layout->saved_pc);
    at->literals = walker_word(walker, frame->bp + layout->saved_literals);
    at->arg0 = untagged(walker_word(walker, frame->bp + layout->saved_arg0));
}

struct error *j9_walk_frames(struct j9 *j9, struct stack_position *position, struct arena *arena,
                             struct j9_frame_list *frames) {
    struct walker walker = {
        .j9 = j9, .reader = j9_reader(j9), .at = *position, .arena = arena, .frames = frames};
    TRY(j9_frame_layout(j9, &walker.layout));
    while (walker.reader.error == NULL &&
           (walker.at.is_compiled || walker.at.pc != walker.layout->end_type)) {
        if (walker.at.is_compiled) {
            walker_step_compiled(&walker);
        } else {
            step_interpreter(&walker);
        }
    }
    *position = walker.at;
    /* A word that was wiped reads as the end too. */
    if (position->stack.end - position->sp > SLOT_BYTES) {
        reader_fail(&walker.reader,
                    error_at(ERROR_DAMAGED, position->sp,
                             "its frames end at " ADDRESS_FORMAT ", before its stack does",
                             position->sp));
    }
    return walker.reader.error;
}
