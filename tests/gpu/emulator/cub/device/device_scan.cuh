/* The contract of CUB's scan, with none of its code. */
#ifndef TESTS_GPU_EMULATOR_CUB_DEVICE_DEVICE_SCAN_CUH
#define TESTS_GPU_EMULATOR_CUB_DEVICE_DEVICE_SCAN_CUH

#include <cuda_runtime.h>
#include <numeric>

namespace cub::DeviceScan {

/* With no scratch memory, it only says how much it needs. */
template <class Value>
cudaError_t ExclusiveSum(void *scratch, size_t &bytes, const Value *from, Value *to, uint64_t count,
                         cudaStream_t stream) {
    if (scratch == nullptr) {
        bytes = 1 + count / 1024;
        return cudaSuccess;
    }
    const cudaError_t status = cudaMemsetAsync(scratch, 0, bytes, stream);
    if (status != cudaSuccess) {
        return status;
    }
    return enqueue_grid({dim3(1), dim3(1), stream},
                        [=] { std::exclusive_scan(from, from + count, to, Value{0}); });
}

} // namespace cub::DeviceScan

#endif
