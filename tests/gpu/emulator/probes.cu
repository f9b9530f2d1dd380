/* One small program that counts its threads, with each of the mistakes that the emulator is for. */
#include <cuda_runtime.h>

extern "C" {
#include "tests/gpu/emulator/emulator.h"
}

namespace {

constexpr unsigned BLOCKS = 8;
constexpr unsigned THREADS = 256;

__global__ void count_threads(probe probe, unsigned *total) {
    __shared__ unsigned in_block;
    if (threadIdx.x == 0) {
        in_block = 0;
    }
    __syncthreads();
    if (probe != PROBE_LANE_MISSES_SHUFFLE || threadIdx.x != 7) {
        atomicAdd(&in_block, __shfl_sync(~0U, 1U, 0));
    } else {
        atomicAdd(&in_block, 1);
    }
    if (probe != PROBE_MISSING_BARRIER) {
        __syncthreads();
    }
    if (threadIdx.x == 0) {
        atomicAdd(total, in_block);
    }
}

} // namespace

bool emulated_probe_passes(probe probe) {
    cudaStream_t stream;
    void *total = nullptr;
    void *copy = nullptr;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaMallocAsync(&total, sizeof(unsigned), stream);
    cudaMallocHost(&copy, sizeof(unsigned));
    if (probe != PROBE_UNCLEARED_MEMORY) {
        cudaMemsetAsync(total, 0, sizeof(unsigned), stream);
    }
    const cudaLaunchConfig_t configuration = {dim3(BLOCKS), dim3(THREADS), stream};
    cudaLaunchKernelEx(&configuration, count_threads, probe, static_cast<unsigned *>(total));
    cudaMemcpyAsync(copy, total, sizeof(unsigned), cudaMemcpyDeviceToHost, stream);
    const bool passed =
        (probe == PROBE_MISSING_WAIT || cudaStreamSynchronize(stream) == cudaSuccess) &&
        *static_cast<unsigned *>(copy) == BLOCKS * THREADS;
    cudaFreeAsync(total, stream);
    cudaStreamSynchronize(stream);
    cudaStreamDestroy(stream);
    cudaFreeHost(copy);
    return passed;
}
