/* Takes the place of cuda.cu in a build with no nvcc. */
#include "gpu/device/device.h"

struct error *cuda_device_open(struct device **device) {
    *device = NULL;
    return error_create(ERROR_UNSUPPORTED, "this inquest was built without nvcc, so it has no GPU "
                                           "engine; use --engine cpu, or build it with CUDA");
}
