#include "ddr/analysis/graph/cache_folder.h"

#include <dirent.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#include "core/base/arena.h"
#include "core/base/limits.h"
#include "core/base/output_file.h"
#include "core/base/text.h"
#include "core/base/vector.h"

enum {
    DUMP_NAME_DIGITS = 16,
    /* A half-written file that has not grown for this long was left by a run that was killed. */
    ABANDONED_SECONDS = 600,
};

struct cached_file {
    const char *name;
    uint64_t bytes;
    uint64_t used; /* in nanoseconds */
};

struct cache_listing {
    VECTOR(struct cached_file) evictable;
    uint64_t evictable_bytes;
    uint64_t kept_bytes; /* the same dump's other parts */
    struct arena arena;
};

char *cache_file_path(const char *folder, const char *dump_path, const char *part_name) {
    char *resolved = realpath(dump_path, NULL);
    const char *name = resolved != NULL ? resolved : dump_path;
    struct text path = {0};
    text_format(&path, "%s/%0*" PRIx64 ".%s.inquest-index", folder, DUMP_NAME_DIGITS,
                (uint64_t)XXH3_64bits(name, strlen(name)), part_name);
    free(resolved);
    return text_release(&path);
}

static uint64_t size_limit(void) {
    const char *setting = getenv("INQUEST_CACHE_BYTES");
    char *end = NULL;
    const uint64_t bytes = setting != NULL ? strtoull(setting, &end, 10) : 0;
    return setting != NULL && end != setting && *end == '\0' ? bytes : LIMIT_CACHE_BYTES;
}

static void list_file(DIR *folder, const char *name, const char *new_name,
                      struct cache_listing *listing) {
    struct stat status;
    const bool whole = fnmatch("????????????????.*.inquest-index", name, 0) == 0;
    const bool partial = fnmatch("????????????????.*.inquest-index.partial-??????", name, 0) == 0;
    if ((!whole && !partial) || fstatat(dirfd(folder), name, &status, 0) != 0) {
        return;
    }
    const uint64_t bytes = (uint64_t)status.st_size;
    if (strcmp(name, new_name) == 0 ||
        (partial && time(NULL) - status.st_mtime > ABANDONED_SECONDS)) {
        unlinkat(dirfd(folder), name, 0);
    } else if (strncmp(name, new_name, DUMP_NAME_DIGITS) == 0) {
        listing->kept_bytes += bytes;
    } else {
        const uint64_t used =
            (uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec;
        VECTOR_PUSH(&listing->evictable,
                    (struct cached_file){arena_string(&listing->arena, name), bytes, used});
        listing->evictable_bytes += bytes;
    }
}

static int by_use(const void *left, const void *right) {
    return compare_unsigned(((const struct cached_file *)left)->used,
                            ((const struct cached_file *)right)->used);
}

static struct error *evict(DIR *folder, struct cache_listing *listing, uint64_t bytes) {
    const uint64_t limit = size_limit();
    const uint64_t needed = listing->kept_bytes + bytes;
    if (needed > limit) {
        return error_create(ERROR_LIMIT,
                            "it would pass the cache's limit of %" PRIu64
                            " bytes, which INQUEST_CACHE_BYTES raises",
                            limit);
    }
    VECTOR_SORT(&listing->evictable, by_use);
    for (size_t index = 0;
         index < listing->evictable.count && listing->evictable_bytes > limit - needed; index++) {
        unlinkat(dirfd(folder), listing->evictable.items[index].name, 0);
        listing->evictable_bytes -= listing->evictable.items[index].bytes;
    }
    /* Half of what is free stays free: a cache must not be what fills the disk. */
    struct statvfs disk;
    if (fstatvfs(dirfd(folder), &disk) == 0 && bytes > disk.f_bavail * disk.f_frsize / 2) {
        return error_create(ERROR_SYSTEM, "the disk is too full");
    }
    return NULL;
}

struct error *cache_make_room(const char *folder, const char *path, uint64_t bytes) {
    make_parent_folders(path);
    DIR *entries = opendir(folder);
    if (entries == NULL) {
        return error_from_errno("cannot make the folder");
    }
    struct cache_listing listing = {0};
    for (const struct dirent *entry = readdir(entries); entry != NULL; entry = readdir(entries)) {
        list_file(entries, entry->d_name, strrchr(path, '/') + 1, &listing);
    }
    struct error *error = evict(entries, &listing, bytes);
    closedir(entries);
    VECTOR_FREE(&listing.evictable);
    arena_free(&listing.arena);
    return error;
}
