#include "core/coresight/folder.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base/limits.h"
#include "core/base/output_file.h"

static const struct dump_file empty_file = {.bytes = (const uint8_t *)""};

struct error *folder_open(const char *path, struct snapshot_folder *folder) {
    folder->path = realpath(path, NULL);
    return folder->path != NULL ? NULL : error_from_errno("cannot open %s", path);
}

void folder_close(struct snapshot_folder *folder) {
    for (size_t index = 0; index < folder->files.count; index++) {
        dump_file_close(folder->files.items[index]);
    }
    VECTOR_FREE(&folder->files);
    arena_free(&folder->arena);
    free(folder->path);
}

static struct error *map_inside(struct snapshot_folder *folder, const char *name, const char *path,
                                const struct dump_file **file) {
    const size_t length = strcmp(folder->path, "/") == 0 ? 0 : strlen(folder->path);
    struct stat status;
    if (strncmp(path, folder->path, length) != 0 || path[length] != '/') {
        return error_create(ERROR_USAGE, "%s lies outside the snapshot's folder, and is not read",
                            name);
    }
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        return error_create(ERROR_FORMAT, "%s is not a plain file", name);
    }
    *file = status.st_size == 0 ? &empty_file : NULL;
    for (size_t index = 0; *file == NULL && index < folder->files.count; index++) {
        *file =
            strcmp(folder->files.items[index]->path, path) == 0 ? folder->files.items[index] : NULL;
    }
    if (*file != NULL) {
        return NULL;
    }
    struct dump_file *mapped = NULL;
    output_file_protect(path);
    TRY(dump_file_map(path, &mapped));
    VECTOR_PUSH(&folder->files, mapped);
    *file = mapped;
    return NULL;
}

struct error *folder_map(struct snapshot_folder *folder, const char *name,
                         const struct dump_file **file) {
    /* Refused unseen, so that no message tells what exists out there. */
    if (name[0] == '/' || strncmp(name, "../", 3) == 0 || strstr(name, "/../") != NULL) {
        return error_create(ERROR_USAGE, "%s lies outside the snapshot's folder, and is not read",
                            name);
    }
    char *path = realpath(arena_format(&folder->arena, "%s/%s", folder->path, name), NULL);
    if (path == NULL) {
        return error_from_errno("cannot open %s in %s", name, folder->path);
    }
    struct error *error = map_inside(folder, name, path, file);
    free(path);
    return error;
}

struct ini_reading {
    const struct dump_file *file;
    size_t position;
    uint32_t line;
    bool line_too_long;
    struct arena *arena;
    VECTOR(struct ini_entry) entries;
};

/* Hands inih a line without its indent, which would make it the rest of the line before. */
static char *next_line(char *buffer, int size, void *context) {
    struct ini_reading *reading = context;
    if (reading->position >= reading->file->size || reading->line_too_long) {
        return NULL;
    }
    const uint8_t *start = reading->file->bytes + reading->position;
    const size_t rest = reading->file->size - reading->position;
    const uint8_t *end = memchr(start, '\n', rest);
    end = end != NULL ? end : start + rest;
    reading->position += (size_t)(end - start) + 1;
    reading->line++;
    while (start < end && isspace(*start)) {
        start++;
    }
    const size_t length = smaller((size_t)(end - start), (size_t)size - 1);
    memcpy(buffer, start, length);
    buffer[length] = '\0';
    reading->line_too_long = start + length < end && strchr(";#", buffer[0]) == NULL;
    return buffer;
}

static const char *copy_unquoted(struct arena *arena, const char *value) {
    const size_t length = strlen(value);
    return length >= 2 && value[0] == '"' && value[length - 1] == '"'
               ? arena_copy(arena, value + 1, length - 2)
               : arena_string(arena, value);
}

static int add_entry(void *context, const char *section, const char *name, const char *value) {
    struct ini_reading *reading = context;
    /* In "PC(size:64)=0x10", inih takes the colon for the end of the name. */
    if (strchr(name, '(') != NULL && strchr(name, ')') == NULL && strchr(value, '=') != NULL) {
        value = strchr(value, '=') + 1;
    }
    const struct ini_entry entry = {
        .section = arena_string(reading->arena, section),
        .name = arena_copy(reading->arena, name, strcspn(name, "(")),
        .value = copy_unquoted(reading->arena, value + strspn(value, " \t")),
        .line = reading->line,
    };
    VECTOR_PUSH(&reading->entries, entry);
    return 1;
}

struct error *folder_read_ini(struct snapshot_folder *folder, const char *name,
                              struct ini_file *ini) {
    struct ini_reading reading = {.file = &empty_file, .arena = &folder->arena};
    TRY(folder_map(folder, name, &reading.file));
    if (reading.file->size > LIMIT_INI_BYTES) {
        return error_create(ERROR_LIMIT, "%s has more than the %u bytes that an ini file may", name,
                            LIMIT_INI_BYTES);
    }
    const int bad_line = ini_parse_stream(next_line, &reading, add_entry, &reading);
    *ini = (struct ini_file){.name = name, .count = reading.entries.count};
    if (ini->count > 0) {
        ini->entries = arena_copy(&folder->arena, reading.entries.items,
                                  ini->count * sizeof(*reading.entries.items));
    }
    VECTOR_FREE(&reading.entries);
    if (reading.line_too_long) {
        return error_create(ERROR_LIMIT, "%s, line %u: it is longer than %d bytes", name,
                            reading.line, INI_MAX_LINE - 1);
    }
    return bad_line == 0
               ? NULL
               : error_create(ERROR_FORMAT, "%s, line %d: it is neither [section] nor name=value",
                              name, bad_line);
}

const struct ini_entry *ini_entry(const struct ini_file *ini, const char *section,
                                  const char *name) {
    for (size_t index = 0; index < ini->count; index++) {
        const struct ini_entry *entry = &ini->entries[index];
        if (strcasecmp(entry->name, name) == 0 && strcasecmp(entry->section, section) == 0) {
            return entry;
        }
    }
    return NULL;
}

const char *ini_value(const struct ini_file *ini, const char *section, const char *name) {
    const struct ini_entry *entry = ini_entry(ini, section, name);
    return entry != NULL ? entry->value : NULL;
}

struct error *ini_require(const struct ini_file *ini, const char *section, const char *name,
                          const char **value) {
    *value = ini_value(ini, section, name);
    return *value != NULL
               ? NULL
               : error_create(ERROR_FORMAT, "%s has no %s in [%s]", ini->name, name, section);
}

struct error *ini_number(const struct ini_file *ini, const struct ini_entry *entry,
                         uint64_t *number) {
    if (entry == NULL) {
        return NULL;
    }
    char *end = NULL;
    errno = 0;
    *number = strtoull(entry->value, &end, strncasecmp(entry->value, "0x", 2) == 0 ? 16 : 10);
    return isdigit((unsigned char)entry->value[0]) && *end == '\0' && errno == 0
               ? NULL
               : error_create(ERROR_FORMAT, "%s, line %u: \"%s\" is not a number", ini->name,
                              entry->line, entry->value);
}
