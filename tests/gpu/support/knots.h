/* Shapes on which a label has far to travel (gpu/kernels/lowering.h). Node 1 holds each of them,
 * and dominates what a careless algorithm would give to the root or to a neighbour. */
#ifndef TESTS_GPU_SUPPORT_KNOTS_H
#define TESTS_GPU_SUPPORT_KNOTS_H

#include "tests/gpu/support/recipes.h"

/* A doubly linked list that is held by both ends, like a LinkedList. */
extern const struct recipe deque;
/* The same, with an object in each link, like an AtomicReference. */
extern const struct recipe deque_through_holders;
/* The same, with holders that have a second referrer. A label gains one link a pass. */
extern const struct recipe deque_through_junctions;
/* A list whose second half refers back to the first, in loops that lie within one another. */
extern const struct recipe nested_loops;
/* Neighbours refer to each other, and two opposite corners are held. */
extern const struct recipe grid;

#endif
