#include "tests/gpu/support/tiling.h"

#include <stdlib.h>

#include "core/base/allocate.h"
#include "core/base/bitmap.h"

enum {
    ONE_CROSSING_IN = 4,
    LINK_FIELDS = 16,
};

struct tiling {
    struct generator generator; /* first, so that the recipe finds the rest */
    const struct graph *tile;
    uint32_t tile_objects;
    uint32_t copies;
    uint64_t *crossable; /* by the tile's edge */
};

static uint32_t node_in_tile(const struct tiling *tiling, uint32_t node) {
    return node == GRAPH_ROOT ? node : 1 + (node - 1) % tiling->tile_objects;
}

static uint32_t tiled_degree(const struct generator *generator, uint32_t node) {
    const struct tiling *tiling = (const struct tiling *)generator;
    const uint32_t degree = graph_degree(tiling->tile, node_in_tile(tiling, node));
    return node == GRAPH_ROOT ? degree * tiling->copies : degree;
}

static uint32_t tiled_target(const struct generator *generator, uint32_t node, uint32_t index) {
    const struct tiling *tiling = (const struct tiling *)generator;
    const uint32_t source = node_in_tile(tiling, node);
    const uint32_t degree = graph_degree(tiling->tile, source);
    const uint64_t edge = graph_row_start(tiling->tile, source) + index % degree;
    uint64_t copy = node == GRAPH_ROOT ? index / degree : (node - 1) / tiling->tile_objects;
    if (bitmap_test(tiling->crossable, edge) && mix(node, index) % ONE_CROSSING_IN == 0) {
        copy = mix(index, node) % tiling->copies;
    }
    const uint32_t target = tiling->tile->edges[edge];
    return target == GRAPH_ROOT ? target : (uint32_t)(copy * tiling->tile_objects + target);
}

static uint32_t tiled_class(const struct generator *generator, uint32_t node) {
    const struct tiling *tiling = (const struct tiling *)generator;
    return graph_shape(tiling->tile, node_in_tile(tiling, node))->class_index % RECIPE_CLASSES;
}

static const struct recipe tiled = {"tiled", tiled_degree, tiled_target, tiled_class, NULL};

static bool links_to(const struct graph *tile, uint32_t source, uint32_t target) {
    const uint32_t *edges = tile->edges + graph_row_start(tile, source);
    for (uint64_t index = smaller(graph_degree(tile, source), LINK_FIELDS); index-- > 0;) {
        if (edges[index] == target) {
            return true;
        }
    }
    return false;
}

static uint64_t *find_crossable(const struct graph *tile) {
    uint32_t *referrers = allocate(tile->node_count, sizeof(*referrers));
    uint64_t *crossable = allocate(bitmap_words(tile->edge_count), sizeof(*crossable));
    for (uint64_t edge = 0; edge < tile->edge_count; edge++) {
        referrers[tile->edges[edge]]++;
    }
    for (uint32_t node = 1; node < tile->node_count; node++) {
        const uint64_t end = graph_row_start(tile, node + 1);
        for (uint64_t edge = graph_row_start(tile, node); edge < end; edge++) {
            if (referrers[tile->edges[edge]] > 1 && !links_to(tile, tile->edges[edge], node)) {
                bitmap_set(crossable, edge);
            }
        }
    }
    free(referrers);
    return crossable;
}

struct error *tile_graph(const struct graph *tile, uint32_t objects, struct graph *graph) {
    *graph = (struct graph){0};
    const uint32_t tile_objects = tile->node_count - 1;
    if (tile_objects == 0) {
        return error_create(ERROR_FORMAT, "a graph with no objects cannot be tiled");
    }
    const uint64_t copies = ((uint64_t)objects + tile_objects - 1) / tile_objects;
    TRY(graph_check_objects(copies * larger(tile_objects, graph_degree(tile, GRAPH_ROOT))));
    const struct tiling tiling = {{&tiled, (uint32_t)(copies * tile_objects), 0},
                                  tile,
                                  tile_objects,
                                  (uint32_t)copies,
                                  find_crossable(tile)};
    struct error *error = generate_graph(&tiling.generator, graph);
    free(tiling.crossable);
    return error;
}
