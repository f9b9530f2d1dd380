#include "tests/gpu/support/knots.h"

#define RULE(name) static uint32_t name(const struct generator *generator, uint32_t node)
#define TARGET_RULE(name)                                                                          \
    static uint32_t name(const struct generator *generator, uint32_t node, uint32_t index)

enum {
    HOLDER = 1,
    FIRST = 2,
    ITEM_NODES = 3,
    GRID_WIDTH = 100,
};

RULE(two_edges) {
    (void)generator;
    return node == GRAPH_ROOT ? 1 : 2;
}

RULE(holder_dominates) {
    (void)generator;
    return node == HOLDER ? GRAPH_ROOT : HOLDER;
}

TARGET_RULE(deque_target) {
    if (node <= HOLDER) {
        return node == GRAPH_ROOT ? HOLDER : index == 0 ? FIRST : generator->objects;
    }
    return (uint32_t)(index == 0 ? smaller(node + 1, generator->objects) : larger(node - 1, FIRST));
}

const struct recipe deque = {"deque", two_edges, deque_target, NULL, holder_dominates};

/* Each item is followed by two nodes of its own. What is left after the last whole one is garbage.
 */
static uint32_t last_item(const struct generator *generator) {
    return FIRST + ((generator->objects - HOLDER) / ITEM_NODES - 1) * ITEM_NODES;
}

static uint32_t part_of(uint32_t node) {
    return (node - FIRST) % ITEM_NODES;
}

static uint32_t neighbour(const struct generator *generator, uint32_t node, bool after) {
    const uint32_t item = node - part_of(node);
    if (after) {
        return (uint32_t)smaller(item + ITEM_NODES, last_item(generator));
    }
    return item == FIRST ? item : item - ITEM_NODES;
}

RULE(item_degree) {
    if (node <= HOLDER) {
        return two_edges(generator, node);
    }
    return node - part_of(node) > last_item(generator) ? 0 : 3;
}

TARGET_RULE(end_item) {
    return node == GRAPH_ROOT ? HOLDER : index == 0 ? FIRST : last_item(generator);
}

/* An item's nodes hold the next item, and the one before. */
TARGET_RULE(holder_target) {
    if (node <= HOLDER) {
        return end_item(generator, node, index);
    }
    if (part_of(node) == 0) {
        return node + index;
    }
    return index == 0 ? neighbour(generator, node, part_of(node) == 1) : node;
}

RULE(holder_dominator) {
    if (item_degree(generator, node) == 0) {
        return GRAPH_NO_NODE;
    }
    return node == HOLDER || part_of(node) == 0 ? holder_dominates(generator, node)
                                                : node - part_of(node);
}

const struct recipe deque_through_holders = {"deque through holders", item_degree, holder_target,
                                             NULL, holder_dominator};

/* An item's first node holds both neighbours, and the second node. That one refers back, and also
 * to itself, so that no fold takes it away. */
TARGET_RULE(junction_target) {
    if (node <= HOLDER) {
        return end_item(generator, node, index);
    }
    if (part_of(node) == 1 && index < 2) {
        return neighbour(generator, node, index == 0);
    }
    return part_of(node) == 2 ? node - (index == 0) : node + 1;
}

RULE(junction_dominator) {
    const uint32_t dominator = holder_dominator(generator, node);
    return dominator != GRAPH_NO_NODE && dominator > HOLDER ? node - 1 : dominator;
}

const struct recipe deque_through_junctions = {"deque through junctions", item_degree,
                                               junction_target, NULL, junction_dominator};

static uint32_t middle(const struct generator *generator) {
    return generator->objects / 2 + 1;
}

/* The holder also refers to the middle. So the first half can be entered anywhere, from the second,
 * which is entered only at its start. */
TARGET_RULE(loop_target) {
    if (node <= HOLDER) {
        return node == GRAPH_ROOT ? HOLDER : index == 0 ? FIRST : middle(generator);
    }
    if (index == 0 || node < middle(generator)) {
        return (uint32_t)smaller(node + 1, generator->objects);
    }
    return FIRST + generator->objects - node;
}

RULE(loop_dominator) {
    return node > middle(generator) ? node - 1 : holder_dominates(generator, node);
}

const struct recipe nested_loops = {"nested loops", two_edges, loop_target, NULL, loop_dominator};

RULE(grid_degree) {
    return node <= HOLDER ? two_edges(generator, node) : 4;
}

/* A row's last node is next to the first of the row after it. */
TARGET_RULE(grid_target) {
    if (index < 2) {
        return deque_target(generator, node, index);
    }
    if (index == 2) {
        return node + GRID_WIDTH <= generator->objects ? node + GRID_WIDTH : node;
    }
    return node >= FIRST + GRID_WIDTH ? node - GRID_WIDTH : node;
}

const struct recipe grid = {"grid", grid_degree, grid_target, NULL, holder_dominates};
