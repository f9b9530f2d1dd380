/* The files of a snapshot. Their names come from the snapshot itself, so each is checked to be a
 * plain file inside its folder, whatever links and dots the name holds. */
#ifndef CORE_CORESIGHT_FOLDER_H
#define CORE_CORESIGHT_FOLDER_H

#include "core/base/arena.h"
#include "core/dump/dump_file.h"

struct snapshot_folder {
    char *path; /* absolute, with no links */
    VECTOR(struct dump_file *) files;
    struct arena arena;
};

struct ini_entry {
    const char *section;
    const char *name; /* of a register, without what follows it in brackets */
    const char *value;
    uint32_t line;
};

struct ini_file {
    const char *name;
    const struct ini_entry *entries;
    size_t count;
};

MUST_USE struct error *folder_open(const char *path, struct snapshot_folder *folder);
void folder_close(struct snapshot_folder *folder);

/* The results last until the folder is closed. An empty file is no error. */
MUST_USE struct error *folder_map(struct snapshot_folder *folder, const char *name,
                                  const struct dump_file **file);
MUST_USE struct error *folder_read_ini(struct snapshot_folder *folder, const char *name,
                                       struct ini_file *ini);

/* Sections and names match in any letter case. Each gives null if there is no such entry. */
const struct ini_entry *ini_entry(const struct ini_file *ini, const char *section,
                                  const char *name);
const char *ini_value(const struct ini_file *ini, const char *section, const char *name);

MUST_USE struct error *ini_require(const struct ini_file *ini, const char *section,
                                   const char *name, const char **value);

/* Decimal, or hexadecimal after 0x. Leaves `*number` alone if `entry` is null. */
MUST_USE struct error *ini_number(const struct ini_file *ini, const struct ini_entry *entry,
                                  uint64_t *number);

#endif
