/* Exact retained sets of thousands of groups, in little more than the time of the first batch.
 *
 * Whatever one of some groups retains is lost when they are all cut at once; so for them, the graph
 * can shrink to that. A few groups hold most of a heap, and go first. The others are divided again
 * and again, and each share is traced in the little that is left for it. */
#include "core/base/large.h"
#include "core/base/workers.h"
#include "gpu/cpu/cpu.h"
#include "gpu/cpu/cuts.h"
#include "gpu/cpu/subset.h"

enum {
    SHARES = 4
};

struct weighed_group {
    uint32_t group;
    uint64_t weight;
};

struct job {
    const struct graph *graph;
    const uint32_t *class_groups;
    uint32_t group_count;
    VECTOR(struct weighed_group) order; /* the groups that have live instances */
    uint32_t *places;                   /* in that order, by group */
    struct total *totals;
    struct live_graph whole;
};

/* The groups at some places of the order, and a graph that has all that they retain. */
struct share {
    const struct live_graph *part;
    size_t first;
    size_t end;
};

static const char purpose[] = "the retained sets of classes";

static uint32_t group_of(const struct job *job, const struct graph *graph, uint64_t node) {
    return job->class_groups[graph_shape(graph, (uint32_t)node)->class_index];
}

static struct error *list_groups(struct job *job) {
    const struct graph *graph = job->graph;
    struct total *classes = allocate(graph->class_count + 1, sizeof(*classes));
    struct error *error = cpu_class_totals(graph, job->whole.live, NULL, classes);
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
    struct share share;
    uint64_t *lost;    /* first the cuts, then what they lose */
    uint64_t *spared;  /* reached in spite of them */
    uint64_t *entries; /* lost, and a start or the target of a spared node */
    struct subset members;
    struct subset starts;
    struct live_graph smaller;
};

static struct error *cut_share(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct shrinking *shrinking = context;
    const struct job *job = shrinking->job;
    for (uint64_t node = larger(begin, GRAPH_ROOT + 1); node < end; node++) {
        const uint32_t group = group_of(job, &shrinking->share.part->graph, node);
        if (group != ENGINE_NO_GROUP && job->places[group] >= shrinking->share.first &&
            job->places[group] < shrinking->share.end) {
            bitmap_set(shrinking->lost, node);
        }
    }
    return NULL;
}

