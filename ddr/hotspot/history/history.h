/* HotSpot's side of ddr/model/history.h, which has the contracts. */
#ifndef DDR_HOTSPOT_HISTORY_HISTORY_H
#define DDR_HOTSPOT_HISTORY_HISTORY_H

#include "ddr/hotspot/hotspot.h"
#include "ddr/model/history.h"

extern const struct history_operations hotspot_history_operations;

/* A salvaged core has lost the VM's variables, and keeps only what is in the heap. */
extern const struct history_operations hotspot_salvaged_history_operations;

MUST_USE struct error *hotspot_events(struct vm *vm, struct notes *notes,
                                      const struct event_history **history);
MUST_USE struct error *hotspot_collections(struct vm *vm, struct notes *notes,
                                           const struct gc_history **history);
MUST_USE struct error *hotspot_each_counter(struct vm *vm, counter_visitor *visit, void *context,
                                            struct notes *notes);

/* The number in the performance counter of this name. 0 if there is none, or none can be read. */
int64_t hotspot_counter(struct vm *vm, const char *name);

/* A variable of libjvm that holds a System.nanoTime. 0 without the library's symbol table. */
int64_t hotspot_timer_value(const struct hotspot *hotspot, const char *symbol);

#endif
