/* For sources: the arrays in Throwable.backtrace, which HotSpot's cores and its HPROF files both
 * hold. BacktraceBuilder, in HotSpot's javaClasses.cpp, defines them. */
#ifndef DDR_MODEL_BACKTRACE_H
#define DDR_MODEL_BACKTRACE_H

#include "ddr/model/history.h"

/* Serves as the `backtrace` operation. */
MUST_USE struct error *backtrace_read(struct vm *vm, const struct java_object *throwable,
                                      struct thrown_frame_list *frames);

struct backtrace_place {
    uint16_t method_number; /* within its class */
    uint16_t bytecode_index;
    uint16_t class_version; /* which each redefinition raises */
    uint64_t name;          /* the address of the Symbol of the method's name; 0 in JDK 8 */
};

struct backtrace_place backtrace_place_of(const struct thrown_frame *frame);

#endif
