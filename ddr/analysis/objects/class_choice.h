/* Choosing classes by what a user typed. */
#ifndef DDR_ANALYSIS_OBJECTS_CLASS_CHOICE_H
#define DDR_ANALYSIS_OBJECTS_CLASS_CHOICE_H

#include "ddr/model/vm.h"

/* Appends the classes whose instances `pattern` asks for: those that it names, and their subtypes
 * if `with_subtypes` or if it names only interfaces and abstract classes. Where the dump does not
 * record enough to tell, `notes` says so. */
MUST_USE struct error *choose_classes(struct vm *vm, const char *pattern, bool with_subtypes,
                                      struct notes *notes, struct class_list *chosen);

struct subtype_choice {
    bool wanted;
    const char *spelling; /* how the user asks for them, for a warning: "--subclasses" */
};

/* The second half of choose_classes: `named` has what `pattern` names, and gets the subtypes. */
MUST_USE struct error *complete_class_choice(struct vm *vm, const char *pattern,
                                             struct subtype_choice subtypes, struct notes *notes,
                                             struct class_list *named);

/* As lookup_classes, where it is no error if none matches. */
MUST_USE struct error *match_classes(struct vm *vm, const char *pattern, struct notes *notes,
                                     struct class_list *found);

/* By class index: whether each of `all` is among the chosen. */
bool *mark_chosen_classes(struct arena *arena, const struct class_list *all,
                          const struct class_list *chosen);

#endif
