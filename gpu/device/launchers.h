/* How CUDA runs the three kinds of kernel. gpu/device/host.c is the plain twin of this file.
 *
 * Every warp is whole, and its lanes stay together wherever they exchange values: a lane with
 * nothing to do goes along with an empty piece, or with GRAPH_NO_NODE. */
#ifndef GPU_DEVICE_LAUNCHERS_H
#define GPU_DEVICE_LAUNCHERS_H

constexpr unsigned WARP_LANES = 32;
constexpr unsigned WHOLE_WARP = 0xffffffff;
constexpr unsigned BLOCK_THREADS = 256;

KERNEL unsigned lane() {
    return threadIdx.x % WARP_LANES;
}

KERNEL uint64_t thread_index() {
    return uint64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

/* The sum of `value` over this lane and those below it. */
KERNEL uint32_t warp_running_sum(uint32_t value) {
    for (unsigned distance = 1; distance < WARP_LANES; distance *= 2) {
        const uint32_t below = __shfl_up_sync(WHOLE_WARP, value, distance);
        value += lane() >= distance ? below : 0;
    }
    return value;
}

/* Appends each lane's node to the next level, with one atomic operation for the warp. */
KERNEL void warp_append(const frontier &frontier, unsigned long long *count, uint32_t node) {
    const uint32_t pieces = row_pieces(&frontier.graph, node);
    if (!__any_sync(WHOLE_WARP, pieces > 0)) {
        return;
    }
    const uint32_t running = warp_running_sum(pieces);
    unsigned long long place = 0;
    if (lane() == WARP_LANES - 1) {
        place = atomicAdd(count, static_cast<unsigned long long>(running));
    }
    place = __shfl_sync(WHOLE_WARP, place, WARP_LANES - 1) + running - pieces;
    if (pieces > 0) {
        frontier.next[place] = piece{node, 0};
    }
    /* The whole warp writes the rest of a long row's pieces. */
    for (unsigned owners = __ballot_sync(WHOLE_WARP, pieces > 1); owners != 0;
         owners &= owners - 1) {
        const int owner = __ffs(owners) - 1;
        const uint32_t long_node = __shfl_sync(WHOLE_WARP, node, owner);
        const uint32_t long_pieces = __shfl_sync(WHOLE_WARP, pieces, owner);
        const unsigned long long long_place = __shfl_sync(WHOLE_WARP, place, owner);
        for (uint32_t index = 1 + lane(); index < long_pieces; index += WARP_LANES) {
            frontier.next[long_place + index] = piece{long_node, index * PIECE_EDGES};
        }
    }
}

/* Each lane loads one piece. Their edges are then dealt to the lanes in order, so that no lane
 * idles behind a long row and neighbouring lanes read neighbouring edges. */
template <class Kernel>
KERNEL void warp_expand(const typename Kernel::Job &job, const frontier &frontier, uint64_t index,
                        unsigned long long *count) {
    const graph *graph = &frontier.graph;
    piece mine = {};
    uint32_t edges = 0;
    unsigned long long origin = 0;
    if (index < frontier.count) {
        mine = frontier.current[index];
        edges = piece_edges(graph, mine);
        origin = graph_row_start(graph, mine.node) + mine.first;
    }
    const uint32_t running = warp_running_sum(edges);
    const uint32_t total = __shfl_sync(WHOLE_WARP, running, WARP_LANES - 1);
    /* So that the edge at a place in the warp's order is its owner's origin plus that place. */
    origin -= running - edges;
    for (uint32_t first = 0; first < total; first += WARP_LANES) {
        const uint32_t place = first + lane();
        int owner = 0; /* the first lane whose running sum is above `place` */
        for (int stride = WARP_LANES / 2; stride > 0; stride /= 2) {
            owner += __shfl_sync(WHOLE_WARP, running, owner + stride - 1) <= place ? stride : 0;
        }
        const uint64_t edge = __shfl_sync(WHOLE_WARP, origin, owner) + place;
        const uint32_t source = __shfl_sync(WHOLE_WARP, mine.node, owner);
        uint32_t found = GRAPH_NO_NODE;
        if (place < total) {
            const uint32_t target = graph->edges[edge];
            if (Kernel::call(&job, step{edge, source, target, frontier.level})) {
                found = target;
            }
        }
        warp_append(frontier, count, found);
    }
}

template <class Kernel>
__global__ void __launch_bounds__(BLOCK_THREADS)
    index_launch(const __grid_constant__ typename Kernel::Job job, uint64_t count) {
    if (thread_index() < count) {
        Kernel::call(&job, thread_index());
    }
}

template <class Kernel>
__global__ void __launch_bounds__(BLOCK_THREADS)
    gather_launch(const __grid_constant__ typename Kernel::Job job,
                  const __grid_constant__ frontier frontier, uint64_t count) {
    const uint64_t index = thread_index();
    const uint32_t node = index < count ? Kernel::call(&job, index) : GRAPH_NO_NODE;
    warp_append(frontier, WIDE(&frontier.report->count), node);
}

template <class Kernel>
__global__ void __launch_bounds__(BLOCK_THREADS)
    wide_launch(const __grid_constant__ typename Kernel::Job job,
                const __grid_constant__ frontier frontier) {
    warp_expand<Kernel>(job, frontier, thread_index(), WIDE(&frontier.report->count));
}

/* One block, with a thread for each piece. Its barriers stand where launches would end. */
template <class Kernel>
__global__ void __launch_bounds__(NARROW_PIECES)
    narrow_launch(const __grid_constant__ typename Kernel::Job job, frontier frontier,
                  uint32_t most_levels) {
    __shared__ unsigned long long count;
    uint32_t levels = 0;
    do {
        if (threadIdx.x == 0) {
            count = 0;
        }
        __syncthreads();
        if (threadIdx.x - lane() < frontier.count) {
            warp_expand<Kernel>(job, frontier, threadIdx.x, &count);
        }
        __syncthreads();
        frontier_advance(&frontier, count, 1);
        __syncthreads();
    } while (++levels < most_levels && frontier.count > 0 && frontier.count <= NARROW_PIECES);
    if (threadIdx.x == 0) {
        *frontier.report = frontier_report{frontier.count, levels};
    }
}

#endif
