/* What the VM's record of its last collections says of the heap. Neither question reads the heap,
 * so both are quick. */
#ifndef DDR_ANALYSIS_HISTORY_HEAP_TREND_H
#define DDR_ANALYSIS_HISTORY_HEAP_TREND_H

#include "ddr/model/vm.h"

enum heap_trend_kind {
    TREND_UNKNOWN, /* the record is too short, or too coarse */
    TREND_CREPT,   /* it grew slowly, or the program went on for long in a full heap */
    TREND_SPIKED,  /* it filled in a small part of that life */
    TREND_REQUEST, /* it was not full, so one allocation asked for more than was free */
};

struct heap_trend {
    enum heap_trend_kind kind;
    const char *summary; /* one whole sentence, with the figures */
};

/* For a VM that ran out of Java heap: how the heap got there. ERROR_UNSUPPORTED if the dump has no
 * record of collections. The summary is in `arena`. */
MUST_USE struct error *vm_heap_trend(struct vm *vm, struct arena *arena, struct notes *notes,
                                     struct heap_trend *trend);

struct gc_pressure {
    /* At its end the VM spent most of its time in collections that left the heap nearly full. */
    bool is_thrashing;
    uint32_t collections; /* the last ones, of which the rest speaks; may be 0 */
    double seconds;       /* from the start of the first of them to the VM's end */
    double time_share;    /* of those seconds, in collections: 0 to 1 */
    double fullness;      /* the least that any of them left in the heap: 0 to 1 */
    const char *summary;  /* one whole sentence, with the figures */
};

/* For any VM. Errors and the summary are as above. */
MUST_USE struct error *vm_gc_pressure(struct vm *vm, struct arena *arena, struct notes *notes,
                                      struct gc_pressure *pressure);

#endif
