/* The later passes of gpu/kernels/lowering.h, each with its flood and perhaps a jump. */
#include "core/base/bitmap.h"
#include "gpu/device/jobs.h"

enum {
    /* A flood in no order can lower the same label again and again. */
    FLOOD_VISITS_A_PIECE = 2,
};

uint32_t *device_allocate_labels(struct resident *resident, uint32_t count) {
    uint64_t values = count;
    for (; count > 1; count = next_tier_count(count)) {
        values += next_tier_count(count);
    }
    return resident_allocate(resident, values * sizeof(uint32_t));
}

static void build_pyramid(struct resident *resident, const struct lowering *lowering) {
    struct tier tier = {lowering->labels, lowering->graph.node_count};
    while (tier.count > 1 && resident->failure == NULL) {
        LAUNCH(resident, store_minimum, &tier, next_tier_count(tier.count));
        tier = (struct tier){tier.values + tier.count, next_tier_count(tier.count)};
    }
}

static uint64_t set_bytes(const struct lowering *lowering) {
    return bitmap_words(lowering->graph.node_count) * sizeof(uint64_t);
}

/* Returns whether a label fell. */
static bool pass(struct resident *resident, struct lowering *lowering) {
    const uint64_t count = lowering->graph.node_count;
    uint64_t *spare = lowering->lowered_before;
    lowering->lowered_before = lowering->lowered;
    lowering->lowered = spare;
    resident_fill(resident, lowering->lowered, 0, set_bytes(lowering));
    resident_fill(resident, lowering->progress, 0, sizeof(uint64_t));
    resident_fill(resident, lowering->covers, 0, (count + 1) * sizeof(uint64_t));
    LAUNCH(resident, cover_subtree, lowering, count);
    resident_prefix_sums(resident, lowering->covers, count + 1);
    GATHER(resident, choose_covered, lowering, count);
    build_pyramid(resident, lowering);
    LAUNCH(resident, revisit_parent, lowering, count);
    SWEEP(resident, lower_by_path, lowering);
    return resident_read(resident, lowering->progress, 0) != 0;
}

static void jump(struct resident *resident, struct lowering *lowering) {
    const uint64_t count = lowering->graph.node_count;
    LAUNCH(resident, start_pool, lowering, count);
    GATHER(resident, choose_nodes, &(struct choosing){0}, count);
    SWEEP(resident, pool_pair, lowering);
    LAUNCH(resident, pool_label, lowering, count);
    SWEEP(resident, choose_donor, lowering);
    LAUNCH(resident, link_donor, lowering, count);
    do {
        resident_fill(resident, lowering->progress, 0, sizeof(uint64_t));
        LAUNCH(resident, double_link, lowering, count);
    } while (resident_read(resident, lowering->progress, 0) != 0);
    LAUNCH(resident, take_donation, lowering, count);
}

static bool settle(struct resident *resident, struct lowering *lowering) {
    uint64_t all_pieces = 0;
    for (int passes = 1; passes < MOST_PASSES; passes++) {
        if (!pass(resident, lowering)) {
            return true;
        }
        all_pieces = larger(all_pieces, resident->frontier.count); /* the first visits them all */
        const struct choosing lowered = {lowering->lowered, true};
        GATHER(resident, choose_nodes, &lowered, lowering->graph.node_count);
        if (!SPREAD_WITHIN(resident, offer_label, lowering, FLOOD_VISITS_A_PIECE * all_pieces)) {
            jump(resident, lowering);
        }
    }
    return false;
}

bool device_settle_labels(struct resident *resident, struct lowering *lowering) {
    const uint64_t count = lowering->graph.node_count;
    lowering->lowered = resident_zeroed(resident, set_bytes(lowering));
    lowering->lowered_before = resident_allocate(resident, set_bytes(lowering));
    lowering->progress = resident_allocate(resident, sizeof(uint64_t));
    lowering->covers = resident_allocate(resident, (count + 1) * sizeof(uint64_t));
    lowering->donors = lowering->covers; /* neither outlasts its step */
    lowering->levels = resident_zeroed(resident, count * sizeof(uint32_t));
    lowering->pools = resident_allocate(resident, count * sizeof(uint32_t));
    /* With the root counted as lowered, the first of these passes visits every edge. */
    resident_upload(resident, lowering->lowered, &(uint64_t){1}, sizeof(uint64_t));

    /* It has no more rows or edges than the resident graph, so the frontier has room for it. */
    const struct graph whole = resident->frontier.graph;
    resident->frontier.graph = lowering->graph;
    const bool settled = settle(resident, lowering);
    resident->frontier.graph = whole;
    resident_release(resident, lowering->covers);
    resident_release(resident, lowering->levels);
    resident_release(resident, lowering->pools);
    return settled;
}
