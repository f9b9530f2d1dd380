/* The neutral model of a dead Java VM: classes, objects and the heap. Threads are in
 * ddr/model/threads.h, roots in ddr/model/roots.h, and walking the whole heap in ddr/model/heap.h.
 *
 * A source (a HotSpot core, an HPROF file, an OpenJ9 dump) fills `struct vm_operations`; everything
 * above calls the vm_ functions, which say what a source lacks where its operation is null.
 * A reference is the object's address, fully decoded, and 0 is null. Once vm_classes has
 * succeeded, classes and objects may be read from any thread. */
#ifndef DDR_MODEL_VM_H
#define DDR_MODEL_VM_H

#include "core/base/arena.h"
#include "core/base/lazy.h"
#include "core/base/text.h"

enum {
    JAVA_ACCESS_STATIC = 0x0008,
    JAVA_ACCESS_NATIVE = 0x0100,
    JAVA_ACCESS_INTERFACE = 0x0200
};

struct java_field {
    const char *name;
    const char *signature; /* "I", "Ljava/lang/String;", "[B" */
    const struct java_class *owner;
    uint32_t offset; /* in the instance, or for a static in the Class object */
    uint16_t access; /* JAVA_ACCESS_ bits, as in a class file */
    bool injected;   /* added by the VM: not in the class file */
};

enum class_kind {
    CLASS_INSTANCE,
    CLASS_OBJECT_ARRAY,
    CLASS_PRIMITIVE_ARRAY,
};

/* How strongly an object holds another. Only the referent of a java.lang.ref.Reference is not
 * held strongly. */
enum strength {
    STRENGTH_STRONG,
    STRENGTH_SOFT,
    STRENGTH_FINAL,
    STRENGTH_WEAK,
    STRENGTH_PHANTOM,
};

struct java_class {
    uint32_t index;   /* its place in the class list */
    const char *name; /* as Class.getName() spells it */
    uint64_t address; /* of the VM's own structure; the mirror where a source has none */
    uint64_t mirror;  /* its Class object, or 0 */
    uint64_t loader;  /* its ClassLoader object; 0 for the boot loader */
    const struct java_class *super;
    enum class_kind kind;
    char element_type;       /* of an array: one of ZBCSIJFD, or L */
    uint32_t instance_bytes; /* of an instance; for an array, the bytes before its elements */
    enum strength referent_strength;
    /* It can never be unloaded, so its mirror is a root and instances need no edge to it. */
    bool permanent;
    /* The VM knows it but has not loaded it: it is only archived, is being defined, or is the old
     * version of a redefined class. It has no statics, though archived instances may exist. */
    bool dormant;
    const char *state; /* "linked", "initialized" and so on; null for an array, or if unknown */
    const struct java_field *fields; /* those that it declares, static or not */
    uint32_t field_count;
};

struct class_list VECTOR_OF(const struct java_class *);
struct field_list VECTOR_OF(const struct java_field *);

struct java_object {
    uint64_t address;
    const struct java_class *type;
    uint64_t bytes;
    uint32_t length; /* of an array */
};

struct java_value {
    char type;     /* one of ZBCSIJFD, or L for any reference */
    uint64_t bits; /* a primitive's bits, zero-extended; a reference's address */
    uint64_t raw;  /* as stored, which differs for a compressed or coloured reference */
};

/* One reference out of an object. */
struct java_reference {
    uint64_t target; /* never null */
    enum strength strength;
    const struct java_field *field; /* an instance field, or a static of a Class object */
    const char *label;              /* what the VM holds for it outside fields: "<class>" */
    uint32_t index;                 /* with neither field nor label: the array index */
};

typedef struct error *reference_visitor(void *context, const struct java_reference *reference);

/* A line of `!coreinfo`. */
typedef struct error *fact_visitor(void *context, const char *name, const char *value);

/* An -XX flag. `origin` is "default", "command line", "ergonomic" and so on. `value` is null if it
 * is lost. */
typedef struct error *flag_visitor(void *context, const char *name, const char *value,
                                   const char *origin);

struct vm;

struct vm_operations {
    const char *source_name; /* for messages: "a HotSpot core", "a portable heap dump" */
    /* A warning for whoever shows offsets and types of fields, if those are not exact; or null. */
    const char *layout_caveat;
    void (*close)(struct vm *vm);
    struct error *(*each_fact)(struct vm *vm, fact_visitor *visit, void *context);
    /* In the order of their names. */
    struct error *(*each_flag)(struct vm *vm, flag_visitor *visit, void *context);

    struct error *(*classes)(struct vm *vm, struct notes *notes, const struct class_list **classes);
    struct error *(*object_at)(struct vm *vm, uint64_t address, struct java_object *object);
    struct error *(*read_field)(struct vm *vm, const struct java_object *object,
                                const struct java_field *field, struct java_value *value);
    struct error *(*read_static)(struct vm *vm, const struct java_field *field,
                                 struct java_value *value);
    struct error *(*read_element)(struct vm *vm, const struct java_object *array, uint32_t index,
                                  struct java_value *value);
    struct error *(*read_primitives)(struct vm *vm, const struct java_object *array, uint32_t first,
                                     uint32_t count, void *elements);
    /* These two only make reading quicker. */
    struct error *(*read_fields)(struct vm *vm, const struct java_object *object,
                                 const struct field_list *fields, uint64_t *bits);
    struct error *(*read_references)(struct vm *vm, const struct java_object *array, uint32_t first,
                                     uint32_t count, uint64_t *addresses);
    const struct java_class *(*class_of_mirror)(struct vm *vm, uint64_t mirror);
    struct error *(*each_reference)(struct vm *vm, const struct java_object *object,
                                    reference_visitor *visit, void *context);

