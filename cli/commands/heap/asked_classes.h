/* Which instances a command's words ask for: of what classes, and how alive. */
#ifndef CLI_COMMANDS_HEAP_ASKED_CLASSES_H
#define CLI_COMMANDS_HEAP_ASKED_CLASSES_H

#include "cli/query/command.h"
#include "ddr/analysis/graph/reach.h"

#define LIVE_OPTION                                                                                \
    { "--live", NULL, "only what a full collection would keep" }
#define STRONG_OPTION                                                                              \
    { "--strong", NULL, "only what is reachable without soft references" }
#define SUBCLASSES_OPTION                                                                          \
    { "--subclasses", NULL, "also subclasses and implementers, as instanceof has it" }

enum liveness chosen_liveness(const struct call *call);

/* Appends the classes of `vm` that `pattern` names, with their subtypes if the call has
 * --subclasses or the pattern names only interfaces and abstract classes. Where the dump
 * does not record enough to tell, `notes` says so. */
MUST_USE struct error *choose_classes(const struct call *call, struct vm *vm, const char *pattern,
                                      struct notes *notes, struct class_list *chosen);

struct subtype_choice {
    bool wanted;
    const char *spelling; /* how the user asks for them, for a warning: "--subclasses" */
};

/* The second half of choose_classes: `named` has what `pattern` names, and gets the subtypes. */
MUST_USE struct error *complete_class_choice(struct vm *vm, const char *pattern,
                                             struct subtype_choice subtypes, struct notes *notes,
                                             struct class_list *named);

#endif
