/* Every Throwable in the heap, garbage included, in groups of equal ones. */
#ifndef DDR_ANALYSIS_HISTORY_EXCEPTIONS_H
#define DDR_ANALYSIS_HISTORY_EXCEPTIONS_H

#include "ddr/analysis/history/throwables.h"

/* They agree in class, message and frames, and so do their causes. */
struct exception_group {
    const struct java_class *type;
    const char *message; /* or null */
    uint64_t count;
    uint64_t address;                /* of one of them */
    const struct stack_trace *trace; /* null if it cannot be read */
    const char *cause;               /* its title, or null */
    uint64_t cause_address;
    const char *root_cause; /* the title of the last of the causes, or null */
    /* The VM made it at its start, to throw when it cannot make one. That proves no failure. */
    bool is_preallocated;
};

struct exception_list VECTOR_OF(struct exception_group *);

/* Walks the heap, and appends the groups: the most frequent first, and preallocated ones last.
 * They are in `arena`; the list is the caller's to free. */
MUST_USE struct error *vm_exceptions(struct vm *vm, struct arena *arena, struct notes *notes,
                                     struct exception_list *groups);

/* The same for the Throwables of one class and its subclasses. */
MUST_USE struct error *vm_exceptions_of_class(struct vm *vm, const char *class_name,
                                              struct arena *arena, struct notes *notes,
                                              struct exception_list *groups);

#endif
