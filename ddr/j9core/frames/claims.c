/* What each word of a frame is for. The references among them are just those that the collector
 * visits. */
#include "ddr/j9core/frames/slot_maps.h"
#include "ddr/j9core/frames/stacks.h"
#include "ddr/model/native_frames.h"
#include "ddr/model/variables.h"

const char j9_jni_reference[] = "JNI local reference";

struct claiming {
    struct j9 *j9;
    const struct frame_layout *layout;
    struct reader reader;
    size_t frame;
    struct notes *notes;
    struct claim_list *claims;
};

static void claim(struct claiming *claiming, struct slot_claim claim) {
    claim.frame = claiming->frame;
    VECTOR_PUSH(claiming->claims, claim);
}

static void claim_word(struct claiming *claiming, uint64_t address, enum slot_role role,
                       const char *name) {
    claim(claiming, (struct slot_claim){.address = address, .role = role, .name = name});
}

static void claim_temporaries(struct claiming *claiming, struct address_range words,
                              enum slot_holding holding, const char *name) {
    for (uint64_t address = words.start;
         address < words.end && address - words.start < LIMIT_FRAME_BYTES; address += SLOT_BYTES) {
        claim(claiming,
              (struct slot_claim){
                  .address = address, .role = ROLE_TEMPORARY, .holding = holding, .name = name});
    }
}

static void claim_reference(struct claiming *claiming, uint64_t address, const char *name) {
    claim_temporaries(claiming, (struct address_range){address, address + SLOT_BYTES},
                      HOLDS_REFERENCE, name);
}

/* When a stack is moved under a JNI function, its references stay in the old one, and the new one
 * has tagged pointers to them. */
static uint64_t follow_redirection(struct claiming *claiming, uint64_t address) {
    const uint64_t word = reader_word(&claiming->reader, address);
    return (word & 1) != 0 ? word - 1 : address;
}

static void claim_jni_references(struct claiming *claiming, struct address_range words) {
    for (uint64_t address = words.start; address < words.end && claiming->reader.error == NULL;
         address += SLOT_BYTES) {
        claim_reference(claiming, follow_redirection(claiming, address), j9_jni_reference);
    }
}

static void claim_pushes(struct claiming *claiming, const struct j9_frame *frame) {
    const bool has_jni_references =
        frame->is_jni ||
        (frame->kind == J9_METHOD_FRAME && (frame->flags & claiming->layout->redirected) != 0);
    const uint64_t jni_bytes =
        has_jni_references
            ? smaller((frame->flags & claiming->layout->pushed_references) * SLOT_BYTES,
                      frame->pushed_bytes)
            : 0;
    claim_temporaries(
        claiming,
        (struct address_range){frame->header - frame->pushed_bytes, frame->header - jni_bytes},
        HOLDS_REFERENCE, "kept by the VM");
    claim_jni_references(claiming,
                         (struct address_range){frame->header - jni_bytes, frame->header});
}

/* Without `contents`, only the arguments are known to be in use. A long or a double lies in the
 * lower of its two slots. */
static void claim_locals(struct claiming *claiming, const struct j9_frame *frame, uint32_t count,
                         const struct slot_contents *contents, enum slot_holding otherwise) {
    const struct java_method *method = &frame->method->java;
    for (uint32_t slot = 0; slot < count; slot++) {
        const struct variable variable = variable_in_slot(
            method->signature, (method->access & JAVA_ACCESS_STATIC) != 0,
            contents != NULL ? j9_method_variable_at(frame->method, slot, frame->bytecode_index)
                             : NULL,
            contents, slot);
        struct slot_claim local = {.address = frame->arg0 - slot * SLOT_BYTES,
                                   .role = ROLE_LOCAL,
                                   .holding = otherwise,
                                   .name = variable.name,
                                   .number = slot};
        if (contents != NULL ? contents->locals[slot] == CONTENT_REFERENCE
                             : variable.type == 'L' && otherwise != HOLDS_UNKNOWN) {
            local.holding = HOLDS_REFERENCE;
            local.address =
                frame->is_jni ? follow_redirection(claiming, local.address) : local.address;
        } else if (!variable.dead && primitive_bytes(variable.type) != 0 &&
                   otherwise != HOLDS_UNKNOWN) {
            if (takes_two_slots(variable.type)) {
                claim(claiming, local);
                local.address -= SLOT_BYTES;
                slot++;
            }
            local.holding = HOLDS_PRIMITIVE;
            local.type = variable.type;
        }
        claim(claiming, local);
    }
}

