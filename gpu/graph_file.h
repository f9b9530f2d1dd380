/* A graph in a file, so that a real heap's shape can travel to a machine with a GPU. It holds
 * numbers only: no name, address or value of the program.
 *
 * Version 1, in the writer's byte order: the 16 bytes "inquest graph\n\0\0"; 32-bit version, node
 * count, shape count and class count; a 64-bit edge count; then row_starts, block_starts, edges and
 * node_shapes as gpu/graph.h has them; then for each shape its 64-bit size and 64-bit class. */
#ifndef GPU_GRAPH_FILE_H
#define GPU_GRAPH_FILE_H

#include "gpu/graph_memory.h"

uint64_t graph_file_bytes(const struct graph *graph);

MUST_USE struct error *graph_save(const struct graph *graph, const char *path);

/* Checks everything that an engine relies on. Call graph_free even on failure. */
MUST_USE struct error *graph_load(const char *path, struct graph *graph);

#endif
