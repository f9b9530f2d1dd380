/* Throwables: their messages, causes and stack traces, as Throwable.java keeps them. A class's own
 * getMessage or getCause cannot be run, so only those of the JDK's that we know are imitated. */
#ifndef DDR_ANALYSIS_HISTORY_THROWABLES_H
#define DDR_ANALYSIS_HISTORY_THROWABLES_H

#include "core/base/address_map.h"
#include "ddr/model/object_reader.h"

/* As their toString: "java.io.IOException: closed", and "java.base/x.Y.run(Y.java:12)". */
void throwable_append_title(struct object_reader *reader, struct java_object throwable,
                            struct text *text);
void trace_element_append(struct object_reader *reader, struct java_object element,
                          struct text *text);

/* In `arena`, or null if it has none. */
const char *throwable_message(struct object_reader *reader, struct java_object throwable,
                              struct arena *arena);

/* A zeroed object if it has none. */
struct java_object throwable_cause(struct object_reader *reader, struct java_object throwable);

struct stack_trace {
    const char *const *frames; /* innermost first, as StackTraceElement.toString spells them */
    size_t count;
    uint64_t fingerprint; /* of their text */
};

/* Equal traces are decoded once. `struct trace_cache cache = {.arena = ..., .notes = ...}`. */
struct trace_cache {
    struct arena *arena; /* the traces are in it */
    struct notes *notes;
    struct address_map traces;
    struct address_map frames;
};

void trace_cache_free(struct trace_cache *cache);

/* Null if the reader fails, or with a gap if the source cannot decode its VM's backtraces. */
const struct stack_trace *throwable_trace(struct object_reader *reader, struct trace_cache *cache,
                                          struct java_object throwable);

struct line_list VECTOR_OF(const char *);

/* Appends the lines of printStackTrace, which are in `arena`. What cannot be read is a gap. */
MUST_USE struct error *throwable_print(struct vm *vm, const struct java_object *throwable,
                                       struct arena *arena, struct notes *notes,
                                       struct line_list *lines);

#endif
