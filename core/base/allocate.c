#include "core/base/allocate.h"

#include <stdlib.h>
#include <string.h>

static void (*exhaustion_handler)(size_t needed_bytes);

void allocate_set_handler(void (*handler)(size_t needed_bytes)) {
    exhaustion_handler = handler;
}

static void *require(void *block, size_t bytes) {
    if (block != NULL) {
        return block;
    }
    if (exhaustion_handler != NULL) {
        exhaustion_handler(bytes);
    }
    __builtin_trap();
}

void *allocate(size_t count, size_t size) {
    return require(calloc(larger(count, 1), larger(size, 1)), count * size);
}

void *reallocate(void *block, size_t count, size_t size) {
    return require(reallocarray(block, larger(count, 1), larger(size, 1)), count * size);
}

char *copy_string(const char *string) {
    return require(strdup(string), strlen(string) + 1);
}
