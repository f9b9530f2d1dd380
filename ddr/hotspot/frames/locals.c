/* The arguments and local variables of interpreted and compiled frames. */
#include "ddr/hotspot/frames/stacks.h"
#include "ddr/hotspot/frames/variables.h"
#include "ddr/model/java_text.h"
#include "ddr/model/typed_value.h"

#define OPTIMISED_AWAY "optimised away"

enum {
    NESTING_SHOWN = 4, /* of scalar-replaced objects, which may refer to one another in a circle */
    SCALAR_TEXT_BYTES = 4096,
};

struct listing {
    struct hotspot *hotspot;
    const struct physical_frame *physical;
    struct variables variables;
    local_visitor *visit;
    void *context;
    struct notes *notes;
    struct text name;
    struct text signature;
    struct text substitute;
};

static struct error *visit_local(struct listing *listing, uint32_t slot,
                                 const struct variable *variable, struct local local) {
    text_clear(&listing->name);
    text_clear(&listing->signature);
    text_format(&listing->name, "slot %" PRIu32, slot);
    if (variable->signature != NULL) {
        text_append_bytes(&listing->signature, variable->signature, variable->signature_length);
    } else if (primitive_bytes(variable->type) != 0) {
        text_append_bytes(&listing->signature, &variable->type, 1);
    }
    local.name = variable->name != NULL ? variable->name : text_string(&listing->name);
    local.signature = listing->signature.length > 0 ? text_string(&listing->signature) : NULL;
    return listing->visit(listing->context, &local);
}

static struct error *list_interpreted(struct listing *listing) {
    const struct interpreter_state *state = &listing->physical->interpreter;
    for (uint32_t slot = 0; slot < listing->variables.count; slot++) {
        const uint32_t first = slot;
        const struct variable variable = variable_in(&listing->variables, slot);
        slot += takes_two_slots(variable.type) && !variable.dead;
        uint64_t word;
        TRY(memory_read_unsigned(listing->hotspot->memory, local_address(state, slot), 8, &word));
        struct local local = {.live = !variable.dead,
                              .value = primitive_value(variable.type, word)};
        if (variable.dead || variable.type == 0) {
            text_clear(&listing->substitute);
            text_format(&listing->substitute, ADDRESS_FORMAT, word);
            local.substitute = text_string(&listing->substitute);
        } else if (variable.type == 'L') {
            local.value.bits = frame_decode(listing->hotspot, listing->physical, word, false);
        }
        TRY(visit_local(listing, first, &variable, local));
    }
    return NULL;
}

/* A scalar-replaced object whose fields are being written out. */
struct open_object {
    const struct java_class *type;
    struct field_list fields;
    const struct scope_value *next;
    uint32_t values_left;
    uint32_t written;
};

/* A superclass's fields come first. */
static int compare_as_declared(const void *left_field, const void *right_field) {
    const struct java_field *left = *(const struct java_field *const *)left_field;
    const struct java_field *right = *(const struct java_field *const *)right_field;
    if (left->owner == right->owner) {
        return (left > right) - (left < right);
    }
    return class_extends(right->owner, left->owner->name) ? -1 : 1;
}

static struct error *open_object(struct listing *listing, const struct scope_value *object,
                                 struct open_object *open) {
    struct hotspot *hotspot = listing->hotspot;
    *open = (struct open_object){
        .type = vm_class_of_mirror(&hotspot->vm, hotspot_resolve(hotspot, object->mirror)),
        .next = object + 1,
        .values_left = object->child_count,
    };
    if (open->type == NULL) {
        return error_at(ERROR_DAMAGED, object->mirror, "a scalar-replaced object has no class");
    }
    if (open->type->kind == CLASS_INSTANCE) {
        class_instance_fields(open->type, &open->fields);
        if (hotspot->features.fields_in_declared_order) {
            VECTOR_SORT(&open->fields, compare_as_declared);
        }
        text_append(&listing->substitute, open->type->name);
    } else {
        java_append_type(&listing->substitute, open->type->name);
    }
    text_append(&listing->substitute, "{");
    return NULL;
}

/* Writes the next field's name, and takes its value and its declared type. */
static const struct scope_value *take_field(struct text *text, struct open_object *open,
                                            char *declared) {
    text_append(text, open->written > 0 ? ", " : "");
    *declared = open->type->element_type;
    if (open->written < open->fields.count) {
        const struct java_field *field = open->fields.items[open->written];
        text_format(text, "%s=", field->name);
        *declared = field_type(field);
    }
    open->written++;
    /* In an array of a narrower type, a pair is a store that covered two elements. */
    if ((takes_two_slots(*declared) || open->type->kind != CLASS_INSTANCE) &&
        starts_pair(open->next, open->values_left)) {
        open->next++;
        open->values_left--;
    }
    const struct scope_value *value = open->next;
    open->next += value->span;
    open->values_left--;
    return value;
}

static struct error *append_field_value(struct listing *listing, const struct scope_value *stored,
                                        char declared) {
    const char type = stored_as(stored, declared);
    struct java_value value;
    if (stored->kind == SCOPE_OBJECT || stored->kind == SCOPE_NOTHING || type == 0) {
        text_append(&listing->substitute, stored->kind == SCOPE_OBJECT ? "..." : "?");
        return NULL;
    }
    TRY(read_scope_value(listing->hotspot, listing->physical, stored, type, &value));
    return java_append_value(&listing->hotspot->vm, value, &listing->substitute, listing->notes);
}

