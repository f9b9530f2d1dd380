#include "ddr/model/native_frames.h"

#include "core/native/modules.h"

/* A return address may lie past the end of its function, and often is on the next line. */
static uint64_t distance_to_call(const struct frame *frame) {
    return frame->interrupted ? 0 : 1;
}

void frame_name_native(struct process *process, struct frame *frame, struct notes *notes) {
    const uint64_t back = distance_to_call(frame);
    struct native_location location;
    if (native_symbol(process, frame->pc - back, &location)) {
        frame->method = location.symbol;
        frame->module = location.module->name;
        frame->offset = location.offset + back;
        if (module_warn_if_unproven(location.module, notes)) {
            frame->remark = "from a file that may be another build";
        }
    }
}

void frame_name_trap(const struct trap_frame *trap, struct arena *arena, struct frame *frame) {
    const char *name = trap != NULL ? signal_name(trap->signal.number) : NULL;
    frame->method = name != NULL ? name : "signal";
    if (trap != NULL && trap->signal.has_address) {
        frame->remark = arena_format(arena, "at address " ADDRESS_FORMAT, trap->signal.address);
    } else if (trap != NULL && signal_was_sent(&trap->signal)) {
        frame->remark = arena_format(arena, "sent by process %" PRIu32, trap->signal.sender);
    }
}

void frame_add_source_line(struct process *process, struct frame *frame) {
    struct native_location location;
    if (frame->kind == FRAME_NATIVE && frame->module != NULL &&
        native_locate(process, frame->pc - distance_to_call(frame), &location) &&
        location.file != NULL && location.line != 0) {
        frame->file = location.file;
        frame->line = (int32_t)location.line;
    }
}

void claim_frame_saves(const struct processor *processor, const struct frame_saves *saves,
                       size_t frame, struct claim_list *claims) {
    if (saves->return_slot != 0) {
        VECTOR_PUSH(claims, (struct slot_claim){.address = saves->return_slot,
                                                .frame = frame,
                                                .role = ROLE_RETURN_ADDRESS});
    }
    for (uint32_t index = 0; index < saves->count; index++) {
        const struct saved_register *saved = &saves->registers[index];
        VECTOR_PUSH(claims, (struct slot_claim){.address = saved->address,
                                                .frame = frame,
                                                .role = ROLE_SAVED_REGISTER,
                                                .name = processor->register_names[saved->number]});
    }
}

void stack_add_native(struct process *process, const struct native_frame *native,
                      struct notes *notes, struct stack *stack) {
    struct frame frame = {
        .kind = native->kind == NATIVE_SIGNAL ? FRAME_TRAP : FRAME_NATIVE,
        .line = FRAME_UNKNOWN,
        .bytecode_index = FRAME_UNKNOWN,
        .approximate = native->guessed,
        .interrupted = native->interrupted,
        .pc = native->pc,
        .sp = native->sp,
        .fp = native->fp,
        .remark = native->remark,
        .source_data = arena_copy(&stack->arena, native, sizeof(*native)),
    };
    if (native->kind == NATIVE_SIGNAL) {
        frame_name_trap(native->trap, &stack->arena, &frame);
    } else if (native->kind == NATIVE_FUNCTION) {
        frame_name_native(process, &frame, notes);
    }
    VECTOR_PUSH(&stack->frames, frame);
}

struct error *process_stack(struct process *process, uint32_t tid, struct notes *notes,
                            struct stack *stack) {
    const struct native_thread *thread = process_thread(process, tid);
    if (thread == NULL) {
        return error_create(ERROR_NOT_FOUND, "the core has no thread %" PRIu32, tid);
    }
    struct native_stack native = {0};
    struct error *error = native_stack_walk(process, thread, &stack->arena, notes, &native);
    for (size_t index = 0; index < native.frames.count; index++) {
        stack_add_native(process, &native.frames.items[index], notes, stack);
    }
    stack->stop_reason = native.stop_reason;
    stack->unread_low = native.stop_sp;
    VECTOR_FREE(&native.frames);
    return error;
}

static struct error *native_claims(void *process, const struct stack *stack, size_t frame,
                                   struct notes *notes, struct claim_list *claims) {
    (void)notes;
    const struct native_frame *native = stack->frames.items[frame].source_data;
    claim_frame_saves(((const struct process *)process)->processor, &native->saves, frame, claims);
    return NULL;
}

static struct frame_extent native_extent(const struct frame *frame) {
    return (struct frame_extent){.words = ((const struct native_frame *)frame->source_data)->words};
}

struct error *process_each_slot(struct process *process, const struct stack *stack,
                                stack_slot_visitor *visit, void *context, struct notes *notes) {
    const struct slot_source source = {&process->memory, process, native_claims, native_extent};
    return lay_out_slots(&source, stack, visit, context, notes);
}
