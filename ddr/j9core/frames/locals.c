/* The variables of a frame, and the monitors that it has entered. */
#include "ddr/j9core/frames/slot_maps.h"
#include "ddr/j9core/frames/stacks.h"
#include "ddr/model/variables.h"

struct listing {
    struct j9 *j9;
    const struct frame *frame;
    const struct j9_frame *own;
    const struct j9_method *method;
    struct reader reader;
    struct arena arena;
};

/* 0 if it is not known. The JIT compiler records no places but those of its references. */
static uint64_t place_of(struct listing *listing, uint32_t slot, const struct variable *variable) {
    const struct j9_frame *own = listing->own;
    if (own->kind == J9_COMPILED_FRAME) {
        const bool is_recorded =
            listing->frame->kind == FRAME_COMPILED && !own->is_interrupted && variable->type == 'L';
        return is_recorded ? j9_compiled_argument(listing->j9, own, slot) : 0;
    }
    if (own->kind == J9_CALL_OUT_FRAME) {
        return 0;
    }
    const uint64_t address =
        own->arg0 - (slot + (takes_two_slots(variable->type) && !variable->dead)) * SLOT_BYTES;
    const uint64_t word = reader_word(&listing->reader, address);
    return own->is_jni && variable->type == 'L' && (word & 1) != 0 ? word - 1 : address;
}

static struct local read_local(struct listing *listing, uint32_t slot,
                               const struct variable *variable) {
    const struct j9 *j9 = listing->j9;
    const uint64_t address = listing->own->is_doubtful ? 0 : place_of(listing, slot, variable);
    if (address == 0) {
        return (struct local){.substitute = "not recorded"};
    }
    const uint64_t word = reader_word(&listing->reader, address);
    const bool is_dead = variable->dead && listing->own->kind != J9_COMPILED_FRAME;
    struct local local = {.live = !is_dead, .value = primitive_value(variable->type, word)};
    if (is_dead && variable->type == 'L' && word == 0) {
        local.live = true; /* no collection can have outdated that */
    } else if (is_dead || variable->type == 0) {
        local.substitute = arena_format(&listing->arena, ADDRESS_FORMAT, word);
    } else if (variable->type == 'L' && word != 0 && !range_holds(j9->heap, word)) {
        const struct j9_class *type = j9_class_at(
            j9->classes, reader_unsigned(&listing->reader, word, j9->format.reference_bytes) &
                             j9->format.class_mask);
        local.substitute =
            arena_format(&listing->arena, "%s at " ADDRESS_FORMAT " (allocated on the stack)",
                         type != NULL ? type->java.name : "no object", word);
    } else if (variable->type == 'L') {
        local.value.bits = j9_resolve(j9, word);
    }
    return local;
}

static struct error *list_locals(struct listing *listing, local_visitor *visit, void *context,
                                 struct notes *notes) {
    const struct java_method *method = &listing->method->java;
    const int32_t index = listing->frame->bytecode_index;
    const struct slot_contents *contents = NULL;
    const bool has_begun = index >= 0 && !listing->own->is_entering;
    if (has_begun && !succeeded(j9_slot_contents(listing->j9, listing->method, index, &contents))) {
        contents = NULL;
        notes_warn(notes, "which slots of %s hold references is not known", method->full_name);
    }
    const uint32_t count = has_begun ? method->max_locals : listing->method->argument_slots;
    for (uint32_t slot = 0; slot < count; slot++) {
        struct variable variable = variable_in_slot(
            method->signature, (method->access & JAVA_ACCESS_STATIC) != 0,
            j9_method_variable_at(listing->method, slot, has_begun ? index : 0), contents, slot);
        variable.dead |= has_begun && contents == NULL && variable.type == 'L';
        struct local local = read_local(listing, slot, &variable);
        TRY(listing->reader.error);
        local.name = variable.name != NULL ? variable.name
                                           : arena_format(&listing->arena, "slot %" PRIu32, slot);
        if (variable.signature != NULL) {
            local.signature =
                arena_copy(&listing->arena, variable.signature, variable.signature_length);
        } else if (primitive_bytes(variable.type) != 0) {
            local.signature = arena_copy(&listing->arena, &variable.type, 1);
        }
        if (listing->own->kind != J9_COMPILED_FRAME || variable.name != NULL ||
            variable.type != 0) {
            TRY(visit(context, &local));
        }
        slot += takes_two_slots(variable.type) && !variable.dead;
    }
    return NULL;
}

