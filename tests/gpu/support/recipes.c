#include "tests/gpu/support/recipes.h"

#define RULE(name) static uint32_t name(const struct generator *generator, uint32_t node)
#define TARGET_RULE(name)                                                                          \
    static uint32_t name(const struct generator *generator, uint32_t node, uint32_t index)

RULE(node_before) {
    (void)generator;
    return node - 1;
}

RULE(single_degree) {
    return node < generator->objects;
}

TARGET_RULE(nodes_after) {
    (void)generator;
    return node + 1 + index;
}

const struct recipe singly_linked_list = {"singly linked list", single_degree, nodes_after, NULL,
                                          node_before};

RULE(double_degree) {
    return single_degree(generator, node) + (node > 1);
}

TARGET_RULE(double_target) {
    return index == 0 && node < generator->objects ? node + 1 : node - 1;
}

const struct recipe doubly_linked_list = {"doubly linked list", double_degree, double_target, NULL,
                                          node_before};

/* The odd nodes are the list. Nothing refers to the even ones. */
TARGET_RULE(next_odd) {
    (void)generator;
    (void)index;
    return (node + 1) | 1;
}

RULE(odd_degree) {
    return next_odd(generator, node, 0) <= generator->objects;
}

RULE(odd_dominator) {
    (void)generator;
    return node % 2 == 0 ? GRAPH_NO_NODE : node - 1 - (node > 1);
}

const struct recipe list_with_garbage_referrers = {"list with garbage referrers", odd_degree,
                                                   next_odd, NULL, odd_dominator};

RULE(array_degree) {
    return node == 1 ? generator->objects - 1 : node == GRAPH_ROOT;
}

RULE(array_dominator) {
    (void)generator;
    return node > 1;
}

const struct recipe huge_array = {"array", array_degree, nodes_after, NULL, array_dominator};

/* Rungs of two nodes, each of which refers to both nodes of the next rung. */
TARGET_RULE(ladder_target) {
    return next_odd(generator, node, 0) + index;
}

RULE(ladder_degree) {
    return (uint32_t)smaller(2, larger(generator->objects + 1, next_odd(generator, node, 0)) -
                                    next_odd(generator, node, 0));
}

RULE(root_dominator) {
    (void)generator;
    (void)node;
    return GRAPH_ROOT;
}

const struct recipe ladder = {"ladder", ladder_degree, ladder_target, NULL, root_dominator};

/* Node 1 is the array. Each even node is a link, with its item after it. The queue comes first in
 * the root's row, so a depth-first search finds every item at the end of a long path. */
RULE(queue_degree) {
    if (node <= 1) {
        return node == GRAPH_ROOT ? 2 : (generator->objects - 1) / 2;
    }
    return node % 2 == 0 ? (uint32_t)smaller(2, generator->objects - node) : 0;
}

TARGET_RULE(queue_target) {
    (void)generator;
    if (node <= 1) {
        return node == GRAPH_ROOT ? 2 - index : 3 + 2 * index;
    }
    return node + 1 + index;
}

RULE(queue_class) {
    (void)generator;
    return node == 1 ? 2 : node % 2;
}

RULE(queue_dominator) {
    (void)generator;
    return node % 2 == 0 ? node - 2 : GRAPH_ROOT;
}

const struct recipe queue_and_array = {"queue and array", queue_degree, queue_target, queue_class,
                                       queue_dominator};

RULE(random_degree) {
    const uint64_t bits = mix(generator->seed, node);
    if (node == GRAPH_ROOT) {
        return 1 + (uint32_t)(bits % 4) + generator->objects / 64;
    }
    /* Now and then a row long enough to be split, whatever the engine. */
    if ((bits >> 32) % 40000 == 0) {
        return (uint32_t)(bits % 80000);
    }
    return (uint32_t)(bits % (3 + generator->seed % 3)) +
           (generator->seed % 2 == 0 && bits % 7 > 1);
}

