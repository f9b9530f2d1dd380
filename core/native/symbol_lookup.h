/* From a symbol's name to its address. modules.h goes the other way. */
#ifndef CORE_NATIVE_SYMBOL_LOOKUP_H
#define CORE_NATIVE_SYMBOL_LOOKUP_H

#include "core/base/address_range.h"
#include "core/native/modules.h"

/* As module_private_symbol, with the variable's extent, which tells the length of an array. */
bool module_private_variable(const struct module *module, const char *name,
                             struct address_range *extent);

/* Appends the address of each function and variable of this name: as the linker spells it, or as
 * native_symbol does, "Threads::_number_of_threads". It may repeat an address. */
void module_find_symbols(const struct module *module, const char *name, struct address_list *found);

#endif
