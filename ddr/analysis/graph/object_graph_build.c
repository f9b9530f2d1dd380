/* Builds the graph in two scans of the heap, each with the spans side by side. The first finds
 * where objects start and counts them and their references. That tells every span where its part of
 * each array lies, so the second writes the rows in place, and nothing is copied or grown. */
#include <stdatomic.h>

#include "core/base/bitmap.h"
#include "core/base/large.h"
#include "core/base/progress.h"
#include "core/base/workers.h"
#include "ddr/analysis/graph/object_graph_state.h"
#include "ddr/analysis/graph/shape_table.h"
#include "gpu/graph_memory.h"

enum {
    SHARES_PER_WORKER = 12
};

struct span_tally {
    uint64_t objects;
    uint64_t bytes;
    uint64_t targets;
    uint64_t address_bits; /* all addresses, ORed: their alignment */
    uint64_t first_edge;
};

/* Neighbouring spans that one worker links. */
struct share {
    size_t first_span;
    size_t end_span;
    uint64_t work;
};

struct build {
    struct object_graph *graph;
    const struct heap_operations *heap;
    const struct span_list *spans;
    struct notes *notes;
    struct span_tally *tallies; /* one for each span, and one for the end */
    VECTOR(struct share) shares;
    struct shape_table *shapes;
    atomic_bool has_broken_nodes;
};

struct span_count {
    struct node_index *index;
    size_t span;
    struct span_tally tally;
    uint64_t last_address;
};

static struct error *count_batch(void *context, const struct heap_batch *batch) {
    struct span_count *count = context;
    if (batch->entry_count == 0) {
        return NULL;
    }
    node_index_add(count->index, count->span, batch);
    struct span_tally tally = count->tally;
    const size_t first = tally.objects > 0 && batch->entries[0].address == count->last_address;
    for (size_t number = first; number < batch->entry_count; number++) {
        tally.bytes += batch->entries[number].bytes;
        tally.address_bits |= batch->entries[number].address;
    }
    tally.objects += batch->entry_count - first;
    tally.targets += batch->target_count;
    count->tally = tally;
    count->last_address = batch->entries[batch->entry_count - 1].address;
    return progress_check();
}

static struct error *count_span(void *context, uint32_t worker, uint64_t span, uint64_t end) {
    (void)worker, (void)end;
    struct build *build = context;
    struct span_count count = {.index = &build->graph->index, .span = span};
    TRY(build->heap->walk(build->graph->vm, span, WALK_WITH_TARGETS, count_batch, &count,
                          build->notes));
    build->tallies[span] = count.tally;
    progress_advance(1);
    return NULL;
}

static struct error *rank_spans(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    for (uint64_t span = begin; span < end; span++) {
        node_index_rank(context, span);
    }
    return NULL;
}

static struct error *find_objects(struct build *build, uint32_t granule_shift, bool *aligned) {
    struct object_graph *graph = build->graph;
    const size_t span_count = build->spans->count;
    progress_begin("finding objects", span_count);
    TRY(node_index_open(&graph->index, build->spans, granule_shift));
    TRY(workers_for(span_count, 1, count_span, build));
    uint64_t node = 1;
    uint64_t address_bits = 0;
    graph->total_bytes = 0;
    for (size_t span = 0; span <= span_count; span++) {
        graph->index.spans.items[span].first_node = node;
        node += build->tallies[span].objects;
        graph->total_bytes += build->tallies[span].bytes;
        address_bits |= build->tallies[span].address_bits;
    }
    TRY(graph_check_objects(node - 1));
    graph->rows.node_count = (uint32_t)node;
    *aligned = address_bits % (UINT64_C(1) << granule_shift) == 0;
    return workers_for(span_count, 16, rank_spans, &graph->index);
}

static uint32_t first_node_of(const struct build *build, size_t span) {
    return (uint32_t)build->graph->index.spans.items[span].first_node;
}

static struct error *allocate_rows(struct build *build) {
    struct object_graph *graph = build->graph;
    struct graph *rows = &graph->rows;
    uint64_t targets = 0;
    for (size_t span = 0; span <= build->spans->count; span++) {
        rows->edge_count = graph->roots.count + targets +
                           object_graph_holdings_before(graph, first_node_of(build, span));
        build->tallies[span].first_edge = rows->edge_count;
        targets += build->tallies[span].targets;
    }
    const char *purpose = "the reference graph";
    TRY(graph_allocate_rows(rows, rows->node_count, rows->edge_count));
    TRY(LARGE_ALLOCATE(rows->node_shapes, rows->node_count, purpose));
    TRY(LARGE_ALLOCATE(graph->broken_nodes, bitmap_words(rows->node_count), purpose));
    for (size_t root = 0; root < graph->roots.count; root++) {
        rows->edges[root] = node_index_node(&graph->index, graph->roots.items[root].object);
    }
    graph_set_row_start(rows, rows->node_count, rows->edge_count);
    return NULL;
}

