/* Finding the instances of a class by walking the heap, on all processors. */
#ifndef DDR_MODEL_INSTANCES_H
#define DDR_MODEL_INSTANCES_H

#include "ddr/model/vm.h"

/* Appends, in ascending order, the address of each object, dead or alive, whose class has this name
 * or extends one that has. For classes of which there are not millions: see allocate.h. */
MUST_USE struct error *vm_instances_of(struct vm *vm, const char *class_name, struct notes *notes,
                                       struct address_list *found);

#endif
