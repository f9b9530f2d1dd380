/* What CUDA gives a kernel: its place in the grid, warp collectives, barriers and atomics. */
#ifndef TESTS_GPU_EMULATOR_WARPS_H
#define TESTS_GPU_EMULATOR_WARPS_H

#include <algorithm>
#include <functional>
#include <stdint.h>

#define __host__
#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static /* blocks run one after another */

inline namespace emulated {

struct dim3 {
    unsigned x;
    dim3(unsigned count = 1) : x(count) {
    }
};

extern dim3 threadIdx, blockIdx, blockDim;

/* Returns false if threads were left waiting for others that never came. */
bool run_grid(unsigned blocks, unsigned threads, const std::function<void()> &thread);

enum class meeting {
    shuffle,
    shuffle_up,
    ballot,
    match,
};

/* Waits until every lane of `mask` has come with the same mask to the same kind of collective.
 * Returns the value of each lane; those outside the mask have rubbish. */
const uint64_t *meet(meeting kind, unsigned mask, uint64_t value);

/* Lets the other threads run. */
void give_way();

void __syncthreads();

/* Some of the lanes that are at such a call, whichever it is: a compiler may merge two. */
unsigned __activemask();

template <class Value> Value __shfl_sync(unsigned mask, Value value, int lane) {
    return static_cast<Value>(meet(meeting::shuffle, mask, value)[lane % 32]);
}

template <class Value> Value __shfl_up_sync(unsigned mask, Value value, unsigned distance) {
    const uint64_t *values = meet(meeting::shuffle_up, mask, value);
    const unsigned lane = threadIdx.x % 32;
    return lane < distance ? value : static_cast<Value>(values[lane - distance]);
}

inline unsigned lanes_with(const uint64_t *values, unsigned mask, uint64_t value) {
    unsigned lanes = 0;
    for (unsigned lane = 0; lane < 32; lane++) {
        lanes |= unsigned{values[lane] == value} << lane;
    }
    return lanes & mask;
}

inline unsigned __ballot_sync(unsigned mask, bool vote) {
    return lanes_with(meet(meeting::ballot, mask, vote), mask, true);
}

inline bool __any_sync(unsigned mask, bool vote) {
    return __ballot_sync(mask, vote) != 0;
}

inline unsigned __match_any_sync(unsigned mask, uint64_t value) {
    return lanes_with(meet(meeting::match, mask, value), mask, value);
}

/* Giving way first lets another thread change what this one has just read. */
template <class Value, class Change> Value update(Value *place, Change change) {
    give_way();
    const Value old = *place;
    *place = change(old);
    return old;
}

template <class Value> Value atomicAdd(Value *place, uint64_t amount) {
    return update(place, [=](Value old) { return static_cast<Value>(old + amount); });
}

template <class Value> Value atomicOr(Value *place, uint64_t bits) {
    return update(place, [=](Value old) { return static_cast<Value>(old | bits); });
}

template <class Value> Value atomicMin(Value *place, uint64_t value) {
    return update(place, [=](Value old) { return std::min(old, static_cast<Value>(value)); });
}

template <class Value> Value atomicExch(Value *place, Value value) {
    return update(place, [=](Value) { return value; });
}

template <class Value> Value atomicCAS(Value *place, Value expected, Value value) {
    return update(place, [=](Value old) { return old == expected ? value : old; });
}

template <class Value> Value __ldca(const Value *place) {
    return *place;
}

inline int __ffs(unsigned bits) {
    return __builtin_ffs(static_cast<int>(bits));
}

inline int __ffsll(long long bits) {
    return __builtin_ffsll(bits);
}

inline int __popcll(uint64_t bits) {
    return __builtin_popcountll(bits);
}

} // namespace emulated

#endif
