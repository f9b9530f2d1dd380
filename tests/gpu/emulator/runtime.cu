/* The emulated GPU's memory, streams and events. Any thread may call, as with CUDA. */
#include <cuda_runtime.h>
#include <deque>
#include <map>
#include <mutex>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

extern "C" {
#include "tests/gpu/emulator/emulator.h"
}

struct emulated_machine emulated_machine = {CUDART_VERSION, 90, false, UINT64_MAX, 0};

struct emulated_stream {
    std::deque<std::function<void()>> waiting;
    uint64_t finished;
    cudaError_t failure; /* it sticks, and nothing runs after it */
};

struct emulated_event {
    cudaStream_t stream; /* null until it is recorded */
    uint64_t place;
};

namespace {

using blocks = std::map<const char *, size_t>;
using guard = std::lock_guard<std::mutex>;

std::mutex lock;
blocks device_blocks;
blocks pinned_blocks;

size_t page_bytes() {
    return static_cast<size_t>(getpagesize());
}

/* The block ends as near to the guard page as the alignment of 64-bit atomics allows. */
char *map_block(blocks &known, size_t bytes) {
    const size_t usable = align_up(bytes, page_bytes());
    char *start = static_cast<char *>(
        mmap(nullptr, usable + page_bytes(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(start, usable, PROT_READ | PROT_WRITE);
    char *block = start + usable - align_up(bytes, 8);
    known[block] = bytes;
    return block;
}

void unmap_block(void *block, size_t bytes) {
    const size_t usable = align_up(bytes, page_bytes());
    munmap(static_cast<char *>(block) + align_up(bytes, 8) - usable, usable + page_bytes());
}

bool lies_in(const blocks &known, const void *memory, size_t bytes) {
    const char *start = static_cast<const char *>(memory);
    auto block = known.upper_bound(start);
    if (block == known.begin()) {
        return false;
    }
    --block;
    return start + bytes <= block->first + block->second;
}

cudaError_t enqueue(cudaStream_t stream, std::function<void()> operation) {
    stream->waiting.push_back([=] {
        if (stream->failure == cudaSuccess) {
            operation();
        }
    });
    return stream->failure;
}

cudaError_t run_until(cudaStream_t stream, uint64_t place) {
    for (; stream->finished < place; stream->finished++) {
        stream->waiting.front()();
        stream->waiting.pop_front();
    }
    return stream->failure;
}

} // namespace

inline namespace emulated {

const char *cudaGetErrorString(cudaError_t status) {
    switch (status) {
    case cudaErrorMemoryAllocation:
        return "out of memory";
    case cudaErrorUnsupportedPtxVersion:
        return "the PTX is too new";
    case cudaErrorLaunchFailure:
        return "a lane waits for one that never comes";
    default:
        return "an invalid call";
    }
}

cudaError_t cudaGetLastError() {
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version) {
    *version = emulated_machine.driver_version;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    *count = emulated_machine.driver_version >= CUDART_VERSION;
    return *count > 0 ? cudaSuccess : cudaErrorInsufficientDriver;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int) {
    const int capability = emulated_machine.capability;
    *properties = {"emulated GPU", capability / 10, capability % 10};
    return cudaSuccess;
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int) {
    *pool = &device_blocks;
    return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, int, void *) {
    return cudaSuccess;
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t, size_t) {
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
    *stream = new emulated_stream();
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    const guard held(lock);
    return run_until(stream, stream->finished + stream->waiting.size());
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    delete stream;
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) {
    *event = new emulated_event();
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    const guard held(lock);
    *event = {stream, stream->finished + stream->waiting.size()};
    return stream->failure;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    const guard held(lock);
    return event->stream == nullptr ? cudaSuccess : run_until(event->stream, event->place);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    delete event;
    return cudaSuccess;
}

cudaError_t cudaMallocHost(void **memory, size_t bytes) {
    const guard held(lock);
    *memory = map_block(pinned_blocks, bytes);
    return cudaSuccess;
}

cudaError_t cudaFreeHost(void *memory) {
    const guard held(lock);
    if (auto block = pinned_blocks.extract(static_cast<char *>(memory))) {
        unmap_block(memory, block.mapped());
    }
    return cudaSuccess;
}

cudaError_t cudaMallocAsync(void **memory, size_t bytes, cudaStream_t stream) {
    const guard held(lock);
    if (bytes > emulated_machine.free_bytes) {
        return cudaErrorMemoryAllocation;
    }
    emulated_machine.free_bytes -= bytes;
    *memory = memset(map_block(device_blocks, bytes), 0xa5, bytes);
    return stream->failure;
}

cudaError_t cudaFreeAsync(void *memory, cudaStream_t stream) {
    const guard held(lock);
    const auto block = device_blocks.extract(static_cast<char *>(memory));
    if (!block) {
        return cudaErrorInvalidValue;
    }
    const size_t bytes = block.mapped();
    emulated_machine.free_bytes += bytes;
    return enqueue(stream, [=] { unmap_block(memory, bytes); });
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t stream) {
    const guard held(lock);
    if (!lies_in(device_blocks, to, bytes)) {
        return cudaErrorInvalidValue;
    }
    return enqueue(stream, [=] { memset(to, byte, bytes); });
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    const guard held(lock);
    const bool upload = kind == cudaMemcpyHostToDevice;
    if (!lies_in(device_blocks, upload ? to : from, bytes) ||
        !lies_in(pinned_blocks, upload ? from : to, bytes)) {
        return cudaErrorInvalidValue;
    }
    return enqueue(stream, [=] { memcpy(to, from, bytes); });
}

cudaError_t enqueue_grid(const cudaLaunchConfig_t &configuration, std::function<void()> thread) {
    const guard held(lock);
    const unsigned blocks = configuration.gridDim.x;
    const unsigned threads = configuration.blockDim.x;
    if (blocks == 0 || threads == 0 || threads > 1024) {
        return cudaErrorInvalidConfiguration;
    }
    if (emulated_machine.refuses_ptx) {
        return cudaErrorUnsupportedPtxVersion;
    }
    return enqueue(configuration.stream, [=] {
        if (!run_grid(blocks, threads, thread)) {
            configuration.stream->failure = cudaErrorLaunchFailure;
        }
    });
}

} // namespace emulated
