#include "core/dump/dump_file.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "core/base/progress.h"
#include "core/dump/compression.h"
#include "core/dump/unpack.h"

/* A compressed dump, in an archive, in an archive. */
enum {
    MOST_WRAPPERS = 3
};

struct mapped_file {
    struct dump_file file; /* first, so that a file leads here */
    int descriptor;
    atomic_bool lost;        /* a page of it could not be read */
    atomic_bool interrupted; /* and the work in hand was cancelled for that */
    struct mapped_file *next;
};

/* Changed only by the main thread, while no worker runs. */
static struct mapped_file *mapped_files;
static struct sigaction earlier_action;
static size_t page_bytes;

/* Touching a mapping beyond the end of its file raises SIGBUS. The rest is given pages of zeros so
 * that the read can finish, and the work is cancelled so that nothing made from them comes out. */
static void survive_lost_page(int number, siginfo_t *information, void *context) {
    (void)context;
    for (struct mapped_file *mapped = mapped_files; mapped != NULL; mapped = mapped->next) {
        const uint64_t offset = (uintptr_t)information->si_addr - (uintptr_t)mapped->file.bytes;
        const uint64_t page = offset - offset % page_bytes;
        if (information->si_code > 0 && offset < mapped->file.size &&
            mmap((void *)(mapped->file.bytes + page), mapped->file.size - page, PROT_READ,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) != MAP_FAILED) {
            mapped->lost = mapped->interrupted = true;
            progress_set_cancelled(true);
            return;
        }
    }
    sigaction(number, &earlier_action, NULL);
    raise(number);
}

static void guard(struct mapped_file *mapped) {
    if (page_bytes == 0) {
        page_bytes = (size_t)sysconf(_SC_PAGESIZE);
        const struct sigaction action = {.sa_sigaction = survive_lost_page, .sa_flags = SA_SIGINFO};
        sigaction(SIGBUS, &action, &earlier_action);
    }
    mapped->next = mapped_files;
    mapped_files = mapped;
}

static void end_interruption(struct mapped_file *mapped) {
    if (atomic_exchange(&mapped->interrupted, false)) {
        progress_set_cancelled(false);
    }
}

static struct error *map_file(struct mapped_file *mapped) {
    struct dump_file *file = &mapped->file;
    struct stat status;
    if (fstat(mapped->descriptor, &status) != 0) {
        return error_from_errno("cannot read %s", file->path);
    }
    if (status.st_size == 0) {
        return error_create(ERROR_FORMAT, "%s is empty", file->path);
    }
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, mapped->descriptor, 0);
    if (bytes == MAP_FAILED) {
        return error_from_errno("cannot map %s", file->path);
    }
    file->bytes = bytes;
    file->size = (uint64_t)status.st_size;
    guard(mapped);
    return NULL;
}

/* The time of the last change of status is there because no program can set it back. */
static uint64_t identity_of(const struct stat *status) {
    const int64_t facts[] = {(int64_t)status->st_dev, (int64_t)status->st_ino,
                             status->st_size,         status->st_mtim.tv_sec,
                             status->st_mtim.tv_nsec, status->st_ctim.tv_sec,
                             status->st_ctim.tv_nsec};
    return XXH3_64bits(facts, sizeof(facts)) | 1;
}

/* Replaces the descriptor with that of what it holds, and again if that is a packed member. */
static struct error *unwrap(struct mapped_file *mapped, uint64_t size,
                            const struct member_choice *choice, struct notes *notes) {
    struct dump_file *file = &mapped->file;
    const struct member_choice inner = {.is_dump = choice != NULL ? choice->is_dump : NULL};
    for (int depth = 0; depth < MOST_WRAPPERS; depth++) {
        const int input = mapped->descriptor;
        char *member = NULL;
        mapped->descriptor = -1;
        struct error *error =
            unpack(input, size, depth == 0 ? file->path : file->member,
                   depth == 0 ? choice : &inner, notes, &mapped->descriptor, &member);
        close(input);
        if (member == NULL) {
            return error;
        }
        free(file->member);
        file->member = member;
        if (file->identity != 0) {
            file->identity = XXH3_64bits_withSeed(member, strlen(member), file->identity) | 1;
        }
        if (error != NULL || !is_packed(mapped->descriptor)) {
            return error;
        }
        size = (uint64_t)lseek(mapped->descriptor, 0, SEEK_END);
        lseek(mapped->descriptor, 0, SEEK_SET);
    }
    return NULL;
}

