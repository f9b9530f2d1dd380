#include <stdlib.h>

#include "core/base/allocate.h"
#include "core/base/workers.h"
#include "tests/gpu/support/recipes.h"

enum {
    PIECE_NODES = 1 << 16
};

struct building {
    const struct generator *generator;
    struct graph *graph;
    uint64_t *piece_starts;
};

uint64_t mix(uint64_t left, uint64_t right) {
    uint64_t bits = (left + 1) * UINT64_C(0x9e3779b97f4a7c15) + right;
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

static struct error *count_edges(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct building *building = context;
    const struct generator *generator = building->generator;
    uint64_t count = 0;
    for (uint32_t node = (uint32_t)begin; node < end; node++) {
        count += generator->recipe->degree(generator, node);
    }
    building->piece_starts[begin / PIECE_NODES + 1] = count;
    return NULL;
}

static struct error *fill_rows(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct building *building = context;
    const struct generator *generator = building->generator;
    const struct recipe *recipe = generator->recipe;
    struct graph *graph = building->graph;
    uint64_t edge = building->piece_starts[begin / PIECE_NODES];
    for (uint32_t node = (uint32_t)begin; node < end; node++) {
        graph_set_row_start(graph, node, edge);
        const uint32_t degree = recipe->degree(generator, node);
        for (uint32_t index = 0; index < degree; index++) {
            graph->edges[edge++] = recipe->target(generator, node, index);
        }
        /* Node 0 has no shape, and whoever reads this one will crash. */
        graph->node_shapes[node] = UINT32_MAX;
        if (node != GRAPH_ROOT) {
            const uint32_t class_index =
                recipe->class_index == NULL ? 0 : recipe->class_index(generator, node);
            graph->node_shapes[node] = 2 * class_index + (node % 3 == 0);
        }
    }
    return NULL;
}

static struct error *build(struct building *building, uint32_t node_count, uint64_t pieces) {
    struct graph *graph = building->graph;
    TRY(workers_for(node_count, PIECE_NODES, count_edges, building));
    for (uint64_t piece = 0; piece < pieces; piece++) {
        building->piece_starts[piece + 1] += building->piece_starts[piece];
    }
    TRY(graph_allocate_rows(graph, node_count, building->piece_starts[pieces]));
    TRY(graph_allocate_shapes(graph, 2 * RECIPE_CLASSES, RECIPE_CLASSES));
    for (uint32_t shape = 0; shape < graph->shape_count; shape++) {
        graph->shapes[shape] = (struct shape){16 + 8 * (shape % 7), shape / 2};
    }
    graph_set_row_start(graph, node_count, graph->edge_count);
    return workers_for(node_count, PIECE_NODES, fill_rows, building);
}

struct error *generate_graph(const struct generator *generator, struct graph *graph) {
    *graph = (struct graph){0};
    TRY(graph_check_objects(generator->objects));
    const uint64_t pieces = generator->objects / PIECE_NODES + 1;
    struct building building = {generator, graph, allocate(pieces + 1, sizeof(uint64_t))};
    struct error *error = build(&building, generator->objects + 1, pieces);
    free(building.piece_starts);
    return error;
}