    const struct heap_operations *heap;            /* ddr/model/heap.h */
    const struct root_operations *roots;           /* ddr/model/roots.h */
    const struct thread_operations *threads;       /* ddr/model/threads.h */
    const struct hierarchy_operations *hierarchy;  /* ddr/model/hierarchy.h */
    const struct code_operations *code;            /* ddr/model/code.h */
    const struct crash_operations *crash;          /* ddr/model/crash.h */
    const struct structure_operations *structures; /* ddr/model/structures.h */
    const struct address_operations *addresses;    /* ddr/model/addresses.h */
    const struct history_operations *history;      /* ddr/model/history.h */
    /* ddr/model/native_memory.h */
    const struct native_memory_operations *native_memory;
};

/* A source's own structure begins with this one. */
struct vm {
    const struct vm_operations *operations;
    struct lazy_set lazies;     /* whose owner is the vm */
    uint32_t reference_bytes;   /* in an object; set once the classes are read */
    const char *unseen_garbage; /* why a walk of the heap misses some garbage, or null */
    bool walks_freed_space;     /* so a walk also meets stale copies; set once the spans are read */
    /* What the VM's own wrappers of malloc put before the memory that they hand out; or zeros. */
    struct malloc_header {
        uint32_t mark;       /* its first four bytes */
        uint32_t most_bytes; /* any multiple of 16 up to this may be its size */
    } malloc_header;
};

void vm_close(struct vm *vm);

/* The ERROR_UNSUPPORTED that says this source has no `data`, such as "field values". */
MUST_USE struct error *vm_lacks(const struct vm *vm, const char *data)
    __attribute__((returns_nonnull));

MUST_USE struct error *vm_each_fact(struct vm *vm, fact_visitor *visit, void *context);

/* Every loaded class, arrays included, in the order of `index`. The list belongs to the vm. */
MUST_USE struct error *vm_classes(struct vm *vm, struct notes *notes,
                                  const struct class_list **classes);

/* The class of exactly this name, the boot loader's if there are several; or null. */
const struct java_class *vm_class_named(struct vm *vm, const char *name);

/* The class that a Class object stands for. Null for any other address, and for `int.class`. */
const struct java_class *vm_class_of_mirror(struct vm *vm, uint64_t mirror);

/* An error unless an object's header lies at `address`. An address inside another object can look
 * like one: ddr/analysis/graph/object_graph.h knows for certain. */
MUST_USE struct error *vm_object_at(struct vm *vm, uint64_t address, struct java_object *object);

MUST_USE struct error *vm_read_field(struct vm *vm, const struct java_object *object,
                                     const struct java_field *field, struct java_value *value);
MUST_USE struct error *vm_read_static(struct vm *vm, const struct java_field *field,
                                      struct java_value *value);
MUST_USE struct error *vm_read_element(struct vm *vm, const struct java_object *array,
                                       uint32_t index, struct java_value *value);

/* Copies elements of a primitive array, in the host's byte order. */
MUST_USE struct error *vm_read_primitives(struct vm *vm, const struct java_object *array,
                                          uint32_t first, uint32_t count, void *elements);

/* Many values at once, each as the `bits` of its java_value: fields of the object's class, and
 * elements of an object array. */
MUST_USE struct error *vm_read_fields(struct vm *vm, const struct java_object *object,
                                      const struct field_list *fields, uint64_t *bits);
MUST_USE struct error *vm_read_references(struct vm *vm, const struct java_object *array,
                                          uint32_t first, uint32_t count, uint64_t *addresses);

/* Reads the instance field of this name, declared or inherited. ERROR_NOT_FOUND if it has none. */
MUST_USE struct error *vm_read_named(struct vm *vm, const struct java_object *object,
                                     const char *name, struct java_value *value);

/* Follows the reference field of this name. A null leaves `target` zeroed, and is no error. */
MUST_USE struct error *vm_follow(struct vm *vm, const struct java_object *object, const char *name,
                                 struct java_object *target);

/* Visits the non-null fields or elements of any strength; for a Class object also the statics; and
 * "<class>", unless the class is permanent. ddr/model/roots.h has what else the VM holds for an
 * object.
 */
MUST_USE struct error *vm_each_reference(struct vm *vm, const struct java_object *object,
                                         reference_visitor *visit, void *context);

/* Whether this is the boot loader (0) or one of the JDK's two others, which are never unloaded. */
bool vm_loader_is_built_in(struct vm *vm, uint64_t loader);

/* Declared or inherited; the subclass's where one hides another. Null if there is none. */
const struct java_field *class_instance_field(const struct java_class *type, const char *name);
const struct java_field *class_static_field(const struct java_class *type, const char *name);

/* Whether `type` is the class of this name, or a subclass of it. */
bool class_extends(const struct java_class *type, const char *name);

/* Appends the instance fields, declared and inherited, by offset. */
void class_instance_fields(const struct java_class *type, struct field_list *fields);

/* For sources: sets `kind` and `element_type` from the name. */
void class_set_kind(struct java_class *type);

/* For sources: what `referent_strength` has to be, going by the superclasses' names. */
enum strength class_referent_strength(const struct java_class *type);

/* How strongly an instance of `type` holds what is in this field. */
enum strength field_strength(const struct java_class *type, const struct java_field *field);

/* "strong", "soft" and so on. */
const char *strength_name(enum strength strength);

static inline bool field_is_static(const struct java_field *field) {
    return (field->access & JAVA_ACCESS_STATIC) != 0;
}

/* One of ZBCSIJFD, or L for any reference. */
static inline char field_type(const struct java_field *field) {
    return (char)(field->signature[0] == '[' ? 'L' : field->signature[0]);
}

/* The size of a primitive of this type, or 0 for anything else. */
uint32_t primitive_bytes(char type);

#endif
