/* What each kind of frame keeps in which word. */
#include "ddr/hotspot/frames/slots.h"
#include "ddr/hotspot/frames/variables.h"
#include "ddr/model/native_frames.h"

struct claiming {
    struct hotspot *hotspot;
    const struct physical_frame *physical;
    size_t frame;
    struct notes *notes;
    struct claim_list *claims;
};

/* The claim lasts until the next one is made. */
static struct slot_claim *claim(struct claiming *claiming, uint64_t address, enum slot_role role,
                                const char *name) {
    VECTOR_PUSH(claiming->claims,
                (struct slot_claim){
                    .address = address, .frame = claiming->frame, .role = role, .name = name});
    return &claiming->claims->items[claiming->claims->count - 1];
}

static void claim_linkage(struct claiming *claiming) {
    const struct physical_frame *physical = claiming->physical;
    const struct processor *processor = claiming->hotspot->process->processor;
    const struct frame_saves saves = {physical->return_slot, physical->saved,
                                      physical->saved_count};
    claim_frame_saves(processor, &saves, claiming->frame, claiming->claims);
    if (physical->link_slot != 0) {
        claim(claiming, physical->link_slot, ROLE_SAVED_REGISTER,
              processor->register_names[processor->fp]);
    }
    if (physical->call_wrapper != 0) {
        claim(claiming,
              slot_address(physical->fp, hotspot_convention(claiming->hotspot)->call_wrapper_slot),
              ROLE_FRAME_STATE, "call wrapper");
    }
}

static void claim_fixed_part(struct claiming *claiming) {
    const struct convention *convention = hotspot_convention(claiming->hotspot);
    const uint64_t fp = claiming->physical->fp;
    const struct {
        int32_t slot;
        enum slot_role role;
        const char *name;
    } parts[] = {
        {SLOT_SENDER_SP, ROLE_FRAME_STATE, "caller's sp"},
        {SLOT_LAST_SP, ROLE_FRAME_STATE, "sp at its call"},
        {SLOT_METHOD, ROLE_METHOD, NULL},
        {convention->profile_slot, ROLE_FRAME_STATE, "profile data"},
        {convention->cache_slot, ROLE_FRAME_STATE, "constant pool cache"},
        {convention->locals_slot, ROLE_FRAME_STATE, "its locals"},
        {convention->locals_slot - 1, ROLE_BYTECODE_POINTER, NULL},
        {convention->locals_slot - 2, ROLE_FRAME_STATE, "its newest monitor"},
    };
    for (size_t index = 0; index < COUNT_OF(parts); index++) {
        claim(claiming, slot_address(fp, parts[index].slot), parts[index].role, parts[index].name);
    }
    if (convention->mirror_slot != 0) {
        claim(claiming, slot_address(fp, convention->mirror_slot), ROLE_FRAME_STATE, "class")
            ->holding = HOLDS_REFERENCE;
    }
}

static void claim_interpreted_locals(struct claiming *claiming, const struct variables *variables) {
    const struct interpreter_state *state = &claiming->physical->interpreter;
    const bool known = variables->contents != NULL || method_is_native(variables->method);
    struct variable before = {0};
    for (uint32_t slot = 0; slot < variables->count; slot++) {
        /* Of the two slots of a long or a double, the second has the bits. */
        const bool second = takes_two_slots(before.type) && !before.dead;
        const struct variable variable = second ? before : variable_in(variables, slot);
        struct slot_claim *made =
            claim(claiming, local_address(state, slot), ROLE_LOCAL, variable.name);
        made->number = slot - second;
        made->type = variable.type;
        made->holding = !known                                                      ? HOLDS_UNKNOWN
                        : variable.dead || takes_two_slots(variable.type) != second ? HOLDS_NOTHING
                        : variable.type == 'L' ? HOLDS_REFERENCE
                                               : HOLDS_PRIMITIVE;
        /* The collector goes by the bytecodes, whatever the variable table says. */
        if (variables->contents != NULL && slot < variables->contents->local_count &&
            variables->contents->locals[slot] == CONTENT_REFERENCE) {
            made->holding = HOLDS_REFERENCE;
        }
        before = second ? (struct variable){0} : variable;
    }
}

