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
};

/* Each gives null if there is none. */
const struct module *module_named(struct process *process, const char *name);
const struct module *module_at(struct process *process, uint64_t address);

/* Looks in the dynamic symbol table in the process's own memory, so it needs no file. */
MUST_USE struct error *module_exported_symbol(struct process *process, const struct module *module,
                                              const char *name, uint64_t *address);

struct native_location {
    const struct module *module;
    const char *symbol; /* demangled; null if no symbol covers the address */
    uint64_t offset;    /* from the symbol, or without one from the module's start */
    const char *file;   /* null without debug information */
    uint32_t line;
};

/* False outside every module. The strings belong to the process. */
bool native_locate(struct process *process, uint64_t address, struct native_location *location);

#endif