static struct error *find_lost(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct shrinking *shrinking = context;
    for (uint64_t word = begin; word < end; word++) {
        shrinking->lost[word] = shrinking->share.part->live[word] & ~shrinking->spared[word];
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
    const struct graph *graph = &shrinking->share.part->graph;
    for (uint32_t node = (uint32_t)begin; node < end; node++) {
        if (bitmap_test(shrinking->spared, node)) {
            note_entries(shrinking, graph->edges + graph_row_start(graph, node),
                         graph_degree(graph, node));
        }
    }
    return NULL;
}

/* Only the shapes that the members have, since every batch goes through all of them. */
static struct error *copy_shapes(struct shrinking *shrinking) {
    const struct graph *graph = &shrinking->share.part->graph;
    struct graph *result = &shrinking->smaller.graph;
    const uint32_t most = (uint32_t)smaller(graph->shape_count, result->node_count);
    TRY(graph_allocate_shapes(result, most, graph->class_count));
    uint32_t *numbers = allocate(graph->shape_count, sizeof(*numbers)); /* from 1 */
    result->shape_count = 0;
    for (uint32_t node = GRAPH_ROOT + 1; node < result->node_count; node++) {
        const uint32_t shape = graph->node_shapes[shrinking->members.nodes[node]];
        if (numbers[shape] == 0) {
            result->shapes[result->shape_count++] = graph->shapes[shape];
            numbers[shape] = result->shape_count;
        }
        result->node_shapes[node] = numbers[shape] - 1;
    }
    free(numbers);
    return NULL;
}

static struct error *build_smaller(struct shrinking *shrinking) {
    const struct live_graph *part = shrinking->share.part;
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
    TRY(LARGE_ALLOCATE(result->live, bitmap_words(count), purpose));
    for (uint64_t word = 0; word < bitmap_words(count); word++) {
        result->live[word] = bits_below(word, count);
    }
    return copy_shapes(shrinking);
}

/* Leaves `smaller` empty unless at least half of the nodes can go. */
static struct error *try_shrinking(struct shrinking *shrinking) {
    const struct live_graph *part = shrinking->share.part;
    const uint32_t count = part->graph.node_count;
    TRY(LARGE_ALLOCATE(shrinking->lost, 3 * bitmap_words(count), purpose));
    shrinking->spared = shrinking->lost + bitmap_words(count);
    shrinking->entries = shrinking->spared + bitmap_words(count);
    TRY(workers_for(count, CPU_GRAIN, cut_share, shrinking));
    const struct trace_request request = {
        .starts = part->starts, .start_count = part->start_count, .cut_nodes = shrinking->lost};
    TRY(cpu_trace(&part->graph, &request, shrinking->spared));
    TRY(workers_for(bitmap_words(count), CPU_GRAIN, find_lost, shrinking));
    /* Node 0 is no object in any graph, so it has to stay node 0. */
    bitmap_set(shrinking->lost, GRAPH_ROOT);
    TRY(subset_create(shrinking->lost, count, &shrinking->members));
    return shrinking->members.count > count / 2 ? NULL : build_smaller(shrinking);
}

/* Free `result` even after a failure. */
static struct error *shrink(const struct job *job, struct share share, struct live_graph *result) {
    struct shrinking shrinking = {.job = job, .share = share};
    struct error *error = try_shrinking(&shrinking);
    *result = shrinking.smaller;
    subset_free(&shrinking.members);
    subset_free(&shrinking.starts);
    large_free(shrinking.lost);
    return error;
}

static struct error *trace_batches(const struct job *job, struct share share) {
    while (share.first < share.end) {
        struct cut_batch batch = {0};
        while (batch.count < BATCH_GROUPS && share.first < share.end) {
            batch.groups[batch.count++] = job->order.items[share.first++].group;
        }
        TRY(trace_cuts(share.part, &batch, job->class_groups, job->totals));
    }
    return NULL;
}

/* It recurses as deep as the logarithm of the number of groups. */
static struct error *trace_share(const struct job *job, struct share share) {
    struct live_graph rest = {0};
    struct error *error = shrink(job, share, &rest);
    share.part = rest.graph.node_count > 0 ? &rest : share.part;
    const size_t batches = (share.end - share.first + BATCH_GROUPS - 1) / BATCH_GROUPS;
    const size_t step = (batches + SHARES - 1) / SHARES * BATCH_GROUPS;
    /* On a graph this small, shrinking for one batch would cost more than the batch. */
    const bool is_last =
        batches == 1 || (batches <= SHARES && share.part->graph.node_count < CPU_GRAIN);
    error = error == NULL && is_last ? trace_batches(job, share) : error;
    for (size_t first = share.first; !is_last && first < share.end && error == NULL;
         first += step) {
        error =
            trace_share(job, (struct share){share.part, first, smaller(first + step, share.end)});
    }
    graph_free(&rest.graph);
    large_free(rest.starts);
    large_free(rest.live);
    return error;
}

static struct error *run(struct job *job) {
    struct live_graph *whole = &job->whole;
    TRY(LARGE_ALLOCATE(whole->starts, 1, purpose));
    whole->starts[whole->start_count++] = GRAPH_ROOT;
    TRY(LARGE_ALLOCATE(whole->live, bitmap_words(job->graph->node_count), purpose));
    const struct trace_request request = {.starts = whole->starts, .start_count = 1};
    TRY(cpu_trace(job->graph, &request, whole->live));
    TRY(list_groups(job));
    /* The heaviest of many groups leave nothing to shrink. */
    const size_t count = job->order.count;
    const size_t heaviest = count > BATCH_GROUPS ? BATCH_GROUPS : 0;
    TRY(heaviest > 0 ? sort_groups(job) : NULL);
    for (uint32_t place = 0; place < count; place++) {
        job->places[job->order.items[place].group] = place;
    }
    TRY(trace_batches(job, (struct share){whole, 0, heaviest}));
    return count > 0 ? trace_share(job, (struct share){whole, heaviest, count}) : NULL;
}

struct error *cpu_retained_groups(const struct graph *graph, const uint32_t *class_groups,
                                  uint32_t group_count, struct total *totals) {
    struct job job = {
        .graph = graph,
        .class_groups = class_groups,
        .group_count = group_count,
        .places = allocate(group_count, sizeof(uint32_t)),
        .totals = totals,
        .whole = {.graph = *graph},
    };
    for (uint32_t group = 0; group < group_count; group++) {
        totals[group] = (struct total){0};
        job.places[group] = UINT32_MAX;
    }
    struct error *error = run(&job);
    large_free(job.whole.starts);
    large_free(job.whole.live);
    VECTOR_FREE(&job.order);
    free(job.places);
    return error;
}
