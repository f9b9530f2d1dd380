/* The CUDA device: memory, copies through pinned buffers, and launches, all on one stream. */
#include <cub/device/device_scan.cuh>
#include <cuda_runtime.h>
#include <string.h>

extern "C" {
#include "core/base/text.h"
#include "core/base/workers.h"
#include "gpu/device/device.h"
}

#include "gpu/device/launchers.h"

namespace {

constexpr uint64_t STAGE_BYTES = uint64_t{4} << 20;
constexpr int COPIERS = 8;
constexpr int STAGES = 2;
constexpr int OLDEST_CAPABILITY = 75;

/* Pinned memory, which the host fills or empties while the bus is busy with the other. */
struct stage {
    void *memory;
    cudaEvent_t copied;
};

/* One core copies more slowly than the bus does, so each of these takes a slice of a long copy. */
struct copier {
    stage stages[STAGES];
    unsigned turn;
};

struct cuda_device {
    device base; /* first, so that each converts to the other */
    cudaDeviceProp properties;
    cudaStream_t stream;
    copier copiers[COPIERS];
};

cuda_device *cuda_of(device *device) {
    return reinterpret_cast<cuda_device *>(device);
}

error *checked(cudaError_t status, const char *what) {
    if (status == cudaSuccess) {
        return nullptr;
    }
    cudaGetLastError(); /* or the next launch would be blamed for it too */
    const bool no_code = status == cudaErrorUnsupportedPtxVersion ||
                         status == cudaErrorJitCompilerNotFound ||
                         status == cudaErrorNoKernelImageForDevice;
    return error_create(ERROR_DEVICE, "the GPU failed %s: %s%s", what, cudaGetErrorString(status),
                        no_code ? "; this build has no machine code for the card, and the driver "
                                  "cannot compile its PTX: update the driver, or build with "
                                  "CUDA_TARGETS=-arch=native"
                                : "");
}

error *cuda_allocate(device *device, uint64_t bytes, void **memory) {
    const cudaError_t status = cudaMallocAsync(memory, bytes, cuda_of(device)->stream);
    if (status == cudaSuccess) {
        return nullptr;
    }
    *memory = nullptr;
    text what = {};
    text_append(&what, "to allocate another ");
    text_append_size(&what, bytes);
    error *failure = checked(status, text_string(&what));
    text_free(&what);
    return failure;
}

void cuda_release(device *device, void *memory) {
    error_free(checked(cudaFreeAsync(memory, cuda_of(device)->stream), "to free memory"));
}

struct transfer {
    cuda_device *cuda;
    char *to;
    const char *from;
    uint64_t slice_bytes;
};

error *upload_slice(void *context, uint32_t, uint64_t begin, uint64_t end) {
    const transfer &copy = *static_cast<const transfer *>(context);
    copier &copier = copy.cuda->copiers[begin / copy.slice_bytes];
    for (uint64_t offset = begin; offset < end; offset += STAGE_BYTES) {
        const uint64_t size = smaller(STAGE_BYTES, end - offset);
        const stage &stage = copier.stages[copier.turn++ % STAGES];
        TRY(checked(cudaEventSynchronize(stage.copied), "before an upload"));
        memcpy(stage.memory, copy.from + offset, size);
        TRY(checked(cudaMemcpyAsync(copy.to + offset, stage.memory, size, cudaMemcpyHostToDevice,
                                    copy.cuda->stream),
                    "in an upload"));
        TRY(checked(cudaEventRecord(stage.copied, copy.cuda->stream), "in an upload"));
    }
    return nullptr;
}

/* Each turn asks for one part, and then takes the one before it out of its stage. The stream's
 * order keeps a stage from being written while an earlier upload still reads it. */
error *download_slice(void *context, uint32_t, uint64_t begin, uint64_t end) {
    const transfer &copy = *static_cast<const transfer *>(context);
    const copier &copier = copy.cuda->copiers[begin / copy.slice_bytes];
    const uint64_t parts = (end - begin + STAGE_BYTES - 1) / STAGE_BYTES;
    for (uint64_t part = 0; part <= parts; part++) {
        if (part < parts) {
            const uint64_t offset = begin + part * STAGE_BYTES;
            const stage &stage = copier.stages[part % STAGES];
            TRY(checked(cudaMemcpyAsync(stage.memory, copy.from + offset,
                                        smaller(STAGE_BYTES, end - offset), cudaMemcpyDeviceToHost,
                                        copy.cuda->stream),
                        "in a download"));
            TRY(checked(cudaEventRecord(stage.copied, copy.cuda->stream), "in a download"));
        }
        if (part > 0) {
            const uint64_t offset = begin + (part - 1) * STAGE_BYTES;
            const stage &stage = copier.stages[(part - 1) % STAGES];
            TRY(checked(cudaEventSynchronize(stage.copied), "in a kernel or a download"));
            memcpy(copy.to + offset, stage.memory, smaller(STAGE_BYTES, end - offset));
        }
    }
    return nullptr;
}

/* Threads start once for the whole copy, and not at all for a short one. */
template <range_work copy_slice>
error *copy_in_slices(device *device, void *to, const void *from, uint64_t bytes) {
    transfer copy = {cuda_of(device), static_cast<char *>(to), static_cast<const char *>(from),
                     align_up(bytes / COPIERS + 1, STAGES * STAGE_BYTES)};
    return workers_for(bytes, copy.slice_bytes, copy_slice, &copy);
}

error *cuda_fill(device *device, void *to, uint8_t byte, uint64_t bytes) {
    return checked(cudaMemsetAsync(to, byte, bytes, cuda_of(device)->stream), "to fill memory");
}

error *cuda_prefix_sums(device *device, uint64_t *values, uint64_t count) {
    const cudaStream_t stream = cuda_of(device)->stream;
    size_t bytes = 0;
    void *scratch = nullptr;
    TRY(checked(cub::DeviceScan::ExclusiveSum(scratch, bytes, values, values, count, stream),
                "to plan a scan"));
    TRY(cuda_allocate(device, larger(bytes, 1), &scratch));
    error *failure = checked(
        cub::DeviceScan::ExclusiveSum(scratch, bytes, values, values, count, stream), "in a scan");
    cuda_release(device, scratch);
    return failure;
}

/* A kernel as a type, to be a template's argument. */
#define KERNEL_TYPE(name, job)                                                                     \
    struct name##_kernel {                                                                         \
        using Job = struct job;                                                                    \
        template <class Item> KERNEL auto call(const Job *arguments, Item item) {                  \
            return name(arguments, item);                                                          \
        }                                                                                          \
    };
