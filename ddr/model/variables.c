#include "ddr/model/variables.h"

#include <string.h>

static char type_of_signature(const char *signature) {
    const char type = (char)(signature[0] == '[' ? 'L' : signature[0]);
    return (char)(type == 'L' || primitive_bytes(type) != 0 ? type : 0);
}

static struct variable parameter_in(const char *signature, bool is_static, uint32_t slot) {
    uint32_t next = is_static ? 0 : 1;
    if (slot < next) {
        return (struct variable){.name = "this", .type = 'L'};
    }
    for (const char *type = signature + (signature[0] == '(');
         *type != ')' && *type != '\0' && next <= slot;) {
        const char *end = signature_skip_type(type);
        if (next == slot) {
            return (struct variable){.signature = type,
                                     .signature_length = (size_t)(end - type),
                                     .type = type_of_signature(type)};
        }
        next += takes_two_slots(*type) ? 2 : 1;
        type = end;
    }
    return (struct variable){0};
}

/* The bytecodes treat the small types as int. */
static char computed_type(char type) {
    return (char)(type != 0 && strchr("ZBCS", type) != NULL ? 'I' : type);
}

struct variable variable_in_slot(const char *signature, bool is_static,
                                 const struct method_variable *named,
                                 const struct slot_contents *contents, uint32_t slot) {
    struct variable variable =
        named != NULL ? (struct variable){named->name, named->signature, strlen(named->signature),
                                          type_of_signature(named->signature), false}
                      : parameter_in(signature, is_static, slot);
    if (contents == NULL || slot >= contents->local_count) {
        return variable;
    }
    const char found = contents->local_types[slot];
    if (computed_type(variable.type) != found) {
        /* An argument's slot may have been used again, for something else. */
        variable = named != NULL ? variable : (struct variable){.type = found};
        variable.dead = named != NULL;
    }
    variable.dead |= contents->locals[slot] == CONTENT_DEAD;
    return variable;
}

struct java_value primitive_value(char type, uint64_t bits) {
    const uint32_t bytes = primitive_bytes(type);
    const uint64_t own = bytes == 0 || bytes == 8 ? bits : bits & ((UINT64_C(1) << 8 * bytes) - 1);
    return (struct java_value){.type = type, .bits = own, .raw = own};
}
