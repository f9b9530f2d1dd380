#include "core/base/workers.h"
#include "gpu/cpu/cpu.h"

struct filling {
    uint32_t *values;
    uint32_t value;
};

static struct error *fill_piece(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct filling filling = *(const struct filling *)context;
    for (uint64_t index = begin; index < end; index++) {
        filling.values[index] = filling.value;
    }
    return NULL;
}

struct error *cpu_fill(uint32_t *values, uint64_t count, uint32_t value) {
    return workers_for(count, CPU_PAGE_GRAIN, fill_piece, &(struct filling){values, value});
}