EACH_KERNEL(KERNEL_TYPE)

/* At most 2^32 nodes and their pieces, so this is far below the limit of 2^31 blocks. */
unsigned blocks_for(const launch &launch) {
    return static_cast<unsigned>((launch.count + BLOCK_THREADS - 1) / BLOCK_THREADS);
}

template <class Kernel> const typename Kernel::Job &job_of(const launch &launch) {
    return *static_cast<const typename Kernel::Job *>(launch.job);
}

template <class... Parameters, class... Arguments>
cudaError_t start(void (*kernel)(Parameters...), unsigned blocks, unsigned threads,
                  cudaStream_t stream, const Arguments &...arguments) {
    cudaLaunchConfig_t configuration = {};
    configuration.gridDim = dim3(blocks);
    configuration.blockDim = dim3(threads);
    configuration.stream = stream;
    return cudaLaunchKernelEx(&configuration, kernel, arguments...);
}

template <class Kernel> cudaError_t start_index(const launch &launch, cudaStream_t stream) {
    return start(index_launch<Kernel>, blocks_for(launch), BLOCK_THREADS, stream,
                 job_of<Kernel>(launch), launch.count);
}

template <class Kernel> cudaError_t start_gather(const launch &launch, cudaStream_t stream) {
    return start(gather_launch<Kernel>, blocks_for(launch), BLOCK_THREADS, stream,
                 job_of<Kernel>(launch), launch.frontier, launch.count);
}

template <class Kernel> cudaError_t start_edges(const launch &launch, cudaStream_t stream) {
    if (launch.narrow_levels > 0) {
        return start(narrow_launch<Kernel>, 1, NARROW_PIECES, stream, job_of<Kernel>(launch),
                     launch.frontier, launch.narrow_levels);
    }
    return start(wide_launch<Kernel>, blocks_for(launch), BLOCK_THREADS, stream,
                 job_of<Kernel>(launch), launch.frontier);
}