static void claim_operands(struct claiming *claiming, const struct j9_frame *frame,
                           const struct slot_contents *contents) {
    const uint64_t count = smaller(frame->header - frame->sp, LIMIT_FRAME_BYTES) / SLOT_BYTES;
    for (uint32_t number = 0; number < count; number++) {
        enum slot_holding holding = HOLDS_UNKNOWN;
        if (contents != NULL && number < contents->operand_count) {
            holding =
                contents->operands[number] == CONTENT_REFERENCE ? HOLDS_REFERENCE : HOLDS_PRIMITIVE;
        }
        claim(claiming, (struct slot_claim){.address = frame->header - (number + 1) * SLOT_BYTES,
                                            .role = ROLE_OPERAND,
                                            .holding = holding,
                                            .number = number});
    }
}

static void claim_variables(struct claiming *claiming, const struct j9_frame *frame) {
    const struct slot_contents *contents = NULL;
    const bool is_known =
        frame->is_entering ||
        succeeded(j9_slot_contents(claiming->j9, frame->method, frame->bytecode_index, &contents));
    if (!is_known) {
        contents = NULL;
        notes_warn(claiming->notes, "which slots of %s hold references is not known",
                   frame->method->java.full_name);
    }
    claim_locals(claiming, frame, frame->method->java.max_locals, contents,
                 is_known ? HOLDS_NOTHING : HOLDS_UNKNOWN);
    claim_operands(claiming, frame, contents);
}

static void claim_header(struct claiming *claiming, const struct j9_frame *frame) {
    const struct frame_layout *layout = claiming->layout;
    const bool is_j2i = (frame->flags & layout->from_j2i) != 0;
    if (frame->kind == J9_RESOLVE_FRAME || is_j2i) {
        claim_word(claiming, frame->bp + (is_j2i ? layout->j2i_return : layout->resolve_return),
                   ROLE_RETURN_ADDRESS, NULL);
        claim_word(claiming, frame->bp + (is_j2i ? layout->j2i_sp : layout->resolve_sp),
                   ROLE_FRAME_STATE, "caller's sp");
        for (size_t number = 0; is_j2i && number < JIT_REGISTERS; number++) {
            if (layout->j2i_registers[number] != 0) {
                claim_word(claiming, frame->bp + layout->j2i_registers[number], ROLE_SAVED_REGISTER,
                           jit_registers[number].name);
            }
        }
    } else if ((frame->flags & (layout->from_call_out | layout->from_native_call)) != 0) {
        claim_word(claiming, frame->bp + layout->saved_literals, ROLE_RETURN_ADDRESS, NULL);
    } else {
        claim_word(claiming, frame->bp + layout->saved_literals, ROLE_FRAME_STATE,
                   "caller's method");
        claim_word(claiming, frame->bp + layout->saved_pc, ROLE_FRAME_STATE, "caller's pc");
        claim_word(claiming, frame->bp + layout->saved_arg0, ROLE_FRAME_STATE, "caller's arg0EA");
    }
    if (frame->kind == J9_METHOD_FRAME || frame->kind == J9_CALL_OUT_FRAME) {
        claim_word(claiming, frame->bp + layout->method, ROLE_METHOD, NULL);
    }
}