static void claim_operands(struct claiming *claiming, const struct variables *variables) {
    const struct physical_frame *physical = claiming->physical;
    const struct interpreter_state *state = &physical->interpreter;
    const struct slot_contents *contents = physical->at_safepoint ? variables->contents : NULL;
    uint32_t count = variables->method->max_stack;
    if (contents != NULL) {
        count = contents->operand_count - (physical->owns_arguments ? 0 : contents->argument_count);
    } else if (method_is_native(variables->method)) {
        count = 0;
    }
    for (uint32_t index = 0; index < count && operand_address(state, index) >= state->operands_top;
         index++) {
        struct slot_claim *made =
            claim(claiming, operand_address(state, index), ROLE_OPERAND, NULL);
        made->number = index;
        /* With no dataflow, these may be a callee's arguments, which are then its own. */
        made->borrowed = contents == NULL && !physical->owns_arguments;
        made->holding = contents == NULL                                 ? HOLDS_UNKNOWN
                        : contents->operands[index] == CONTENT_REFERENCE ? HOLDS_REFERENCE
                        : contents->operands[index] == CONTENT_PRIMITIVE ? HOLDS_PRIMITIVE
                                                                         : HOLDS_NOTHING;
    }
}

static void claim_interpreted(struct claiming *claiming) {
    const struct interpreter_state *state = &claiming->physical->interpreter;
    const struct variables variables =
        variables_at(claiming->hotspot, state->method, state->bytecode_index, claiming->notes);
    claim_fixed_part(claiming);
    claim_interpreted_locals(claiming, &variables);
    claim_operands(claiming, &variables);
    for (uint64_t monitor = state->monitors; monitor < state->monitors_end;
         monitor += MONITOR_BYTES) {
        claim(claiming, monitor, ROLE_MONITOR, "lock word");
        claim(claiming, monitor + 8, ROLE_MONITOR, "locked object")->holding = HOLDS_REFERENCE;
    }
}

static struct slot_claim *claim_place(struct claiming *claiming, struct place place,
                                      enum slot_role role, const char *name) {
    const uint64_t address = place_address(claiming->hotspot, claiming->physical, place);
    struct slot_claim *made = claim(claiming, address, role, name);
    made->borrowed = place.in_register;
    return made;
}

static void claim_stored(struct claiming *claiming, const struct scope_value *value,
                         enum slot_role role, uint32_t number, struct variable variable) {
    if (value->kind != SCOPE_STORED) {
        return;
    }
    struct slot_claim *made = claim_place(claiming, value->place, role, variable.name);
    made->number = number;
    made->holding = value->type == STORED_REFERENCE          ? HOLDS_REFERENCE
                    : value->type == STORED_NARROW_REFERENCE ? HOLDS_NARROW_REFERENCE
                                                             : HOLDS_PRIMITIVE;
    made->type =
        (char)(value->type == STORED_FLOAT_AS_DOUBLE ? 'D' : stored_as(value, variable.type));
}

/* `variables` is null for operands. */
static void claim_values(struct claiming *claiming, const struct scope_values *values,
                         const struct variables *variables) {
    const struct scope_value *value = values->first;
    for (uint32_t slot = 0; slot < values->count; slot++, value += value->span) {
        const uint32_t number = slot;
        if (starts_pair(value, values->count - slot)) {
            value++;
            slot++;
        }
        claim_stored(claiming, value, variables != NULL ? ROLE_LOCAL : ROLE_OPERAND, number,
                     variables != NULL ? variable_in(variables, number) : (struct variable){0});
    }
}

static struct error *claim_scope(struct claiming *claiming, const struct scope *scope) {
    const struct code_blob *blob = claiming->physical->blob;
    struct scope_values values;
    TRY(hotspot_scope_values(claiming->hotspot, blob, scope->locals_offset, &values));
    if (values.count > 0) {
        const struct variables variables =
            variables_at(claiming->hotspot, scope->method, scope->bytecode_index, claiming->notes);
        claim_values(claiming, &values, &variables);
    }
    TRY(hotspot_scope_values(claiming->hotspot, blob, scope->operands_offset, &values));
    claim_values(claiming, &values, NULL);
    TRY(hotspot_scope_monitors(claiming->hotspot, blob, scope->monitors_offset, &values));
    const struct scope_value *monitor = values.first;
    for (uint32_t index = 0; index < values.count; index++, monitor += monitor->span) {
        claim_place(claiming, monitor->place, ROLE_MONITOR, "lock word");
        claim_stored(claiming, &monitor[1], ROLE_MONITOR, index,
                     (struct variable){.name = "locked object"});
    }
    return NULL;
}

