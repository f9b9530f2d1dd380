/* The parts of the neutral model that the files of this folder fill. */
#ifndef DDR_J9CORE_OPERATIONS_H
#define DDR_J9CORE_OPERATIONS_H

#include "ddr/model/addresses.h"
#include "ddr/model/code.h"
#include "ddr/model/heap.h"
#include "ddr/model/hierarchy.h"
#include "ddr/model/history.h"
#include "ddr/model/native_memory.h"
#include "ddr/model/roots.h"
#include "ddr/model/structures.h"

extern const struct hierarchy_operations j9_hierarchy_operations;
extern const struct code_operations j9_code_operations;
extern const struct structure_operations j9_structure_operations;
extern const struct heap_operations j9_heap_operations;
extern const struct address_operations j9_address_operations;
extern const struct root_operations j9_root_operations;
extern const struct thread_operations j9_thread_operations;
extern const struct native_memory_operations j9_native_memory_operations;
extern const struct history_operations j9_history_operations;

MUST_USE struct error *j9_each_fact(struct vm *vm, fact_visitor *visit, void *context);

#endif
