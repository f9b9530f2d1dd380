#include "core/base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/base/vector.h"

struct file_identity {
    dev_t device;
    ino_t inode;
};

#define PARTIAL_ENDING ".partial-XXXXXX"

/* In static memory, since a signal handler reads them. Few are ever open together: -outfile, `>`,
 * the command's own file and the heap index. */
static struct partial_file {
    atomic_bool taken;
    atomic_bool named;
    char path[PATH_MAX];
} partial_files[16];

static VECTOR(struct file_identity) protected_files;
static bool (*guard)(const char *path, enum output_manner manner);

void output_file_protect(const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
        VECTOR_PUSH(&protected_files, (struct file_identity){status.st_dev, status.st_ino});
    }
}

void output_file_set_guard(bool (*forbids)(const char *path, enum output_manner manner)) {
    guard = forbids;
}

/* The same for every spelling of a path, also if the file does not exist yet. Through a symbolic
 * link, it is the file that is replaced and not the link. */
static char *resolve(const char *path) {
    char *resolved = realpath(path, NULL);
    if (resolved != NULL) {
        return resolved;
    }
    const char *slash = strrchr(path, '/');
    const char *name = slash != NULL ? slash + 1 : path;
    struct text text = {0};
    text_format(&text, "%.*s.", (int)(name - path), path);
    char *folder = realpath(text_string(&text), NULL);
    text_clear(&text);
    text_format(&text, "%s%s%s", folder != NULL ? folder : "", folder != NULL ? "/" : "",
                folder != NULL ? name : path);
    free(folder);
    return text_release(&text);
}

static bool is_being_written(const char *path) {
    char *resolved = resolve(path);
    const size_t length = strlen(resolved);
    bool found = false;
    for (size_t index = 0; index < COUNT_OF(partial_files); index++) {
        const struct partial_file *partial = &partial_files[index];
        found |= partial->named && strlen(partial->path) == length + strlen(PARTIAL_ENDING) &&
                 strncmp(partial->path, resolved, length) == 0;
    }
    free(resolved);
    return found;
}

static struct error *refuse_dump(const char *path, enum output_manner manner) {
    struct stat status;
    if (stat(path, &status) != 0) {
        return NULL;
    }
    for (size_t index = 0; index < protected_files.count; index++) {
        const struct file_identity *identity = &protected_files.items[index];
        if (identity->device == status.st_dev && identity->inode == status.st_ino) {
            return error_create(ERROR_USAGE, "%s is a dump being read: choose another name", path);
        }
    }
    return guard != NULL && guard(path, manner)
               ? error_create(ERROR_USAGE,
                              "%s is a dump, or an archive that may hold one: choose another "
                              "name, or delete it first",
                              path)
               : NULL;
}

struct error *output_file_check(const char *path, enum output_manner manner) {
    TRY(refuse_dump(path, manner));
    return is_being_written(path)
               ? error_create(ERROR_USAGE, "two outputs would go to %s: give each its own", path)
               : NULL;
}

static void release(struct output_file *file) {
    if (file->partial != NULL) {
        file->partial->named = false;
        file->partial->taken = false;
    }
    free(file->path);
    *file = (struct output_file){0};
}

static FILE *open_beside(struct output_file *file) {
    for (size_t index = 0; index < COUNT_OF(partial_files) && file->partial == NULL; index++) {
        file->partial =
            atomic_exchange(&partial_files[index].taken, true) ? NULL : &partial_files[index];
    }
    if (file->partial == NULL) {
        errno = EMFILE;
        return NULL;
    }
    if (snprintf(file->partial->path, PATH_MAX, "%s" PARTIAL_ENDING, file->path) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return NULL;
    }
    file->partial->named = true;
    const int descriptor = mkostemp(file->partial->path, O_CLOEXEC);
    return descriptor >= 0 ? fdopen(descriptor, "w") : NULL;
}

struct error *output_file_open(const char *path, struct output_file *file) {
    TRY(output_file_check(path, OUTPUT_REPLACES));
    struct stat status;
    const bool special = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    *file = (struct output_file){.path = special ? copy_string(path) : resolve(path)};
    file->stream = special ? fopen(path, "we") : open_beside(file);
    if (file->stream == NULL) {
        struct error *error = error_from_errno("cannot write %s", path);
        release(file);
        return error;
    }
    return NULL;
}

/* The command may have opened the destination as a dump since, as `!histo --diff` does. */
static struct error *put_in_place(const struct output_file *file) {
    TRY(refuse_dump(file->path, OUTPUT_REPLACES));
    return rename(file->partial->path, file->path) == 0
               ? NULL
               : error_from_errno("cannot write %s", file->path);
}

struct error *output_file_finish(struct output_file *file, struct error *outcome) {
    const bool written = ferror(file->stream) == 0;
    if ((fclose(file->stream) != 0 || !written) && outcome == NULL) {
        outcome = error_from_errno("cannot write %s", file->path);
    }
    if (file->partial != NULL) {
        outcome = outcome != NULL ? outcome : put_in_place(file);
        if (outcome != NULL) {
            unlink(file->partial->path);
        }
    }
    release(file);
    return outcome;
}

void output_file_abandon_all(void) {
    for (size_t index = 0; index < COUNT_OF(partial_files); index++) {
        if (partial_files[index].named) {
            unlink(partial_files[index].path);
        }
    }
}

const char *scratch_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder != NULL && *folder != '\0' ? folder : "/var/tmp";
}

struct error *scratch_file_open(const char *folder, int *descriptor) {
    struct text path = {0};
    text_format(&path, "%s/inquest-XXXXXX", folder);
    *descriptor = mkostemp(path.bytes, O_CLOEXEC);
    struct error *error =
        *descriptor < 0 || unlink(path.bytes) != 0
            ? error_from_errno("cannot make a file in %s (TMPDIR chooses the folder)", folder)
            : NULL;
    text_free(&path);
    return error;
}

void make_parent_folders(const char *file) {
    char *path = copy_string(file);
    for (char *slash = strchr(path, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    free(path);
}
