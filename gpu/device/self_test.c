#include "gpu/device/self_test.h"

#include <string.h>

#include "core/base/large.h"
#include "core/base/progress.h"
#include "gpu/cpu/cpu.h"
#include "gpu/device/jobs.h"

/* The root has a long row into a tangle with garbage in it, which makes a level too wide for one
 * block. It also holds a list, first singly and then doubly linked, that is too deep to follow.
 * The doubly linked part is held by both ends, which makes a label travel far. */
enum {
    ROOT_EDGES = NARROW_PIECES + 200,
    FIRST_LINK = 2950,
    FIRST_DOUBLE_LINK = FIRST_LINK + 50,
    NODES = FIRST_DOUBLE_LINK + 100,
    MOST_EDGES = ROOT_EDGES + 2 * NODES,
    MOST_THIN_LEVELS = 24,
    CLASSES = 5,
};

struct answers {
    uint64_t marks[NODES / 64 + 1];
    uint64_t cut_marks[NODES / 64 + 1];
    struct total classes[CLASSES];
    struct total groups[CLASSES];
    uint32_t previous[NODES];
    uint32_t parents[NODES];
    struct dominator_tree tree;
};

struct self_test {
    struct graph graph;
    struct resident resident;
    uint64_t cut_nodes[NODES / 64 + 1];
    uint64_t cut_edges[MOST_EDGES / 64 + 1];
    struct answers cpu;
    struct answers device;
};

static uint32_t node_in_tangle(uint64_t edge) {
    return 1 + (uint32_t)((edge * edge * UINT64_C(0x9e3779b97f4a7c15)) >> 40) % (FIRST_LINK - 1);
}

/* Returns where the next row starts. */
static uint64_t write_row(uint32_t *edges, uint32_t node, uint64_t edge) {
    if (node == GRAPH_ROOT) {
        edges[edge++] = FIRST_LINK;
        for (; edge < ROOT_EDGES; edge++) {
            edges[edge] = (uint32_t)edge;
        }
    } else if (node < FIRST_LINK) {
        for (const uint64_t end = edge + 1 + (node % 4 == 0); edge < end; edge++) {
            edges[edge] = node_in_tangle(edge);
        }
    } else {
        edges[edge++] = node + 1 < NODES ? node + 1 : FIRST_DOUBLE_LINK;
        if (node >= FIRST_DOUBLE_LINK) {
            edges[edge++] = node == FIRST_DOUBLE_LINK ? NODES - 1 : node - 1;
        }
    }
    return edge;
}

static struct error *build_graph(struct graph *graph) {
    TRY(graph_allocate_rows(graph, NODES, MOST_EDGES));
    TRY(graph_allocate_shapes(graph, CLASSES, CLASSES));
    graph->edge_count = 0;
    for (uint32_t node = 0; node < NODES; node++) {
        graph_set_row_start(graph, node, graph->edge_count);
        graph->edge_count = write_row(graph->edges, node, graph->edge_count);
        graph->node_shapes[node] = node < FIRST_LINK ? node % CLASSES : 0;
    }
    graph_set_row_start(graph, NODES, graph->edge_count);
    for (uint32_t index = 0; index < CLASSES; index++) {
        /* Large enough that sums pass 32 bits. */
        graph->shapes[index] = (struct shape){UINT64_C(16) << (6 * index), index};
    }
    return NULL;
}

/* Ends the device's job. `on_device` is not read if that failed. */
static struct error *compare(struct self_test *test, const char *job, const void *on_cpu,
                             const void *on_device, size_t bytes) {
    TRY(error_context(resident_end_job(&test->resident), "in its self-test"));
    if (memcmp(on_cpu, on_device, bytes) != 0) {
        return error_create(ERROR_DEVICE,
                            "the GPU failed its self-test: its %s differ from the CPU's; use "
                            "--engine cpu",
                            job);
    }
    return NULL;
}

#define COMPARE(test, job, field)                                                                  \
    compare(test, job, (test)->cpu.field, (test)->device.field, sizeof((test)->cpu.field))

static struct error *test_traces(struct self_test *test) {
    const uint32_t starts[] = {GRAPH_ROOT, FIRST_LINK - 1};
    const struct trace_request whole = {.starts = starts, .start_count = 1};
    TRY(cpu_trace(&test->graph, &whole, test->cpu.marks));
    device_trace(&test->resident, &whole, test->device.marks);
    TRY(COMPARE(test, "marks", marks));

    memset(test->cut_nodes, 0x10, FIRST_LINK / 8);
    memset(test->cut_edges, 0x04, FIRST_LINK / 8);
    const struct trace_request cut = {starts,    COUNT_OF(starts), 9,
                                      NODES - 9, test->cut_nodes,  test->cut_edges};
    TRY(cpu_trace(&test->graph, &cut, test->cpu.cut_marks));
    device_trace(&test->resident, &cut, test->device.cut_marks);
    return COMPARE(test, "marks with cuts", cut_marks);
}

static struct error *test_totals(struct self_test *test) {
    TRY(cpu_class_totals(&test->graph, test->cpu.marks, test->cut_nodes, test->cpu.classes));
    device_class_totals(&test->resident, test->cpu.marks, test->cut_nodes, test->device.classes);
    TRY(COMPARE(test, "class totals", classes));

    const uint32_t class_groups[CLASSES] = {ENGINE_NO_GROUP, 0, 1, 1, 2};
    TRY(cpu_retained_groups(&test->graph, class_groups, CLASSES, test->cpu.groups));
    device_retained_groups(&test->resident, class_groups, CLASSES, test->device.groups);
    return COMPARE(test, "retained sets", groups);
}

static struct error *test_trees(struct self_test *test) {
    TRY(cpu_shortest_paths(&test->graph, test->cpu.previous));
    device_shortest_paths(&test->resident, test->device.previous);
    TRY(COMPARE(test, "shortest paths", previous));

    test->cpu.tree.parents = test->cpu.parents;
    test->device.tree.parents = test->device.parents;
    TRY(cpu_dominator_tree(&test->graph, false, &test->cpu.tree));
    test->resident.handed_over = false;
    device_dominator_tree(&test->resident, &test->device.tree);
    if (test->resident.handed_over) {
        /* The answer is then the CPU's own, and would pass. */
        resident_note(
            &test->resident,
            error_create(ERROR_DEVICE, "the GPU did not finish its dominators; use --engine cpu"));
    }
    TRY(COMPARE(test, "dominators", parents));
    return compare(test, "retained sizes", test->cpu.tree.retained, test->device.tree.retained,
                   NODES * sizeof(uint64_t));
}

static struct error *run(struct self_test *test, struct device *device) {
    TRY(build_graph(&test->graph));
    TRY(resident_open(&test->resident, device, &test->graph));
    test->resident.most_thin_levels = MOST_THIN_LEVELS;
    TRY(test_traces(test));
    TRY(test_totals(test));
    return test_trees(test);
}

struct error *device_self_test(struct device *device) {
    struct self_test *test = allocate(1, sizeof(*test));
    progress_hold(true);
    struct error *error = run(test, device);
    progress_hold(false);
    resident_close(&test->resident);
    graph_free(&test->graph);
    large_free(test->cpu.tree.retained);
    large_free(test->device.tree.retained);
    free(test);
    return error;
}
