#include "ddr/hotspot/frames/variables.h"

/* An id leads to a merge, whose candidate is an id, which leads to an object. */
#define MOST_INDIRECTIONS 4

struct variables variables_at(struct hotspot *hotspot, const struct hotspot_method *method,
                              int32_t bytecode_index, struct notes *notes) {
    struct variables variables = {method, bytecode_index, NULL, method->max_locals};
    if (method_is_native(method)) {
        variables.count = method->parameter_slots;
    } else if (method->undescribed != NULL) {
        notes_gap(notes,
                  "what interpreted frames hold is not known: this VM's tables do not describe %s",
                  method->undescribed);
    } else if (bytecode_index < 0 ||
               !succeeded(hotspot_slot_contents(hotspot, method->address, (uint32_t)bytecode_index,
                                                &variables.contents))) {
        variables.contents = NULL;
        notes_warn(notes, "which slots of %s hold references is not known", method->full_name);
    }
    return variables;
}

struct variable variable_in(const struct variables *variables, uint32_t slot) {
    const struct hotspot_method *method = variables->method;
    return variable_in_slot(method->signature, method_is_static(method),
                            method_variable_at(method, slot, variables->bytecode_index),
                            variables->contents, slot);
}

char stored_as(const struct scope_value *value, char declared) {
    static const char *const fitting[] = {
        [STORED_32_BITS] = "IFZBCS",    [STORED_LONG] = "JD",     [STORED_DOUBLE] = "DJ",
        [STORED_FLOAT_AS_DOUBLE] = "F", [STORED_REFERENCE] = "L", [STORED_NARROW_REFERENCE] = "L",
    };
    const char *types = fitting[value->type];
    return (char)(declared == 0 ? types[0] : strchr(types, declared) != NULL ? declared : 0);
}

static uint64_t narrow_to_float(uint64_t bits) {
    double wide;
    uint32_t narrow_bits;
    memcpy(&wide, &bits, sizeof(wide));
    const float narrow = (float)wide;
    memcpy(&narrow_bits, &narrow, sizeof(narrow_bits));
    return narrow_bits;
}

struct error *read_scope_value(struct hotspot *hotspot, const struct physical_frame *frame,
                               const struct scope_value *stored, char type,
                               struct java_value *value) {
    const bool narrow = stored->type == STORED_NARROW_REFERENCE;
    uint64_t bits = stored->bits;
    if (stored->kind == SCOPE_STORED) {
        const size_t width = narrow || stored->type == STORED_32_BITS ? 4 : 8;
        TRY(place_read(hotspot, frame, stored->place, width, &bits));
    }
    if (type != 'L') {
        *value = primitive_value(
            type, stored->type == STORED_FLOAT_AS_DOUBLE ? narrow_to_float(bits) : bits);
        return NULL;
    }
    *value = (struct java_value){.type = 'L', .raw = bits};
    value->bits = stored->kind == SCOPE_STORED ? frame_decode(hotspot, frame, bits, narrow)
                                               : hotspot_resolve(hotspot, bits);
    return NULL;
}

/* The entry that has `rank` others below it. */
static const struct oop_map_entry *entry_of_rank(const struct oop_map *map, uint32_t rank) {
    for (uint32_t index = 0; index < map->count; index++) {
        uint32_t below = 0;
        for (uint32_t other = 0; other < map->count; other++) {
            below += map->entries[other].place.half < map->entries[index].place.half;
        }
        if (below == rank) {
            return &map->entries[index];
        }
    }
    return NULL;
}

/* To make handles, a wrapper stores the references that came in registers, in their order, and
 * then a static method's class. Those that came on the stack stay where they are, above all that.
 */
struct error *read_wrapper_argument(struct hotspot *hotspot, const struct physical_frame *frame,
                                    uint32_t slot, struct java_value *value) {
    const struct hotspot_method *method = frame->blob->method;
    const uint32_t classes = method_is_static(method) ? 1 : 0;
    uint32_t registers = 0;
    uint32_t references = 0;
    uint32_t rank = UINT32_MAX;
    for (uint32_t index = 0; index < smaller(method->parameter_slots, UINT8_MAX); index++) {
        const char type = variable_in_slot(method->signature, classes != 0, NULL, NULL, index).type;
        registers += type != 0 && type != 'F' && type != 'D';
        if (index == slot && type == 'L') {
            const bool on_stack = registers > hotspot_convention(hotspot)->argument_registers;
            rank = references + (on_stack ? classes : 0);
        }
        references += type == 'L';
    }
    const struct oop_map *map = NULL;
    if (frame->at_safepoint) {
        TRY(hotspot_oop_map(hotspot, frame->blob, frame->pc, &map));
    }
    const struct oop_map_entry *entry =
        map != NULL && map->count == references + classes ? entry_of_rank(map, rank) : NULL;
    if (entry == NULL) {
        return error_create(ERROR_NOT_FOUND, "the arguments of %s are not in its frame",
                            method->full_name);
    }
    const struct scope_value stored = {
        .kind = SCOPE_STORED, .type = STORED_REFERENCE, .place = entry->place};
    return read_scope_value(hotspot, frame, &stored, 'L', value);
}

static const struct scope_value *find_object(const struct scope_values *objects, uint64_t id) {
    for (uint32_t index = 0; index < objects->span; index++) {
        const struct scope_value *value = &objects->first[index];
        if ((value->kind == SCOPE_OBJECT || value->kind == SCOPE_MERGE) && value->bits == id) {
            return value;
        }
    }
    return NULL;
}

static struct error *select_candidate(struct hotspot *hotspot, const struct physical_frame *frame,
                                      const struct scope_value **value) {
    const struct scope_value *merge = *value;
    struct java_value selector;
    TRY(read_scope_value(hotspot, frame, &merge[1], 'I', &selector));
    /* Counted from the reference, which is what a selector of -1 picks. */
    const uint32_t choice = (uint32_t)selector.bits + 1;
    *value = choice < merge->child_count - 1 ? &merge[2] : NULL;
    for (uint32_t index = 0; *value != NULL && index < choice; index++) {
        *value += (*value)->span;
    }
    return NULL;
}

struct error *resolve_scope_value(struct hotspot *hotspot, const struct physical_frame *frame,
                                  const struct scope_value **value) {
    for (uint32_t step = 0; step < MOST_INDIRECTIONS && *value != NULL; step++) {
        if ((*value)->kind == SCOPE_OBJECT_ID) {
            struct scope_values objects;
            TRY(hotspot_scope_values(hotspot, frame->blob, frame->site->objects_offset, &objects));
            *value = find_object(&objects, (*value)->bits);
        } else if ((*value)->kind == SCOPE_MERGE) {
            TRY(select_candidate(hotspot, frame, value));
        } else {
            return NULL;
        }
    }
    return error_at(ERROR_DAMAGED, frame->pc, "a debug record refers to an object that it lacks");
}
