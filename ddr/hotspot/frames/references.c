#include "ddr/hotspot/frames/references.h"

#include "core/base/address_map.h"
#include "core/base/limits.h"
#include "ddr/hotspot/frames/slots.h"
#include "ddr/hotspot/frames/variables.h"
#include "ddr/hotspot/gc/z_references.h"

/* In an nmethod's table, what stands for a constant that has not been filled in. */
#define NO_OBJECT_WORD UINT64_MAX

struct role_names {
    struct address_map by_name; /* by the address of a variable's name */
    struct address_map by_slot;
    struct arena arena;
};

static void release_role_names(void *product) {
    struct role_names *names = product;
    address_map_free(&names->by_name);
    address_map_free(&names->by_slot);
    arena_free(&names->arena);
}

struct search {
    struct hotspot *hotspot;
    const struct stack *stack;
    frame_reference_visitor *visit;
    void *context;
    struct notes *notes;
    struct role_names *names;
    struct claim_list claims;
};

static const char *role_of(struct role_names *names, const struct slot_claim *claim) {
    if (claim->role != ROLE_LOCAL) {
        return claim->role == ROLE_MONITOR   ? "monitor"
               : claim->role == ROLE_OPERAND ? "operand"
               : claim->name != NULL         ? claim->name
                                             : "temporary";
    }
    struct address_map *map = claim->name != NULL ? &names->by_name : &names->by_slot;
    const uint64_t key = claim->name != NULL ? (uintptr_t)claim->name : claim->number;
    const char *role = address_map_get(map, key);
    if (role == NULL) {
        role = claim->name != NULL ? arena_format(&names->arena, "local %s", claim->name)
                                   : arena_format(&names->arena, "slot %" PRIu32, claim->number);
        address_map_put(map, key, role);
    }
    return role;
}

static struct error *offer_candidate(struct search *search, struct frame_reference reference) {
    struct java_object object;
    if (reference.object == 0 || reference.object % search->hotspot->format.alignment != 0 ||
        memory_view(search->hotspot->memory, reference.object, 8) == NULL ||
        !succeeded(vm_object_at(&search->hotspot->vm, reference.object, &object))) {
        return NULL;
    }
    return search->visit(search->context, &reference);
}

/* The word may be a reference, or either half of it a compressed one. */
static struct error *offer_word(struct search *search, uint64_t word, uint64_t location,
                                size_t frame, const char *role) {
    const struct hotspot *hotspot = search->hotspot;
    const uint64_t colour =
        frame < search->stack->frames.count ? physical_of(search->stack, frame)->colour : 0;
    const uint64_t whole = hotspot_resolve_coloured(hotspot, word, colour);
    TRY(offer_candidate(search, (struct frame_reference){whole, location, true, frame, role}));
    for (uint64_t half = 0; half < 2 && hotspot->format.reference_bytes == 4; half++) {
        const uint64_t object = hotspot_decode(hotspot, (uint32_t)(word >> 32 * half));
        const uint64_t where = location != 0 ? location + 4 * half : 0;
        if (object != whole) {
            TRY(offer_candidate(search,
                                (struct frame_reference){object, where, true, frame, role}));
        }
    }
    return NULL;
}

static struct error *scan_words(struct search *search, struct address_range words, size_t frame) {
    const uint64_t end = words.start + smaller(words.end - words.start, LIMIT_FRAME_BYTES);
    for (uint64_t address = align_up(words.start, 8); address < smaller(end, words.end);
         address += 8) {
        uint64_t word;
        if (memory_peek(search->hotspot->memory, address, 8, &word)) {
            TRY(offer_word(search, word, address, frame, "word"));
        }
    }
    return NULL;
}

static struct error *scan_frame(struct search *search, size_t frame) {
    const struct physical_frame *physical = physical_of(search->stack, frame);
    const struct registers *registers = physical->registers;
    const struct convention *convention = hotspot_convention(search->hotspot);
    notes_warn(search->notes, "frames that were not at a safepoint are scanned conservatively: "
                              "whatever in them looks like a reference counts as one");
    for (uint32_t index = 0; registers != NULL && index < convention->register_count; index++) {
        const uint32_t number = convention->registers[index];
        if (registers_know(registers, number)) {
            TRY(offer_word(search, registers->values[number], registers->saved_at[number], frame,
                           "register"));
        }
    }
    if (registers == NULL && physical->kind == PHYSICAL_COMPILED) {
        TRY(offer_word(search, physical->fp, physical->fp_saved_at, frame, "register"));
    }
    for (size_t index = 0; index < physical->stray_count; index++) {
        const uint64_t address = physical->strays[index];
        TRY(scan_words(search, (struct address_range){address, address + 8}, frame));
    }
    struct address_range words = physical->words;
    if (physical->kind == PHYSICAL_INTERPRETED) {
        /* Its locals are known even here; and a dead one is not to be taken for a reference. */
        words.end = physical->interpreter.monitors;
    } else if (physical->blob->method != NULL) {
        /* Arguments that do not fit the registers lie in the caller's frame. */
        const uint32_t slots = physical->blob->method->parameter_slots;
        words.end += slots > convention->argument_registers
                         ? 8 * (uint64_t)(slots - convention->argument_registers)
                         : 0;
    }
    return scan_words(search, words, frame);
}

