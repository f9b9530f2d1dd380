/* gpu/device/cuda.cu on an emulated GPU, for the code that the twin does not share.
 *
 * The emulator takes what freedoms it can of those that CUDA leaves a device. Blocks, warps and
 * lanes run in a seeded, shuffled order; the stream runs only when it is waited for; fresh memory
 * holds rubbish, ends at a guard page and is unmapped when freed. It models neither weak memory
 * nor CUB's code. */
#ifndef TESTS_GPU_EMULATOR_EMULATOR_H
#define TESTS_GPU_EMULATOR_EMULATOR_H

#include "core/base/error.h"

struct device;

/* This is cuda_device_open, as compiled for the emulator. */
MUST_USE struct error *emulated_device_open(struct device **device);

struct emulated_machine {
    int driver_version; /* 13000 for CUDA 13.0; 0 for none */
    int capability;     /* 90 for an H100 */
    bool refuses_ptx;
    uint64_t free_bytes;
    uint64_t random_state;
};

/* For tests to change. It begins as a sound H100. */
extern struct emulated_machine emulated_machine;

/* Kernels that break CUDA's rules, and one that keeps them, to test the emulator itself. */
enum probe {
    PROBE_SOUND,
    PROBE_LANE_MISSES_SHUFFLE,
    PROBE_MISSING_BARRIER,
    PROBE_MISSING_WAIT,
    PROBE_UNCLEARED_MEMORY,
};

/* Whether the launch succeeded and gave the right sum. */
bool emulated_probe_passes(enum probe probe);

#endif
