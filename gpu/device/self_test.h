/* What a device has to pass before it is given a heap. */
#ifndef GPU_DEVICE_SELF_TEST_H
#define GPU_DEVICE_SELF_TEST_H

#include "gpu/device/device.h"

/* Runs every job, and so every kernel, on a small graph. An ERROR_DEVICE that names the job if an
 * answer is not the CPU's. */
MUST_USE struct error *device_self_test(struct device *device);

#endif
