/* What the GPU engine asks of a device: the CUDA one, or one that runs kernels on host threads.
 *
 * Operations take effect in order. A launch may return before it has run, so its failure may be
 * reported by a later operation; a download returns only when all before it are done. */
#ifndef GPU_DEVICE_DEVICE_H
#define GPU_DEVICE_DEVICE_H

#include "gpu/kernels/kernels.h"

struct launch {
    enum kernel kernel;
    const void *job; /* on the host, and full of device pointers */
    uint64_t count;  /* indexes, or pieces of the frontier; not 0 */
    struct frontier frontier;
    /* For an edge kernel on a narrow level: go on from level to level in this one launch, up to
     * this many, for as long as they are narrow and not empty. */
    uint32_t narrow_levels;
};

struct device {
    const char *name;        /* "gpu", "twin" or "cpu" */
    const char *description; /* "NVIDIA H100 80GB HBM3" */
    bool reads_host_memory;  /* so the graph needs no copy */
    /* The memory is not cleared. */
    struct error *(*allocate)(struct device *device, uint64_t bytes, void **memory);
    void (*release)(struct device *device, void *memory);
    struct error *(*upload)(struct device *device, void *to, const void *from, uint64_t bytes);
    struct error *(*download)(struct device *device, void *to, const void *from, uint64_t bytes);
    struct error *(*fill)(struct device *device, void *to, uint8_t byte, uint64_t bytes);
    struct error *(*launch)(struct device *device, const struct launch *launch);
    /* Replaces each value by the sum of those before it. */
    struct error *(*prefix_sums)(struct device *device, uint64_t *values, uint64_t count);
    void (*close)(struct device *device);
};

/* An ERROR_UNSUPPORTED where this build, or this machine, has no GPU at all. */
MUST_USE struct error *cuda_device_open(struct device **device);

/* The CPU engine runs kernels on the first. The second is as unhelpful as a device may be, for
 * checking them: fresh memory holds rubbish, and a launch's calls come in a scrambled order. */
struct device *host_device_open(void);
struct device *twin_device_open(void);

/* Opens an engine on a device, which it takes over and tests first. One that `falls_back` acts as
 * ENGINE_AUTO. */
MUST_USE struct error *engine_open_on(const struct graph *graph, struct device *device,
                                      bool falls_back, struct notes *notes, struct engine **engine);

#endif
