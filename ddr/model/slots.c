#include "ddr/model/slots.h"

const char *slot_role_name(enum slot_role role) {
    static const char *const names[] = {
        [ROLE_LOCAL] = "local",
        [ROLE_OPERAND] = "expression stack",
        [ROLE_MONITOR] = "monitor",
        [ROLE_SAVED_REGISTER] = "saved register",
        [ROLE_RETURN_ADDRESS] = "return address",
        [ROLE_METHOD] = "Method",
        [ROLE_BYTECODE_POINTER] = "bytecode pointer",
        [ROLE_FRAME_STATE] = "frame state",
        [ROLE_TEMPORARY] = "temporary",
    };
    return names[role];
}
