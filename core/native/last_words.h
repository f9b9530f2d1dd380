/* What the C and C++ runtimes said before they aborted. */
#ifndef CORE_NATIVE_LAST_WORDS_H
#define CORE_NATIVE_LAST_WORDS_H

#include "core/dump/process.h"

/* A failed assertion, or what malloc found damaged; or null. */
const char *glibc_abort_message(struct process *process, struct arena *arena);

struct cxx_exception {
    const char *type; /* null if none was found */
    const char *what; /* null unless it is a std::runtime_error or std::logic_error */
};

/* The exception being handled that a word of this part of a stack points at. */
struct cxx_exception cxx_exception_on_stack(const struct process *process, uint64_t low,
                                            uint64_t high, struct arena *arena);

#endif
