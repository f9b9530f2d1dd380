/* Every kernel, with the structure that it takes. Each device makes its launchers from this. */
#ifndef GPU_KERNELS_KERNELS_H
#define GPU_KERNELS_KERNELS_H

#include "gpu/kernels/cuts.h"
#include "gpu/kernels/lowering.h"
#include "gpu/kernels/sums.h"

/* Called for each index below a count. */
#define EACH_INDEX_KERNEL(X)                                                                       \
    X(raise_barrier, marking)                                                                      \
    X(lower_barrier, marking)                                                                      \
    X(count_shape, counting)                                                                       \
    X(store_previous, searching)                                                                   \
    X(start_bond, bonding)                                                                         \
    X(bond_to_referrer, bonding)                                                                   \
    X(note_live_set, bonding)                                                                      \
    X(start_word, cutting)                                                                         \
    X(give_word_to_set, cutting)                                                                   \
    X(tally_cuts, cutting)                                                                         \
    X(count_word, ranked_set)                                                                      \
    X(link_arcs, touring)                                                                          \
    X(close_rings, touring)                                                                        \
    X(walk_segment, touring)                                                                       \
    X(rank_segment, touring)                                                                       \
    X(orient_edge, touring)                                                                        \
    X(choose_heavy_child, touring)                                                                 \
    X(place_offset, touring)                                                                       \
    X(take_number, touring)                                                                        \
    X(start_label, labelling)                                                                      \
    X(store_path, labelling)                                                                       \
    X(count_open_edges, labelling)                                                                 \
    X(store_junction, labelling)                                                                   \
    X(store_open_edges, labelling)                                                                 \
    X(name_number, labelling)                                                                      \
    X(store_dominator, labelling)                                                                  \
    X(store_minimum, tier)                                                                         \
    X(cover_subtree, lowering)                                                                     \
    X(revisit_parent, lowering)                                                                    \
    X(start_pool, lowering)                                                                        \
    X(pool_label, lowering)                                                                        \
    X(link_donor, lowering)                                                                        \
    X(double_link, lowering)                                                                       \
    X(take_donation, lowering)                                                                     \
    X(start_sum, summing)                                                                          \
    X(send_sum, summing)                                                                           \
    X(receive_sum, summing)

/* The same, and returns a node for the next level, or GRAPH_NO_NODE. */
#define EACH_GATHER_KERNEL(X)                                                                      \
    X(choose_nodes, choosing)                                                                      \
    X(choose_root, choosing)                                                                       \
    X(mark_start, marking)                                                                         \
    X(mark_live_set, bonding)                                                                      \
    X(take_word_from_set, cutting)                                                                 \
    X(choose_spanned, spanning_tree)                                                               \
    X(choose_covered, lowering)

/* Called for each edge of the current level, and returns whether its target joins the next. */
#define EACH_EDGE_KERNEL(X)                                                                        \
    X(mark_target, marking)                                                                        \
    X(offer_path, searching)                                                                       \
    X(note_live_target, bonding)                                                                   \
    X(bond_pair, bonding)                                                                          \
    X(pass_word, cutting)                                                                          \
    X(lower_to_ancestor, labelling)                                                                \
    X(lower_by_path, lowering)                                                                     \
    X(offer_label, lowering)                                                                       \
    X(pool_pair, lowering)                                                                         \
    X(choose_donor, lowering)

#define EACH_KERNEL(X) EACH_INDEX_KERNEL(X) EACH_GATHER_KERNEL(X) EACH_EDGE_KERNEL(X)

#define KERNEL_NUMBER(name, job) KERNEL_##name,
enum kernel {
    EACH_KERNEL(KERNEL_NUMBER)
};

#define KERNEL_JOB(name, job) typedef struct job name##_job;
EACH_KERNEL(KERNEL_JOB)

#endif