/* One span's rows, as they are written. */
struct row_writer {
    struct object_graph *graph;
    struct shape_cache *shapes;
    uint32_t node; /* the next one */
    uint32_t end_node;
    uint64_t edge;
    uint64_t targets_left;
    size_t holding;
    uint64_t last_address;
    bool started;
    bool all_found;
};

static struct error *heap_changed(void) {
    return error_create(ERROR_DAMAGED, "the dump changed while it was being read");
}

static void write_targets(struct row_writer *writer, const uint64_t *targets, size_t count) {
    struct object_graph *graph = writer->graph;
    writer->all_found &=
        node_index_nodes(&graph->index, targets, count, &graph->rows.edges[writer->edge]);
    writer->edge += count;
}

/* Starts a row for each of `count` objects. Returns how many targets they have. */
static size_t start_rows(struct row_writer *writer, const struct heap_entry *entries,
                         size_t count) {
    struct graph rows = writer->graph->rows;
    struct shape_cache *shapes = writer->shapes;
    uint32_t node = writer->node;
    uint64_t edge = writer->edge;
    for (const struct heap_entry *entry = entries; entry < entries + count; entry++, node++) {
        graph_set_row_start(&rows, node, edge);
        rows.node_shapes[node] = shape_number(shapes, entry->class_index, entry->bytes);
        edge += entry->target_count;
    }
    writer->node = node;
    return edge - writer->edge;
}

static uint32_t next_holder(const struct row_writer *writer) {
    const struct object_graph *graph = writer->graph;
    return writer->holding < graph->holdings.count ? graph->holdings.items[writer->holding].holder
                                                   : GRAPH_NO_NODE;
}

static struct error *write_batch(void *context, const struct heap_batch *batch) {
    struct row_writer *writer = context;
    struct object_graph *graph = writer->graph;
    if (batch->entry_count == 0) {
        return NULL;
    }
    const struct heap_entry *entry = batch->entries;
    const struct heap_entry *end = entry + batch->entry_count;
    const uint64_t *targets = batch->targets;
    const bool continues = writer->started && entry->address == writer->last_address;
    if (batch->entry_count - continues > writer->end_node - writer->node ||
        batch->target_count > writer->targets_left) {
        return heap_changed();
    }
    writer->targets_left -= batch->target_count;
    writer->last_address = end[-1].address;
    writer->started = true;
    if (continues) {
        write_targets(writer, targets, entry->target_count);
        targets += entry++->target_count;
    }
    while (entry < end) {
        /* As many rows as have no holdings, or else the one that has. */
        const uint32_t node = writer->node;
        const size_t count = larger(1, smaller((size_t)(end - entry), next_holder(writer) - node));
        const size_t target_count = start_rows(writer, entry, count);
        while (next_holder(writer) == node) {
            graph->rows.edges[writer->edge++] = graph->holdings.items[writer->holding++].target;
        }
        write_targets(writer, targets, target_count);
        entry += count;
        targets += target_count;
    }
    return progress_check();
}

/* Engines see only valid nodes, and an edge from a node to itself changes no answer. */
static void mend_rows(struct build *build, size_t span) {
    struct graph *rows = &build->graph->rows;
    const uint64_t end = build->tallies[span + 1].first_edge;
    uint64_t start = build->tallies[span].first_edge;
    const uint32_t end_node = first_node_of(build, span + 1);
    for (uint32_t node = first_node_of(build, span); node < end_node; node++) {
        /* The row after the span's last is another worker's. */
        const uint64_t row_end = node + 1 < end_node ? start + graph_degree(rows, node) : end;
        bool broken = false;
        for (; start < row_end; start++) {
            if (rows->edges[start] == GRAPH_NO_NODE) {
                rows->edges[start] = node;
                broken = true;
            }
        }
        if (broken && (node + 1 < end_node || !build->spans->items[span].ends_in_use)) {
            bitmap_claim(build->graph->broken_nodes, node);
        }
    }
    atomic_store(&build->has_broken_nodes, true);
}

