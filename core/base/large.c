#include "core/base/large.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/output_file.h"
#include "core/base/text.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes) ((void)0)
#endif

enum {
    /* One before the array holds its header, and one after it lets ASan see an overrun. */
    CACHE_LINE = 64,
    NOT_WORTH_A_FILE = 1 << 16,
    HUGE_PAGE = 1 << 21,
};

struct header {
    uint64_t bytes;
    uint64_t used_bytes; /* to the end of the array */
    bool in_file;
};

static struct {
    pthread_mutex_t lock;
    uint64_t budget;
    const char *folder;
    uint64_t held;
    uint64_t peak;
} memory = {.lock = PTHREAD_MUTEX_INITIALIZER};

void large_set_budget(uint64_t bytes, const char *folder) {
    memory.budget = bytes;
    memory.folder = folder != NULL && *folder != '\0' ? folder : scratch_folder();
}

bool large_has_budget(void) {
    return memory.budget != 0;
}

bool large_can_spare(uint64_t bytes) {
    const uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    pthread_mutex_lock(&memory.lock);
    const bool can = memory.budget == 0 && memory.held + bytes <= installed / 2;
    pthread_mutex_unlock(&memory.lock);
    return can;
}

uint64_t large_take_peak(void) {
    pthread_mutex_lock(&memory.lock);
    const uint64_t peak = memory.peak;
    memory.peak = memory.held;
    pthread_mutex_unlock(&memory.lock);
    return peak;
}

/* No array may take most of the room: the small ones, bitmaps above all, are the busiest. */
static bool reserve_memory(uint64_t bytes) {
    pthread_mutex_lock(&memory.lock);
    const bool fits = memory.budget == 0 || bytes <= NOT_WORTH_A_FILE ||
                      (bytes <= memory.budget / 4 && memory.held + bytes <= memory.budget / 2);
    memory.held += fits ? bytes : 0;
    memory.peak = larger(memory.peak, memory.held);
    pthread_mutex_unlock(&memory.lock);
    return fits;
}

/* Returns what is still held. */
static uint64_t release_memory(uint64_t bytes) {
    pthread_mutex_lock(&memory.lock);
    const uint64_t held = memory.held -= bytes;
    pthread_mutex_unlock(&memory.lock);
    return held;
}

/* Takes over `rest`, the end of the message. */
static struct error *no_memory(uint64_t bytes, const char *purpose, struct text *rest) {
    struct text size = {0};
    text_append_size(&size, bytes);
    struct error *error = error_create(ERROR_NO_MEMORY, "out of memory: %s needs %s%s", purpose,
                                       text_string(&size), text_string(rest));
    text_free(&size);
    text_free(rest);
    return error;
}

static struct error *map_memory(uint64_t bytes, const char *purpose, uint8_t **start) {
    *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (*start == MAP_FAILED) {
        struct text rest = {0};
        text_append(&rest, " on top of ");
        text_append_size(&rest, release_memory(bytes));
        text_append(&rest, memory.budget == 0 ? "; --max-memory moves big arrays into files"
                                              : "; give a smaller --max-memory");
        return no_memory(bytes, purpose, &rest);
    }
    madvise(*start, bytes, MADV_HUGEPAGE);
    return NULL;
}

/* The blocks are reserved now, because a full disk under a mapping is a SIGBUS. */
static struct error *map_file(uint64_t bytes, const char *purpose, uint8_t **start) {
    struct text name = {0};
    text_format(&name, "%s/inquest-XXXXXX", memory.folder);
    char *path = text_release(&name);
    const int file = mkostemp(path, O_CLOEXEC);
    *start = MAP_FAILED;
    int failure = file < 0 || unlink(path) != 0 ? errno : posix_fallocate(file, 0, (off_t)bytes);
    free(path);
    if (failure == 0) {
        *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        failure = errno;
    }
    if (file >= 0) {
        close(file);
    }
    if (*start == MAP_FAILED) {
        struct text rest = {0};
        text_format(&rest, " in a file in %s: %s", memory.folder, strerror(failure));
        return no_memory(bytes, purpose, &rest);
    }
    return NULL;
}

struct error *large_allocate(uint64_t count, size_t size, const char *purpose, void *result) {
    uint8_t *array = NULL;
    memcpy(result, &array, sizeof(array));
    struct header header = {0};
    if (__builtin_mul_overflow(count, size, &header.bytes) || header.bytes > SIZE_MAX / 4) {
        return no_memory(UINT64_MAX, purpose, &(struct text){0});
    }
    header.used_bytes = header.bytes + CACHE_LINE;
    header.bytes = header.used_bytes + CACHE_LINE;
    /* Arrays of this size are mostly bitmaps, read at random: on small pages they miss the TLB. The
     * kernel aligns a mapping to huge pages only if it is a whole number of them. */
    if (memory.budget == 0 && header.bytes > HUGE_PAGE / 2 && header.bytes < 4 * HUGE_PAGE) {
        header.bytes = align_up(header.bytes, HUGE_PAGE);
    }
    header.in_file = !reserve_memory(header.bytes);
    uint8_t *start = NULL;
    TRY((header.in_file ? map_file : map_memory)(header.bytes, purpose, &start));
    memcpy(start, &header, sizeof(header));
    ASAN_POISON_MEMORY_REGION(start + header.used_bytes, CACHE_LINE);
    array = start + CACHE_LINE;
    memcpy(result, &array, sizeof(array));
    return NULL;
}

void large_free(void *array) {
    if (array != NULL) {
        uint8_t *start = (uint8_t *)array - CACHE_LINE;
        struct header header;
        memcpy(&header, start, sizeof(header));
        ASAN_UNPOISON_MEMORY_REGION(start + header.used_bytes, CACHE_LINE);
        munmap(start, header.bytes);
        release_memory(header.in_file ? 0 : header.bytes);
    }
}
