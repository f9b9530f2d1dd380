/* The references in the frames of Java stacks, which roots.c asks for. */
#ifndef DDR_J9CORE_STACK_ROOTS_H
#define DDR_J9CORE_STACK_ROOTS_H

#include "ddr/j9core/j9.h"
#include "ddr/model/roots.h"

/* What the frames of every J9VMThread hold, with those of its mounted continuation: locals,
 * operands, registers, JNI references that lie in frames, and the Class objects of running methods
 * that are not permanent. The J9VMThread's own fields, its pools of JNI local references and its
 * monitor records are not visited here. */
MUST_USE struct error *j9_each_stack_root(struct j9 *j9, root_visitor *visit, void *context,
                                          struct notes *notes);

/* The same for each continuation that is not mounted, whose Continuation object is the holder. */
MUST_USE struct error *j9_each_continuation_holding(struct j9 *j9, holding_visitor *visit,
                                                    void *context, struct notes *notes);

#endif
