/* Finding the instances of classes by walking the heap. */
#ifndef DDR_MODEL_INSTANCES_H
#define DDR_MODEL_INSTANCES_H

#include "ddr/model/heap.h"

typedef struct error *heap_entry_visitor(void *context, const struct heap_entry *entry);

/* Visits the instances of exactly these classes, dead or alive, in address order and on the calling
 * thread. */
MUST_USE struct error *vm_each_instance(struct vm *vm, const struct class_list *classes,
                                        heap_entry_visitor *visit, void *context,
                                        struct notes *notes);

/* Appends, in ascending order, the address of each object, dead or alive, whose class has this name
 * or extends one that has. It walks on all processors. For classes of which there are not millions:
 * see allocate.h. */
MUST_USE struct error *vm_instances_of(struct vm *vm, const char *class_name, struct notes *notes,
                                       struct address_list *found);

#endif