static void claim_interpreter_frame(struct claiming *claiming, const struct j9_frame *frame) {
    const struct address_range arguments = {frame->bp + SLOT_BYTES, frame->arg0 + SLOT_BYTES};
    claim_header(claiming, frame);
    claim_pushes(claiming, frame);
    if (frame->kind == J9_BYTECODE_FRAME) {
        claim_variables(claiming, frame);
        if (frame->arg0 - frame->bp > frame->method->java.max_locals * SLOT_BYTES) {
            claim(claiming, (struct slot_claim){.address = arguments.start,
                                                .role = ROLE_MONITOR,
                                                .holding = HOLDS_REFERENCE});
        }
    } else if (frame->kind == J9_METHOD_FRAME && frame->method != NULL) {
        claim_locals(claiming, frame, frame->method->argument_slots, NULL, HOLDS_NOTHING);
    } else if (frame->kind == J9_METHOD_FRAME) {
        claim_jni_references(claiming, arguments);
    } else if (frame->kind == J9_RESOLVE_FRAME) {
        claim_reference(claiming, frame->bp + claiming->layout->resolve_exception, "exception");
        claim_temporaries(claiming, frame->spilled_arguments, HOLDS_UNKNOWN, "argument");
        claim_temporaries(claiming, frame->stacked_arguments, HOLDS_UNKNOWN, "argument");
    } else if (frame->kind == J9_CALL_IN_FRAME && frame->sp < frame->header - frame->pushed_bytes &&
               (frame->flags & claiming->layout->returns_object) != 0) {
        claim_reference(claiming, frame->sp, "result");
    } else if (frame->pc == claiming->layout->method_type_type) {
        claim_reference(claiming, frame->header, "method type");
        claim_temporaries(claiming, arguments, HOLDS_UNKNOWN, "argument");
    }
}

/* Escape analysis lays some objects out in the frame, just as they would be in the heap. */
static void claim_stack_object(struct claiming *claiming, const struct j9_frame *frame,
                               uint64_t address) {
    const struct j9 *j9 = claiming->j9;
    const struct j9_format *format = &j9->format;
    const struct j9_class *type = j9_class_at(
        j9->classes,
        reader_unsigned(&claiming->reader, address, format->reference_bytes) & format->class_mask);
    if (type == NULL) {
        notes_gap(claiming->notes, "an object in a frame of %s has no class",
                  frame->method->java.full_name);
        return;
    }
    const bool is_array = type->java.kind == CLASS_OBJECT_ARRAY;
    const uint64_t count =
        is_array ? reader_unsigned(&claiming->reader, address + format->reference_bytes,
                                   sizeof(uint32_t))
                 : type->reference_count;
    for (uint64_t index = 0; index < count; index++) {
        const uint64_t field =
            address + (is_array ? format->contiguous_header + index * format->reference_bytes
                                : type->reference_offsets[index]);
        if (field >= frame->bp) {
            break;
        }
        claim(claiming,
              (struct slot_claim){.address = field,
                                  .role = ROLE_TEMPORARY,
                                  .name = "field of a stack-allocated object",
                                  .holding = format->reference_bytes == 4 ? HOLDS_NARROW_REFERENCE
                                                                          : HOLDS_REFERENCE});
    }
}

/* After the address of the prologue's map come a size, the first such slot's index and offset, and
 * a count of arrays. Each has its slot, and a counted list of the slots that point into it. */
static void claim_pinned_arrays(struct claiming *claiming, const struct j9_frame *frame) {
    struct reader *reader = &claiming->reader;
    const uint64_t map = frame->site->body->internal_pointers;
    if (map == 0 || reader_word(reader, map) == frame->site->map) {
        return;
    }
    const uint64_t first =
        frame->bp + (uint64_t)sign_extend(reader_unsigned(reader, map + 11, 2), 2);
    uint64_t next = map + 14;
    for (uint64_t count = reader_unsigned(reader, map + 13, 1); count > 0; count--) {
        claim_reference(claiming, first + reader_unsigned(reader, next, 1) * SLOT_BYTES,
                        "array in use");
        next += 2 + reader_unsigned(reader, next + 1, 1);
    }
}

uint64_t j9_compiled_argument(const struct j9 *j9, const struct j9_frame *frame, uint32_t slot) {
    const struct jit_body *body = frame->site->body;
    const uint64_t address = frame->bp + (body->argument_slots - slot) * SLOT_BYTES;
    const uint64_t bit = (address - frame->bp - body->parameters) / SLOT_BYTES;
    const bool is_mapped = bit < smaller(body->parameter_count, mapped_slots(body)) &&
                           map_has(frame->site->slots, bit);
    return is_mapped && slot < frame->method->argument_slots &&
                   !j9_method_assigns(j9, frame->method, slot)
               ? address
               : 0;
}

