/* Exact retained sets of thousands of groups, in little more than the time of the first batch.
 *
 * A few groups hold most of a heap, and go first. Whatever any later group retains is lost when
 * all the later groups are cut at once; so the graph shrinks to that, and soon it is tiny. */
#include <string.h>

#include "core/base/large.h"
#include "core/base/workers.h"
#include "gpu/cpu/cpu.h"
#include "gpu/cpu/cuts.h"
#include "gpu/cpu/subset.h"

struct weighed_group {
    uint32_t group;
    uint64_t weight;
};

struct job {
    const struct graph *graph;
    const uint32_t *class_groups;
    uint32_t group_count;
    VECTOR(struct weighed_group) order; /* the groups that have live instances */
    bool *finished;                     /* by group */
    struct live_graph part;
    bool owns_rows;
};

static const char purpose[] = "the retained sets of classes";

static uint32_t group_of(const struct job *job, const struct graph *graph, uint64_t node) {
    return job->class_groups[graph_shape(graph, (uint32_t)node)->class_index];
}

static struct error *list_groups(struct job *job) {
    const struct graph *graph = job->graph;
    struct total *classes = allocate(graph->class_count + 1, sizeof(*classes));
    struct error *error = cpu_class_totals(graph, job->part.live, NULL, classes);
    bool *listed = allocate(job->group_count + UINT64_C(1), sizeof(*listed));
    for (uint32_t index = 0; error == NULL && index < graph->class_count; index++) {
        const uint32_t group = job->class_groups[index];
        if (group != ENGINE_NO_GROUP && classes[index].objects > 0 && !listed[group]) {
            listed[group] = true;
            VECTOR_PUSH(&job->order, (struct weighed_group){group, 0});
        }
    }
    free(listed);
    free(classes);
    return error;
}

struct weighing {
    const struct job *job;
    uint64_t *sums;
    uint64_t *weights; /* a row for each worker, by group */
};

static struct error *weigh(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    const struct weighing *weighing = context;
    const struct job *job = weighing->job;
    uint64_t *weights = weighing->weights + (size_t)worker * job->group_count;
    for (uint64_t node = larger(begin, GRAPH_ROOT + 1); node < end; node++) {
        const uint32_t group = group_of(job, job->graph, node);
        if (group != ENGINE_NO_GROUP) {
            weights[group] += weighing->sums[node];
        }
    }
    return NULL;
}

static int heaviest_first(const void *left, const void *right) {
    return compare_unsigned(((const struct weighed_group *)right)->weight,
                            ((const struct weighed_group *)left)->weight);
}

/* A group retains no more than lies under its instances in the tree of shortest paths. The order
 * decides the speed alone, never the answer. */
static struct error *sort_groups(struct job *job) {
    const struct graph *graph = job->graph;
    const uint64_t weight_count = (uint64_t)workers_count() * job->group_count;
    struct weighing weighing = {.job = job};
    uint32_t *previous = NULL;
    struct error *error = LARGE_ALLOCATE(previous, graph->node_count, purpose);
    error = error != NULL ? error : LARGE_ALLOCATE(weighing.weights, weight_count, purpose);
    error = error != NULL ? error : cpu_shortest_paths(graph, previous);
    error = error != NULL ? error : cpu_sum_subtrees(graph, previous, &weighing.sums);
    error = error != NULL ? error : workers_for(graph->node_count, CPU_GRAIN, weigh, &weighing);
    for (size_t place = 0; error == NULL && place < job->order.count; place++) {
        struct weighed_group *item = &job->order.items[place];
        for (uint64_t index = item->group; index < weight_count; index += job->group_count) {
            item->weight += weighing.weights[index];
        }
    }
    VECTOR_SORT(&job->order, heaviest_first);
    large_free(previous);
    large_free(weighing.sums);
    large_free(weighing.weights);
    return error;
}

struct shrinking {
    const struct job *job;
    uint64_t *lost;    /* first the cuts, then what they lose */
    uint64_t *spared;  /* reached in spite of them */
    uint64_t *entries; /* lost, and a start or the target of a spared node */
    struct subset members;
    struct subset starts;
    struct live_graph smaller;
};

static struct error *cut_unfinished(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct shrinking *shrinking = context;
    const struct job *job = shrinking->job;
    for (uint64_t node = larger(begin, GRAPH_ROOT + 1); node < end; node++) {
        const uint32_t group = group_of(job, &job->part.graph, node);
        if (group != ENGINE_NO_GROUP && !job->finished[group]) {
            bitmap_set(shrinking->lost, node);
        }
    }
    return NULL;
}

static struct error *find_lost(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct shrinking *shrinking = context;
    for (uint64_t word = begin; word < end; word++) {
        shrinking->lost[word] = shrinking->job->part.live[word] & ~shrinking->spared[word];
    }
    return NULL;
}

static void note_entries(const struct shrinking *shrinking, const uint32_t *nodes, uint32_t count) {
    for (uint32_t index = 0; index < count; index++) {
        if (!bitmap_test(shrinking->spared, nodes[index])) {
            bitmap_claim(shrinking->entries, nodes[index]);
        }
    }
}

static struct error *find_entries(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct shrinking *shrinking = context;
    const struct graph *graph = &shrinking->job->part.graph;
    for (uint32_t node = (uint32_t)begin; node < end; node++) {
        if (bitmap_test(shrinking->spared, node)) {
            note_entries(shrinking, graph->edges + graph_row_start(graph, node),
                         graph_degree(graph, node));
        }
    }
    return NULL;
}