static struct error *write_span(struct build *build, uint32_t worker, size_t span) {
    struct row_writer writer = {
        .graph = build->graph,
        .shapes = shape_table_cache(build->shapes, worker),
        .node = first_node_of(build, span),
        .end_node = first_node_of(build, span + 1),
        .edge = build->tallies[span].first_edge,
        .targets_left = build->tallies[span].targets,
        .holding = object_graph_holdings_before(build->graph, first_node_of(build, span)),
        .all_found = true,
    };
    TRY(build->heap->walk(build->graph->vm, span, WALK_WITH_TARGETS, write_batch, &writer,
                          build->notes));
    if (writer.node != writer.end_node || writer.targets_left != 0) {
        return heap_changed();
    }
    if (!writer.all_found) {
        mend_rows(build, span);
    }
    progress_advance(1);
    return NULL;
}

static struct error *write_share(void *context, uint32_t worker, uint64_t number, uint64_t end) {
    (void)end;
    struct build *build = context;
    const struct share *share = &build->shares.items[number];
    for (size_t span = share->first_span; span < share->end_span; span++) {
        TRY(write_span(build, worker, span));
    }
    return NULL;
}

static int compare_shares(const void *left, const void *right) {
    return compare_unsigned(((const struct share *)right)->work,
                            ((const struct share *)left)->work);
}

/* Shares are large, so that two workers seldom wait for the same fresh huge page; and the largest
 * come first, so that a huge array is not left to the end. */
static void divide_work(struct build *build) {
    const struct graph *rows = &build->graph->rows;
    const uint64_t enough =
        (rows->node_count + rows->edge_count) / (SHARES_PER_WORKER * workers_count());
    struct share share = {0};
    for (size_t span = 0; span < build->spans->count; span++) {
        share.end_span = span + 1;
        share.work += build->tallies[span].objects + build->tallies[span].targets;
        if (share.work > enough || share.end_span == build->spans->count) {
            VECTOR_PUSH(&build->shares, share);
            share = (struct share){.first_span = span + 1};
        }
    }
    VECTOR_SORT(&build->shares, compare_shares);
}

static struct error *check_blocks(const struct graph *rows) {
    const uint32_t last = rows->node_count >> GRAPH_BLOCK_SHIFT;
    for (uint32_t block = 0; block <= last; block++) {
        const uint64_t end = block < last ? rows->block_starts[block + 1] : rows->edge_count;
        if (end - rows->block_starts[block] > UINT32_MAX) {
            return error_create(ERROR_LIMIT, "%d neighbouring objects hold over 2^32 references",
                                1 << GRAPH_BLOCK_SHIFT);
        }
    }
    return NULL;
}

static struct error *link_objects(struct build *build) {
    struct object_graph *graph = build->graph;
    progress_begin("linking objects", build->spans->count);
    TRY(allocate_rows(build));
    build->shapes = shape_table_create(workers_count());
    divide_work(build);
    struct error *error = workers_for(build->shares.count, 1, write_share, build);
    shape_table_finish(build->shapes, &graph->rows);
    if (!atomic_load(&build->has_broken_nodes)) {
        large_free(graph->broken_nodes);
        graph->broken_nodes = NULL;
    }
    return error != NULL ? error : check_blocks(&graph->rows);
}

static struct error *run_phases(struct build *build) {
    struct object_graph *graph = build->graph;
    bool aligned = false;
    TRY(find_objects(build, 3, &aligned));
    if (!aligned) {
        /* Only 32-bit VMs put objects at odd multiples of four. */
        node_index_free(&graph->index);
        TRY(find_objects(build, 2, &aligned));
    }
    progress_begin("finding roots", 0);
    TRY(object_graph_find_roots(graph, build->notes));
    TRY(link_objects(build));
    return graph->vm->operations->roots->needs_inference
               ? object_graph_infer_roots(graph, build->notes)
               : NULL;
}

struct error *object_graph_build(struct object_graph *graph, struct notes *notes) {
    struct vm *vm = graph->vm;
    struct build build = {.graph = graph, .heap = vm->operations->heap, .notes = notes};
    const struct class_list *classes = NULL;
    TRY(heap_spans(vm, notes, &build.spans));
    if (vm->operations->roots == NULL) {
        return vm_lacks(vm, "roots");
    }
    TRY(vm_classes(vm, notes, &classes));
    graph->rows.class_count = (uint32_t)classes->count;
    build.tallies = allocate(build.spans->count + 1, sizeof(*build.tallies));
    struct error *error = run_phases(&build);
    progress_end();
    free(build.tallies);
    VECTOR_FREE(&build.shares);
    return error;
}

void object_graph_release(struct object_graph *graph) {
    large_free(graph->rows.row_starts);
    large_free(graph->rows.block_starts);
    large_free(graph->rows.edges);
    large_free(graph->rows.node_shapes);
    free(graph->rows.shapes);
    large_free(graph->broken_nodes);
    node_index_free(&graph->index);
    VECTOR_FREE(&graph->roots);
    VECTOR_FREE(&graph->holdings);
    arena_free(&graph->arena);
}