static bool needs_scan(struct hotspot *hotspot, const struct physical_frame *physical) {
    const struct oop_map *map;
    if (physical->kind == PHYSICAL_COMPILED && physical->at_safepoint) {
        return !succeeded(hotspot_oop_map(hotspot, physical->blob, physical->pc, &map)) ||
               map == NULL;
    }
    /* A stub that is finding a call's target has saved its arguments, which no map describes. */
    return !physical->at_safepoint || physical->blob->caller_passes_arguments ||
           physical->holds_result || is_deoptimisation_stub(physical->blob);
}

/* A callee that was stopped between safepoints has its caller's registers still, or has saved them
 * in its frame with no map to say where. Its scan finds them in either place. */
static bool is_left_to_callee(const struct physical_frame *physical,
                              const struct slot_claim *claim) {
    return claim->address == 0 && physical->callee != NULL && !physical->callee->at_safepoint;
}

static struct error *visit_claim(struct search *search, const struct slot_claim *claim) {
    const struct physical_frame *physical = physical_of(search->stack, claim->frame);
    struct java_value value;
    uint64_t word;
    if (claim->holding == HOLDS_UNKNOWN &&
        memory_peek(search->hotspot->memory, claim->address, 8, &word)) {
        return offer_word(search, word, claim->address, claim->frame,
                          role_of(search->names, claim));
    }
    /* The class is visited with the frame, whether or not this VM keeps it there. */
    if (claim->holding < HOLDS_REFERENCE || claim->role == ROLE_FRAME_STATE) {
        return NULL;
    }
    if (!hotspot_claim_value(&search->hotspot->vm, search->stack, claim, &value)) {
        if (physical->at_safepoint && !is_left_to_callee(physical, claim)) {
            notes_gap(search->notes, "a reference in the frame at " ADDRESS_FORMAT " is unreadable",
                      physical->sp);
        }
        return NULL;
    }
    const struct frame_reference reference = {value.bits, claim->address, !physical->at_safepoint,
                                              claim->frame, role_of(search->names, claim)};
    return reference.conservative ? offer_candidate(search, reference)
           : value.bits != 0      ? search->visit(search->context, &reference)
                                  : NULL;
}

static struct error *search_frame(struct search *search, size_t index) {
    struct hotspot *hotspot = search->hotspot;
    const struct frame *frame = &search->stack->frames.items[index];
    const struct physical_frame *physical = physical_of(search->stack, index);
    if (frame->owner != NULL && !frame->owner->permanent && frame->owner->mirror != 0) {
        TRY(search->visit(search->context, &(struct frame_reference){.object = frame->owner->mirror,
                                                                     .frame = index,
                                                                     .role = "class"}));
    }
    if (frame->kind == FRAME_INLINED || physical->kind == PHYSICAL_FOREIGN) {
        return NULL;
    }
    search->claims.count = 0;
    TRY(notes_absorb(
        search->notes,
        hotspot_frame_claims(hotspot, search->stack, index, search->notes, &search->claims),
        "a frame's references are missing"));
    for (size_t claim = 0; claim < search->claims.count; claim++) {
        TRY(visit_claim(search, &search->claims.items[claim]));
    }
    return needs_scan(hotspot, physical) ? scan_frame(search, index) : NULL;
}

struct error *hotspot_each_stack_reference(struct hotspot *hotspot, const struct stack *stack,
                                           frame_reference_visitor *visit, void *context,
                                           struct notes *notes) {
    static const struct lazy_recipe recipe = {sizeof(struct role_names), NULL, release_role_names};
    struct search search = {hotspot, stack, visit, context, notes, NULL, {0}};
    struct error *error = lazy_get(&hotspot->vm.lazies, &recipe, hotspot, NULL, &search.names);
    for (size_t frame = 0; frame < stack->frames.count && error == NULL; frame++) {
        error = search_frame(&search, frame);
    }
    VECTOR_FREE(&search.claims);
    if (error != NULL || stack->unread_low >= stack->unread_high) {
        return error;
    }
    notes_warn(notes, "what a stack's walk did not reach is scanned conservatively");
    /* The used part of a stack is at its high end. */
    const uint64_t size = smaller(stack->unread_high - stack->unread_low, LIMIT_FRAME_BYTES);
    return scan_words(&search,
                      (struct address_range){stack->unread_high - size, stack->unread_high},
                      stack->frames.count > 0 ? stack->frames.count - 1 : 0);
}

