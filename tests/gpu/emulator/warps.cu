/* A block's threads as fibers. One warp after another, picked at random, runs each of its lanes to
 * that lane's next collective, barrier or atomic operation. */
#include "tests/gpu/emulator/warps.h"

#include <ucontext.h>
#include <vector>

extern "C" {
#include "tests/gpu/emulator/emulator.h"
}

namespace {

constexpr unsigned LANES = 32;
constexpr unsigned MOST_THREADS = 1024;
/* No multiple of a page, or the tops of all the stacks would share a few cache lines. */
constexpr size_t STACK_BYTES = 32 * 1024 + 320;

/* swapcontext makes a system call for each switch, and a test makes many millions. So a fiber is
 * only started that way, and switched by the compiler's own jumps. */
struct fiber {
    void *resumption[5];
};

/* Masks of the lanes in each state. One that is in none has ended. */
struct warp {
    unsigned ready;
    unsigned meeting;
    unsigned asking; /* which lanes are active */
    unsigned at_barrier;
    emulated::meeting kinds[LANES];
    unsigned masks[LANES];
    uint64_t brought[LANES];
    uint64_t shown[LANES][LANES]; /* a row for each meeting, under its lowest lane */
};

fiber scheduler;
fiber fibers[MOST_THREADS];
warp warps[MOST_THREADS / LANES];
alignas(64) char stacks[MOST_THREADS][STACK_BYTES];
const std::function<void()> *thread_body;

unsigned random_bits() {
    uint64_t &state = emulated_machine.random_state;
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return static_cast<unsigned>(state >> 32);
}

[[gnu::noipa, noreturn]] void resume(fiber &next) {
    __builtin_longjmp(next.resumption, 1);
}

[[gnu::noipa]] void switch_fibers(fiber &from, fiber &to) {
    if (__builtin_setjmp(from.resumption) == 0) {
        resume(to);
    }
}

void run_threads() {
    for (;;) {
        switch_fibers(fibers[threadIdx.x], scheduler);
        (*thread_body)();
    }
}

/* Also drops whatever a failed launch left on the fiber's stack. */
[[gnu::noipa]] void start_fiber(unsigned thread) {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stacks[thread], 0, STACK_BYTES};
    makecontext(&context, run_threads, 0);
    threadIdx.x = thread;
    if (__builtin_setjmp(scheduler.resumption) == 0) {
        setcontext(&context);
    }
}

warp &own_warp() {
    return warps[threadIdx.x / LANES];
}

void wait_in(unsigned &state) {
    state |= 1U << threadIdx.x % LANES;
    switch_fibers(fibers[threadIdx.x], scheduler);
}

template <class Visit> void for_each_lane(unsigned lanes, Visit visit) {
    for (; lanes != 0; lanes &= lanes - 1) {
        visit(static_cast<unsigned>(__builtin_ctz(lanes)));
    }
}

void hold_meetings(warp &warp) {
    for (unsigned rest = warp.meeting; rest != 0;) {
        const int first = __builtin_ctz(rest);
        unsigned present = 0;
        for_each_lane(rest, [&](unsigned lane) {
            present |= unsigned{warp.masks[lane] == warp.masks[first] &&
                                warp.kinds[lane] == warp.kinds[first]}
                       << lane;
        });
        rest &= ~present;
        if (present == warp.masks[first]) {
            for (unsigned lane = 0; lane < LANES; lane++) {
                warp.shown[first][lane] =
                    (present >> lane) & 1 ? warp.brought[lane] : UINT64_C(0xa5a5a5a5a5a5a5a5);
            }
            warp.meeting &= ~present;
            warp.ready |= present;
        }
    }
}

/* Now and then some lanes are held back, to be active later with whoever has come by then. */
void tell_active_lanes(warp &warp) {
    const unsigned some = random_bits() % 4 == 0 ? warp.asking & random_bits() : 0;
    const unsigned active = some != 0 ? some : warp.asking;
    for_each_lane(active, [&](unsigned lane) { warp.masks[lane] = active; });
    warp.asking &= ~active;
    warp.ready |= active;
}

/* Returns whether the warp can go on. */
bool step_warp(unsigned number) {
    warp &warp = warps[number];
    const unsigned ready = warp.ready;
    const unsigned order = random_bits();
    warp.ready = 0;
    for (unsigned turn = 0; turn < LANES; turn++) {
        const unsigned lane = (turn * (order | 1) + (order >> 8)) % LANES;
        if ((ready >> lane) & 1) {
            threadIdx.x = number * LANES + lane;
            switch_fibers(scheduler, fibers[threadIdx.x]);
        }
    }
    hold_meetings(warp);
    tell_active_lanes(warp);
    return warp.ready != 0;
}

bool run_block(unsigned threads) {
    const unsigned count = (threads + LANES - 1) / LANES;
    std::vector<unsigned> running;
    for (unsigned number = 0; number < count; number++) {
        warp &warp = warps[number];
        warp.ready = ~0U >> (LANES - std::min(LANES, threads - number * LANES));
        warp.meeting = warp.asking = warp.at_barrier = 0;
        running.push_back(number);
    }
    while (!running.empty()) {
        while (!running.empty()) {
            std::swap(running[random_bits() % running.size()], running.back());
            if (!step_warp(running.back())) {
                running.pop_back();
            }
        }
        for (unsigned number = 0; number < count; number++) {
            if (warps[number].meeting != 0) {
                return false;
            }
            if (warps[number].at_barrier != 0) {
                std::swap(warps[number].ready, warps[number].at_barrier);
                running.push_back(number);
            }
        }
    }
    return true;
}

} // namespace

inline namespace emulated {

dim3 threadIdx, blockIdx, blockDim;

bool run_grid(unsigned blocks, unsigned threads, const std::function<void()> &thread) {
    static unsigned started;
    for (; started < threads; started++) {
        start_fiber(started);
    }
    thread_body = &thread;
    blockDim.x = threads;
    std::vector<unsigned> order(blocks);
    for (unsigned block = 0; block < blocks; block++) {
        order[block] = block;
        std::swap(order[block], order[random_bits() % (block + 1)]);
    }
    for (const unsigned block : order) {
        blockIdx.x = block;
        if (!run_block(threads)) {
            started = 0;
            return false;
        }
    }
    return true;
}

const uint64_t *meet(meeting kind, unsigned mask, uint64_t value) {
    warp &warp = own_warp();
    const unsigned lane = threadIdx.x % LANES;
    warp.kinds[lane] = kind;
    warp.masks[lane] = mask;
    warp.brought[lane] = value;
    wait_in(warp.meeting);
    return warp.shown[__builtin_ctz(mask)];
}

void give_way() {
    wait_in(own_warp().ready);
}

void __syncthreads() {
    wait_in(own_warp().at_barrier);
}

unsigned __activemask() {
    wait_in(own_warp().asking);
    return own_warp().masks[threadIdx.x % LANES];
}

} // namespace emulated
