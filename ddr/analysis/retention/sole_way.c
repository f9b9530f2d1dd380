#include "ddr/analysis/retention/sole_way.h"

#include "core/base/workers.h"

enum {
    EDGES_IN_A_PIECE = 1 << 18,
    EDGES_IN_A_GLANCE = 64,
    /* For each piece, up the dominator tree; so a deep tree cannot cost more than a trace. */
    MOST_STEPS = EDGES_IN_A_PIECE / 16,
};

struct gate_check {
    const struct cut *cut;
    const uint64_t *alive;
    const uint32_t *parents;
    uint32_t gate;
};

/* False also once `*steps` has passed MOST_STEPS. */
static bool is_behind_gate(const struct gate_check *check, uint32_t node, uint64_t *steps) {
    while (node != check->gate && node != GRAPH_NO_NODE && ++*steps <= MOST_STEPS) {
        node = check->parents[node];
    }
    return node == check->gate;
}

/* Compilers vectorise this. */
static bool glance_finds(const uint32_t *edges, uint32_t gate) {
    uint32_t matches = 0;
    for (size_t index = 0; index < EDGES_IN_A_GLANCE; index++) {
        matches |= edges[index] == gate;
    }
    return matches != 0;
}

static struct error *check_edges(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct gate_check *check = context;
    const struct graph *rows = check->cut->heap->rows;
    uint64_t steps = 0;
    for (uint64_t edge = begin; edge < end; edge++) {
        if (edge % EDGES_IN_A_GLANCE == 0 && edge + EDGES_IN_A_GLANCE <= end &&
            !glance_finds(rows->edges + edge, check->gate)) {
            edge += EDGES_IN_A_GLANCE - 1;
        } else if (rows->edges[edge] == check->gate && !bitmap_test(check->cut->edges, edge)) {
            const uint32_t source = graph_edge_source(rows, edge);
            if (bitmap_test(check->alive, source) && !is_behind_gate(check, source, &steps)) {
                return error_create(ERROR_ENOUGH, "there may be another way");
            }
        }
    }
    return NULL;
}

struct error *cut_closes_sole_way(const struct cut *cut, const uint64_t *alive, uint32_t gate,
                                  uint32_t node, bool *is_closed) {
    const struct dominator_tree *tree = NULL;
    TRY(traced_heap_dominators(cut->heap, &tree));
    struct gate_check check = {cut, alive, tree->parents, gate};
    *is_closed = false;
    if (!is_behind_gate(&check, node, &(uint64_t){0})) {
        return NULL;
    }
    struct error *error =
        workers_for(cut->heap->rows->edge_count, EDGES_IN_A_PIECE, check_edges, &check);
    *is_closed = error == NULL;
    return error_unless_enough(error);
}
