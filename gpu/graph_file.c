#include "gpu/graph_file.h"

#include <string.h>
#include <sys/stat.h>

#include "core/base/limits.h"
#include "core/base/output_file.h"
#include "core/base/progress.h"

#define MAGIC "inquest graph\n\0"
#define VERSION 1

struct header {
    char magic[sizeof(MAGIC)];
    uint32_t version;
    uint32_t node_count;
    uint32_t shape_count;
    uint32_t class_count;
    uint64_t edge_count;
};

struct stored_shape {
    uint64_t bytes;
    uint64_t class_index;
};

struct array {
    void *start;
    uint64_t bytes;
};

struct arrays {
    struct array items[4];
};

static struct arrays arrays_of(const struct graph *graph) {
    const uint64_t nodes = graph->node_count;
    return (struct arrays){{
        {graph->row_starts, (nodes + 1) * sizeof(uint32_t)},
        {graph->block_starts, ((nodes >> GRAPH_BLOCK_SHIFT) + 1) * sizeof(uint64_t)},
        {graph->edges, graph->edge_count * sizeof(uint32_t)},
        {graph->node_shapes, nodes * sizeof(uint32_t)},
    }};
}

uint64_t graph_file_bytes(const struct graph *graph) {
    const struct arrays arrays = arrays_of(graph);
    uint64_t bytes = sizeof(struct header) + graph->shape_count * sizeof(struct stored_shape);
    for (size_t index = 0; index < COUNT_OF(arrays.items); index++) {
        bytes += arrays.items[index].bytes;
    }
    return bytes;
}

struct error *graph_save(const struct graph *graph, const char *path) {
    struct output_file file;
    TRY(output_file_open(path, &file));
    const struct header header = {MAGIC,
                                  VERSION,
                                  graph->node_count,
                                  graph->shape_count,
                                  graph->class_count,
                                  graph->edge_count};
    fwrite(&header, sizeof(header), 1, file.stream);
    const struct arrays arrays = arrays_of(graph);
    for (size_t index = 0; index < COUNT_OF(arrays.items) && !progress_cancelled(); index++) {
        fwrite(arrays.items[index].start, 1, arrays.items[index].bytes, file.stream);
    }
    for (uint32_t index = 0; index < graph->shape_count; index++) {
        const struct shape *shape = &graph->shapes[index];
        const struct stored_shape stored = {shape->bytes, shape->class_index};
        fwrite(&stored, sizeof(stored), 1, file.stream);
    }
    return output_file_finish(&file, progress_check());
}

static struct error *damaged(const char *what) {
    return error_create(ERROR_DAMAGED, "%s; save it again with !savegraph", what);
}

static struct error *read_header(FILE *stream, struct graph *counts) {
    struct header header;
    struct stat status;
    if (fread(&header, sizeof(header), 1, stream) != 1 ||
        memcmp(header.magic, MAGIC, sizeof(MAGIC)) != 0) {
        return error_create(ERROR_FORMAT, "this is not a graph that !savegraph wrote");
    }
    if (header.version != VERSION) {
        return error_create(ERROR_FORMAT, "its version is %" PRIu32 ", and only %d can be read",
                            header.version, VERSION);
    }
    if (fstat(fileno(stream), &status) != 0) {
        return error_from_errno("cannot find its size");
    }
    *counts = (struct graph){.node_count = header.node_count,
                             .edge_count = header.edge_count,
                             .shape_count = header.shape_count,
                             .class_count = header.class_count};
    if (header.node_count == 0 || header.class_count > LIMIT_CLASSES ||
        header.edge_count > (uint64_t)status.st_size ||
        graph_file_bytes(counts) != (uint64_t)status.st_size) {
        return damaged("its size does not match its header");
    }
    return graph_check_objects(header.node_count - 1);
}

static struct error *check_numbers(const struct graph *graph) {
    uint64_t edge = 0;
    for (uint32_t node = 0; node < graph->node_count; node++) {
        if (graph_row_start(graph, node) != edge ||
            (node != GRAPH_ROOT && graph->node_shapes[node] >= graph->shape_count)) {
            return damaged("an object's row or shape is wrong");
        }
        edge += graph_degree(graph, node);
    }
    if (edge != graph->edge_count || graph_row_start(graph, graph->node_count) != edge) {
        return damaged("its rows do not add up");
    }
    for (edge = 0; edge < graph->edge_count; edge++) {
        if (graph->edges[edge] >= graph->node_count) {
            return damaged("an edge leads to no object");
        }
    }
    return NULL;
}

static struct error *read_graph(FILE *stream, struct graph *graph) {
    TRY(read_header(stream, graph));
    TRY(graph_allocate_rows(graph, graph->node_count, graph->edge_count));
    TRY(graph_allocate_shapes(graph, graph->shape_count, graph->class_count));
    const struct arrays arrays = arrays_of(graph);
    for (size_t index = 0; index < COUNT_OF(arrays.items); index++) {
        const struct array *array = &arrays.items[index];
        if (fread(array->start, 1, array->bytes, stream) != array->bytes) {
            return damaged("it ends early");
        }
    }
    for (uint32_t index = 0; index < graph->shape_count; index++) {
        struct stored_shape stored;
        if (fread(&stored, sizeof(stored), 1, stream) != 1 ||
            stored.class_index >= graph->class_count) {
            return damaged("a shape has no class");
        }
        graph->shapes[index] = (struct shape){stored.bytes, (uint32_t)stored.class_index};
    }
    return check_numbers(graph);
}

struct error *graph_load(const char *path, struct graph *graph) {
    *graph = (struct graph){0};
    FILE *stream = fopen(path, "rbe");
    if (stream == NULL) {
        return error_from_errno("cannot open %s", path);
    }
    struct error *error = read_graph(stream, graph);
    fclose(stream);
    return error_context(error, "%s", path);
}