static bool is_claimed(const struct claim_list *claims, size_t first, uint64_t address) {
    for (size_t index = first; index < claims->count; index++) {
        if (claims->items[index].address == address &&
            claims->items[index].holding >= HOLDS_REFERENCE) {
            return true;
        }
    }
    return false;
}

/* What the oop map has beyond the claims from `first` on. */
static struct error *claim_mapped(struct claiming *claiming, size_t first) {
    const struct physical_frame *physical = claiming->physical;
    const struct oop_map *map;
    TRY(hotspot_oop_map(claiming->hotspot, physical->blob, physical->pc, &map));
    for (uint32_t index = 0; map != NULL && index < map->count; index++) {
        const struct oop_map_entry *entry = &map->entries[index];
        const uint64_t address = place_address(claiming->hotspot, physical, entry->place);
        if (entry->kind == MAPPED_SAVED_REGISTER) {
            if (address % 8 == 0 && address != physical->link_slot) {
                claim(claiming, address, ROLE_SAVED_REGISTER,
                      hotspot_register_name(claiming->hotspot, entry->saved_half));
            }
        } else if (entry->kind == MAPPED_DERIVED_POINTER) {
            claim_place(claiming, entry->place, ROLE_TEMPORARY, "pointer into an object");
        } else if (!is_claimed(claiming->claims, first, address)) {
            const char *name = physical->kind == PHYSICAL_WRAPPER ? "argument" : NULL;
            claim_place(claiming, entry->place, ROLE_TEMPORARY, name)->holding =
                entry->kind == MAPPED_REFERENCE ? HOLDS_REFERENCE : HOLDS_NARROW_REFERENCE;
        }
    }
    return NULL;
}

struct error *hotspot_frame_claims(struct hotspot *hotspot, const struct stack *stack, size_t frame,
                                   struct notes *notes, struct claim_list *claims) {
    const struct physical_frame *physical = physical_of(stack, frame);
    struct claiming claiming = {hotspot, physical, frame, notes, claims};
    const size_t first = claims->count;
    const uint32_t scope_count = physical->site != NULL ? physical->site->scope_count : 0;
    for (uint32_t depth = 0; depth < scope_count; depth++) {
        claiming.frame = physical->first_frame + depth;
        if (physical->site->exact) {
            TRY(notes_absorb(notes, claim_scope(&claiming, &physical->site->scopes[depth]),
                             "variables are missing"));
        }
    }
    claim_linkage(&claiming);
    if (physical->kind == PHYSICAL_INTERPRETED) {
        claim_interpreted(&claiming);
    } else if (physical->at_safepoint && physical->kind != PHYSICAL_ENTRY) {
        TRY(claim_mapped(&claiming, first));
    }
    return NULL;
}

static struct error *frame_claims(void *hotspot, const struct stack *stack, size_t frame,
                                  struct notes *notes, struct claim_list *claims) {
    return hotspot_frame_claims(hotspot, stack, frame, notes, claims);
}

static struct frame_extent frame_extent(const struct frame *frame) {
    const struct physical_frame *physical = frame->source_data;
    return (struct frame_extent){physical->words, physical->kind == PHYSICAL_INTERPRETED
                                                      ? physical->interpreter.locals + 8
                                                      : 0};
}

struct error *hotspot_each_slot(struct vm *vm, const struct stack *stack, stack_slot_visitor *visit,
                                void *context, struct notes *notes) {
    const struct slot_source source = {hotspot_of(vm)->memory, hotspot_of(vm), frame_claims,
                                       frame_extent};
    return lay_out_slots(&source, stack, visit, context, notes);
}

bool hotspot_claim_value(struct vm *vm, const struct stack *stack, const struct slot_claim *claim,
                         struct java_value *value) {
    const struct hotspot *hotspot = hotspot_of(vm);
    const bool narrow = claim->holding == HOLDS_NARROW_REFERENCE;
    const bool is_reference = narrow || claim->holding == HOLDS_REFERENCE;
    const bool wide = is_reference ? !narrow : takes_two_slots(claim->type);
    uint64_t bits;
    if (!(is_reference || (claim->holding == HOLDS_PRIMITIVE && claim->type != 0)) ||
        !memory_peek(hotspot->memory, claim->address, wide ? 8 : 4, &bits)) {
        return false;
    }
    const struct physical_frame *physical = physical_of(stack, claim->frame);
    *value = is_reference
                 ? (struct java_value){'L', frame_decode(hotspot, physical, bits, narrow), bits}
                 : primitive_value(claim->type, bits);
    return true;
}