TARGET_RULE(random_target) {
    const uint64_t bits = mix(mix(generator->seed, node), index);
    const uint64_t node_count = generator->objects + UINT64_C(1);
    if (node != GRAPH_ROOT && (bits >> 48) % 16 < 4 * (generator->seed % 5)) {
        return (uint32_t)((node + node_count + bits % 6 - 1) % node_count);
    }
    return (uint32_t)(bits % node_count);
}

/* Low classes are common and high ones rare. */
RULE(random_class) {
    const uint64_t bits = mix(~generator->seed, node);
    const uint64_t classes = generator->seed % 7 < 2 ? 5 : RECIPE_CLASSES;
    return (uint32_t)(bits % (1 + classes * ((bits >> 32) % 4) / 3) % classes);
}

const struct recipe random_graph = {"random", random_degree, random_target, random_class, NULL};

/* The first 95% of a heap-shaped graph is units of these parts, and the rest a doubly linked list.
 * The entry of a table's first unit is the table itself. */
enum part {
    ENTRY,
    KEY,
    KEY_BYTES,
    VALUE,
    FRIEND_LIST,
    FRIEND_ARRAY,
    NAME,
    NAME_BYTES,
    PARTS,
};

enum {
    TABLE_UNITS = 1 << 14
};

static uint32_t unit_count(const struct generator *generator) {
    return generator->objects / 20 * 19 / PARTS;
}

static uint32_t part_node(uint64_t unit, enum part part) {
    return (uint32_t)(1 + unit * PARTS + part);
}

static uint32_t table_count(const struct generator *generator) {
    return (unit_count(generator) + TABLE_UNITS - 1) / TABLE_UNITS;
}

RULE(heap_degree) {
    static const uint32_t degrees[PARTS] = {
        [ENTRY] = 2, [KEY] = 1, [VALUE] = 4, [FRIEND_LIST] = 1, [FRIEND_ARRAY] = 7, [NAME] = 1};
    const uint32_t unit = (node - 1) / PARTS;
    if (node == GRAPH_ROOT) {
        return table_count(generator) + 1;
    }
    if (unit >= unit_count(generator)) {
        return 1 + (node < generator->objects);
    }
    if ((node - 1) % (PARTS * TABLE_UNITS) == 0) {
        return (uint32_t)smaller(TABLE_UNITS, unit_count(generator) - unit);
    }
    return degrees[(node - 1) % PARTS];
}

TARGET_RULE(heap_target) {
    const uint32_t units = unit_count(generator);
    const uint32_t unit = (node - 1) / PARTS;
    if (node == GRAPH_ROOT) {
        return part_node(smaller((uint64_t)index * TABLE_UNITS, units), ENTRY);
    }
    if (unit >= units) {
        return index == 0 ? (uint32_t)larger(node - 1, part_node(units, ENTRY)) : node + 1;
    }
    if ((node - 1) % (PARTS * TABLE_UNITS) == 0) {
        /* In a scattered order, and with one entry in sixteen dropped as garbage. */
        const uint64_t entry = index * UINT64_C(1000003) % heap_degree(generator, node);
        return index % 16 == 15 ? node : part_node(unit + entry, ENTRY);
    }
    const uint64_t stranger = mix(mix(generator->seed, node), index) % units;
    switch ((node - 1) % PARTS) {
    case ENTRY:
        return part_node(unit, index == 0 ? KEY : VALUE);
    case VALUE:
        return index < 2 ? part_node(unit, index == 0 ? FRIEND_LIST : NAME)
                         : part_node(stranger, VALUE);
    case FRIEND_ARRAY:
        return part_node(stranger, index % 2 == 0 ? KEY : VALUE);
    default:
        return node + 1;
    }
}

RULE(heap_class) {
    const uint32_t unit = (node - 1) / PARTS;
    if (unit >= unit_count(generator)) {
        return RECIPE_CLASSES - 1;
    }
    return (unit / TABLE_UNITS * PARTS + (node - 1) % PARTS) % RECIPE_CLASSES;
}

const struct recipe heap_shaped = {"heap-shaped", heap_degree, heap_target, heap_class, NULL};
