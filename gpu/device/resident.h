/* A graph that lives on a device, and the steps from which the device's jobs are made.
 *
 * The first failure sticks: later steps do nothing, and leave the frontier empty. So a job reads
 * as a straight list of steps, and checks `failure` only before the host uses what it downloaded.
 */
#ifndef GPU_DEVICE_RESIDENT_H
#define GPU_DEVICE_RESIDENT_H

#include "gpu/device/device.h"

enum trust {
    TRUST_UNPROVEN, /* the next trace is certified */
    TRUST_CERTIFIED,
    TRUST_LOST, /* a certificate failed, so the device gets no more jobs */
};

struct resident {
    struct device *device;
    const struct graph *host_graph;
    struct frontier frontier; /* its graph is the device's copy */
    VECTOR(void *) blocks;
    size_t lasting_blocks;
    struct error *failure;
    bool handed_over;
    enum trust trust;
    uint32_t most_thin_levels; /* before a spread gives up */
};

/* Uploads the graph. Close it even after a failure, and before the device. */
MUST_USE struct error *resident_open(struct resident *resident, struct device *device,
                                     const struct graph *graph);
void resident_close(struct resident *resident);

/* Releases the job's device memory, and returns its failure. */
MUST_USE struct error *resident_end_job(struct resident *resident);

/* Keeps `error`, which may be null, unless there is an earlier one. Returns whether all is well. */
bool resident_note(struct resident *resident, struct error *error);

/* Device memory that lasts until the job ends. */
void *resident_allocate(struct resident *resident, uint64_t bytes);
void *resident_zeroed(struct resident *resident, uint64_t bytes);
void *resident_copy(struct resident *resident, const void *host, uint64_t bytes); /* null: null */

/* Gives a block back before the job ends. Null is ignored. */
void resident_release(struct resident *resident, void *memory);

void resident_upload(struct resident *resident, void *to, const void *host, uint64_t bytes);
void resident_download(struct resident *resident, void *host, const void *from, uint64_t bytes);
/* For a word that the host needs at once; 0 after a failure. */
uint64_t resident_read(struct resident *resident, const uint64_t *array, uint64_t index);
void resident_fill(struct resident *resident, void *to, uint8_t byte, uint64_t bytes);
void resident_prefix_sums(struct resident *resident, uint64_t *values, uint64_t count);

/* The bytes of a bitmap of the graph's nodes. */
uint64_t resident_set_bytes(const struct resident *resident);

/* For an index kernel; or, with the frontier's count, to sweep an edge kernel over the frontier. */
void resident_launch(struct resident *resident, enum kernel kernel, const void *job,
                     uint64_t count);

/* Makes the frontier out of what a gather kernel returns. */
void resident_gather(struct resident *resident, enum kernel kernel, const void *job,
                     uint64_t count);

/* Follows level after level. Returns false if it gave up: because they stayed thin for long, or
 * because they came to more than `most_pieces`. */
bool resident_spread(struct resident *resident, enum kernel kernel, const void *job,
                     uint64_t most_pieces);

/* The nodes of the frontier, in an array from core/base/large.h. */
uint32_t *resident_frontier_nodes(struct resident *resident, size_t *count);

/* These name a kernel, and have the compiler check that `job` is the structure which it takes. */
#define NUMBER_AND_JOB(name, job)                                                                  \
    KERNEL_##name, (const name##_job *) {                                                          \
        job                                                                                        \
    }
#define LAUNCH(resident, name, job, count)                                                         \
    resident_launch(resident, NUMBER_AND_JOB(name, job), count)
#define GATHER(resident, name, job, count)                                                         \
    resident_gather(resident, NUMBER_AND_JOB(name, job), count)
#define SWEEP(resident, name, job) LAUNCH(resident, name, job, (resident)->frontier.count)
#define SPREAD_WITHIN(resident, name, job, most_pieces)                                            \
    resident_spread(resident, NUMBER_AND_JOB(name, job), most_pieces)
#define SPREAD(resident, name, job) SPREAD_WITHIN(resident, name, job, UINT64_MAX)

#endif