static struct error *each_interpreted_monitor(struct hotspot *hotspot,
                                              const struct physical_frame *physical,
                                              frame_monitor_visitor *visit, void *context) {
    const struct interpreter_state *state = &physical->interpreter;
    for (uint64_t lock = state->monitors; lock < state->monitors_end; lock += MONITOR_BYTES) {
        uint64_t stored;
        TRY(memory_read_unsigned(hotspot->memory, lock + 8, 8, &stored));
        const struct frame_monitor monitor = {frame_decode(hotspot, physical, stored, false), lock,
                                              false};
        if (monitor.object != 0) {
            TRY(visit(context, &monitor));
        }
    }
    return NULL;
}

static struct error *visit_compiled_monitor(struct hotspot *hotspot,
                                            const struct physical_frame *physical,
                                            const struct scope_value *record,
                                            frame_monitor_visitor *visit, void *context) {
    const struct scope_value *owner = &record[1];
    struct java_value object = {0};
    TRY(resolve_scope_value(hotspot, physical, &owner));
    if (owner->kind == SCOPE_STORED || owner->kind == SCOPE_CONSTANT) {
        TRY(read_scope_value(hotspot, physical, owner, 'L', &object));
    }
    return visit(context, &(struct frame_monitor){object.bits,
                                                  place_address(hotspot, physical, record->place),
                                                  record->eliminated});
}

static struct error *each_compiled_monitor(struct hotspot *hotspot,
                                           const struct physical_frame *physical,
                                           const struct scope *scope, frame_monitor_visitor *visit,
                                           void *context) {
    struct scope_values monitors;
    TRY(hotspot_scope_monitors(hotspot, physical->blob, scope->monitors_offset, &monitors));
    /* They are recorded oldest first, and only a monitor's own record is of its kind. */
    for (uint32_t index = monitors.span; index-- > 0;) {
        if (monitors.first[index].kind == SCOPE_MONITOR) {
            TRY(visit_compiled_monitor(hotspot, physical, &monitors.first[index], visit, context));
        }
    }
    return NULL;
}

static struct error *visit_wrapper_monitor(struct hotspot *hotspot,
                                           const struct physical_frame *physical,
                                           frame_monitor_visitor *visit, void *context) {
    const struct hotspot_method *method = physical->blob->method;
    if (method == NULL || (method->access & JAVA_ACCESS_SYNCHRONIZED) == 0 ||
        !physical->at_safepoint) {
        return NULL;
    }
    struct java_value locked = {.bits = method->holder->mirror};
    if (!method_is_static(method)) {
        TRY(read_wrapper_argument(hotspot, physical, 0, &locked));
    }
    return visit(context, &(struct frame_monitor){.object = locked.bits});
}

struct error *hotspot_each_frame_monitor(struct hotspot *hotspot, const struct stack *stack,
                                         size_t frame, frame_monitor_visitor *visit,
                                         void *context) {
    const struct physical_frame *physical = physical_of(stack, frame);
    const struct scope *scope = exact_scope_of(stack, frame);
    if (physical->kind == PHYSICAL_INTERPRETED) {
        return each_interpreted_monitor(hotspot, physical, visit, context);
    }
    if (physical->kind == PHYSICAL_WRAPPER) {
        return visit_wrapper_monitor(hotspot, physical, visit, context);
    }
    return scope != NULL ? each_compiled_monitor(hotspot, physical, scope, visit, context) : NULL;
}

uint64_t hotspot_frame_call_wrapper(const struct stack *stack, size_t frame) {
    return physical_of(stack, frame)->call_wrapper;
}

struct error *hotspot_each_code_reference(struct hotspot *hotspot, const struct code_blob *blob,
                                          code_reference_visitor *visit, void *context) {
    const uint64_t colour = hotspot_code_colour(hotspot, blob->verified_entry);
    for (uint64_t slot = blob->oops.start; slot < blob->oops.end; slot += 8) {
        uint64_t stored;
        TRY(memory_read_unsigned(hotspot->memory, slot, 8, &stored));
        if (stored != 0 && stored != NO_OBJECT_WORD) {
            TRY(visit(context, hotspot_resolve_coloured(hotspot, stored, colour), slot));
        }
    }
    return NULL;
}
