/* Reading the objects of a library whose version is not known, so that a field may be missing.
 *
 * A pattern is one for name_matches, or several between `|`. A path is like "holder.port", or
 * several between `|`, of which the first that leads to something other than null counts; the empty
 * path is the object itself. A template is text with paths in braces. It fails where one of them is
 * missing, null or negative, except that a part in square brackets is then left out. */
#ifndef DDR_ANALYSIS_WAITS_PROBE_H
#define DDR_ANALYSIS_WAITS_PROBE_H

#include "ddr/model/threads.h"

/* A missing field is just a failure. What cannot be read is also a gap in the notes. */
struct probe {
    struct vm *vm;
    struct notes *notes;
};

bool pattern_matches(const char *pattern, const char *name);

/* Whether the class or one of its superclasses matches. */
bool class_fits(const struct java_class *type, const char *pattern);

/* These fail for the address 0, and for a source that has no field values. */
bool probe_object(const struct probe *probe, uint64_t address, struct java_object *object);
bool probe_fits(const struct probe *probe, uint64_t address, const char *pattern);
bool probe_value(const struct probe *probe, uint64_t address, const char *path,
                 struct java_value *value);
bool probe_number(const struct probe *probe, uint64_t address, const char *path, int64_t *number);

/* 0 on failure. */
uint64_t probe_reference(const struct probe *probe, uint64_t address, const char *path);

/* Null on failure. Long strings are cut, and then end with "...". */
const char *probe_text(const struct probe *probe, uint64_t address, const char *template,
                       struct arena *arena);

/* Appends the items of the collection at this path, or a map's values. */
bool probe_items(const struct probe *probe, uint64_t address, const char *path,
                 struct address_list *items);

/* Appends the elements of the array at this path that are not null. */
bool probe_elements(const struct probe *probe, uint64_t address, const char *path,
                    struct address_list *elements);

/* Appends the objects that a frame's live variables refer to, and whose classes fit. */
void probe_locals(const struct probe *probe, const struct stack *stack, size_t frame,
                  const char *pattern, struct address_list *objects);

#endif
