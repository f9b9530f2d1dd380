/* Subtypes as Java's `instanceof` knows them: subclasses, implementers of interfaces, and arrays of
 * either. Only some sources record interfaces: an HPROF file and a portable heap dump do not. */
#ifndef DDR_MODEL_HIERARCHY_H
#define DDR_MODEL_HIERARCHY_H

#include "ddr/model/vm.h"

enum class_form {
    FORM_UNKNOWN, /* the dump does not record it */
    FORM_CONCRETE,
    FORM_ABSTRACT,
    FORM_INTERFACE,
};

struct hierarchy_operations {
    /* Neither is asked about an array. */
    enum class_form (*form)(struct vm *vm, const struct java_class *type);
    /* Appends every interface that it implements or extends, directly or not. */
    struct error *(*interfaces)(struct vm *vm, const struct java_class *type,
                                struct class_list *interfaces);
};

enum class_form vm_class_form(struct vm *vm, const struct java_class *type);

/* "an interface" or "an abstract class"; null for a class that may have instances of its own. */
const char *vm_class_why_no_instances(struct vm *vm, const struct java_class *type);

/* Whether the dump leaves open that this is an interface, or an array of one. */
bool vm_class_may_be_interface(struct vm *vm, const struct java_class *type);

/* Appends the interfaces that the class implements, directly or not. ERROR_UNSUPPORTED where the
 * dump does not record them. */
MUST_USE struct error *vm_class_interfaces(struct vm *vm, const struct java_class *type,
                                           struct class_list *interfaces);

/* Appends each subtype of the `chosen` that is not yet among them. Implementers are left out where
 * the dump does not record them: vm_class_may_be_interface tells the caller when to say so. */
MUST_USE struct error *vm_add_subtypes(struct vm *vm, struct class_list *chosen,
                                       struct notes *notes);

/* As class_static_field, but also the constant of an interface. `*field` is null if there is none.
 */
MUST_USE struct error *vm_static_field(struct vm *vm, const struct java_class *type,
                                       const char *name, const struct java_field **field);

#endif
