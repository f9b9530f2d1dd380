/* What the words of a stack are for, in the neutral model. */
#ifndef DDR_MODEL_SLOTS_H
#define DDR_MODEL_SLOTS_H

#include "core/base/address_range.h"
#include "core/dump/memory.h"
#include "ddr/model/vm.h"

struct frame;
struct stack;

enum slot_role {
    ROLE_LOCAL,
    ROLE_OPERAND,
    ROLE_MONITOR,
    ROLE_SAVED_REGISTER,
    ROLE_RETURN_ADDRESS,
    ROLE_METHOD,
    ROLE_BYTECODE_POINTER,
    ROLE_FRAME_STATE, /* the rest of what the interpreter keeps in a frame */
    ROLE_TEMPORARY,   /* a reference of compiled code that is no Java variable */
};

/* "local", "expression stack" and so on. */
const char *slot_role_name(enum slot_role role);

enum slot_holding {
    HOLDS_WORD,    /* no Java value */
    HOLDS_UNKNOWN, /* a Java value that may be a reference */
    HOLDS_NOTHING, /* a dead one, or the unused half of a long or a double */
    HOLDS_PRIMITIVE,
    HOLDS_REFERENCE,
    HOLDS_NARROW_REFERENCE,
};

/* A frame's claim to a word, or to half of one. */
struct slot_claim {
    uint64_t address;
    size_t frame;
    enum slot_role role;
    enum slot_holding holding;
    char type;        /* of a primitive: one of ZBCSIJFD, or 0 if that is not known */
    const char *name; /* a variable's, a register's; or null. It lasts as long as the vm */
    uint32_t number;  /* of a local, an operand or a monitor */
    bool borrowed;    /* the value is in a register, which a callee has saved in its own word */
};

struct claim_list VECTOR_OF(struct slot_claim);

#define NO_FRAME SIZE_MAX

struct stack_slot {
    uint64_t address;
    uint64_t value;
    size_t frame; /* its owner; NO_FRAME past the end of a walk that stopped early */
    size_t rival; /* another frame that claims it too, which is damage; or NO_FRAME */
    const struct slot_claim *claims; /* the owner's first */
    size_t claim_count;
};

typedef struct error *stack_slot_visitor(void *context, const struct stack_slot *slot);

struct frame_extent {
    struct address_range words; /* all that it occupies, up to and with its return address */
    uint64_t locals_end;        /* where its locals end, if they lie in its caller's words; or 0 */
};

/* What a source knows of its frames. Inlined frames have the `source_data` of the compiled frame
 * that follows them. */
struct slot_source {
    const struct memory *memory;
    void *context;
    /* Appends the claims of a frame, and of those that are inlined into it. */
    struct error *(*claims)(void *context, const struct stack *stack, size_t frame,
                            struct notes *notes, struct claim_list *claims);
    struct frame_extent (*extent)(const struct frame *frame);
};

/* For sources: the whole of the thread operation `each_slot`. */
MUST_USE struct error *lay_out_slots(const struct slot_source *source, const struct stack *stack,
                                     stack_slot_visitor *visit, void *context, struct notes *notes);

#endif