static void claim_mapped_slot(struct claiming *claiming, const struct j9_frame *frame,
                              uint64_t bit) {
    const struct jit_body *body = frame->site->body;
    struct slot_claim mapped = {.address = mapped_slot_address(body, frame->bp, bit),
                                .role = ROLE_TEMPORARY,
                                .holding = HOLDS_REFERENCE};
    if (map_has(frame->site->monitors, bit)) {
        mapped.role = ROLE_MONITOR;
    } else if (bit < body->parameter_count) {
        mapped.role = ROLE_LOCAL;
        mapped.number =
            (uint32_t)(body->argument_slots - (mapped.address - frame->bp) / SLOT_BYTES);
        const struct method_variable *variable =
            j9_method_variable_at(frame->method, mapped.number, 0);
        mapped.name = variable != NULL ? variable->name : NULL;
    }
    claim(claiming, mapped);
}

static void claim_mapped_slots(struct claiming *claiming, const struct j9_frame *frame) {
    const struct jit_site *site = frame->site;
    const struct jit_body *body = site->body;
    const uint8_t *objects = NULL;
    if (body->stack_objects != 0 &&
        reader_word(&claiming->reader, body->stack_objects) != site->map) {
        objects = reader_view(&claiming->reader, body->stack_objects + SLOT_BYTES, body->map_bytes);
    }
    const uint64_t count =
        body->parameter_count + (frame->is_entering ? 0 : -body->locals / SLOT_BYTES);
    for (uint64_t bit = 0; bit < smaller(count, mapped_slots(body)); bit++) {
        if (map_has(site->slots, bit)) {
            claim_mapped_slot(claiming, frame, bit);
        } else if (map_has(objects, bit)) {
            claim_stack_object(claiming, frame, mapped_slot_address(body, frame->bp, bit));
        }
    }
    if (!frame->is_entering) {
        claim_pinned_arrays(claiming, frame);
    }
}

/* On-stack replacement has already written out the interpreted frames that are to replace this one.
 */
static void claim_replacements(struct claiming *claiming, uint64_t decompilation) {
    struct j9 *j9 = claiming->j9;
    struct reader *reader = &claiming->reader;
    const uint64_t buffer = j9_read(j9, reader, decompilation, "J9JITDecompilationInfo.osrBuffer");
    const uint64_t count =
        smaller(j9_read(j9, reader, buffer, "J9OSRBuffer.numberOfFrames"), UINT8_MAX);
    uint64_t next = buffer + j9_size(j9, reader, "J9OSRBuffer");
    for (uint64_t index = 0; index < count && reader->error == NULL; index++) {
        struct j9_frame frame = {
            .bytecode_index = (uint16_t)j9_read(j9, reader, next, "J9OSRFrame.bytecodePCOffset")};
        frame.header = next + j9_size(j9, reader, "J9OSRFrame") +
                       j9_read(j9, reader, next, "J9OSRFrame.maxStack") * SLOT_BYTES;
        frame.sp =
            frame.header -
            (uint16_t)j9_read(j9, reader, next, "J9OSRFrame.pendingStackHeight") * SLOT_BYTES;
        frame.arg0 = frame.header +
                     (j9_read(j9, reader, next, "J9OSRFrame.numberOfLocals") - 1) * SLOT_BYTES;
        reader_fail(reader,
                    j9_method(j9, j9_read(j9, reader, next, "J9OSRFrame.method"), &frame.method));
        if (reader->error == NULL) {
            claim_variables(claiming, &frame);
        }
        next = frame.arg0 + SLOT_BYTES;
    }
}

