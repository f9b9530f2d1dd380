/* As much of CUDA's interface as gpu/device/cuda.cu uses, for a plain C++ compiler. */
#ifndef TESTS_GPU_EMULATOR_CUDA_RUNTIME_H
#define TESTS_GPU_EMULATOR_CUDA_RUNTIME_H

#include <functional>
#include <stddef.h>
#include <stdint.h>

#include "tests/gpu/emulator/warps.h"

#define CUDART_VERSION 13000

enum cudaError_t {
    cudaSuccess,
    cudaErrorInvalidValue,
    cudaErrorMemoryAllocation,
    cudaErrorInvalidConfiguration,
    cudaErrorStubLibrary,
    cudaErrorInsufficientDriver,
    cudaErrorNoDevice,
    cudaErrorNoKernelImageForDevice,
    cudaErrorJitCompilerNotFound,
    cudaErrorUnsupportedPtxVersion,
    cudaErrorLaunchFailure,
};

enum cudaMemcpyKind {
    cudaMemcpyHostToDevice,
    cudaMemcpyDeviceToHost,
};

enum {
    cudaStreamNonBlocking,
    cudaEventDisableTiming,
    cudaMemPoolAttrReleaseThreshold,
};

using cudaStream_t = struct emulated_stream *;
using cudaEvent_t = struct emulated_event *;
using cudaMemPool_t = void *;

struct cudaDeviceProp {
    char name[256];
    int major;
    int minor;
};

struct cudaLaunchConfig_t {
    dim3 gridDim;
    dim3 blockDim;
    cudaStream_t stream;
};

/* A namespace of their own, because the tests may be linked with the real runtime too. */
inline namespace emulated {

const char *cudaGetErrorString(cudaError_t status);
cudaError_t cudaGetLastError();
cudaError_t cudaDriverGetVersion(int *version);
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device);
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device);
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, int attribute, void *value);
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t bytes);

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventDestroy(cudaEvent_t event);

cudaError_t cudaMallocHost(void **memory, size_t bytes);
cudaError_t cudaFreeHost(void *memory);
cudaError_t cudaMallocAsync(void **memory, size_t bytes, cudaStream_t stream);
cudaError_t cudaFreeAsync(void *memory, cudaStream_t stream);
cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);

cudaError_t enqueue_grid(const cudaLaunchConfig_t &configuration, std::function<void()> thread);

/* The arguments are copied now, and the kernel runs later. */
template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *configuration,
                               void (*kernel)(Parameters...), const Arguments &...arguments) {
    return enqueue_grid(*configuration, [=] { kernel(arguments...); });
}

} // namespace emulated

#endif
