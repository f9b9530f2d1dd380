/* The executable and shared libraries of the dead process, and their symbols. */
#ifndef CORE_NATIVE_MODULES_H
#define CORE_NATIVE_MODULES_H

#include "core/dump/process.h"

struct module {
    const char *path; /* on the machine that crashed */
    const char *name; /* the path's last part */
    uint64_t start;
    uint64_t end;
    const char *build_id; /* in hexadecimal, or null */
    bool is_incomplete;   /* the core lacks some of its code or tables, and no file supplies them */
};

/* In ascending order. */
size_t module_count(const struct process *process);
const struct module *module_numbered(const struct process *process, size_t index);

/* Each gives null if there is none. */
const struct module *module_named(struct process *process, const char *name);
const struct module *module_at(struct process *process, uint64_t address);

/* Whether it is GNU's C library, by the name of any release. */
bool module_is_glibc(const struct module *module);

/* A name that is the same in every run, also of a library that ran as a temporary file: its
 * soname, or else its file's name without the random part. */
const char *module_lasting_name(const struct module *module);

/* Looks in the dynamic symbol table in the process's own memory, so it needs no file. */
MUST_USE struct error *module_exported_symbol(struct process *process, const struct module *module,
                                              const char *name, uint64_t *address);

/* Looks for a variable, as the linker spells it, in the module's file. False if the file is absent
 * or stripped, so the caller must be able to do without. */
bool module_private_symbol(const struct module *module, const char *name, uint64_t *address);

enum file_state {
    FILE_SAME_BUILD,
    FILE_UNCHECKED, /* it is laid out alike, but the dump has no build id and not all of the code */
    FILE_OTHER_BUILD,
    FILE_ABSENT,
};

/* Looks for the module's file on this machine, once. `path` is then what was found, or null. */
enum file_state module_file_state(const struct module *module, const char **path);

/* For an answer that shows what the module's file holds. Returns whether it warned. */
bool module_warn_if_unproven(const struct module *module, struct notes *notes);

struct native_location {
    const struct module *module;
    const char *symbol; /* demangled; null if no symbol covers the address */
    uint64_t offset;    /* from the symbol, or without one from the module's start */
    const char *file;   /* null without debug information */
    uint32_t line;
};

/* False outside every module. The strings belong to the process. */
bool native_locate(struct process *process, uint64_t address, struct native_location *location);

/* The same without `file` and `line`, which spares reading the debug information. */
bool native_symbol(struct process *process, uint64_t address, struct native_location *location);

/* A C++ symbol's name without its parameters, in `arena`. Any other is returned as it is. */
const char *demangled_name(struct arena *arena, const char *symbol);

#endif
