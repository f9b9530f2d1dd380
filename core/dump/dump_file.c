#include "core/dump/dump_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static struct error *map_descriptor(struct dump_file *file, int descriptor) {
    struct stat status;
    if (fstat(descriptor, &status) != 0) {
        return error_from_errno("cannot read %s", file->path);
    }
    if (status.st_size == 0) {
        return error_create(ERROR_FORMAT, "%s is empty", file->path);
    }
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED) {
        return error_from_errno("cannot map %s", file->path);
    }
    file->bytes = bytes;
    file->size = (uint64_t)status.st_size;
    file->identity = status.st_ino ^ (uint64_t)status.st_mtim.tv_nsec << 32 ^ file->size;
    return NULL;
}

struct error *dump_file_open(const char *path, struct notes *notes, struct dump_file **file) {
    (void)notes;
    *file = NULL;
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return error_from_errno("cannot open %s", path);
    }
    *file = allocate(1, sizeof(**file));
    (*file)->path = copy_string(path);
    struct error *error = map_descriptor(*file, descriptor);
    close(descriptor);
    if (error != NULL) {
        dump_file_close(*file);
        *file = NULL;
    }
    return error;
}

void dump_file_close(struct dump_file *file) {
    if (file == NULL) {
        return;
    }
    if (file->bytes != NULL) {
        munmap((void *)file->bytes, file->size);
    }
    free(file->path);
    free(file);
}

struct error *dump_file_check(const struct dump_file *file) {
    (void)file;
    return NULL;
}
