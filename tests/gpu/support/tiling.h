/* A small real heap's graph, repeated to full size. */
#ifndef TESTS_GPU_SUPPORT_TILING_H
#define TESTS_GPU_SUPPORT_TILING_H

#include "tests/gpu/support/recipes.h"

/* As many whole copies as make `objects` or more. Some of the references to shared objects lead
 * to the same object in another copy; lists and trees stay as they are. Classes are folded into
 * RECIPE_CLASSES. Release the result with graph_free. */
MUST_USE struct error *tile_graph(const struct graph *tile, uint32_t objects, struct graph *graph);

#endif
