/* Methods, their bytecodes and the machine code that a VM generated, in the neutral model.
 * Strings belong to the vm. Main thread only. */
#ifndef DDR_MODEL_CODE_H
#define DDR_MODEL_CODE_H

#include "ddr/model/vm.h"

struct java_method {
    uint64_t address; /* of the VM's own structure */
    const struct java_class *holder;
    const char *name;        /* "encode" */
    const char *full_name;   /* "pkg.Codec.encode" */
    const char *signature;   /* "([BI)V" */
    const char *source_file; /* or null */
    int32_t first_line;      /* or -1 */
    uint16_t access;         /* JAVA_ACCESS_ bits, as in a class file */
    uint32_t code_bytes;     /* of its bytecodes; 0 if it is native or abstract */
    uint32_t max_locals;
    uint32_t max_stack;
    bool is_redefined; /* an agent has replaced it since */
};

struct compiled_method {
    uint64_t entry; /* 0 if the method has no machine code */
    bool has_tier;  /* the wrapper of a native method has none */
    uint32_t tier;
};

/* One instruction as the class file had it, before the VM rewrote it. Its strings last only for
 * the visit. */
struct bytecode {
    uint32_t index;
    uint64_t address;
    int32_t line; /* or -1 */
    const char *opcode;
    struct text operands; /* with constants spelled out */
    const char *variable; /* the name of the local that it uses, or null */
    struct text catches;  /* if it begins an exception handler: what that catches, and where */
};

typedef struct error *bytecode_visitor(void *context, const struct bytecode *bytecode);

/* A place in the code cache. */
struct generated_code {
    const char *name; /* a compiled method, a stub or a part of the interpreter */
    uint64_t start;   /* of what is named */
    /* In compiled code: the innermost method there, which may be an inlined one, and its line or
     * -1. Unless `exact`, they are those of the nearest debug record. Otherwise null. */
    const char *method;
    int32_t line;
    bool exact;
};

struct code_operations {
    /* Safe on any word: an error unless a method of a loaded class lies at `address`. */
    struct error *(*method_at)(struct vm *vm, uint64_t address, struct java_method *method);
    /* Appends the addresses of the methods that the class declares. */
    struct error *(*class_methods)(struct vm *vm, const struct java_class *type,
                                   struct address_list *methods);
    struct compiled_method (*compiled)(struct vm *vm, const struct java_method *method);
    /* Damaged bytecodes end the visit, with a gap. */
    struct error *(*each_bytecode)(struct vm *vm, const struct java_method *method,
                                   bytecode_visitor *visit, void *context, struct notes *notes);
    bool (*locate)(struct vm *vm, uint64_t address, struct generated_code *code);
};

/* False unless `address` lies in generated code. Safe on any word, and `vm` may be null. */
bool vm_locate_code(struct vm *vm, uint64_t address, struct generated_code *code);

typedef struct error *method_visitor(void *context, const struct java_method *method);

/* `pattern` is a method's address, "pkg.Class.name" or "name", with any `*`, and may end with a
 * signature. Each class's methods come by name. ERROR_NOT_FOUND if there is none. */
MUST_USE struct error *vm_each_method_named(struct vm *vm, const char *pattern,
                                            method_visitor *visit, void *context,
                                            struct notes *notes);

#endif