struct error *j9_each_local(struct vm *vm, const struct stack *stack, size_t frame,
                            local_visitor *visit, void *context, struct notes *notes) {
    struct j9 *j9 = j9_of(vm);
    struct listing listing = {
        .j9 = j9, .frame = &stack->frames.items[frame], .reader = j9_reader(j9)};
    if (listing.frame->method_address == 0) {
        return NULL;
    }
    listing.own = j9_frame_of(listing.frame);
    TRY(j9_method(j9, listing.frame->method_address, &listing.method));
    struct error *error = list_locals(&listing, visit, context, notes);
    arena_free(&listing.arena);
    return error;
}

static void list_compiled_monitors(const struct stack *stack, size_t frame,
                                   struct address_list *slots) {
    const struct j9_frame *own = j9_frame_of(&stack->frames.items[frame]);
    size_t inner = 0;
    while (inner < frame && stack->frames.items[frame - inner - 1].source_data == own) {
        inner++;
    }
    const struct jit_site *site = own->site;
    for (uint64_t bit = 0; !own->is_entering && bit < mapped_slots(site->body); bit++) {
        if (map_has(site->monitors, bit) && map_has(site->scopes[inner].monitors, bit)) {
            VECTOR_PUSH(slots, mapped_slot_address(site->body, own->bp, bit));
        }
    }
}

static void list_interpreted_monitors(const struct j9 *j9, struct reader *reader,
                                      const struct j9_frame *own, struct address_list *slots) {
    uint64_t record = own->monitor_record;
    for (uint64_t count = own->monitor_count; count > 0; count--) {
        VECTOR_PUSH(slots, record + j9_offset(j9, reader, "J9MonitorEnterRecord.object"));
        record = j9_read(j9, reader, record, "J9MonitorEnterRecord.next");
    }
    const struct java_method *method = &own->method->java;
    if (!j9_flagged(j9, reader, method->access, "J9AccSynchronized")) {
        return;
    }
    if (own->kind == J9_BYTECODE_FRAME) {
        VECTOR_PUSH(slots, own->bp + SLOT_BYTES);
    } else if ((method->access & JAVA_ACCESS_STATIC) != 0) {
        VECTOR_PUSH(slots, method->holder->address + j9_offset(j9, reader, "J9Class.classObject"));
    } else if (own->kind == J9_METHOD_FRAME) {
        const uint64_t word = reader_word(reader, own->arg0);
        VECTOR_PUSH(slots, (word & 1) != 0 ? word - 1 : own->arg0);
    }
}

struct error *j9_each_monitor(struct vm *vm, const struct stack *stack, size_t frame,
                              monitor_visitor *visit, void *context) {
    const struct j9 *j9 = j9_of(vm);
    const struct j9_frame *own = j9_frame_of(&stack->frames.items[frame]);
    if (own == NULL || own->method == NULL || own->is_doubtful) {
        return NULL;
    }
    struct reader reader = j9_reader(j9);
    struct address_list slots = {0};
    if (own->kind == J9_COMPILED_FRAME) {
        list_compiled_monitors(stack, frame, &slots);
    } else {
        list_interpreted_monitors(j9, &reader, own, &slots);
    }
    for (size_t index = 0; index < slots.count && reader.error == NULL; index++) {
        const uint64_t object = j9_resolve(j9, reader_word(&reader, slots.items[index]));
        /* No other thread can want an object that was allocated on the stack. */
        if (range_holds(j9->heap, object)) {
            reader_fail(&reader, visit(context, object));
        }
    }
    VECTOR_FREE(&slots);
    return reader.error;
}
