/* HotSpot's Method structures. Each is read once and then belongs to the vm. Main thread only. */
#ifndef DDR_HOTSPOT_METADATA_METHODS_H
#define DDR_HOTSPOT_METADATA_METHODS_H

#include "ddr/hotspot/metadata/classes.h"
#include "ddr/model/opcodes.h"

enum {
    JAVA_ACCESS_SYNCHRONIZED = 0x0020
};

struct method_line {
    uint32_t start; /* a bytecode index */
    int32_t line;
};

struct hotspot_method {
    uint64_t address;
    const struct java_class *holder;
    const char *name;        /* "encode" */
    const char *full_name;   /* "pkg.Codec.encode" */
    const char *signature;   /* "([BI)V" */
    const char *source_file; /* or null */
    uint64_t constants;      /* its ConstantPool, which for a redefined method is the old one */
    uint64_t compiled;       /* its current nmethod, or 0 */
    uint16_t access;         /* JAVA_ACCESS_ bits, as in a class file */
    uint32_t max_locals;
    uint32_t max_stack;
    uint32_t parameter_slots; /* `this` included */
    bool is_old;              /* an agent has redefined its class since */

    /* As the VM has rewritten them. The indexes in the tables are not checked against the size. */
    const uint8_t *code;
    uint32_t code_size;
    uint64_t code_address;

    const struct method_line *lines;
    uint32_t line_count;
    const struct method_variable *variables; /* none unless compiled with -g */
    uint32_t variable_count;
    const struct method_handler *handlers;
    uint32_t handler_count;

    /* A field that this VM's tables lack and a stack trace does not need, or null. If there is one,
     * `compiled`, `max_stack`, the variables and the handlers may be missing. */
    const char *undescribed;
};

/* An error unless a Method of a loaded class lies at `address`. */
MUST_USE struct error *hotspot_method(struct hotspot *hotspot, uint64_t address,
                                      const struct hotspot_method **method);

/* The same for naming a frame, which also succeeds if something is `undescribed`. */
MUST_USE struct error *hotspot_frame_method(struct hotspot *hotspot, uint64_t address,
                                            const struct hotspot_method **method);

/* The same as a probe, safe on any word: null unless it is a Method. */
const struct hotspot_method *hotspot_method_at(struct hotspot *hotspot, uint64_t address);

/* Appends the addresses of the Methods that the class declares. An array class has none. */
MUST_USE struct error *hotspot_class_methods(struct hotspot *hotspot, const struct java_class *type,
                                             struct address_list *methods);

/* The source line of a bytecode index, or -1. */
int32_t method_line_at(const struct hotspot_method *method, int32_t bytecode_index);

/* The variable in this slot at a bytecode index, or null. */
const struct method_variable *method_variable_at(const struct hotspot_method *method, uint32_t slot,
                                                 int32_t bytecode_index);

static inline bool method_is_static(const struct hotspot_method *method) {
    return (method->access & JAVA_ACCESS_STATIC) != 0;
}

static inline bool method_is_native(const struct hotspot_method *method) {
    return (method->access & JAVA_ACCESS_NATIVE) != 0;
}

#endif