static struct error *open_bytes(struct mapped_file *mapped, bool as_it_is,
                                const struct member_choice *choice, struct notes *notes) {
    const char *path = mapped->file.path;
    const int input = mapped->descriptor =
        strcmp(path, "-") == 0
            ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
            : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | (as_it_is ? O_NONBLOCK : 0));
    struct stat status;
    if (input < 0 || fstat(input, &status) != 0) {
        return error_from_errno("cannot open %s", path);
    }
    const bool regular = S_ISREG(status.st_mode);
    if (!regular && (as_it_is || (!S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode)))) {
        return error_create(ERROR_FORMAT, "%s is %s", path,
                            S_ISDIR(status.st_mode) ? "a folder, not a dump" : "not a file");
    }
    mapped->file.identity = regular ? identity_of(&status) : 0;
    if (!as_it_is && (!regular || is_packed(input))) {
        TRY(unwrap(mapped, regular ? (uint64_t)status.st_size : 0, choice, notes));
    }
    return map_file(mapped);
}

static struct error *open_file(const char *path, bool as_it_is, const struct member_choice *choice,
                               struct notes *notes, struct dump_file **file) {
    struct mapped_file *mapped = allocate(1, sizeof(*mapped));
    mapped->file.path = copy_string(path);
    *file = &mapped->file;
    struct error *error = open_bytes(mapped, as_it_is, choice, notes);
    if (error != NULL) {
        dump_file_close(*file);
        *file = NULL;
    }
    return error;
}

struct error *dump_file_open(const char *path, struct notes *notes, struct dump_file **file) {
    return open_file(path, false, NULL, notes, file);
}

struct error *dump_file_open_member(const char *path, const struct member_choice *choice,
                                    struct notes *notes, struct dump_file **file) {
    return open_file(path, false, choice, notes, file);
}

struct error *dump_file_map(const char *path, struct dump_file **file) {
    return open_file(path, true, NULL, NULL, file);
}

enum start_kind dump_file_peek(const char *path, struct dump_start *start) {
    start->file = (struct dump_file){.bytes = start->bytes};
    struct stat status;
    const int input = stat(path, &status) == 0 && S_ISREG(status.st_mode)
                          ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)
                          : -1;
    if (input < 0) {
        return START_NONE;
    }
    ssize_t count = read(input, start->bytes, sizeof(start->bytes));
    if (count > 0 && is_compressed(start->bytes, (size_t)count)) {
        uint8_t *packed = allocate(COMPRESSED_BLOCK_BYTES, 1);
        count = pread(input, packed, COMPRESSED_BLOCK_BYTES, 0);
        count = count < 0
                    ? count
                    : decompress_start(packed, (size_t)count, start->bytes, sizeof(start->bytes));
        free(packed);
    }
    close(input);
    start->file.size = count > 0 ? (uint64_t)count : 0;
    return count < 0 || is_archive(start->bytes, start->file.size) ? START_HIDDEN : START_READ;
}

bool dump_file_next_data(const struct dump_file *file, uint64_t offset, uint64_t *start,
                         uint64_t *end) {
    const int descriptor = ((const struct mapped_file *)file)->descriptor;
    const off_t data = lseek(descriptor, (off_t)offset, SEEK_DATA);
    *start = (uint64_t)data;
    *end = smaller((uint64_t)lseek(descriptor, data, SEEK_HOLE), file->size);
    return data >= 0 && *start < *end;
}

void dump_file_close(struct dump_file *file) {
    struct mapped_file *mapped = (struct mapped_file *)file;
    if (file == NULL) {
        return;
    }
    for (struct mapped_file **link = &mapped_files; *link != NULL; link = &(*link)->next) {
        if (*link == mapped) {
            *link = mapped->next;
            munmap((void *)file->bytes, file->size);
            break;
        }
    }
    if (mapped->descriptor >= 0) {
        close(mapped->descriptor);
    }
    end_interruption(mapped);
    free(file->path);
    free(file->member);
    free(mapped);
}

struct error *dump_file_check(const struct dump_file *file) {
    struct mapped_file *mapped = (struct mapped_file *)file;
    struct stat status;
    end_interruption(mapped);
    if (fstat(mapped->descriptor, &status) == 0 && (uint64_t)status.st_size < file->size) {
        mapped->lost = true;
    }
    return mapped->lost ? error_create(ERROR_SYSTEM,
                                       "%s has shrunk since it was opened, or its disk has failed: "
                                       "open it again",
                                       file->path)
                        : NULL;
}