static struct error *describe_scalar_object(struct listing *listing,
                                            const struct scope_value *object) {
    struct text *text = &listing->substitute;
    struct open_object open[NESTING_SHOWN];
    size_t depth = 1;
    text_clear(text);
    struct error *error = open_object(listing, object, &open[0]);
    while (depth > 0) {
        struct open_object *top = &open[depth - 1];
        if (error != NULL || top->values_left == 0 || text->length > SCALAR_TEXT_BYTES) {
            text_append(text, top->values_left == 0 ? "}" : ", ...}");
            VECTOR_FREE(&top->fields);
            depth--;
            continue;
        }
        char declared;
        const struct scope_value *value = take_field(text, top, &declared);
        error = resolve_scope_value(listing->hotspot, listing->physical, &value);
        if (error == NULL && value->kind == SCOPE_OBJECT && depth < COUNT_OF(open)) {
            error = open_object(listing, value, &open[depth++]);
        } else if (error == NULL) {
            error = append_field_value(listing, value, declared);
        }
    }
    text_append(text, " (scalar replaced)");
    return error;
}

static struct error *read_compiled(struct listing *listing, const struct scope_value *stored,
                                   struct variable *variable, struct local *local) {
    TRY(resolve_scope_value(listing->hotspot, listing->physical, &stored));
    if (stored->kind == SCOPE_OBJECT) {
        TRY(describe_scalar_object(listing, stored));
        *local = (struct local){.live = true, .substitute = text_string(&listing->substitute)};
        return NULL;
    }
    const char type = stored_as(stored, variable->type);
    if (stored->kind == SCOPE_NOTHING || type == 0) {
        *local = (struct local){.substitute = OPTIMISED_AWAY};
        return NULL;
    }
    variable->type = type;
    *local = (struct local){.live = true};
    return read_scope_value(listing->hotspot, listing->physical, stored, type, &local->value);
}

/* `values` is empty where nothing is recorded, and then `absence`, which is null for "not known",
 * is said of every variable. */
static struct error *list_compiled(struct listing *listing, const struct scope_values *values,
                                   const char *absence) {
    const struct scope_value *value = values->first;
    for (uint32_t slot = 0; slot < listing->variables.count; slot++) {
        const uint32_t first = slot;
        struct variable variable = variable_in(&listing->variables, slot);
        struct local local = {.substitute = absence};
        if (slot < values->count) {
            if (values->count - slot > 1 &&
                (takes_two_slots(variable.type) || starts_pair(value, values->count - slot))) {
                value += value->span;
                slot++;
            }
            struct error *error = read_compiled(listing, value, &variable, &local);
            local = error != NULL ? (struct local){.substitute = "unreadable"} : local;
            TRY(notes_absorb(listing->notes, error, "a variable of %s",
                             listing->variables.method->full_name));
            value += value->span;
        } else {
            slot += takes_two_slots(variable.type);
        }
        if (listing->physical->kind == PHYSICAL_WRAPPER && variable.type == 'L' &&
            succeeded(
                read_wrapper_argument(listing->hotspot, listing->physical, first, &local.value))) {
            local.live = true;
            local.substitute = NULL;
        }
        if (local.live || variable.name != NULL || variable.type != 0) {
            TRY(visit_local(listing, first, &variable, local));
        }
    }
    return NULL;
}

static struct error *list_locals(struct listing *listing, const struct stack *stack, size_t index) {
    const struct frame *frame = &stack->frames.items[index];
    const struct scope *scope = exact_scope_of(stack, index);
    const struct hotspot_method *method;
    struct scope_values values = {0};
    TRY(hotspot_method(listing->hotspot, frame->method_address, &method));
    if (listing->physical->kind == PHYSICAL_INTERPRETED) {
        listing->variables =
            variables_at(listing->hotspot, method, frame->bytecode_index, listing->notes);
        return list_interpreted(listing);
    }
    /* With no bytecode index, the arguments at least can be named. */
    const int32_t bytecode_index = frame->bytecode_index >= 0 ? frame->bytecode_index : 0;
    listing->variables = variables_at(listing->hotspot, method, bytecode_index, listing->notes);
    if (scope != NULL) {
        TRY(hotspot_scope_values(listing->hotspot, listing->physical->blob, scope->locals_offset,
                                 &values));
    }
    const bool recorded = values.count > 0 || method_is_native(method);
    return list_compiled(listing, &values, recorded ? OPTIMISED_AWAY : NULL);
}

struct error *hotspot_each_local(struct vm *vm, const struct stack *stack, size_t frame,
                                 local_visitor *visit, void *context, struct notes *notes) {
    if (stack->frames.items[frame].method_address == 0) {
        return NULL;
    }
    struct listing listing = {.hotspot = hotspot_of(vm),
                              .physical = physical_of(stack, frame),
                              .visit = visit,
                              .context = context,
                              .notes = notes};
    struct error *error = list_locals(&listing, stack, frame);
    text_free(&listing.name);
    text_free(&listing.signature);
    text_free(&listing.substitute);
    return error;
}
