#include "core/base/large.h"
#include "gpu/device/jobs.h"

void device_sum_subtrees(struct resident *resident, uint32_t *parents, uint64_t **sums) {
    const uint32_t nodes = resident->host_graph->node_count;
    struct summing summing = {.graph = resident->frontier.graph};
    summing.ancestors = parents;
    summing.next_ancestors = resident_allocate(resident, nodes * sizeof(uint32_t));
    summing.sums = resident_allocate(resident, nodes * sizeof(uint64_t));
    summing.arriving = resident_allocate(resident, nodes * sizeof(uint64_t));
    summing.unfinished = resident_allocate(resident, sizeof(uint32_t));
    LAUNCH(resident, start_sum, &summing, nodes);
    for (uint32_t unfinished = 1; unfinished != 0 && resident->failure == NULL;) {
        resident_fill(resident, summing.unfinished, 0, sizeof(unfinished));
        LAUNCH(resident, send_sum, &summing, nodes);
        LAUNCH(resident, receive_sum, &summing, nodes);
        resident_download(resident, &unfinished, summing.unfinished, sizeof(unfinished));
        uint32_t *doubled = summing.next_ancestors;
        summing.next_ancestors = summing.ancestors;
        summing.ancestors = doubled;
    }
    resident_note(resident, LARGE_ALLOCATE(*sums, nodes, "retained sizes"));
    resident_download(resident, *sums, summing.sums, nodes * sizeof(uint64_t));
    if (resident->failure != NULL) {
        large_free(*sums);
        *sums = NULL;
    }
}
