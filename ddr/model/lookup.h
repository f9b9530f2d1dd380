/* Turning what a user types into classes, objects and values. */
#ifndef DDR_MODEL_LOOKUP_H
#define DDR_MODEL_LOOKUP_H

#include "ddr/model/vm.h"

/* Hexadecimal, with or without 0x, in either case. */
bool parse_address(const char *word, uint64_t *address);

/* For a word such as 4026531840, whose value differs if it is read as a decimal number: that value.
 * Java prints the addresses that it keeps in longs so. */
bool parse_decimal_address(const char *word, uint64_t *address);

/* Whether `name` fits a pattern in which `*` stands for any run, and a slash for a dot. */
bool name_matches(const char *pattern, const char *name);

/* Appends the classes that `pattern` names: dots or slashes, `*`, `[B` or `byte[]`, or the address
 * of a class or of its Class object. ERROR_NOT_FOUND, with a suggestion, if there is none. */
MUST_USE struct error *lookup_classes(struct vm *vm, const char *pattern, struct notes *notes,
                                      struct class_list *found);

/* An address, or a path from a static or an address: shop.Cache.entries.table[3].value.
 * `Name.class` is a Class object, and `.length` an array's length. */
MUST_USE struct error *lookup_value(struct vm *vm, const char *path, struct notes *notes,
                                    struct java_value *value);

/* The same, where it has to end at an object. */
MUST_USE struct error *lookup_object(struct vm *vm, const char *path, struct notes *notes,
                                     struct java_object *object);

/* The object at which a path has ended; or the error that says that `value` is none. */
MUST_USE struct error *lookup_end_at_object(struct vm *vm, const char *path,
                                            struct java_value value, struct java_object *object);

/* Follows fields and indexes from `start`: `steps` is like "table[3].value". */
MUST_USE struct error *lookup_from(struct vm *vm, struct java_value start, const char *steps,
                                   struct java_value *value);

#endif
