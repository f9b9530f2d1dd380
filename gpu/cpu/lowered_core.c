#include "gpu/cpu/lowered_core.h"

#include "core/base/large.h"
#include "core/base/progress.h"
#include "core/base/workers.h"
#include "gpu/cpu/cpu.h"
#include "gpu/cpu/subset.h"
#include "gpu/device/jobs.h"

enum {
    /* It is several times the search's work, but all of it is shared: see docs/engine.md. */
    FEWEST_WORKERS = 16,
    /* Threads are started anew for each of some hundred launches. */
    FEWEST_NODES_A_WORKER = 1 << 18,
    /* If nothing folds. */
    BYTES_A_NODE = 96,
};

struct unfolding {
    struct subset members;
    const uint32_t *dominators;
    uint32_t *parents;
};

bool lowering_pays(uint32_t node_count) {
    return workers_count() >= FEWEST_WORKERS &&
           node_count / workers_count() >= FEWEST_NODES_A_WORKER &&
           large_can_spare((uint64_t)node_count * BYTES_A_NODE);
}

/* A node with one way in keeps the referrer that it has: the last node of that way. */
static struct error *store_parents(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct unfolding *unfolding = context;
    const uint32_t *nodes = unfolding->members.nodes;
    for (uint64_t member = begin; member < end; member++) {
        if (unfolding->dominators[member] != GRAPH_NO_NODE) {
            unfolding->parents[nodes[member]] = nodes[unfolding->dominators[member]];
        }
    }
    return NULL;
}

static struct error *unfold(struct unfolding unfolding, const uint64_t *kept, uint32_t node_count) {
    progress_begin("unfolding dominators", 0);
    struct error *error = subset_create(kept, node_count, &unfolding.members);
    if (error == NULL) {
        error = workers_for(unfolding.members.count, CPU_GRAIN, store_parents, &unfolding);
    }
    subset_free(&unfolding.members);
    return error;
}

struct error *lower_core(const struct graph *core, const uint64_t *kept, uint32_t node_count,
                         uint32_t *parents, bool *settled) {
    struct device *device = host_device_open();
    struct resident resident;
    resident_note(&resident, resident_open(&resident, device, core));
    resident.trust = TRUST_CERTIFIED; /* the host is what certifies */
    const struct unfolding unfolding = {.dominators = device_lower_labels(&resident, true),
                                        .parents = parents};
    *settled = unfolding.dominators != NULL && resident.failure == NULL;
    if (*settled) {
        resident.failure = unfold(unfolding, kept, node_count);
    }
    struct error *error = resident_end_job(&resident);
    resident_close(&resident);
    device->close(device);
    return error;
}
