#include "core/base/large.h"
#include "gpu/cpu/cpu.h"
#include "gpu/device/jobs.h"

#define TALLY_BYTES (sizeof(uint64_t) * TALLY_COPIES * BATCH_GROUPS)

struct job {
    struct resident *resident;
    const uint32_t *class_groups;
    struct cutting cutting;
    struct bonding bonding; /* the same for every batch */
    uint64_t *shape_bits;
    uint64_t *device_shape_bits;
};

/* Returns false if the graph is too deep for the device. */
static bool trace_batch(struct job *job, const struct cut_batch *batch) {
    struct resident *resident = job->resident;
    const struct graph *graph = resident->host_graph;
    struct cutting *cutting = &job->cutting;
    cut_batch_shape_bits(batch, graph, job->class_groups, job->shape_bits);
    resident_upload(resident, job->device_shape_bits, job->shape_bits,
                    graph->shape_count * sizeof(uint64_t));
    LAUNCH(resident, start_word, cutting, graph->node_count);
    GATHER(resident, choose_root, &(struct choosing){0}, 1);
    for (int jumps = 0; !SPREAD(resident, pass_word, cutting); jumps++) {
        if (jumps == MOST_JUMPS) {
            return false;
        }
        cutting->stalled_level = resident->frontier.level;
        if (cutting->sets == NULL) {
            device_bond(resident, &job->bonding);
            cutting->sets = job->bonding.sets;
        }
        LAUNCH(resident, give_word_to_set, cutting, graph->node_count);
        GATHER(resident, take_word_from_set, cutting, graph->node_count);
    }
    return true;
}

static void tally_batch(struct job *job, const struct cut_batch *batch, struct total *totals) {
    struct resident *resident = job->resident;
    resident_fill(resident, job->cutting.objects, 0, TALLY_BYTES);
    resident_fill(resident, job->cutting.bytes, 0, TALLY_BYTES);
    LAUNCH(resident, tally_cuts, &job->cutting, resident->host_graph->node_count);
    uint64_t *objects = allocate(TALLY_BYTES, 1);
    uint64_t *bytes = allocate(TALLY_BYTES, 1);
    resident_download(resident, objects, job->cutting.objects, TALLY_BYTES);
    resident_download(resident, bytes, job->cutting.bytes, TALLY_BYTES);
    for (uint32_t bit = 0; bit < batch->count; bit++) {
        struct total total = {0};
        for (uint32_t copy = 0; copy < TALLY_COPIES; copy++) {
            total.objects += objects[copy * BATCH_GROUPS + bit];
            total.bytes += bytes[copy * BATCH_GROUPS + bit];
        }
        totals[batch->groups[bit]] = total;
    }
    free(objects);
    free(bytes);
}

static void prepare(struct job *job, uint64_t *live) {
    struct resident *resident = job->resident;
    const struct graph *graph = resident->host_graph;
    job->device_shape_bits = resident_allocate(resident, graph->shape_count * sizeof(uint64_t));
    job->cutting = (struct cutting){
        .graph = resident->frontier.graph, .live = live, .shape_bits = job->device_shape_bits};
    job->cutting.words = resident_allocate(resident, graph->node_count * sizeof(uint64_t));
    job->cutting.levels = resident_allocate(resident, graph->node_count * sizeof(uint32_t));
    job->cutting.objects = resident_allocate(resident, TALLY_BYTES);
    job->cutting.bytes = resident_allocate(resident, TALLY_BYTES);
    job->bonding = (struct bonding){.marks = live, .among_marked = true};
    job->bonding.class_groups =
        resident_copy(resident, job->class_groups, graph->class_count * sizeof(uint32_t));
}

/* Most of a VM's classes have no instance, and so no shape and no need of a bit. */
static bool *groups_with_shapes(const struct job *job, uint32_t group_count) {
    const struct graph *graph = job->resident->host_graph;
    bool *present = allocate(group_count, sizeof(*present));
    for (uint32_t shape = 0; shape < graph->shape_count; shape++) {
        const uint32_t group = job->class_groups[graph->shapes[shape].class_index];
        if (group != ENGINE_NO_GROUP) {
            present[group] = true;
        }
    }
    return present;
}

static bool trace_batches(struct job *job, uint32_t group_count, struct total *totals) {
    bool *present = groups_with_shapes(job, group_count);
    bool finished = true;
    for (uint32_t group = 0; group < group_count && finished && job->resident->failure == NULL;) {
        struct cut_batch batch = {0};
        for (; group < group_count && batch.count < BATCH_GROUPS; group++) {
            totals[group] = (struct total){0};
            batch.groups[batch.count] = group;
            batch.count += present[group];
        }
        finished = trace_batch(job, &batch);
        if (finished) {
            tally_batch(job, &batch, totals);
        }
    }
    free(present);
    return finished;
}

void device_retained_groups(struct resident *resident, const uint32_t *class_groups,
                            uint32_t group_count, struct total *totals) {
    const struct graph *graph = resident->host_graph;
    uint64_t *live = device_live_nodes(resident);
    if (live != NULL) {
        struct job job = {.resident = resident, .class_groups = class_groups};
        job.shape_bits = allocate(graph->shape_count, sizeof(uint64_t));
        prepare(&job, live);
        resident->handed_over = !trace_batches(&job, group_count, totals);
        free(job.shape_bits);
    }
    if (resident->handed_over && resident->failure == NULL) {
        resident->failure = cpu_retained_groups(graph, class_groups, group_count, totals);
    }
}