/* In the order of `enum kernel`. */
#define INDEX_STARTER(name, job) start_index<name##_kernel>,
#define GATHER_STARTER(name, job) start_gather<name##_kernel>,
#define EDGE_STARTER(name, job) start_edges<name##_kernel>,
cudaError_t (*const starters[])(const launch &, cudaStream_t) = {
    EACH_INDEX_KERNEL(INDEX_STARTER) EACH_GATHER_KERNEL(GATHER_STARTER)
        EACH_EDGE_KERNEL(EDGE_STARTER)};

error *cuda_launch(device *device, const launch *launch) {
    return checked(starters[launch->kernel](*launch, cuda_of(device)->stream),
                   "to launch a kernel");
}

/* Failures are ignored here: this also runs after one, on whatever was set up. */
void cuda_close(device *device) {
    cuda_device *cuda = cuda_of(device);
    if (cuda->stream != nullptr) {
        cudaStreamSynchronize(cuda->stream);
        cudaStreamDestroy(cuda->stream);
    }
    for (const copier &copier : cuda->copiers) {
        for (const stage &stage : copier.stages) {
            if (stage.copied != nullptr) {
                cudaEventDestroy(stage.copied);
            }
            cudaFreeHost(stage.memory);
        }
    }
    cudaMemPool_t pool;
    if (cudaDeviceGetDefaultMemPool(&pool, 0) == cudaSuccess) {
        cudaMemPoolTrimTo(pool, 0);
    }
    cudaGetLastError();
    free(cuda);
}

error *start_device(cuda_device *cuda) {
    const char *starting = "to start";
    TRY(checked(cudaGetDeviceProperties(&cuda->properties, 0), starting));
    if (cuda->properties.major * 10 + cuda->properties.minor < OLDEST_CAPABILITY) {
        return error_create(ERROR_DEVICE, "the %s is too old: compute capability 7.5 is needed",
                            cuda->properties.name);
    }
    TRY(checked(cudaStreamCreateWithFlags(&cuda->stream, cudaStreamNonBlocking), starting));
    /* The pool keeps what a job frees, so that the next job's allocations cost nothing. */
    cudaMemPool_t pool;
    uint64_t kept_bytes = UINT64_MAX;
    TRY(checked(cudaDeviceGetDefaultMemPool(&pool, 0), starting));
    TRY(checked(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes),
                starting));
    for (copier &copier : cuda->copiers) {
        for (stage &stage : copier.stages) {
            TRY(checked(cudaMallocHost(&stage.memory, STAGE_BYTES), "to pin memory"));
            TRY(checked(cudaEventCreateWithFlags(&stage.copied, cudaEventDisableTiming), starting));
        }
    }
    return nullptr;
}

error *find_device() {
    int driver = 0;
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
        return error_create(ERROR_UNSUPPORTED,
                            "no usable GPU: no NVIDIA driver is installed; use --engine cpu");
    }
    if (status == cudaErrorInsufficientDriver) {
        return error_create(ERROR_UNSUPPORTED,
                            "no usable GPU: the NVIDIA driver is for CUDA %d.%d, and this build "
                            "needs CUDA %d; update the driver (CUDA 13 needs 580 or later), or "
                            "use --engine cpu",
                            driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
    }
    if (status == cudaErrorNoDevice || status == cudaErrorStubLibrary) {
        return error_create(ERROR_UNSUPPORTED, "no usable GPU: %s; use --engine cpu",
                            cudaGetErrorString(status));
    }
    return checked(status, "to start");
}

} // namespace

error *cuda_device_open(device **result) {
    *result = nullptr;
    TRY(find_device());
    cuda_device *cuda = static_cast<cuda_device *>(allocate(1, sizeof(cuda_device)));
    cuda->base.name = "gpu";
    cuda->base.description = cuda->properties.name;
    cuda->base.allocate = cuda_allocate;
    cuda->base.release = cuda_release;
    cuda->base.upload = copy_in_slices<upload_slice>;
    cuda->base.download = copy_in_slices<download_slice>;
    cuda->base.fill = cuda_fill;
    cuda->base.launch = cuda_launch;
    cuda->base.prefix_sums = cuda_prefix_sums;
    cuda->base.close = cuda_close;
    error *failure = start_device(cuda);
    if (failure != nullptr) {
        cuda_close(&cuda->base);
        return failure;
    }
    *result = &cuda->base;
    return nullptr;
}
