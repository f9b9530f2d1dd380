#include "core/base/output_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/base/vector.h"

struct file_identity {
    dev_t device;
    ino_t inode;
};

static VECTOR(struct file_identity) protected_files;

void output_file_protect(const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
        VECTOR_PUSH(&protected_files, (struct file_identity){status.st_dev, status.st_ino});
    }
}

struct error *output_file_check(const char *path) {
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
    return NULL;
}

static void release(struct output_file *file) {
    free(file->path);
    free(file->temporary_path);
    *file = (struct output_file){0};
}

static FILE *open_beside(struct output_file *file) {
    struct text name = {0};
    text_format(&name, "%s.partial-XXXXXX", file->path);
    file->temporary_path = text_release(&name);
    const int descriptor = mkostemp(file->temporary_path, O_CLOEXEC);
    return descriptor >= 0 ? fdopen(descriptor, "w") : NULL;
}

struct error *output_file_open(const char *path, struct output_file *file) {
    TRY(output_file_check(path));
    struct stat status;
    const bool special = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    /* Through a symbolic link, it is the file that is replaced and not the link. */
    char *resolved = special ? NULL : realpath(path, NULL);
    *file = (struct output_file){.path = resolved != NULL ? resolved : copy_string(path)};
    file->stream = special ? fopen(path, "we") : open_beside(file);
    if (file->stream == NULL) {
        struct error *error = error_from_errno("cannot write %s", path);
        release(file);
        return error;
    }
    return NULL;
}

struct error *output_file_finish(struct output_file *file, struct error *outcome) {
    const bool written = ferror(file->stream) == 0;
    if ((fclose(file->stream) != 0 || !written) && outcome == NULL) {
        outcome = error_from_errno("cannot write %s", file->path);
    }
    if (file->temporary_path != NULL) {
        if (outcome == NULL && rename(file->temporary_path, file->path) != 0) {
            outcome = error_from_errno("cannot write %s", file->path);
        }
        if (outcome != NULL) {
            unlink(file->temporary_path);
        }
    }
    release(file);
    return outcome;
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
