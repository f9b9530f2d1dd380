#include "ddr/j9core/frames/layout.h"

const struct jit_register jit_registers[JIT_REGISTERS] = {
    {"rax", 0},  {"rbx", 3},  {"rcx", 2},  {"rdx", 1},  {"rdi", 5},  {"rsi", 4},
    {"rbp", 6},  {"rsp", 7},  {"r8", 8},   {"r9", 9},   {"r10", 10}, {"r11", 11},
    {"r12", 12}, {"r13", 13}, {"r14", 14}, {"r15", 15},
};

/* `field` is null for the header's first word. */
static uint64_t from_bp(const struct j9 *j9, struct reader *reader, const char *header,
                        const char *field) {
    struct text name = {0};
    text_format(&name, "%s.%s", header, field != NULL ? field : "");
    const uint64_t offset = field != NULL ? j9_offset(j9, reader, text_string(&name)) : 0;
    text_free(&name);
    return offset + SLOT_BYTES - j9_size(j9, reader, header);
}

static void bind_headers(const struct j9 *j9, struct reader *reader, struct frame_layout *layout) {
    const struct {
        uint64_t *value;
        const char *header;
        const char *field;
    } rows[] = {
        {&layout->saved_literals, "J9SFStackFrame", "savedCP"},
        {&layout->saved_pc, "J9SFStackFrame", "savedPC"},
        {&layout->saved_arg0, "J9SFStackFrame", "savedA0"},
        {&layout->flags, "J9SFSpecialFrame", "specialFrameFlags"},
        {&layout->method, "J9SFMethodFrame", "method"},
        {&layout->plain_start, "J9SFStackFrame", NULL},
        {&layout->special_start, "J9SFSpecialFrame", NULL},
        {&layout->method_start, "J9SFMethodFrame", NULL},
        {&layout->method_type_start, "J9SFMethodTypeFrame", NULL},
        {&layout->call_in_start, "J9SFJNICallInFrame", NULL},
        {&layout->resolve_start, "J9SFJITResolveFrame", NULL},
        {&layout->resolve_exception, "J9SFJITResolveFrame", "savedJITException"},
        {&layout->resolve_flags, "J9SFJITResolveFrame", "specialFrameFlags"},
        {&layout->resolve_return, "J9SFJITResolveFrame", "returnAddress"},
        {&layout->resolve_sp, "J9SFJITResolveFrame", "taggedRegularReturnSP"},
        {&layout->j2i_start, "J9SFJ2IFrame", NULL},
        {&layout->j2i_i2j, "J9SFJ2IFrame", "i2jState"},
        {&layout->j2i_previous, "J9SFJ2IFrame", "previousJ2iFrame"},
        {&layout->j2i_flags, "J9SFJ2IFrame", "specialFrameFlags"},
        {&layout->j2i_return, "J9SFJ2IFrame", "returnAddress"},
        {&layout->j2i_sp, "J9SFJ2IFrame", "taggedReturnSP"},
    };
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        *rows[row].value = from_bp(j9, reader, rows[row].header, rows[row].field);
    }
    struct arena arena = {0};
    for (size_t number = 0; number < JIT_REGISTERS; number++) {
        const struct blob_field *saved = blob_field(
            &j9->blob, arena_format(&arena, "J9SFJ2IFrame.jit_%s", jit_registers[number].name));
        layout->j2i_registers[number] = saved != NULL ? layout->j2i_start + saved->offset : 0;
    }
    arena_free(&arena);
    layout->i2j_sp = j9_offset(j9, reader, "J9I2JState.returnSP");
    layout->i2j_arg0 = j9_offset(j9, reader, "J9I2JState.a0");
    layout->i2j_literals = j9_offset(j9, reader, "J9I2JState.literals");
    layout->i2j_pc = j9_offset(j9, reader, "J9I2JState.pc");
}

