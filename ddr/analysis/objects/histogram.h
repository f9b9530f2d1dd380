/* The heap's objects by class: counted, or visited one by one. With LIVENESS_ANY no graph is built,
 * and memory does not grow with the heap. */
#ifndef DDR_ANALYSIS_OBJECTS_HISTOGRAM_H
#define DDR_ANALYSIS_OBJECTS_HISTOGRAM_H

#include "ddr/analysis/graph/reach.h"
#include "ddr/model/heap.h"

/* `totals` has room for every class of vm_classes, and need not be cleared. */
MUST_USE struct error *target_histogram(struct target *target, enum liveness liveness,
                                        struct notes *notes, struct total *totals);

typedef struct error *instance_visitor(void *context, const struct java_object *object);

/* Visits the instances of exactly these classes in address order, on the calling thread. */
MUST_USE struct error *target_each_instance(struct target *target, const struct class_list *classes,
                                            enum liveness liveness, instance_visitor *visit,
                                            void *context, struct notes *notes);

#endif