static struct error *copy_shapes(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct shrinking *shrinking = context;
    const uint32_t *node_shapes = shrinking->job->part.graph.node_shapes;
    for (uint64_t node = larger(begin, GRAPH_ROOT + 1); node < end; node++) {
        shrinking->smaller.graph.node_shapes[node] = node_shapes[shrinking->members.nodes[node]];
    }
    return NULL;
}

static struct error *build_smaller(struct shrinking *shrinking) {
    const struct live_graph *part = &shrinking->job->part;
    const struct graph *graph = &part->graph;
    struct live_graph *result = &shrinking->smaller;
    const uint32_t count = shrinking->members.count;
    note_entries(shrinking, part->starts, part->start_count);
    TRY(workers_for(graph->node_count, CPU_GRAIN, find_entries, shrinking));
    TRY(subset_create(shrinking->entries, graph->node_count, &shrinking->starts));
    TRY(LARGE_ALLOCATE(result->starts, shrinking->starts.count, purpose));
    for (; result->start_count < shrinking->starts.count; result->start_count++) {
        const uint32_t node = shrinking->starts.nodes[result->start_count];
        result->starts[result->start_count] = subset_rank(&shrinking->members, node);
    }
    TRY(subset_graph(&shrinking->members, graph, shrinking->lost, NULL, 0, &result->graph));
    TRY(graph_allocate_shapes(&result->graph, graph->shape_count, graph->class_count));
    memcpy(result->graph.shapes, graph->shapes, graph->shape_count * sizeof(*graph->shapes));
    TRY(LARGE_ALLOCATE(result->live, bitmap_words(count), purpose));
    for (uint64_t word = 0; word < bitmap_words(count); word++) {
        result->live[word] = bits_below(word, count);
    }
    return workers_for(count, CPU_GRAIN, copy_shapes, shrinking);
}

/* Leaves `smaller` empty unless at least half of the nodes can go. */
static struct error *try_shrinking(struct shrinking *shrinking) {
    const struct live_graph *part = &shrinking->job->part;
    const uint32_t count = part->graph.node_count;
    TRY(LARGE_ALLOCATE(shrinking->lost, 3 * bitmap_words(count), purpose));
    shrinking->spared = shrinking->lost + bitmap_words(count);
    shrinking->entries = shrinking->spared + bitmap_words(count);
    TRY(workers_for(count, CPU_GRAIN, cut_unfinished, shrinking));
    const struct trace_request request = {
        .starts = part->starts, .start_count = part->start_count, .cut_nodes = shrinking->lost};
    TRY(cpu_trace(&part->graph, &request, shrinking->spared));
    TRY(workers_for(bitmap_words(count), CPU_GRAIN, find_lost, shrinking));
    /* Node 0 is no object in any graph, so it has to stay node 0. */
    bitmap_set(shrinking->lost, GRAPH_ROOT);
    TRY(subset_create(shrinking->lost, count, &shrinking->members));
    return shrinking->members.count > count / 2 ? NULL : build_smaller(shrinking);
}

static void free_part(struct live_graph *part, bool owns_rows) {
    if (owns_rows) {
        graph_free(&part->graph);
    }
    large_free(part->starts);
    large_free(part->live);
}

static struct error *shrink(struct job *job) {
    struct shrinking shrinking = {.job = job};
    struct error *error = try_shrinking(&shrinking);
    if (error == NULL && shrinking.smaller.graph.node_count > 0) {
        free_part(&job->part, job->owns_rows);
        job->part = shrinking.smaller;
        job->owns_rows = true;
    } else {
        free_part(&shrinking.smaller, true);
    }
    subset_free(&shrinking.members);
    subset_free(&shrinking.starts);
    large_free(shrinking.lost);
    return error;
}

static struct error *run(struct job *job, struct total *totals) {
    struct live_graph *part = &job->part;
    TRY(LARGE_ALLOCATE(part->starts, 1, purpose));
    part->starts[part->start_count++] = GRAPH_ROOT;
    TRY(LARGE_ALLOCATE(part->live, bitmap_words(job->graph->node_count), purpose));
    const struct trace_request request = {.starts = part->starts, .start_count = 1};
    TRY(cpu_trace(job->graph, &request, part->live));
    TRY(list_groups(job));
    if (job->order.count > BATCH_GROUPS) {
        TRY(sort_groups(job));
    }
    for (size_t next = 0; next < job->order.count;) {
        /* The heaviest of many groups leave nothing to shrink. */
        if (next > 0 || job->order.count <= BATCH_GROUPS) {
            TRY(shrink(job));
        }
        struct cut_batch batch = {0};
        for (; batch.count < BATCH_GROUPS && next < job->order.count; next++) {
            batch.groups[batch.count++] = job->order.items[next].group;
            job->finished[job->order.items[next].group] = true;
        }
        TRY(trace_cuts(part, &batch, job->class_groups, totals));
    }
    return NULL;
}

struct error *cpu_retained_groups(const struct graph *graph, const uint32_t *class_groups,
                                  uint32_t group_count, struct total *totals) {
    for (uint32_t group = 0; group < group_count; group++) {
        totals[group] = (struct total){0};
    }
    struct job job = {
        .graph = graph,
        .class_groups = class_groups,
        .group_count = group_count,
        .finished = allocate(group_count + UINT64_C(1), sizeof(bool)),
        .part = {.graph = *graph},
    };
    struct error *error = run(&job, totals);
    free_part(&job.part, job.owns_rows);
    VECTOR_FREE(&job.order);
    free(job.finished);
    return error;
}