static void bind_constants(const struct j9 *j9, struct reader *reader,
                           struct frame_layout *layout) {
    const struct {
        uint64_t *value;
        const char *name;
    } rows[] = {
        {&layout->end_type, "J9SF_FRAME_TYPE_END_OF_STACK"},
        {&layout->special_type, "J9SF_FRAME_TYPE_GENERIC_SPECIAL"},
        {&layout->method_type, "J9SF_FRAME_TYPE_METHOD"},
        {&layout->native_type, "J9SF_FRAME_TYPE_NATIVE_METHOD"},
        {&layout->jni_type, "J9SF_FRAME_TYPE_JNI_NATIVE_METHOD"},
        {&layout->resolve_type, "J9SF_FRAME_TYPE_JIT_RESOLVE"},
        {&layout->call_out_type, "J9SF_FRAME_TYPE_JIT_JNI_CALLOUT"},
        {&layout->method_type_type, "J9SF_FRAME_TYPE_METHODTYPE"},
        {&layout->last_type, "J9SF_MAX_SPECIAL_FRAME_TYPE"},
        {&layout->from_resolve, "J9_STACK_FLAGS_JIT_RESOLVE_FRAME"},
        {&layout->from_call_out, "J9_STACK_FLAGS_JIT_JNI_CALL_OUT_FRAME"},
        {&layout->from_j2i, "J9_STACK_FLAGS_JIT_CALL_IN_FRAME"},
        {&layout->from_native_call, "J9_STACK_FLAGS_JIT_NATIVE_TRANSITION"},
        {&layout->redirected, "J9_STACK_FLAGS_JNI_REFS_REDIRECTED"},
        {&layout->returns_object, "J9_STACK_FLAGS_RETURNS_OBJECT"},
        {&layout->method_entry, "J9_STACK_FLAGS_METHOD_ENTRY"},
        {&layout->pushed_references, "J9_SSF_JNI_PUSHED_REF_COUNT_MASK"},
        {&layout->invisible, "J9SF_A0_INVISIBLE_TAG"},
        {&layout->synchronized, "J9AccSynchronized"},
        {&layout->object_constructor, "J9AccMethodObjectConstructor"},
        {&layout->empty_method, "J9AccEmptyMethod"},
    };
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        *rows[row].value = j9_constant(j9, reader, rows[row].name);
    }
}

/* The blob gives only the widths of bit fields, which are packed in order from the lowest bit. */
static struct bit_field bytecode_info_field(const struct j9 *j9, struct reader *reader,
                                            const char *name) {
    const struct blob_structure *info = blob_structure(&j9->blob, "TR_ByteCodeInfo");
    uint64_t shift = 0;
    for (uint32_t index = 0; info != NULL && index < info->field_count; index++) {
        const char *colon = strrchr(info->fields[index].type, ':');
        const uint64_t width = colon != NULL ? smaller(strtoul(colon + 1, NULL, 10), 32) : 0;
        if (strcmp(info->fields[index].name, name) == 0 && width > 0 && shift + width <= 32) {
            return (struct bit_field){(uint32_t)shift, (uint32_t)width};
        }
        shift += width;
    }
    reader_fail(reader,
                error_create(ERROR_UNSUPPORTED,
                             "this OpenJ9's DDR blob does not describe TR_ByteCodeInfo.%s", name));
    return (struct bit_field){0};
}

static void bind_compiler(const struct j9 *j9, struct reader *reader, struct frame_layout *layout) {
    layout->lacks_slots = bytecode_info_field(j9, reader, "_doNotProfile");
    layout->has_monitors = bytecode_info_field(j9, reader, "_isSameReceiver");
    layout->caller_index = bytecode_info_field(j9, reader, "_callerIndex");
    layout->bytecode_index = bytecode_info_field(j9, reader, "_byteCodeIndex");
    const uint64_t config = j9_read(j9, reader, j9->java_vm, "J9JavaVM.jitConfig");
    const uint64_t table =
        config != 0 ? j9_read(j9, reader, config, "J9JITConfig.i2jReturnTable") : 0;
    const uint64_t count = smaller(j9_constant(j9, reader, "J9SW_JIT_RETURN_TABLE_SIZE"),
                                   COUNT_OF(layout->i2j_returns));
    for (uint64_t index = 0; table != 0 && index < count; index++) {
        layout->i2j_returns[index] = reader_word(reader, table + index * SLOT_BYTES);
    }
}

static struct error *bind(void *owner, void *product, struct notes *notes) {
    (void)notes;
    const struct j9 *j9 = owner;
    struct frame_layout *layout = product;
    struct reader reader = j9_reader(j9);
    bind_headers(j9, &reader, layout);
    bind_constants(j9, &reader, layout);
    bind_compiler(j9, &reader, layout);
    layout->call_in_pc = j9_read(j9, &reader, j9->java_vm, "J9JavaVM.callInReturnPC");
    return reader.error;
}

struct error *j9_frame_layout(struct j9 *j9, const struct frame_layout **layout) {
    static const struct lazy_recipe recipe = {sizeof(struct frame_layout), bind, NULL};
    return lazy_get(&j9->vm.lazies, &recipe, j9, NULL, layout);
}
