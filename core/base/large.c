#include "core/base/large.h"

#include <string.h>
#include <sys/mman.h>

#include "core/base/text.h"

/* The mapping's size is kept in a cache line before the array. */
enum {
    HEADER_BYTES = 64
};

static struct error *no_memory(uint64_t bytes, const char *purpose) {
    struct text size = {0};
    text_append_size(&size, bytes);
    struct error *error =
        error_create(ERROR_NO_MEMORY, "out of memory: %s needs %s", purpose, text_string(&size));
    text_free(&size);
    return error;
}

struct error *large_allocate(uint64_t count, size_t size, const char *purpose, void *result) {
    uint8_t *array = NULL;
    memcpy(result, &array, sizeof(array));
    uint64_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) {
        return no_memory(UINT64_MAX, purpose);
    }
    bytes += HEADER_BYTES;
    uint8_t *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        return no_memory(bytes, purpose);
    }
    madvise(start, bytes, MADV_HUGEPAGE);
    memcpy(start, &bytes, sizeof(bytes));
    array = start + HEADER_BYTES;
    memcpy(result, &array, sizeof(array));
    return NULL;
}

void large_free(void *array) {
    if (array != NULL) {
        uint8_t *start = (uint8_t *)array - HEADER_BYTES;
        uint64_t bytes = 0;
        memcpy(&bytes, start, sizeof(bytes));
        munmap(start, bytes);
    }
}
