/* A symbol, typed where an address is wanted: [LIBRARY:]NAME[+OFFSET], with a hexadecimal offset.
 */
#ifndef DDR_ANALYSIS_MEMORY_SYMBOL_ADDRESS_H
#define DDR_ANALYSIS_MEMORY_SYMBOL_ADDRESS_H

#include "core/dump/process.h"

/* False for a number, and for the path of a Java value. */
bool may_be_symbol(const char *word);

/* An ERROR_USAGE if no library has it, or several do. Of one library's several, such as C++
 * overloads, it takes the first and warns. */
MUST_USE struct error *symbol_address(struct process *process, const char *word,
                                      struct notes *notes, uint64_t *address);

#endif