static void claim_compiled_frame(struct claiming *claiming, const struct j9_frame *frame) {
    const struct jit_body *body = frame->site->body;
    claim_word(claiming, frame->bp, ROLE_RETURN_ADDRESS, NULL);
    uint64_t save = frame->bp + body->save_area;
    /* A map holds only at a call, or where an exception may be thrown. */
    const bool is_mapped = frame->site->map != 0 && !frame->is_interrupted;
    for (uint32_t number = 0; number < JIT_REGISTERS; number++) {
        const char *name = jit_registers[number].name;
        if ((body->saved_registers >> number & 1) != 0 && !frame->is_entering) {
            claim_word(claiming, save, ROLE_SAVED_REGISTER, name);
            save += SLOT_BYTES;
        }
        const bool holds_reference = is_mapped && (frame->site->registers >> number & 1) != 0;
        if (frame->registers != NULL && frame->registers[number] != 0 &&
            (holds_reference || frame->is_interrupted)) {
            claim(claiming,
                  (struct slot_claim){.address = frame->registers[number],
                                      .role = ROLE_TEMPORARY,
                                      .holding = is_mapped ? HOLDS_REFERENCE : HOLDS_UNKNOWN,
                                      .name = name,
                                      .borrowed = true});
        } else if (holds_reference && frame->registers != NULL && !frame->is_doubtful) {
            notes_gap(claiming->notes, "a reference that %s keeps in a register is not in the core",
                      frame->method->java.full_name);
        }
    }
    if (is_mapped) {
        claim_mapped_slots(claiming, frame);
    } else {
        claim_temporaries(claiming, (struct address_range){frame->sp, frame->bp}, HOLDS_UNKNOWN,
                          NULL);
        claim_temporaries(claiming,
                          (struct address_range){frame->bp + SLOT_BYTES, frame->arg0 + SLOT_BYTES},
                          HOLDS_UNKNOWN, "argument");
    }
    if (frame->decompilation != 0) {
        claim_replacements(claiming, frame->decompilation);
    }
}

struct error *j9_frame_claims(struct j9 *j9, const struct stack *stack, size_t frame,
                              struct notes *notes, struct claim_list *claims) {
    const struct j9_frame *own = j9_frame_of(&stack->frames.items[frame]);
    if (own == NULL) {
        const struct native_frame *native = stack->frames.items[frame].source_data;
        claim_frame_saves(j9->process->processor, &native->saves, frame, claims);
        return NULL;
    }
    struct claiming claiming = {j9, NULL, j9_reader(j9), frame, notes, claims};
    TRY(j9_frame_layout(j9, &claiming.layout));
    for (; own != NULL; own = own->hidden) {
        if (own->kind == J9_COMPILED_FRAME) {
            claim_compiled_frame(&claiming, own);
        } else {
            claim_interpreter_frame(&claiming, own);
        }
    }
    return claiming.reader.error;
}

static struct error *claims_of(void *j9, const struct stack *stack, size_t frame,
                               struct notes *notes, struct claim_list *claims) {
    return j9_frame_claims(j9, stack, frame, notes, claims);
}

static struct frame_extent extent_of(const struct frame *frame) {
    const struct j9_frame *own = j9_frame_of(frame);
    if (frame->kind <= FRAME_TRAP) {
        return (struct frame_extent){.words =
                                         ((const struct native_frame *)frame->source_data)->words};
    }
    struct frame_extent extent = {{own->sp, own->arg0 + SLOT_BYTES}, own->arg0 + SLOT_BYTES};
    extent.words.end = own->kind == J9_COMPILED_FRAME ? own->bp + SLOT_BYTES : extent.words.end;
    for (const struct j9_frame *hidden = own->hidden; hidden != NULL; hidden = hidden->hidden) {
        extent.words.start = hidden->kind != J9_COMPILED_FRAME ? hidden->sp : extent.words.start;
    }
    return extent;
}

struct error *j9_each_slot(struct vm *vm, const struct stack *stack, stack_slot_visitor *visit,
                           void *context, struct notes *notes) {
    struct j9 *j9 = j9_of(vm);
    const struct slot_source source = {j9->memory, j9, claims_of, extent_of};
    return lay_out_slots(&source, stack, visit, context, notes);
}

bool j9_claim_value(struct vm *vm, const struct stack *stack, const struct slot_claim *claim,
                    struct java_value *value) {
    (void)stack;
    const struct j9 *j9 = j9_of(vm);
    const bool is_narrow = claim->holding == HOLDS_NARROW_REFERENCE;
    uint64_t stored = 0;
    if (claim->holding < HOLDS_PRIMITIVE ||
        !memory_peek(j9->memory, claim->address, is_narrow ? 4 : 8, &stored)) {
        return false;
    }
    if (claim->holding == HOLDS_PRIMITIVE) {
        *value = primitive_value(claim->type, stored);
        return claim->type != 0;
    }
    *value = (struct java_value){'L', is_narrow ? j9_decode(j9, stored) : j9_resolve(j9, stored),
                                 stored};
    return value->bits == 0 || range_holds(j9->heap, value->bits);
}
