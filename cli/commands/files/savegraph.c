/* !savegraph. */
#include "cli/query/command.h"
#include "ddr/analysis/graph/object_graph.h"
#include "gpu/graph_file.h"

static const struct column columns[] = {
    {"file", "the file that was written", NULL, 0},
    {"objects", "how many objects the graph has", NULL, 0},
    {"references", "how many edges, those from roots included", NULL, 0},
    {"bytes", "the size of the file", NULL, COLUMN_SIZE},
};

static const struct schema schema = SCHEMA("graph", columns, NULL);

static struct error *run(struct call *call) {
    struct object_graph *graph = NULL;
    TRY(target_graph(call->target, call->notes, &graph));
    const struct graph *rows = object_graph_rows(graph);
    TRY(graph_save(rows, call->arguments[0]));
    const struct value values[] = {
        text_value(call->arguments[0]),
        count_value(rows->node_count - 1),
        count_value(rows->edge_count),
        count_value(graph_file_bytes(rows)),
    };
    return call_emit(call, &schema, values);
}

COMMAND(savegraph, .name = "savegraph", .group = GROUP_FILES, .arguments = "FILE",
        .fewest_arguments = 1, .most_arguments = 1,
        .summary = "Save the shape of the heap, for the engine's benchmark",
        .details = "Give the file to `make gpu-check GRAPH=FILE`. It holds which object refers to "
                   "which, and their sizes: no names, addresses or values.",
        .example = "!savegraph heap.graph", .needs = NEEDS_VM, .yields = YIELDS(&schema),
        .run = run);
