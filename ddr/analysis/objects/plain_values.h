/* The JDK's classes whose instances stand for one value: addresses, dates and times, UUIDs, stack
 * trace elements and Throwables. */
#ifndef DDR_ANALYSIS_OBJECTS_PLAIN_VALUES_H
#define DDR_ANALYSIS_OBJECTS_PLAIN_VALUES_H

#include "ddr/model/vm.h"

/* Appends the value as its toString would, but a Date or a Calendar as the Instant that it is.
 * `known` is false for any other object. Nothing is appended then, or on an error. */
MUST_USE struct error *plain_value_append(struct vm *vm, const struct java_object *object,
                                          struct text *text, bool *known);

/* Appends the start of a char array, or of a byte array that reads as text, without the zeros of
 * an unfilled buffer. Nothing for any other array. */
MUST_USE struct error *array_append_text(struct vm *vm, const struct java_object *array,
                                         struct text *text);

#endif
