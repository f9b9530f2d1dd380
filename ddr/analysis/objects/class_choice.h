/* Choosing classes by what a user typed. */
#ifndef DDR_ANALYSIS_OBJECTS_CLASS_CHOICE_H
#define DDR_ANALYSIS_OBJECTS_CLASS_CHOICE_H

#include "ddr/model/vm.h"

/* As lookup_classes, where it is no error if none matches. */
MUST_USE struct error *match_classes(struct vm *vm, const char *pattern, struct notes *notes,
                                     struct class_list *found);

/* By class index: whether each of `all` is among the chosen. */
bool *mark_chosen_classes(struct arena *arena, const struct class_list *all,
                          const struct class_list *chosen);

#endif
