/* The classes whose instances a command's arguments ask for. */
#ifndef CLI_COMMANDS_HEAP_ASKED_CLASSES_H
#define CLI_COMMANDS_HEAP_ASKED_CLASSES_H

#include "cli/query/command.h"

#define SUBCLASSES_OPTION                                                                          \
    { "--subclasses", NULL, "also subclasses and implementers, as instanceof has it" }

/* Appends the classes of `vm` that `pattern` names, with their subtypes if the call has
 * --subclasses or the pattern names only interfaces and abstract classes. Where the dump
 * does not record enough to tell, `notes` says so. */
MUST_USE struct error *choose_classes(const struct call *call, struct vm *vm, const char *pattern,
                                      struct notes *notes, struct class_list *chosen);

#endif
