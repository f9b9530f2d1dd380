/* The VM's own C and C++ structures, as the dump itself describes them: HotSpot's vmStructs, or
 * OpenJ9's DDR blob. Strings belong to the vm unless they are said to be in an arena. */
#ifndef DDR_MODEL_STRUCTURES_H
#define DDR_MODEL_STRUCTURES_H

#include "ddr/model/threads.h"

struct structure {
    const char *name;
    const char *base; /* the name of its base class, or null */
    uint64_t bytes;
};

enum member_form {
    MEMBER_UNREADABLE,
    MEMBER_NUMBER,
    MEMBER_ADDRESS, /* a pointer, or where an embedded structure lies */
    MEMBER_TEXT,
};

struct structure_member {
    const char *owner; /* the structure or base class that declares it */
    const char *name;
    const char *type; /* as C++ spells it, or null */
    bool is_static;
    uint64_t offset; /* unless it is static */
    uint64_t address;
    enum member_form form;
    uint64_t bits;      /* of a number or an address */
    const char *text;   /* of MEMBER_TEXT */
    const char *opener; /* the command that opens an address, or null */
};

typedef struct error *structure_visitor(void *context, const struct structure *structure);
typedef struct error *member_visitor(void *context, const struct structure_member *member);

struct member_query {
    const struct structure *structure;
    bool statics;  /* its static members, in place of those of an instance */
    uint64_t base; /* where the instance lies; 0 for statics */
    member_visitor *visit;
    void *context;
    struct arena *arena; /* for the members' strings */
    struct notes *notes; /* gets a gap for each member that cannot be read */
};

struct layout_size {
    size_t types;
    size_t fields;
};

struct structure_operations {
    /* Letter case is ignored. */
    bool (*find)(struct vm *vm, const char *name, struct structure *structure);
    struct error *(*each_structure)(struct vm *vm, structure_visitor *visit, void *context);
    /* Those of base classes first, and each class's by offset. */
    struct error *(*each_member)(struct vm *vm, const struct member_query *query);
    /* The commands that open the structure at the `address` of a class, "!InstanceKlass", and of a
     * thread, "!JavaThread". */
    const char *(*class_opener)(const struct java_class *type);
    const char *(*thread_opener)(const struct java_thread *thread);
    /* The size of a Java thread's structure, or 0. */
    uint64_t (*thread_bytes)(struct vm *vm);
    /* Writes the file that --layout takes. May be null. */
    struct error *(*save_layout)(struct vm *vm, const char *path, struct layout_size *size);
};

/* Null if the vm, which may itself be null, describes no structures. */
static inline const struct structure_operations *vm_structures(const struct vm *vm) {
    return vm != NULL ? vm->operations->structures : NULL;
}

#endif
